//! The `[expect]` table: bounds on figures of the summary.

use super::problem::{Findings, Span};
use super::value::{Data, Value};
use resflow_operators::suggest;
use serde_json::Value as Json;
use std::sync::Arc;

/// One bound, such as `scores.guess.accuracy.min = 0.9`.
pub(crate) struct Expectation {
    path: Vec<String>,
    is_minimum: bool,
    bound: f64,
    span: Span,
    findings: Arc<Findings>,
}

/// All bounds in a table. Its faults are reported.
pub(super) fn parse(table: &Value, findings: &mut Findings) -> Vec<Expectation> {
    let (mut expectations, mut waiting, texts) = (Vec::new(), vec![(Vec::new(), table)], Arc::new(findings.clone()));
    while let Some((mut path, value)) = waiting.pop() {
        if let Data::Table(table) = &value.data {
            waiting.extend(
                table.iter().rev().map(|(key, (_, value))| ([&path[..], std::slice::from_ref(key)].concat(), value)),
            );
            continue;
        }
        match (path.pop().as_deref(), value.to_json().as_f64()) {
            (Some(side @ ("min" | "max")), Some(bound)) => {
                expectations.push(Expectation {
                    path,
                    is_minimum: side == "min",
                    bound,
                    span: value.span.clone(),
                    findings: texts.clone(),
                });
            }
            _ => {
                let help =
                    "write it as `scores.guess.accuracy.min = 0.9` or `latency.state.p99_us.max = 50`".to_owned();
                findings.report(value.span.problem("an expectation is a number under `min` or `max`").help(help));
            }
        }
    }
    expectations
}

impl Expectation {
    pub(crate) fn needs_real_time(&self) -> bool {
        self.path.first().is_some_and(|part| part == "latency" || part.ends_with("seconds"))
    }

    /// The report, if the summary does not meet it.
    pub(crate) fn failure(&self, summary: &Json) -> Option<String> {
        let (name, mut json) = (self.path.join("."), summary);
        for part in &self.path {
            let Some(inner) = json.get(part) else {
                let help = suggest(part, json.as_object().into_iter().flat_map(|object| object.keys()));
                return Some(
                    self.findings.render(&self.span.problem(format!("the summary has no `{name}`")).help(help)),
                );
            };
            json = inner;
        }
        let message = match json.as_f64() {
            None => format!("`{name}` is not a number"),
            Some(value) if self.is_minimum && value < self.bound => {
                format!("`{name}` is {value}, below the minimum of {}", self.bound)
            }
            Some(value) if !self.is_minimum && value > self.bound => {
                format!("`{name}` is {value}, above the maximum of {}", self.bound)
            }
            Some(_) => return None,
        };
        Some(self.findings.render(&self.span.problem(message)))
    }
}
