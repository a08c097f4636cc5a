//! A summary for the terminal.

use super::{Summary, aligned, count, duration, figure, shortened, wrapped};
use resflow_operators::{Confusion, CurvePoint, Facts, Forecast, Metrics, Score, Standing, Symbol, SymbolText};
use std::fmt::{self, Display};

/// More scores than this get a line each, and not a table.
const MOST_TABLES: usize = 6;

/// The error over the run, in up to 40 bars from zero to its highest.
fn curve(points: &[CurvePoint]) -> Option<String> {
    let mean = |points: &[CurvePoint]| points.iter().map(|point| point.error).sum::<f64>() / points.len() as f64;
    let bars: Vec<f64> = points.chunks(points.len().div_ceil(40).max(1)).map(mean).collect();
    let top = bars.iter().copied().fold(0.0, f64::max);
    let bar = |error: &f64| ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(error / top * 7.0).round() as usize];
    (bars.len() > 3 && top > 0.0)
        .then(|| format!("  error over time  {}  top {}\n", bars.iter().map(bar).collect::<String>(), figure(top)))
}

/// Beside intervals, the measures that count a number as right or wrong are left to the JSON summary.
pub(super) fn is_telling(score: &Score, measure: &str) -> bool {
    !score.overall.metrics.contains_key("coverage") || !["accuracy", "errors", "loss"].contains(&measure)
}

/// A measure as it stands in a table. It is empty if there is none.
pub(super) fn cell(metrics: &Metrics, measure: &str) -> String {
    metrics
        .get(measure)
        .map_or(String::new(), |&value| if measure == "errors" { count(value as u64) } else { figure(value) })
}

/// The measures and their baselines as cells, with a head. A baseline's label is indented.
pub(super) fn measures(name: &str, score: &Score) -> Vec<Vec<String>> {
    let columns: Vec<_> = score.overall.metrics.keys().filter(|name| is_telling(score, name)).collect();
    let row = |label: String, metrics: &Metrics| {
        [label].into_iter().chain(columns.iter().map(|measure| cell(metrics, measure))).collect::<Vec<_>>()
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
    table
}

/// The classes in the order of their names, or of their numbers.
pub(super) fn class_order(classes: &[Symbol]) -> Vec<usize> {
    let mut order: Vec<_> = (0..classes.len()).collect();
    order.sort_by_key(|&class| {
        (classes[class].len() * usize::from(classes[class].parse::<u64>().is_ok()), &classes[class])
    });
    order
}

/// A few classes get the whole matrix, and many their most frequent mix-ups.
fn confusion(Confusion { classes, counts, .. }: &Confusion) -> String {
    let order = class_order(classes);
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
    let mut text = match score.overall.count {
        0 => format!("{name}: no row was scored\n"),
        _ => aligned(&measures(&shortened(name, 24), score)),
    };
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
        let what = if due.is_empty() {
            "an unknown time"
        } else if due.contains('-') {
            ""
        } else {
            "row "
        };
        text += &format!("  for {what}{due}: {value}{ends}\n");
    }
    text.extend(
        (score.skipped > 0).then(|| format!("  rows without a target or a prediction: {}\n", count(score.skipped))),
    );
    text
}

/// Each score's first measure has that of the last value beside it.
fn line_for_each(summary: &Summary) -> String {
    let telling =
        summary.scores.values().flat_map(|score| score.overall.metrics.keys().filter(|name| is_telling(score, name)));
    let measures = indexmap::IndexSet::<_>::from_iter(telling);
    let mut table = vec![
        ["score", "rows"]
            .into_iter()
            .chain(measures.iter().map(|name| name.as_str()))
            .chain(["last"])
            .map(str::to_owned)
            .collect(),
    ];
    for (name, Score { overall, .. }) in &summary.scores {
        let last = overall.baselines.get("last").zip(overall.metrics.first()).map(|(last, first)| cell(last, first.0));
        let cells = measures.iter().map(|measure| cell(&overall.metrics, measure)).chain(last);
        table.push([format!("  {}", shortened(name, 24)), count(overall.count)].into_iter().chain(cells).collect());
    }
    aligned(&table)
}

/// The facts that are not zero.
pub(super) fn in_words(facts: &Facts) -> String {
    let said = facts.iter().filter(|fact| *fact.1 != 0.0).map(|(name, &value)| {
        let value = if value.fract() == 0.0 { count(value as u64) } else { figure(value) };
        format!("{} {value}", name.replace('_', " ").replace(" T", "_T"))
    });
    said.collect::<Vec<_>>().join(", ")
}

impl Summary {
    /// How many rows took how long.
    pub(super) fn pace(&self) -> String {
        let rows = self.rows - self.earlier_rows;
        let (rate, [time, setup]) =
            (count((rows as f64 / self.seconds.max(1e-9)) as u64), [self.seconds, self.setup_seconds].map(duration));
        format!("{} rows in {time} ({rate} a second), after {setup} of setup", count(rows))
    }
}

impl Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.scores.len() > MOST_TABLES {
            writeln!(formatter, "{}", line_for_each(self))?;
        }
        for (name, score) in self.scores.iter().filter(|_| self.scores.len() <= MOST_TABLES) {
            writeln!(formatter, "{}", score_table(name, score))?;
        }
        let total: f64 = self.latency.values().filter_map(|latency| latency.busy_seconds).sum();
        let mut table = vec![["time for a row", "p50", "p99", "p99.9", "max", "share"].map(str::to_owned).to_vec()];
        for (name, latency) in self.latency.iter().filter(|_| self.rows > self.earlier_rows) {
            let times =
                [latency.p50_us, latency.p99_us, latency.p999_us, latency.max_us].map(|micros| duration(micros / 1e6));
            let share = latency.busy_seconds.map(|busy| format!("{:.0}%", 100.0 * busy / total));
            table.push([format!("  {}", shortened(name, 32))].into_iter().chain(times).chain(share).collect());
        }
        if table.len() > 1 {
            writeln!(formatter, "{}", aligned(&table))?;
        }
        for (node, facts) in &self.facts {
            let said = in_words(facts);
            if !said.is_empty() {
                writeln!(formatter, "{}", wrapped(&format!("{node}: {said}"), 2))?;
            }
        }
        self.notes.iter().try_for_each(|note| writeln!(formatter, "{}", wrapped(&format!("note: {note}"), 6)))?;
        if self.earlier_rows > 0 {
            writeln!(formatter, "resumed after {} rows", count(self.earlier_rows))?;
        }
        formatter.write_str(&self.pace())
    }
}
