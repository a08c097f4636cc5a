//! The trait for sinks.

use super::*;
use std::sync::Arc;

/// Where rows go.
pub trait Sink: Sized + Send + 'static {
    /// Its keys in a pipeline file.
    type Config: Config;

    /// Checks the inputs, and touches nothing.
    fn plan(config: &Self::Config, context: &Context) -> Result<Shape>;

    /// Opens the output.
    fn open(config: &Self::Config, context: &Context) -> Result<Self>;

    /// Takes the first `rows` rows of the inputs.
    fn write(&mut self, inputs: &[Arc<Column>], rows: usize, meter: &mut Meter) -> Result<()>;

    /// Makes the output final. It is not called after a failed run.
    fn commit(&mut self) -> Result<()>;
}

pub(super) struct Draining<S> {
    pub(super) sink: S,
    pub(super) inputs: usize,
}

impl<S: Sink> Node for Draining<S> {
    fn step(&mut self, input: &Batch, meter: &mut Meter) -> Result<Batch> {
        self.sink.write(&input.columns[..self.inputs], input.rows, meter)?;
        Ok(Batch { rows: input.rows, columns: Vec::new() })
    }

    fn commit(&mut self) -> Result<()> {
        self.sink.commit()
    }
}

impl<S: Sink> Stateful for Draining<S> {
    fn save(&self, _: Extent) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn restore(&mut self, _: Extent, _: &[u8]) -> Result<()> {
        Ok(())
    }
}
