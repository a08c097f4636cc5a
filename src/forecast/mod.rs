//! `resflow forecast`: a look at the first rows of a table, and the pipeline that follows from it.

mod choice;
mod probe;
mod request;
mod timing;

pub(crate) use request::Request;

use crate::{Column, Error, Field, Result, Summary, Type};
use choice::Choice;
use probe::Probe;
use resflow_operators::{SymbolText, write_row};
use toml::Value;

/// A pipeline file, and what was chosen for it.
pub(crate) struct Draft {
    pub(crate) text: String,
    pub(crate) choices: Vec<String>,
    /// How many rows the choices were made from.
    pub(crate) rows: usize,
    keys: Vec<String>,
    key_separator: char,
}

/// `assignments` are those of `--set`, of which the reader's also hold for the look at the first rows. With the `rows` of
/// an earlier draft, a table that has grown gets the same choices again.
pub(crate) fn draft(
    request: &Request,
    assignments: &[(String, String)],
    loads: bool,
    rows: Option<u64>,
) -> Result<Draft> {
    let rows = rows.unwrap_or(probe::ROWS);
    let (mut request, mut probe) = (request.clone(), Probe::read(request, assignments, rows)?);
    if let Some(name) = probe.time_as_numbers(&request) {
        request.types.push((name.to_owned(), "time".to_owned()));
        probe = Probe::read(&request, assignments, rows)?;
    }
    let choice = Choice::new(&request, &probe, loads)?;
    Ok(Draft {
        text: pipeline(&request, &choice),
        choices: choice.in_words(),
        rows: probe.rows(),
        keys: choice.keys.iter().map(|key| key.to_string()).collect(),
        key_separator: probe.key_separator(&choice.keys),
    })
}

/// The pipeline for a table whose first rows are in memory. `arguments` are those of the command.
#[doc(hidden)]
pub fn forecast_pipeline(rows: Vec<(Field, Column)>, arguments: Vec<String>, loads: bool) -> Result<String> {
    let start = ["forecast", "data"].map(str::to_owned);
    let request: Request = clap::Parser::try_parse_from(start.into_iter().chain(arguments))
        .map_err(|error| Error::invalid(crate::report::headline(&error.to_string())))?;
    let probe = Probe::of(rows);
    if let Some(name) = probe.time_as_numbers(&request) {
        return Err(Error::invalid(format!(
            "`{name}` seems to hold times as numbers; convert them to times, or exclude it"
        )));
    }
    Ok(pipeline(&request, &Choice::new(&request, &probe, loads)?))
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

fn within(stream: &str, names: &[&str]) -> Vec<String> {
    names.iter().map(|name| format!("{stream}.{name}")).collect()
}

fn pipeline(request: &Request, Choice { targets, inputs, known, keys, timing, probe }: &Choice) -> String {
    let mut text = format!("description = {}\n", Value::from(format!("Forecast {}.", targets.join(" and "))));
    text += &probe::reader(request, &request.data);
    let (stream, mut by) = (if timing.step.is_some() { "steps" } else { "data" }, None);
    if keys.len() > 1 {
        let parts = keys
            .iter()
            .map(|key| format!("coalesce(`data.{key}`, '?')"))
            .collect::<Vec<_>>()
            .join(&format!(", '{}', ", probe.key_separator(keys)));
        text += &node("key", [("type", list(["expr"])), ("formula", list([format!("join({parts})")]))]);
        by = list(["key"]);
    }
    let key = if by.is_some() { Some("key".to_owned()) } else { within("data", keys).pop() };
    if let Some(step) = timing.step {
        let carried = indexmap::IndexSet::<_>::from_iter(within("data", &[&targets[..], inputs, known].concat()));
        let [time, clock] = [timing.time, timing.clock].map(|name| list(within("data", name.as_slice())));
        let own = [
            ("input", list(carried)),
            ("by", by.take()),
            ("time", time),
            ("clock", clock),
            ("step", list([step.to_string()])),
        ];
        text += &node("steps", [("type", list(["fill_gaps"]))].into_iter().chain(own));
    }
    let (time, cycles, mut features) =
        (within(stream, timing.time.as_slice()), timing.cycles(), within(stream, inputs));
    if !cycles.is_empty() {
        text +=
            &node("calendar", [("type", list(["calendar"])), ("input", list(time.clone())), ("cycles", list(cycles))]);
        features.push("calendar".to_owned());
    }
    let has_numbers = targets.iter().any(|name| probe.kind(name) == Type::Number);
    text += &node(
        "forecast",
        [
            ("type", list(["forecaster"])),
            ("input", list(features)),
            ("by", by),
            ("target", list(within(stream, targets))),
            ("known", list(within(stream, known))),
            ("horizon", list(request.horizons())),
            ("time", list(time.clone()).filter(|_| timing.step.is_some())),
            ("seasons", list(timing.seasons())),
            ("interval", has_numbers.then(|| request.interval.into())),
        ],
    );
    if let Some(path) = &request.output {
        let key = key.map(|key| if timing.step.is_some() { "steps.key".to_owned() } else { key });
        let columns = key.into_iter().chain(time).chain(within(stream, targets)).chain(["forecast.*".to_owned()]);
        text += &node(
            "out",
            [("type", list(["write"])), ("input", list(columns)), ("path", list([&*path.to_string_lossy()]))],
        );
    }
    text
}

impl Draft {
    /// The forecasts beyond the last row, as CSV.
    pub(crate) fn table(&self, summary: &Summary) -> String {
        let mut forecasts: Vec<_> = summary.scores.values().flat_map(|score| &score.forecasts).collect();
        forecasts.sort_by_key(|forecast| &forecast.key);
        let (mut text, names) = (String::new(), ["target", "horizon", "for", "forecast", "lower", "upper"]);
        write_row(self.keys.iter().map(String::as_str).chain(names), &mut text);
        for own in forecasts {
            let [lower, upper] =
                [0, 1].map(|end| own.interval.map(|ends| SymbolText::Number(ends[end]).symbol()).unwrap_or_default());
            let (horizon, value) = (own.horizon.to_string(), own.prediction.symbol());
            let keys = own.key.splitn(self.keys.len(), self.key_separator);
            write_row(keys.chain([&*own.target, &horizon, &own.due, &value, &lower, &upper]), &mut text);
        }
        text
    }
}
