//! The result of a run.

use crate::pipeline::COLLECTOR;
use crate::{Plan, Rows};
use hdrhistogram::Histogram;
use indexmap::IndexMap;
use resflow_operators::{Facts, Score};
use serde::Serialize;
use std::time::Duration;

/// The result of a run. It displays as a table, and serialises as the JSON of `--summary`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The rows that the sources gave.
    pub rows: u64,
    /// Those of them that came before the checkpoint from which this run went on.
    pub earlier_rows: u64,
    /// Whether it was stopped before the end of the data.
    pub interrupted: bool,
    /// The time for planning and for building the weights.
    pub setup_seconds: f64,
    /// The time for streaming.
    pub seconds: f64,
    /// By the name of the node that was scored.
    pub scores: IndexMap<String, Score>,
    /// By node, and under [`Latency::SOURCE_TO_SINK`] for the whole way.
    pub latency: IndexMap<String, Latency>,
    /// What nodes have counted, such as missing values and leaves.
    #[serde(serialize_with = "whole_where_possible")]
    pub facts: IndexMap<String, Facts>,
    /// What the user should know.
    pub notes: Vec<String>,
    /// The columns of [`Pipeline::collect`](crate::Pipeline::collect) that no earlier call returned.
    #[serde(skip)]
    pub collected: Rows,
    /// The node at which the stream of those columns starts.
    #[doc(hidden)]
    #[serde(skip)]
    pub collected_stream: Option<String>,
    /// For each of those columns that repeats or predicts a column of a source, the names of that source and column.
    #[doc(hidden)]
    #[serde(skip)]
    pub collected_originals: IndexMap<String, (String, String)>,
    #[serde(skip)]
    pub(crate) title: [String; 2],
    #[serde(skip)]
    pub(crate) graph: Vec<Outline>,
}

/// What a report draws of a node.
#[derive(Clone, Debug)]
pub(crate) struct Outline {
    pub(crate) name: String,
    pub(crate) kind: &'static str,
    pub(crate) is_scorer: bool,
    pub(crate) is_learner: bool,
    /// The places of the nodes that it reads.
    pub(crate) inputs: Vec<usize>,
    pub(crate) busy_seconds: f64,
    pub(crate) keys: usize,
    /// The rows at which it found drift.
    pub(crate) alarms: Vec<u64>,
}

fn whole_where_possible<S: serde::Serializer>(
    facts: &IndexMap<String, Facts>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let json = |value: f64| if value.fract() == 0.0 { serde_json::Value::from(value as i64) } else { value.into() };
    serializer.collect_map(facts.iter().map(|(node, facts)| {
        (node, facts.iter().map(|(name, &value)| (name, json(value))).collect::<IndexMap<_, _>>())
    }))
}

impl Summary {
    pub(crate) fn new(plan: &Plan, rows: u64, setup: Duration, streaming: Duration) -> Self {
        let (scores, latency, facts, collected, graph) = Default::default();
        let collector = plan.nodes.iter().find(|node| node.name == COLLECTOR);
        let original = |(field, &id): (&crate::Field, _)| {
            plan.original(id).map(|(source, column)| (field.name.clone(), (source.to_owned(), column.to_owned())))
        };
        Self {
            rows,
            earlier_rows: 0,
            interrupted: false,
            setup_seconds: setup.as_secs_f64(),
            seconds: streaming.as_secs_f64(),
            scores,
            latency,
            facts,
            notes: plan.notes.clone(),
            collected,
            collected_stream: collector.map(|node| plan.nodes[node.stream].name.clone()),
            collected_originals: collector
                .iter()
                .flat_map(|node| node.context.inputs.iter().zip(&node.inputs))
                .filter_map(original)
                .collect(),
            title: plan.title.clone(),
            graph,
        }
    }

    pub(crate) fn add_score(&mut self, name: &str, score: Score) {
        if score.probable_class {
            self.notes.push(format!("the target of `{name}` has only two values; if they are classes, make it a symbol, with `types` on `read` or `symbol(…)` in a formula"));
        }
        self.scores.insert(name.to_owned(), score);
    }
}

/// How long single rows took, in microseconds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Latency {
    /// The median.
    pub p50_us: f64,
    /// The 99th percentile.
    pub p99_us: f64,
    /// The 99.9th percentile.
    pub p999_us: f64,
    /// The slowest row that was timed.
    pub max_us: f64,
    /// A node's time altogether.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_seconds: Option<f64>,
    /// In nanoseconds.
    #[serde(skip)]
    #[doc(hidden)]
    pub histogram: Histogram<u64>,
}

impl Latency {
    /// The name under which [`Summary::latency`] has the time from source to sink, with the wait for the row's batch.
    pub const SOURCE_TO_SINK: &str = "source_to_sink";

    /// Takes in the times of other rows.
    pub(crate) fn add(&mut self, other: &Self) {
        self.histogram.add(&other.histogram).expect("the histogram grows as needed");
        *self = Self::new(
            &self.histogram,
            self.busy_seconds.zip(other.busy_seconds).map(|(a, b)| Duration::from_secs_f64(a + b)),
        );
    }

    pub(crate) fn new(histogram: &Histogram<u64>, busy: Option<Duration>) -> Self {
        let [p50_us, p99_us, p999_us, max_us] =
            [0.5, 0.99, 0.999, 1.0].map(|quantile| histogram.value_at_quantile(quantile) as f64 / 1e3);
        Self {
            p50_us,
            p99_us,
            p999_us,
            max_us,
            busy_seconds: busy.map(|busy| busy.as_secs_f64()),
            histogram: histogram.clone(),
        }
    }
}
