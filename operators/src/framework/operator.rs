//! The trait for transforms, and the wrapper that runs one with a state for each key.

use super::node::{decode, encode, unmergeable};
use super::states::{GROUP, States, runs};
use super::*;
use crate::Fact;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

/// Anything that can be stored in a model or a checkpoint.
pub trait State: Clone + Serialize + DeserializeOwned + Send + 'static {}

impl<T: Clone + Serialize + DeserializeOwned + Send + 'static> State for T {}

/// A step from input columns to output columns.
///
/// The implementing type holds the weights, which all keys share and which never change. All that changes is in
/// [`Operator::State`]. The output must not depend on how rows are cut into steps.
pub trait Operator: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Its keys in a pipeline file.
    type Config: Config;
    /// What it remembers of one key's rows.
    type State: State;
    /// Whether the state is learned, and so belongs in a model. Otherwise a loaded model starts it afresh.
    const LEARNS: bool = false;

    /// Checks the inputs and declares the outputs. This must be cheap: `resflow check` stops here.
    fn plan(config: &Self::Config, context: &Context) -> Result<Shape>;

    /// Makes the weights.
    fn build(config: &Self::Config, context: &Context) -> Result<Self>;

    /// The state before a key's first row.
    fn start(&self) -> Self::State;

    /// Appends one output row for each of `step.rows`, unless the shape declares a new stream.
    fn step(&self, state: &mut Self::State, step: Step) -> Result<()>;

    /// At the end of the data, appends about `step.rows.len()` of the rows that were held back. It is called until it
    /// appends none. There are no inputs. With a [`Shape::deadline`], more rows may follow.
    fn finish(&self, _state: &mut Self::State, _step: Step) -> Result<()> {
        Ok(())
    }

    /// A state that [`Operator::LEARNS`] was loaded from a model. This drops what belonged to the earlier stream.
    fn restart(&self, _state: &mut Self::State) {}

    /// Adds up one value from each cache line of a small state, which speeds up a stream with very many keys.
    #[doc(hidden)]
    fn touch(&self, _state: &Self::State) -> f32 {
        0.0
    }

    /// For the summary.
    fn facts(&self, _state: &Self::State) -> Vec<Fact> {
        Vec::new()
    }
}

/// Some consecutive rows of one key, and the columns to append to.
#[non_exhaustive]
pub struct Step<'a> {
    /// In the order of [`Context::inputs`].
    pub inputs: &'a [Arc<Column>],
    /// The rows of the inputs to work on.
    pub rows: Range<usize>,
    /// In the order of [`Shape::outputs`].
    pub outputs: &'a mut [Column],
    /// To be told of each finished row.
    pub meter: &'a mut Meter,
    /// Whether `learn = false` forbids learning.
    pub frozen: bool,
    /// Whether rows arrive in real time.
    pub live: bool,
    /// How many threads heavy work may be spread over.
    pub threads: usize,
    /// Working memory that all keys share.
    pub scratch: &'a mut Scratch,
}

/// Buffers that outlive a step only to save allocating them again.
#[derive(Default)]
pub struct Scratch(Option<Box<dyn Any + Send>>);

impl Scratch {
    /// The buffers, made on first use. An operator must always ask for the same type.
    pub fn get<T: Default + Send + 'static>(&mut self) -> &mut T {
        self.0.get_or_insert_with(|| Box::new(T::default())).downcast_mut().expect("one type of scratch")
    }
}

pub(super) struct Running<O: Operator> {
    operator: O,
    states: States<O::State>,
    context: Context,
    planned_frozen: bool,
    shape: Shape,
    scratch: Scratch,
    /// The keys that have nothing more to give at the end of the data.
    finished: usize,
}

impl<O: Operator> Running<O> {
    pub(super) fn new(operator: O, context: &Context, shape: &Shape) -> Self {
        // The rows that a new stream holds back must not expire with their key.
        let expire = context.key_limits.expire.filter(|_| !shape.new_stream);
        let states = States::new(context.per_key(), KeyLimits { expire, ..context.key_limits });
        Self {
            operator,
            states,
            context: context.clone(),
            planned_frozen: context.frozen,
            shape: shape.clone(),
            scratch: Scratch::default(),
            finished: 0,
        }
    }

    fn outputs(&self, rows: usize) -> Vec<Column> {
        self.shape.outputs.iter().map(|field| field.column(rows)).collect()
    }
}

/// Where a new stream carries keys, they are its last output; this gives the latest rows theirs.
fn carry_key(key: &Symbol, outputs: &mut [Column]) {
    if let [first, .., keys] = outputs {
        keys.symbols_mut().resize(first.len(), key.clone());
    }
}

impl<O: Operator> Node for Running<O> {
    fn step(&mut self, input: &Batch, meter: &mut Meter) -> Result<Batch> {
        let mut outputs = self.outputs(input.rows);
        let Self { operator, states, context, shape, scratch, .. } = self;
        let (inputs, keyed) = (&input.columns[..context.inputs.len()], context.per_key());
        let carries = keyed && shape.new_stream;
        let own = outputs.len() - usize::from(carries);
        let (frozen, live, threads) = (context.frozen, context.live, context.threads.max(1));
        let runs = runs(input, context, keyed);
        for (index, run) in runs.iter().enumerate() {
            if index.is_multiple_of(GROUP) {
                states.fetch(&runs[index..runs.len().min(index + GROUP)], |state| operator.touch(state));
            }
            if run.label_for.is_some() {
                outputs.iter_mut().for_each(|output| output.push_missing(1));
                continue;
            }
            let step = Step {
                inputs,
                rows: run.rows.clone(),
                outputs: &mut outputs[..own],
                meter,
                frozen,
                live,
                threads,
                scratch,
            };
            operator.step(states.of(run, || operator.start())?, step)?;
            if carries {
                carry_key(&run.key, &mut outputs);
            }
        }
        states.pass(input);
        self.finished = 0;
        Ok(Batch::new(outputs))
    }

    fn finish(&mut self, limit: usize, meter: &mut Meter) -> Result<Batch> {
        let mut outputs = self.outputs(0);
        let Self { operator, states, context, shape, scratch, finished, .. } = self;
        let carries = context.per_key() && shape.new_stream;
        let own = outputs.len() - usize::from(carries);
        while let Some((key, state)) = states.nth(*finished) {
            let step = Step {
                inputs: &[],
                rows: 0..limit,
                outputs: &mut outputs[..own],
                meter,
                frozen: context.frozen,
                live: context.live,
                threads: context.threads.max(1),
                scratch,
            };
            operator.finish(state, step)?;
            if carries {
                carry_key(key, &mut outputs);
            }
            if outputs.iter().any(|column| !column.is_empty()) {
                break;
            }
            *finished += 1;
        }
        Ok(Batch::new(outputs))
    }

    fn freeze(&mut self, frozen: bool) {
        self.context.frozen = frozen || self.planned_frozen;
    }

    fn merge(&mut self, _: &[u8]) -> Result<()> {
        if O::LEARNS && !self.planned_frozen { Err(unmergeable()) } else { Ok(()) }
    }

    fn weights(&self) -> Result<Option<Vec<u8>>> {
        encode(&self.operator).map(Some)
    }
}

impl<O: Operator> Stateful for Running<O> {
    fn save(&mut self, extent: Extent) -> Result<Vec<u8>> {
        if O::LEARNS || extent == Extent::Checkpoint { encode(&self.states) } else { Ok(Vec::new()) }
    }

    fn restore(&mut self, extent: Extent, bytes: &[u8]) -> Result<()> {
        if !O::LEARNS && extent == Extent::Model {
            return Ok(());
        }
        let mut states: States<O::State> = decode(bytes)?;
        states.iter_mut().filter(|_| extent == Extent::Model).for_each(|state| self.operator.restart(state));
        self.states.adopt(states)
    }

    fn report(&self) -> Report {
        Report {
            facts: self.states.facts(|state| self.operator.facts(state)),
            keys: self.states.keys(),
            ..Report::default()
        }
    }
}
