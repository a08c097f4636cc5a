//! A summary for the terminal.

use super::{Summary, aligned, count, wrapped};
use resflow_operators::{CurvePoint, Metrics, Score, Standing};
use std::fmt::{self, Display};

/// Four significant digits, as far as that reads well.
fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        1e-3..1.0 => format!("{value:.4}"),
        size @ 1.0..1e7 => format!("{value:.0$}", 3_usize.saturating_sub(size.log10() as usize)),
        _ => format!("{value:.2e}"),
    }
}

fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..1e-6 => (seconds * 1e9, "ns"),
        ..1e-3 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    format!("{value:.0$} {unit}", usize::from(value < 10.0 && unit != "ns"))
}

/// The error over the run, in up to 40 bars from zero to its highest.
fn curve(points: &[CurvePoint]) -> Option<String> {
    let mean = |points: &[CurvePoint]| points.iter().map(|point| point.error).sum::<f64>() / points.len() as f64;
    let bars: Vec<f64> = points.chunks(points.len().div_ceil(40).max(1)).map(mean).collect();
    let top = bars.iter().copied().fold(0.0, f64::max);
    let bar = |error: &f64| ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(error / top * 7.0).round() as usize];
    (bars.len() > 3 && top > 0.0)
        .then(|| format!("  error over time  {}  top {}\n", bars.iter().map(bar).collect::<String>(), figure(top)))
}

fn score_table(name: &str, score: &Score) -> String {
    let columns: Vec<_> = score.overall.metrics.keys().collect();
    let row = |label: String, metrics: &Metrics| {
        let cell = |name: &&String| {
            metrics
                .get(*name)
                .map_or(String::new(), |&value| if *name == "errors" { count(value as u64) } else { figure(value) })
        };
        [label].into_iter().chain(columns.iter().map(cell)).collect::<Vec<_>>()
    };
    let rows = |label: String, standing: &Standing| {
        let baselines = standing.baselines.iter().map(|(name, metrics)| row(format!("    {name}"), metrics));
        [row(label, &standing.metrics)].into_iter().chain(baselines).collect::<Vec<_>>()
    };
    if score.overall.count == 0 {
        return format!("{name}: no row was scored\n");
    }
    let mut table = vec![[name.to_owned()].into_iter().chain(columns.iter().map(|name| name.to_string())).collect()];
    table.extend(rows(format!("  all {}", count(score.overall.count)), &score.overall));
    if score.window.count < score.overall.count {
        table.extend(rows(format!("  latest {}", count(score.window.count)), &score.window));
    }
    let skipped =
        (score.skipped > 0).then(|| format!("  {} rows had no target or no prediction\n", count(score.skipped)));
    aligned(&table) + &curve(&score.curve).unwrap_or_default() + &skipped.unwrap_or_default()
}

impl Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, score) in &self.scores {
            writeln!(formatter, "{}", score_table(name, score))?;
        }
        let total: f64 = self.latency.values().filter_map(|latency| latency.busy_seconds).sum();
        let mut table = vec![["time for a row", "p50", "p99", "p99.9", "max", "share"].map(str::to_owned).to_vec()];
        for (name, latency) in self.latency.iter().filter(|_| self.rows > 0) {
            let times =
                [latency.p50_us, latency.p99_us, latency.p999_us, latency.max_us].map(|micros| duration(micros / 1e6));
            let share = latency.busy_seconds.map(|busy| format!("{:.0}%", 100.0 * busy / total));
            table.push([format!("  {name}")].into_iter().chain(times).chain(share).collect());
        }
        if table.len() > 1 {
            writeln!(formatter, "{}", aligned(&table))?;
        }
        for (node, facts) in &self.facts {
            let said = facts.iter().filter(|fact| *fact.1 != 0.0).map(|(name, &value)| {
                format!(
                    "{} {}",
                    name.replace('_', " "),
                    if value.fract() == 0.0 { count(value as u64) } else { figure(value) }
                )
            });
            let said = said.collect::<Vec<_>>().join(", ");
            if !said.is_empty() {
                writeln!(formatter, "{}", wrapped(&format!("{node}: {said}"), 2))?;
            }
        }
        self.notes.iter().try_for_each(|note| writeln!(formatter, "{}", wrapped(&format!("note: {note}"), 6)))?;
        let rate = count((self.rows as f64 / self.seconds.max(1e-9)) as u64);
        write!(
            formatter,
            "{} rows in {} ({rate} a second), after {} of setup",
            count(self.rows),
            duration(self.seconds),
            duration(self.setup_seconds)
        )
    }
}
