//! A running pipeline's figures for Prometheus.

use crate::runtime::monitor::{Part, Snapshot};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge, Histogram};
use prometheus_client::registry::Registry;
use std::fmt;
use std::sync::Arc;

/// In nanoseconds.
const BUCKETS: [u64; 15] = {
    const MICRO: u64 = 1000;
    const MILLI: u64 = 1000 * MICRO;
    [
        100,
        300,
        MICRO,
        3 * MICRO,
        10 * MICRO,
        30 * MICRO,
        100 * MICRO,
        300 * MICRO,
        MILLI,
        3 * MILLI,
        10 * MILLI,
        30 * MILLI,
        100 * MILLI,
        300 * MILLI,
        1000 * MILLI,
    ]
};

type Labels = Vec<(&'static str, String)>;
type Samples = Vec<(Labels, f64)>;

struct Figures(Arc<Snapshot>);

impl fmt::Debug for Figures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Figures")
    }
}

pub(crate) fn text(snapshot: Arc<Snapshot>) -> String {
    let (mut registry, mut text) = (Registry::with_prefix("resflow"), String::new());
    registry.register_collector(Box::new(Figures(snapshot)));
    _ = prometheus_text::encode(&mut text, &registry);
    text
}

fn alone(value: Option<f64>) -> Samples {
    Vec::from_iter(value.map(|value| (Labels::new(), value)))
}

/// For each node, the sum of its facts with these names.
fn facts(part: &Part, names: &[&str]) -> Samples {
    let sum = |facts: &resflow_operators::Facts| {
        names.iter().filter_map(|name| facts.get(*name).copied()).reduce(|a, b| a + b)
    };
    part.summary.facts.iter().filter_map(|(node, facts)| Some((vec![("node", node.clone())], sum(facts)?))).collect()
}

fn scores(part: &Part) -> Samples {
    let mut samples = Samples::new();
    for (name, score) in &part.summary.scores {
        let baselines = score.window.baselines.iter().map(|(guesser, metrics)| (guesser.as_str(), metrics));
        for (guesser, metrics) in [("model", &score.window.metrics)].into_iter().chain(baselines) {
            let labels = |measure: &String| {
                vec![("score", name.clone()), ("measure", measure.clone()), ("of", guesser.to_owned())]
            };
            samples.extend(metrics.iter().map(|(measure, &value)| (labels(measure), value)));
        }
    }
    samples
}

impl Figures {
    fn of_parts(&self, samples: impl Fn(&Part) -> Samples) -> Samples {
        let mut all = Samples::new();
        for part in &self.0.parts {
            let partition = part.partition.map(|partition| ("partition", partition.to_string()));
            all.extend(
                samples(part)
                    .into_iter()
                    .map(|(labels, value)| (partition.clone().into_iter().chain(labels).collect(), value)),
            );
        }
        all
    }
}

impl Collector for Figures {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Snapshot { rows, latency, queues, rejected, parts } = &*self.0;
        let from_files =
            parts.iter().flat_map(|part| facts(part, &["rejected_rows"])).map(|sample| sample.1).sum::<f64>();
        let queues = queues
            .iter()
            .zip(2..)
            .map(|(&depth, thread): (_, u32)| (vec![("thread", thread.to_string())], depth as f64));
        let keys = |part: &Part| alone(part.summary.graph.iter().map(|node| node.keys).max().map(|keys| keys as f64));
        let families: [(&str, MetricType, &str, Samples); 8] = [
            ("rows", Counter, "Rows read", alone(Some(*rows as f64))),
            (
                "rejected_rows",
                Counter,
                "Bad rows set aside",
                alone(Some(rejected.map_or(from_files.abs(), |count| count as f64))),
            ),
            ("queue_depth", Gauge, "Batches waiting in front of a thread", queues.collect()),
            (
                "lag_messages",
                Gauge,
                "Messages still to be read",
                self.of_parts(|part| alone(part.lag.map(|lag| lag as f64))),
            ),
            (
                "window_score",
                Gauge,
                "A measure over the latest rows, of the model or of a baseline",
                self.of_parts(scores),
            ),
            (
                "drift_alarms",
                Counter,
                "Alarms of drift",
                self.of_parts(|part| facts(part, &["alarms", "drift_alarms"])),
            ),
            ("keys", Gauge, "Keys with a state", self.of_parts(keys)),
            (
                "checkpoint_age_seconds",
                Gauge,
                "Time since the last checkpoint",
                self.of_parts(|part| alone(part.kept.map(|kept| kept.elapsed().as_secs_f64()))),
            ),
        ];
        for (name, kind, help, samples) in families.into_iter().filter(|family| !family.3.is_empty()) {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (labels, value) in &samples {
                match family.encode_family(labels)? {
                    mut own if matches!(kind, Counter) => own.encode_counter::<NoLabelSet, _, f64>(value, None),
                    mut own => own.encode_gauge(value),
                }?;
            }
        }
        let mut family = encoder.encode_descriptor(
            "latency_seconds",
            "Time for a row in a node, or from source to sink",
            None,
            Histogram,
        )?;
        for (node, histogram) in latency.iter().map(|(node, own)| (node, &own.histogram)) {
            let mut counts = BUCKETS.map(|nanos| (nanos as f64 / 1e9, 0));
            for step in histogram.iter_recorded() {
                let bucket = counts.get_mut(BUCKETS.partition_point(|&nanos| nanos < step.value_iterated_to()));
                bucket.into_iter().for_each(|bucket| bucket.1 += step.count_at_value());
            }
            let (labels, sum) = ([("node", node.as_str())], histogram.mean() * histogram.len() as f64 / 1e9);
            family.encode_family(&labels)?.encode_histogram::<NoLabelSet>(sum, histogram.len(), &counts, None)?;
        }
        Ok(())
    }
}
