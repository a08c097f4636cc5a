//! A built node as the runtime sees it: one dynamic call for each batch.

use super::{Batch, Error, Meter, Result, Score};
use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::Duration;

/// A node that is ready to run.
pub enum Built {
    /// It yields rows.
    Feed(Box<dyn Feed>),
    /// It takes rows.
    Node(Box<dyn Node>),
}

/// How much of a node's state to store or restore.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    /// What was learned, for use on another stream.
    Model,
    /// Everything, to go on with the same stream.
    Checkpoint,
}

/// Named counts and measures, such as a tree's leaves.
pub type Facts = IndexMap<String, f64>;

/// One of the [`Facts`] of a state.
#[derive(Clone, Copy, Debug)]
pub struct Fact {
    pub(super) name: &'static str,
    pub(super) value: f64,
    pub(super) adds_up: bool,
}

impl Fact {
    /// One that is added up over the keys.
    pub fn count(name: &'static str, value: u64) -> Self {
        Self { name, value: value as f64, adds_up: true }
    }

    /// One of which the summary has the largest among the keys.
    pub fn level(name: &'static str, value: f64) -> Self {
        Self { name, value, adds_up: false }
    }
}

/// What a node has to say after a run.
#[derive(Default)]
pub struct Report {
    /// Counts and measures.
    pub facts: Facts,
    /// The score, if this node keeps one.
    pub score: Option<Score>,
    /// The keys that it has a state for.
    pub keys: usize,
    /// What the user should know.
    pub notes: Vec<String>,
}

/// Storing and reporting, which sources and other nodes have in common.
pub trait Stateful: Send {
    /// The state as MessagePack.
    fn save(&mut self, extent: Extent) -> Result<Vec<u8>>;

    /// Takes over what [`Stateful::save`] returned.
    fn restore(&mut self, extent: Extent, bytes: &[u8]) -> Result<()>;

    /// Makes its files final, once the whole run has succeeded.
    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    /// What there is to say so far.
    fn report(&self) -> Report {
        Report::default()
    }
}

/// A running source.
pub trait Feed: Stateful {
    /// Waits for input, and returns whether [`Feed::pull`] would now return without waiting.
    fn wait(&mut self, timeout: Duration) -> Result<bool>;

    /// Up to `limit` rows, or `None` at the end.
    fn pull(&mut self, limit: usize, meter: &mut Meter) -> Result<Option<Batch>>;

    /// The share of the input that is done, if its length is known.
    fn progress(&self) -> Option<f64>;
}

/// A running operator, learner, scorer or sink.
pub trait Node: Stateful {
    /// Takes the next rows, and returns those that are ready.
    fn step(&mut self, input: &Batch, meter: &mut Meter) -> Result<Batch>;

    /// Once the data has ended, returns about `limit` of the rows that were held back, until there are none.
    fn finish(&mut self, _limit: usize, _meter: &mut Meter) -> Result<Batch> {
        Ok(Batch::default())
    }

    /// Stops it from learning, or with `false` lets it go on as it was planned.
    fn freeze(&mut self, _frozen: bool) {}

    /// Takes in what the same node has learned from other rows, as [`Stateful::save`] gave it for a checkpoint.
    fn merge(&mut self, _bytes: &[u8]) -> Result<()> {
        Ok(())
    }

    /// For the node that closes the loop of a rollout: the latest predictions of each key.
    fn latest(&self) -> Batch {
        Batch::default()
    }

    /// The weights as MessagePack, for a node that belongs in a model.
    fn weights(&self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// What was learned, as lines for people.
    fn describe(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(super) fn unmergeable() -> Error {
    Error::new("what it has learned depends on the order of the rows, and cannot be merged")
        .help("only `ridge` can".to_owned())
}

/// Fields are named, because by position they would silently swap when a struct is reordered.
pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(|error| Error::new(format!("the state cannot be stored: {error}")))
}

/// Implements [`Stateful`] for a node whose whole state is one field.
macro_rules! stateful_in {
    ($node:ty, $field:ident) => {
        impl $crate::Stateful for $node {
            fn save(&mut self, _: $crate::Extent) -> $crate::Result<Vec<u8>> {
                $crate::framework::node::encode(&self.$field)
            }

            fn restore(&mut self, _: $crate::Extent, bytes: &[u8]) -> $crate::Result<()> {
                $crate::framework::node::decode(bytes).map(|state| self.$field = state)
            }
        }
    };
}
pub(super) use stateful_in;

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| Error::new(format!("the stored state cannot be read: {error}")))
}
