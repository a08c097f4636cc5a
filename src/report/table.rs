//! A summary for the terminal.

use super::{Summary, aligned, count, wrapped};
use resflow_operators::{Confusion, CurvePoint, Forecast, Metrics, Score, Standing, SymbolText};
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

/// As many of the measures as fit in 80 columns. The summary has them all.
fn measures(name: &str, score: &Score) -> String {
    let has_intervals = score.overall.metrics.contains_key("coverage");
    let is_shown = |name: &&String| !has_intervals || !["accuracy", "errors", "loss"].contains(&name.as_str());
    let columns: Vec<_> = score.overall.metrics.keys().filter(is_shown).collect();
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
    let mut table = vec![[name.to_owned()].into_iter().chain(columns.iter().map(|name| name.to_string())).collect()];
    let folds = if score.folds.is_empty() { String::new() } else { format!(", {} folds", score.folds.len()) };
    table.extend(rows(format!("  all {}{folds}", count(score.overall.count)), &score.overall));
    if score.window.count < score.overall.count {
        table.extend(rows(format!("  latest {}", count(score.window.count)), &score.window));
    }
    aligned(&table)
}

fn shortened(text: &str, most: usize) -> String {
    let letters = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    if text.chars().count() > most { letters.take(most - 1).chain(['…']).collect() } else { letters.collect() }
}

/// A few classes get the whole matrix, and many their most frequent mix-ups.
fn confusion(Confusion { classes, counts }: &Confusion) -> String {
    let mut order: Vec<_> = (0..classes.len()).collect();
    order.sort_by_key(|&class| {
        (classes[class].len() * usize::from(classes[class].parse::<u64>().is_ok()), &classes[class])
    });
    if classes.len() > 6 {
        let pairs = order.iter().flat_map(|&truth| order.iter().map(move |&guess| (truth, guess)));
        let mut pairs: Vec<_> = pairs.filter(|&(truth, guess)| truth != guess && counts[truth][guess] > 0).collect();
        pairs.sort_by_key(|&(truth, guess)| std::cmp::Reverse(counts[truth][guess]));
        let said = |&(truth, guess): &(usize, usize)| {
            format!(
                "{} for {} ({})",
                shortened(&classes[truth], 20),
                shortened(&classes[guess], 20),
                count(counts[truth][guess])
            )
        };
        let said: Vec<_> = pairs.iter().take(4).map(said).collect();
        return if said.is_empty() {
            String::new()
        } else {
            wrapped(&format!("  most often taken: {}", said.join(", ")), 4) + "\n"
        };
    }
    let head = ["  taken for".to_owned()].into_iter().chain(order.iter().map(|&class| shortened(&classes[class], 8)));
    let row = |&truth: &usize| {
        let cells = order.iter().map(|&guess| count(counts[truth][guess]));
        [format!("    {}", shortened(&classes[truth], 14))].into_iter().chain(cells).collect()
    };
    aligned(&[head.collect()].into_iter().chain(order.iter().map(row)).collect::<Vec<_>>())
}

fn score_table(name: &str, score: &Score) -> String {
    let mut text =
        if score.overall.count == 0 { format!("{name}: no row was scored\n") } else { measures(name, score) };
    text.extend(
        curve(&score.curve)
            .into_iter()
            .chain(score.confusion.iter().filter(|_| score.overall.count > 0).map(confusion)),
    );
    if let Some((key, worst)) = score.keys.iter().max_by(|a, b| a.1.error.total_cmp(&b.1.error)) {
        let (keys, better) =
            (count(score.keys.len() as u64), score.keys.values().filter(|key| key.error < key.last).count());
        let line = format!(
            "  {} of {keys} keys beat the last value; the largest error is {}, of {}",
            count(better as u64),
            figure(worst.error),
            shortened(key, 30)
        );
        text += &(wrapped(&line, 4) + "\n");
    }
    if let [Forecast { due, prediction, interval, .. }] = &score.forecasts[..] {
        let value = if let SymbolText::Number(value) = prediction {
            figure(*value)
        } else {
            shortened(&prediction.symbol(), 30)
        };
        let ends = interval
            .map_or(String::new(), |[lower, upper]| format!(", between {} and {}", figure(lower), figure(upper)));
        text += &format!("  for {}{due}: {value}{ends}\n", if due.contains('-') { "" } else { "row " });
    }
    text.extend(
        (score.skipped > 0).then(|| format!("  rows without a target or a prediction: {}\n", count(score.skipped))),
    );
    text
}

impl Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, score) in &self.scores {
            writeln!(formatter, "{}", score_table(name, score))?;
        }
        let total: f64 = self.latency.values().filter_map(|latency| latency.busy_seconds).sum();
        let mut table = vec![["time for a row", "p50", "p99", "p99.9", "max", "share"].map(str::to_owned).to_vec()];
        for (name, latency) in self.latency.iter().filter(|_| self.rows > self.earlier_rows) {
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
                    name.replace('_', " ").replace(" T", "_T"),
                    if value.fract() == 0.0 { count(value as u64) } else { figure(value) }
                )
            });
            let said = said.collect::<Vec<_>>().join(", ");
            if !said.is_empty() {
                writeln!(formatter, "{}", wrapped(&format!("{node}: {said}"), 2))?;
            }
        }
        self.notes.iter().try_for_each(|note| writeln!(formatter, "{}", wrapped(&format!("note: {note}"), 6)))?;
        if self.earlier_rows > 0 {
            writeln!(formatter, "resumed after {} rows", count(self.earlier_rows))?;
        }
        let rate = count(((self.rows - self.earlier_rows) as f64 / self.seconds.max(1e-9)) as u64);
        write!(
            formatter,
            "{} rows in {} ({rate} a second), after {} of setup",
            count(self.rows - self.earlier_rows),
            duration(self.seconds),
            duration(self.setup_seconds)
        )
    }
}
