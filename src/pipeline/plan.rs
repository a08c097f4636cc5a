//! A checked plan.

use super::Pace;
use super::draft::Written;
use super::lineage::Lineage;
use super::problem::Findings;
use crate::runtime::checkpoint::Folder;
use crate::runtime::given::Given;
use crate::store::{Model, Stored};
use crate::{Error, ErrorKind, Monitor, Result, Session};
use resflow_operators::Origin;
use resflow_operators::{Configured, Context, Field, KeyLimits, Listing, Node, Protocol, Role, Scoring, Shape};
use serde_json::{Map, Value as Json};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// One output of a planned node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ColumnId {
    pub(crate) node: usize,
    pub(crate) column: usize,
}

/// What a planned node is built from.
pub(crate) enum Maker {
    Operator(Box<dyn Configured>),
    /// A hidden node, which has no weights to build.
    Ready(Box<dyn Node>),
    Fed(Option<Arc<Given>>),
    Collector,
}

/// The columns that go with a stream's rows, and that all nodes downstream inherit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Escort {
    pub(crate) key: Option<ColumnId>,
    pub(crate) limits: KeyLimits,
    /// The marks of the rows that only bring a label, and for how many rows a label is waited for.
    pub(crate) label_rows: Option<(ColumnId, u64)>,
}

impl Escort {
    /// Tells a node what arrives after its other columns, and returns that.
    pub(crate) fn attach(self, context: &mut Context) -> impl Iterator<Item = ColumnId> + use<> {
        (context.keyed, context.key_limits) = (self.key.is_some(), self.limits);
        context.label_rows = self.label_rows.map(|marks| marks.1);
        self.label_rows.map(|marks| marks.0).into_iter().chain(self.key)
    }
}

/// What a learner, or an ensemble of them, is taught.
#[derive(Clone)]
pub(crate) struct Lesson {
    /// None if it is loaded and only predicts.
    pub(crate) targets: Vec<ColumnId>,
    pub(crate) marks: Option<ColumnId>,
    pub(crate) time: Option<ColumnId>,
    pub(crate) protocol: Protocol,
}

/// A closed loop after the last row.
pub(crate) struct Rollout {
    pub(crate) steps: u64,
    /// The node that keeps the latest predictions.
    pub(crate) latest: usize,
    /// Where each of its columns is fed back.
    pub(crate) into: Vec<ColumnId>,
    /// How many of those are targets. The others are the time and the key.
    pub(crate) targets: usize,
}

#[derive(Default)]
pub(crate) struct PlannedNode {
    pub(crate) name: String,
    pub(crate) kind: &'static str,
    pub(crate) role: Role,
    /// Its own keys, with defaults and without paths.
    pub(crate) settings: Map<String, Json>,
    /// What it is given: its inputs, the columns that its keys name, its targets, its marks and times, and its escort.
    pub(crate) inputs: Vec<ColumnId>,
    pub(crate) context: Context,
    pub(crate) shape: Shape,
    /// The node at which its stream starts.
    pub(crate) stream: usize,
    pub(crate) escort: Escort,
    pub(crate) lesson: Option<Lesson>,
    /// If it is a scorer.
    pub(crate) scoring: Option<Scoring>,
    /// For each output.
    pub(crate) lineage: Vec<Lineage>,
    /// Of its own random weights and those upstream; 0 if it has none.
    pub(crate) fingerprint: u64,
    pub(crate) written: Written,
    /// The model that it starts from, and its place there.
    pub(crate) stored: Option<(Arc<Stored<Model>>, usize)>,
}

/// A model to write when the run ends.
pub(crate) struct Saving {
    pub(crate) path: PathBuf,
    /// The full name of the node or module; empty for the whole pipeline.
    pub(crate) unit: String,
    pub(crate) kind: Option<String>,
    pub(crate) keys: Map<String, Json>,
}

/// A pipeline that has passed every check, with its sources open.
pub struct Plan {
    /// Sources first, and each node after those that it reads.
    pub(crate) nodes: Vec<PlannedNode>,
    pub(crate) makers: Vec<Maker>,
    pub(crate) savings: Vec<Saving>,
    pub(crate) rollouts: Vec<Rollout>,
    pub(crate) checkpoints: Option<Folder>,
    /// Whether the source has partitions, each with a state of its own.
    pub(crate) partitioned: bool,
    pub(crate) stop: Option<Arc<AtomicBool>>,
    pub(crate) monitor: Option<Monitor>,
    pub(crate) pace: Pace,
    pub(crate) resolved: String,
    /// The file's name and its description.
    pub(crate) title: [String; 2],
    pub(crate) seed: u64,
    pub(crate) notes: Vec<String>,
    /// Each output's own path, and where it really goes.
    pub(crate) outputs: Vec<(PathBuf, PathBuf)>,
    pub(crate) expectations: Vec<super::Expectation>,
    pub(crate) findings: Findings,
    pub(crate) planning: std::time::Duration,
}

impl Plan {
    /// Builds the weights and opens the outputs.
    pub fn start(self) -> Result<Session> {
        Session::new(self)
    }

    /// The pipeline file with all params and defaults filled in. It gives the same results from any folder.
    pub fn resolved(&self) -> &str {
        &self.resolved
    }

    pub(crate) fn field(&self, id: ColumnId) -> &Field {
        &self.nodes[id.node].shape.outputs[id.column]
    }

    /// The column of a source whose values this one repeats or predicts, with the name of that source.
    pub(crate) fn original(&self, id: ColumnId) -> Option<(&str, &str)> {
        let (node, field) = (&self.nodes[id.node], self.field(id));
        match (field.prediction, &node.lesson, &field.origin) {
            _ if node.role == Role::Source => Some((&node.name, &field.name)),
            (Some(prediction), Some(lesson), _) => self.original(*lesson.targets.get(prediction.target)?),
            (_, _, &Origin::Input(input) | &Origin::Carried(input)) => self.original(node.inputs[input]),
            _ => None,
        }
    }

    /// An operator's error before any row, shown at its place in the file.
    pub(crate) fn invalid(&self, node: usize, error: resflow_operators::Error) -> Error {
        Error::rendered(ErrorKind::Invalid, self.findings.render(&self.nodes[node].written.problem(error)))
    }
}

/// The shortest reference to a column.
pub(crate) fn reference(nodes: &[PlannedNode], id: ColumnId) -> String {
    let (node, outputs) = (&nodes[id.node], &nodes[id.node].shape.outputs);
    let is_only_main =
        outputs.iter().enumerate().all(|(column, field)| (field.listing == Listing::Main) == (column == id.column));
    if is_only_main { node.name.clone() } else { format!("{}.{}", node.name, outputs[id.column].name) }
}
