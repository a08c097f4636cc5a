//! A run's results as the text of a snapshot.

use crate::{Error, Latency, Result, Summary};
use resflow_operators::Metrics;
use std::fmt::Write;
use std::io::Read;
use std::path::{Path, PathBuf};

/// A larger output makes a snapshot that nobody can review.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// Seven digits are well within the tolerance, and spare the reader the rest.
fn metrics(metrics: &Metrics) -> String {
    metrics.iter().map(|(name, &value)| format!("  {name} {}", value as f32)).collect()
}

/// The rows whose work falls between each two powers of two.
fn histogram(latency: &Latency) -> String {
    let mut buckets = std::collections::BTreeMap::new();
    for step in latency.histogram.iter_recorded() {
        *buckets.entry(step.value_iterated_to().next_power_of_two()).or_insert(0) += step.count_at_value();
    }
    buckets.iter().map(|(bound, rows)| format!("  ≤{bound}: {rows}")).collect()
}

/// Outputs are named relative to `folder`.
pub(super) fn snapshot(summary: &Summary, outputs: &[&(PathBuf, PathBuf)], folder: &Path) -> Result<String> {
    let mut text = format!("# Written by `resflow test --accept`.\nrows {}\n", summary.rows);
    for (name, score) in &summary.scores {
        _ = writeln!(text, "\n[score of {name}]\nscored {}  skipped {}", score.overall.count, score.skipped);
        _ = writeln!(text, "all{}\nwindow{}", metrics(&score.overall.metrics), metrics(&score.window.metrics));
        score.overall.baselines.iter().for_each(|(name, baseline)| _ = writeln!(text, "{name}{}", metrics(baseline)));
    }
    text += "\n[work for a row]\n";
    for (name, latency) in &summary.latency {
        let [p50, p99, max] = [latency.p50_us, latency.p99_us, latency.max_us].map(|micros| (micros * 1e3).round());
        _ = writeln!(text, "{name}  p50 {p50}  p99 {p99}  max {max}\n{}", histogram(latency));
    }
    for (own, used) in outputs {
        let name =
            if own == Path::new("-") { "standard output".as_ref() } else { own.strip_prefix(folder).unwrap_or(own) };
        let failed = |error| Error::invalid(format!("cannot take a snapshot of `{}`: {error}", name.display()));
        _ = write!(text, "\n[output {}]\n{}", name.display(), content(used).map_err(failed)?);
    }
    Ok(text)
}

fn content(path: &Path) -> std::io::Result<String> {
    let (file, mut text) = (std::fs::File::open(path)?, String::new());
    let zipped = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
    let reader: Box<dyn Read> = if zipped { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
    if reader.take(MAX_OUTPUT_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_OUTPUT_BYTES {
        return Err(std::io::Error::other(format!(
            "it is larger than {} MB; test on fewer rows, with `--set`",
            MAX_OUTPUT_BYTES >> 20
        )));
    }
    Ok(text)
}
