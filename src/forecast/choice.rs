//! The part that each column of a table plays in its forecast.

use super::timing::Timing;
use super::{Probe, Request};
use crate::report::some_of;
use crate::{Column, Error, ErrorKind, Result, Type};
use std::collections::HashSet;

/// A symbol column with more values than this is more likely a name than a cause.
const MOST_SYMBOLS: usize = 50;
/// After so many labels, the intervals of a loaded model have found their width on a new stream.
const SETTLING_ROWS: usize = 30;

pub(super) struct Choice<'a> {
    pub(super) probe: &'a Probe,
    pub(super) targets: Vec<&'a str>,
    pub(super) inputs: Vec<&'a str>,
    pub(super) known: Vec<&'a str>,
    pub(super) keys: Vec<&'a str>,
    pub(super) timing: Timing<'a>,
}

fn has_values(column: &Column) -> bool {
    (0..column.len()).any(|row| !column.is_missing(row))
}

impl<'a> Choice<'a> {
    pub(super) fn new(request: &Request, probe: &'a Probe, loads: bool) -> Result<Self> {
        let (targets, known, keys) =
            (probe.find(&request.target)?, probe.find(&request.known)?, probe.find(&request.by)?);
        for target in &targets {
            let (column, kind) = (&probe.columns[*target], probe.kind(target));
            let (fault, help) = match kind {
                _ if keys.contains(target) => ("cannot be both the target and the key".to_owned(), None),
                Type::Number | Type::Symbol if has_values(column) => continue,
                Type::Number | Type::Symbol => ("has no values in the first rows".to_owned(), None),
                _ => (
                    format!("is a {kind}, which cannot be forecast"),
                    Some(format!("if it holds classes, add `--types {target}=symbol`")),
                ),
            };
            return Err(Error::new(ErrorKind::Invalid, format!("`{target}` {fault}"), help));
        }
        let (mut left_out, horizons) = (probe.find(&request.exclude)?, request.horizons());
        let timing = Timing::find(probe, &keys, &left_out)?;
        left_out.extend(
            keys.iter().chain(&timing.clock).chain(&known).chain(targets.iter().filter(|_| horizons.contains(&0))),
        );
        let is_name = |column: &Column| matches!(column, Column::Symbols(symbols) if HashSet::<_>::from_iter(symbols).len() > MOST_SYMBOLS);
        let is_input = |name: &&str| {
            let column = &probe.columns[*name];
            Type::FEATURES.contains(&probe.kind(name))
                && has_values(column)
                && !is_name(column)
                && !left_out.contains(name)
        };
        let inputs = probe.columns.keys().map(String::as_str).filter(is_input).collect();
        let needed = SETTLING_ROWS
            + horizons.iter().chain(timing.seasons().first()).fold(0, |most, &rows| most.max(rows as usize));
        if loads && probe.ended && probe.series(&keys).values().all(|rows| rows.len() < needed) {
            let message = format!(
                "a model holds none of the latest rows of its series, so a forecast with it needs at least {needed}"
            );
            let help = "to go on with the same series, append the new rows to its file, and use `--checkpoint DIR` in both runs";
            return Err(Error::new(ErrorKind::Invalid, message, Some(help.to_owned())));
        }
        Ok(Self { probe, targets, inputs, known, keys, timing })
    }

    pub(super) fn in_words(&self) -> Vec<String> {
        let Self { probe, targets, inputs, known, keys, timing } = self;
        let listed = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { some_of(items, 20) };
        let used = [&targets[..], inputs, known, keys, timing.time.as_slice(), timing.clock.as_slice()].concat();
        let unused: Vec<_> = probe.columns.keys().filter(|name| !used.contains(&name.as_str())).cloned().collect();
        let seasons = listed(timing.seasons().iter().map(|rows| format!("{rows} steps")).collect());
        let cycles = timing.cycles().into_iter().map(|cycle| format!("time of {cycle}"));
        let mut lines = vec![
            format!("time: {timing}"),
            format!("seasons: {seasons}; others are looked for as the rows come"),
            format!("inputs: {}", listed(inputs.iter().map(|name| name.to_string()).chain(cycles).collect())),
        ];
        lines.extend((!unused.is_empty()).then(|| format!("left out: {}", listed(unused))));
        let rule = "the last forecasts take them from rows after the last target, or else go without";
        lines.extend((!known.is_empty()).then(|| format!("known: {}; {rule}", known.join(", "))));
        lines.push(String::new());
        lines
    }
}
