//! Planning: what a node is told of its surroundings, and what it promises in return.

use super::{Column, Error, KeyLimits, Prediction, Protocol, Result, Symbol, Type};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

/// The name and type of a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// What follows the dot in a reference.
    pub name: String,
    /// What it holds.
    pub kind: Type,
    /// The length of a vector; otherwise 1.
    pub width: usize,
    /// All the symbols that can occur, where they are declared.
    pub alphabet: Option<Vec<Symbol>>,
    /// How its values were made, where that changes their meaning. A model takes only the variety that it learned.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variety: Option<String>,
    /// Which references select it.
    #[serde(skip)]
    pub listing: Listing,
    /// Which inputs it is computed from.
    #[serde(skip)]
    pub origin: Origin,
    /// For a learner's prediction, what it is for and what goes with it.
    #[serde(skip)]
    #[doc(hidden)]
    pub prediction: Option<Prediction>,
    /// For a vector that starts with a first guess at a column: its name and the horizons. Each guess is a change from
    /// the last value, in usual steps. A learner with `change` learns what is left.
    #[doc(hidden)]
    #[serde(skip)]
    pub guesses: Option<(String, Vec<usize>)>,
}

/// Which references select a column, besides `node.column`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Listing {
    /// `node` and `node.*`.
    #[default]
    Main,
    /// `node.*`.
    Listed,
    /// No other.
    Extra,
}

/// Which inputs an output is computed from. The check for leaking labels follows this.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Origin {
    /// All of them.
    #[default]
    All,
    /// This one alone.
    Input(usize),
    /// These alone.
    Inputs(Vec<usize>),
    /// All of them, and the label that was just released.
    Label,
    /// It is this input, carried into a new stream.
    Carried(usize),
}

impl Field {
    /// A main column that depends on all inputs.
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        let (listing, origin) = (Listing::Main, Origin::All);
        Self {
            name: name.into(),
            kind,
            width: 1,
            alphabet: None,
            variety: None,
            listing,
            origin,
            prediction: None,
            guesses: None,
        }
    }

    /// A main column of vectors.
    pub fn vector(name: impl Into<String>, width: usize) -> Self {
        Self { width, ..Self::new(name, Type::Vector) }
    }

    /// The same name and type, as a main column with the given origin.
    pub fn derived(&self, origin: Origin) -> Self {
        let guesses = self.guesses.clone().filter(|_| matches!(origin, Origin::Carried(_)));
        Self { guesses, listing: Listing::Main, origin, prediction: None, ..self.clone() }
    }

    /// An empty column with room for `rows`.
    pub fn column(&self, rows: usize) -> Column {
        Column::new(self.kind, self.width, rows)
    }

    /// The type in words, such as `vector of 100`.
    pub fn type_name(&self) -> String {
        match (self.kind, &self.variety) {
            (Type::Vector, _) => format!("vector of {}", self.width),
            (kind, Some(variety)) => format!("{kind} {variety}"),
            (kind, None) => kind.to_string(),
        }
    }
}

/// What a node is told when it is planned and built.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// Follows from the pipeline's seed and the node's name.
    pub seed: u64,
    /// The pipeline's own seed, for what must be the same in all nodes.
    #[doc(hidden)]
    pub shared_seed: u64,
    /// How many threads the run may use; 0 counts as 1.
    pub threads: usize,
    /// The columns of `input`, and then those of [`Config::references`](super::Config::references).
    pub inputs: Vec<Field>,
    /// For a learner, the columns that it predicts.
    #[doc(hidden)]
    pub targets: Vec<Field>,
    /// Whether the targets arrive, after the inputs. A loaded learner can do without.
    #[doc(hidden)]
    pub labelled: bool,
    /// When labels are released, and which rows are learned and scored.
    #[doc(hidden)]
    pub protocol: Protocol,
    /// With `id` on the source, the rows within which a label may follow. A column that marks such rows then arrives,
    /// before the keys.
    #[doc(hidden)]
    pub label_rows: Option<u64>,
    /// Whether a column of keys arrives, last of all.
    pub keyed: bool,
    /// When keys are dropped or refused.
    #[doc(hidden)]
    pub key_limits: KeyLimits,
    /// Whether all keys share what is learned.
    #[doc(hidden)]
    pub pooled: bool,
    /// Whether `learn = false` forbids learning.
    pub frozen: bool,
    /// Whether rows arrive in real time, so that output must not wait.
    pub live: bool,
    /// Whether checkpoints are taken, so that outputs must outlive the process.
    #[doc(hidden)]
    pub resumable: bool,
    /// For a source that resumes: [`Shape::probed`] of the earlier run.
    pub probed: Option<usize>,
    /// For a source, the columns that `by` and `id` name.
    #[doc(hidden)]
    pub name_columns: Vec<String>,
    /// Whether anything reads each output. Known only when the node is built.
    pub used: Vec<bool>,
    /// Whether the node will be saved in a model. Known only when the node is built.
    #[doc(hidden)]
    pub saved: bool,
}

impl Context {
    /// Whether each key has a state of its own.
    pub fn per_key(&self) -> bool {
        self.keyed && !self.pooled
    }

    /// The input of an operator that takes exactly one.
    pub fn single_input(&self) -> Result<&Field> {
        match &self.inputs[..] {
            [input] => Ok(input),
            inputs => Err(Error::new(format!("this operator takes one input, not {}", inputs.len())).at("input")),
        }
    }
}

/// What a node will yield, and what it will cost.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// Its columns.
    pub outputs: Vec<Field>,
    /// Roughly the nanoseconds for a row. Threads are balanced by it.
    pub cost: f64,
    /// Whether its outputs depend on random weights, so that what is learned from them fits no other seed.
    pub seeded: bool,
    /// Whether its values are random draws, which differ from those of another node with the same keys.
    pub draws: bool,
    /// Whether it drops, merges or reorders rows.
    pub new_stream: bool,
    /// Whether it treats all rows alike, whatever their key.
    pub ignores_keys: bool,
    /// On live input, how long it may hold a row back before [`Operator::finish`](super::Operator::finish) is called.
    pub deadline: Option<Duration>,
    /// Roughly the bytes of its weights.
    pub memory: f64,
    /// Roughly the bytes that one key's state grows to.
    pub memory_for_a_key: f64,
    /// For a source: whether rows arrive in real time.
    pub live: bool,
    /// For a source whose whole input went into guessing the types: its bytes. An input that has grown since must not
    /// be guessed anew.
    pub probed: Option<usize>,
    /// For a sink: whether it sends to a service, which several processes can do at once. It is then given the keys.
    pub remote: bool,
    /// For `resflow check`: how it has understood its input.
    pub remarks: Vec<String>,
    /// The files that it reads, which no output may overwrite.
    pub reads: Vec<PathBuf>,
}

impl Shape {
    /// A cheap node with these columns.
    pub fn new(outputs: impl IntoIterator<Item = Field>) -> Self {
        let outputs: Vec<_> = outputs.into_iter().collect();
        Self { cost: 10.0 + 5.0 * outputs.len() as f64, outputs, ..Self::default() }
    }

    /// A cheap node that starts a new stream with these inputs.
    pub fn carrying(inputs: &[Field]) -> Self {
        let outputs = inputs.iter().enumerate().map(|(index, input)| input.derived(Origin::Carried(index)));
        Self { new_stream: true, ..Self::new(outputs) }
    }

    /// Refuses weights or states that no ordinary machine could hold, before they are allocated.
    pub fn check_memory(bytes: f64, key: &'static str) -> Result<()> {
        const LIMIT: f64 = 16e9;
        if bytes <= LIMIT {
            return Ok(());
        }
        let message =
            format!("this node would need {:.0} GB of memory, and the limit is {:.0} GB", bytes / 1e9, LIMIT / 1e9);
        Err(Error::new(message).at(key))
    }
}
