//! Nodes whose keys are checked, but which are not wired yet.

use super::common::Common;
use super::problem::{Findings, Problem, Span};
use super::value::{Table, Text};
use crate::runtime::given::Given;
use crate::store::{Model, Stored};
use resflow_operators::{Configured, Entry, Field, Place};
use serde_json::{Map, Value as Json};
use std::ops::Range;
use std::sync::Arc;

/// A reference, with its node's name made full.
#[derive(Clone)]
pub(crate) struct Wire {
    pub(crate) written: String,
    pub(crate) span: Span,
    /// What stands before the names of the nodes that it can see.
    pub(crate) prefix: String,
    /// How many rows back it is read.
    pub(crate) age: usize,
}

impl Wire {
    pub(crate) fn new(text: &Text, bytes: Range<usize>, written: &str, findings: &Findings) -> Self {
        let span = text.span(bytes);
        Self { written: written.to_owned(), prefix: findings.file(&span).prefix.clone(), span, age: 0 }
    }

    /// To a node inside `unit`, which no file can name.
    pub(crate) fn within(unit: &str, node: &str, span: &Span) -> Self {
        Self { written: node.to_owned(), span: span.clone(), prefix: format!("{unit}/"), age: 0 }
    }

    /// The references under a key.
    pub(crate) fn all(table: &Table, key: &str, findings: &Findings) -> Vec<Self> {
        let texts = table.get(key).into_iter().flat_map(|entry| entry.1.items()).filter_map(|item| item.as_text());
        texts.map(|text| Self::new(text, 0..text.string.len(), &text.string, findings)).collect()
    }

    /// The node as it was written, and what follows the first dot.
    pub(crate) fn parts(&self) -> (&str, Option<&str>) {
        self.written.split_once('.').map_or((&self.written, None), |(node, column)| (node, Some(column)))
    }

    pub(crate) fn node(&self) -> String {
        format!("{}{}", self.prefix, self.parts().0)
    }
}

/// Where a node's keys were written, so that an operator's error can point at them.
#[derive(Clone, Default)]
pub(crate) struct Written {
    /// The node's name.
    pub(crate) span: Span,
    pub(crate) table: Table,
}

impl Written {
    pub(crate) fn span_of(&self, key: &str) -> &Span {
        self.table.get(key).map_or(&self.span, |entry| &entry.1.span)
    }

    pub(crate) fn problem(&self, error: resflow_operators::Error) -> Problem {
        let span = match &error.place {
            Place::Key(key) => self.span_of(key).clone(),
            Place::Within(key, bytes) => {
                let text = self.table.get(*key).and_then(|entry| entry.1.as_text());
                text.map_or(self.span.clone(), |text| text.span(bytes.clone()))
            }
            Place::Node | Place::NextRow | Place::ClosedPipe => self.span.clone(),
        };
        span.problem(error.message).help(error.help)
    }
}

/// What a draft will become.
pub(crate) enum Body {
    Operator {
        entry: Entry,
        configured: Box<dyn Configured>,
    },
    /// A source whose rows the caller has given, or will push.
    Fed(Vec<Field>, Option<Arc<Given>>),
    /// Averages the copies that are its inputs.
    Ensemble,
    /// Keeps columns for the caller.
    Collector,
    /// Its problems are reported. Its references are still checked.
    Broken,
}

/// One operator of the flattened graph.
pub(crate) struct Draft {
    /// With the names of the modules round it, as in `guess/state`.
    pub(crate) name: String,
    pub(crate) written: Written,
    pub(crate) body: Body,
    pub(crate) common: Common,
    /// Its own keys, with defaults.
    pub(crate) settings: Map<String, Json>,
    pub(crate) inputs: Vec<Wire>,
    pub(crate) excluded: Vec<Wire>,
    /// The references inside its own keys.
    pub(crate) named: Vec<Wire>,
    pub(crate) targets: Vec<Wire>,
    pub(crate) known: Vec<Wire>,
    /// The column that marks the training rows.
    pub(crate) marks: Option<Wire>,
    pub(crate) time: Option<Wire>,
    pub(crate) by: Option<Wire>,
    /// By how many rows its outputs trail its inputs.
    pub(crate) age: usize,
    pub(crate) frozen: bool,
    pub(crate) loaded: Option<Loaded>,
}

impl Draft {
    pub(crate) fn new(name: String, written: Written, body: Body, findings: &Findings) -> Self {
        let wires = |key| Wire::all(&written.table, key, findings);
        let (inputs, excluded, targets, by) = (wires("input"), wires("exclude"), wires("target"), wires("by").pop());
        let is_learner =
            matches!(&body, Body::Operator { entry, .. } if entry.role == resflow_operators::Role::Learner);
        let (known, time) = if is_learner { (wires("known"), wires("time").pop()) } else { Default::default() };
        let (common, settings, named) = (Common::default(), Map::new(), Vec::new());
        Self {
            name,
            written,
            body,
            common,
            settings,
            inputs,
            excluded,
            named,
            targets,
            known,
            marks: None,
            time,
            by,
            age: 0,
            frozen: false,
            loaded: None,
        }
    }

    pub(crate) fn is_source(&self) -> bool {
        match &self.body {
            Body::Operator { entry, .. } => entry.role == resflow_operators::Role::Source,
            Body::Fed(..) => true,
            Body::Collector | Body::Ensemble => false,
            Body::Broken => self.inputs.is_empty(),
        }
    }

    /// Every reference to another node.
    pub(crate) fn wires(&self) -> impl Iterator<Item = &Wire> {
        let by = self.by.iter().filter(|_| !self.is_source());
        self.inputs
            .iter()
            .chain(&self.named)
            .chain(&self.targets)
            .chain(&self.excluded)
            .chain(&self.known)
            .chain(&self.marks)
            .chain(&self.time)
            .chain(by)
    }
}

/// A model that covers some nodes.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) model: Arc<Stored<Model>>,
    /// The full name of the node that has `load`; empty for the whole pipeline.
    pub(crate) unit: String,
    /// Where its path was written.
    pub(crate) span: Span,
}

/// A node as the user sees it: one operator, or a module with all that is in it.
pub(crate) struct Unit {
    pub(crate) name: String,
    pub(crate) kind: String,
    pub(crate) written: Written,
    pub(crate) common: Common,
    /// Its own keys or params, with defaults.
    pub(crate) keys: Map<String, Json>,
    /// Its common keys.
    pub(crate) common_keys: Map<String, Json>,
    pub(crate) targets: Vec<Wire>,
    /// The column that marks the training rows.
    pub(crate) marks: Option<Wire>,
}

/// A node's name within `unit`, if it is the unit or lies inside it. All nodes lie inside the empty name.
pub(crate) fn name_within<'a>(name: &'a str, unit: &str) -> Option<&'a str> {
    match name.strip_prefix(unit)? {
        rest if unit.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}
