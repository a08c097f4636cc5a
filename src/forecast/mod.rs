//! `resflow forecast`: a look at the first rows of a table, and the pipeline that follows from it.

mod probe;
mod timing;

use crate::report::some_of;
use crate::{Column, Error, ErrorKind, Result, Summary, Type};
use probe::Probe;
use resflow_operators::{SymbolText, write_row};
use std::path::PathBuf;
use timing::Timing;
use toml::Value;

/// A symbol column with more values than this is more likely a name than a cause.
const MOST_SYMBOLS: usize = 50;

#[derive(clap::Args)]
pub(crate) struct Request {
    /// The table: a file, a folder, a glob, or `-` for standard input.
    data: PathBuf,
    /// The columns to forecast.
    #[arg(long, required = true, value_name = "COLUMN", value_delimiter = ',')]
    target: Vec<String>,
    /// How many steps ahead, such as `1,24` or `1..24`.
    #[arg(long, default_value = "1", value_name = "STEPS", value_delimiter = ',', value_parser = steps)]
    horizon: Vec<Steps>,
    /// The column that tells several series apart.
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Columns that are known in advance. Give their coming values in further rows, with the target left empty.
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    known: Vec<String>,
    /// Columns not to use.
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    exclude: Vec<String>,
    /// The types of some columns, such as `alarm=symbol`.
    #[arg(long, value_name = "COLUMN=TYPE", value_delimiter = ',', value_parser = crate::cli::assignment)]
    types: Vec<(String, String)>,
    /// Cells that mean a missing value, such as -200.
    #[arg(long, value_name = "CELL", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The coverage of the prediction intervals.
    #[arg(long, default_value_t = 0.9, value_name = "SHARE")]
    interval: f64,
    /// Also write what is predicted in each row; `-` is standard output.
    #[arg(long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
}

type Steps = std::ops::RangeInclusive<u32>;

fn steps(text: &str) -> Result<Steps, &'static str> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let range = first.trim().parse().and_then(|first| Ok(first..=last.trim().parse()?));
    range
        .ok()
        .filter(|range| (1..=1000).contains(&range.size_hint().0))
        .ok_or("expected a whole number, or a range of up to 1000 such as `1..24`")
}

impl Request {
    fn horizons(&self) -> Vec<u32> {
        Vec::from_iter(self.horizon.iter().cloned().flatten().collect::<indexmap::IndexSet<_>>())
    }
}

/// A pipeline file, and what was chosen for it.
pub(crate) struct Draft {
    pub(crate) text: String,
    pub(crate) choices: Vec<String>,
}

fn node<'a>(name: &str, keys: impl IntoIterator<Item = (&'a str, Option<Value>)>) -> String {
    let lines = keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
    format!("\n[nodes.{name}]\n{}", lines.collect::<String>())
}

/// Nothing for no values, and no list for one.
fn list<T: Into<Value>>(values: impl IntoIterator<Item = T>) -> Option<Value> {
    let mut values: Vec<Value> = values.into_iter().map(T::into).collect();
    if values.len() > 1 { Some(values.into()) } else { values.pop() }
}

/// `assignments` are those of `--set`, of which the reader's also hold for the look at the first rows.
pub(crate) fn draft(request: &Request, assignments: &[(String, String)]) -> Result<Draft> {
    let probe = Probe::new(request, assignments)?;
    let find = |names: &[String]| names.iter().map(|name| probe.find(name)).collect::<Result<Vec<_>>>();
    let (targets, known, mut left_out) = (find(&request.target)?, find(&request.known)?, find(&request.exclude)?);
    let key = request.by.as_deref().map(|name| probe.find(name)).transpose()?;
    if let Some(name) = targets.iter().find(|name| !matches!(probe.kind(name), Type::Number | Type::Symbol)) {
        let help = format!("if it holds classes, add `--types {name}=symbol`");
        return Err(Error::new(
            ErrorKind::Invalid,
            format!("`{name}` is a {}, which cannot be forecast", probe.kind(name)),
            Some(help),
        ));
    }
    for target in &targets {
        let (column, is_key) = (&probe.columns[*target], key == Some(target));
        if is_key || (0..column.len()).all(|row| column.is_missing(row)) {
            let fault =
                if is_key { "cannot be both the target and the key" } else { "has no values in the first rows" };
            return Err(Error::invalid(format!("`{target}` {fault}")));
        }
    }
    let timing = Timing::find(&probe, key, &left_out)?;
    let is_name = |column: &Column| matches!(column, Column::Symbols(symbols) if symbols.iter().collect::<std::collections::HashSet<_>>().len() > MOST_SYMBOLS);
    left_out.extend(key.into_iter().chain(timing.clock).chain(known.iter().copied()));
    let is_input = |(name, column): &(&String, &Column)| {
        Type::FEATURES.contains(&probe.kind(name)) && !is_name(column) && !left_out.contains(&name.as_str())
    };
    let (inputs, horizons) = (probe.columns.iter().filter(is_input).map(|input| input.0.as_str()), request.horizons());
    let inputs: Vec<_> = inputs.filter(|name| !horizons.contains(&0) || !targets.contains(name)).collect();

    let mut text = format!("description = {}\n", Value::from(format!("Forecast {}.", targets.join(" and "))));
    text += &probe::reader(request, &request.data);
    let stream = if timing.step.is_some() { "steps" } else { "data" };
    let within = |stream: &'static str| move |name: &&str| format!("{stream}.{name}");
    if let Some(step) = timing.step {
        let carried: indexmap::IndexSet<_> = targets.iter().chain(&inputs).chain(&known).map(within("data")).collect();
        let [time, clock] = [timing.time, timing.clock].map(|name| list(name.iter().map(within("data"))));
        let keys = [
            ("type", list(["fill_gaps"])),
            ("input", list(carried)),
            ("time", time),
            ("clock", clock),
            ("step", list([step.to_string()])),
        ];
        text += &node("steps", keys);
    }
    let (time, cycles, seasons) = (list(timing.time.iter().map(within(stream))), timing.cycles(), timing.seasons());
    let mut features: Vec<_> = inputs.iter().map(within(stream)).collect();
    if !cycles.is_empty() {
        text += &node(
            "calendar",
            [("type", list(["calendar"])), ("input", time.clone()), ("cycles", list(cycles.clone()))],
        );
        features.push("calendar".to_owned());
    }
    let has_numbers = targets.iter().any(|name| probe.kind(name) == Type::Number);
    text += &node(
        "forecast",
        [
            ("type", list(["forecaster"])),
            ("input", list(features)),
            ("target", list(targets.iter().map(within(stream)))),
            ("known", list(known.iter().map(within(stream)))),
            ("horizon", list(horizons)),
            ("time", time.clone().filter(|_| timing.step.is_some())),
            ("seasons", list(seasons.clone())),
            ("interval", has_numbers.then(|| request.interval.into())),
        ],
    );
    if let Some(path) = &request.output {
        let key = key.map(|key| if timing.step.is_some() { "steps.key".to_owned() } else { format!("data.{key}") });
        let columns = key
            .into_iter()
            .chain(timing.time.iter().chain(&targets).map(within(stream)))
            .chain(["forecast.*".to_owned()]);
        text += &node(
            "out",
            [("type", list(["write"])), ("input", list(columns)), ("path", list([&*path.to_string_lossy()]))],
        );
    }

    let listed = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { some_of(items, 20) };
    let used = |name: &&str| {
        [&targets, &inputs, &known].iter().any(|names| names.contains(name))
            || [timing.time, timing.clock, key].contains(&Some(name))
    };
    let unused: Vec<_> =
        probe.columns.keys().map(String::as_str).filter(|name| !used(name)).map(str::to_owned).collect();
    let mut choices = vec![
        format!("time: {timing}"),
        format!(
            "seasons: {}; others are looked for as the rows come",
            listed(seasons.iter().map(|rows| format!("{rows} steps")).collect())
        ),
        format!(
            "inputs: {}",
            listed(
                inputs
                    .iter()
                    .map(|name| name.to_string())
                    .chain(cycles.iter().map(|cycle| format!("time of {cycle}")))
                    .collect()
            )
        ),
    ];
    choices.extend((!unused.is_empty()).then(|| format!("left out: {}", listed(unused))));
    if !known.is_empty() {
        choices.push(format!(
            "known: {}; the last forecasts take them from rows after the last target, or else go without",
            known.join(", ")
        ));
    }
    choices.push(String::new());
    Ok(Draft { text, choices })
}

/// The forecasts beyond the last row, as CSV.
pub(crate) fn table(request: &Request, summary: &Summary) -> String {
    let (horizons, mut rows) = (request.horizons(), Vec::new());
    for (index, score) in summary.scores.values().enumerate() {
        let (target, horizon) =
            (&request.target[index % request.target.len()], horizons.get(index / request.target.len()));
        for forecast in &score.forecasts {
            let [lower, upper] = [0, 1]
                .map(|end| forecast.interval.map(|ends| SymbolText::Number(ends[end]).symbol()).unwrap_or_default());
            let horizon = horizon.map(u32::to_string).unwrap_or_default();
            rows.push(
                [&*forecast.key, target, &horizon, &forecast.due, &forecast.prediction.symbol(), &lower, &upper]
                    .map(str::to_owned),
            );
        }
    }
    rows.sort_by(|a, b| a[0].cmp(&b[0]));
    let header = [request.by.as_deref().unwrap_or(""), "target", "horizon", "for", "forecast", "lower", "upper"]
        .map(str::to_owned);
    let mut text = String::new();
    for row in [header].iter().chain(&rows) {
        write_row(row[usize::from(request.by.is_none())..].iter().map(String::as_str), &mut text);
    }
    text
}
