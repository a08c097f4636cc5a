//! The trait for transforms, and the wrapper that runs one with a state for each key.

use super::node::{decode, encode};
use super::states::{States, runs};
use super::*;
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
    /// appends none. There are no inputs.
    fn finish(&self, _state: &mut Self::State, _step: Step) -> Result<()> {
        Ok(())
    }

    /// Counts for the summary.
    fn facts(&self, _state: &Self::State) -> Vec<(&'static str, f64)> {
        Vec::new()
    }
}

/// Some consecutive rows of one key, and the columns to append to.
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
    shape: Shape,
    scratch: Scratch,
    /// The keys that have nothing more to give at the end of the data.
    finished: usize,
}

impl<O: Operator> Running<O> {
    pub(super) fn new(operator: O, context: &Context, shape: &Shape) -> Self {
        let states = States::new(context.keyed && !context.pooled);
        Self {
            operator,
            states,
            context: context.clone(),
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
        let (inputs, keyed) = (&input.columns[..context.inputs.len()], context.keyed && !context.pooled);
        let carries = keyed && shape.new_stream;
        let own = outputs.len() - usize::from(carries);
        for (key, rows) in runs(input, keyed) {
            let step = Step { inputs, rows, outputs: &mut outputs[..own], meter, frozen: context.frozen, scratch };
            operator.step(states.of(&key, || operator.start()), step)?;
            if carries {
                carry_key(&key, &mut outputs);
            }
        }
        Ok(Batch::new(outputs))
    }

    fn finish(&mut self, limit: usize, meter: &mut Meter) -> Result<Batch> {
        let mut outputs = self.outputs(0);
        let Self { operator, states, context, shape, scratch, finished } = self;
        let carries = context.keyed && !context.pooled && shape.new_stream;
        let own = outputs.len() - usize::from(carries);
        while let Some((key, state)) = states.nth(*finished) {
            let step = Step {
                inputs: &[],
                rows: 0..limit,
                outputs: &mut outputs[..own],
                meter,
                frozen: context.frozen,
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

    fn weights(&self) -> Result<Option<Vec<u8>>> {
        encode(&self.operator).map(Some)
    }
}

impl<O: Operator> Stateful for Running<O> {
    fn save(&self, extent: Extent) -> Result<Vec<u8>> {
        if O::LEARNS || extent == Extent::Checkpoint { encode(&self.states) } else { Ok(Vec::new()) }
    }

    fn restore(&mut self, extent: Extent, bytes: &[u8]) -> Result<()> {
        if O::LEARNS || extent == Extent::Checkpoint { self.states.adopt(decode(bytes)?) } else { Ok(()) }
    }

    fn report(&self) -> Report {
        Report { facts: self.states.facts(|state| self.operator.facts(state)), score: None }
    }
}
