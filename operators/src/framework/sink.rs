//! The trait for sinks.

use super::node::{decode, encode};
use super::*;
use std::sync::Arc;

/// Where rows go.
pub trait Sink: Sized + Send + 'static {
    /// Its keys in a pipeline file.
    type Config: Config;
    /// Enough to go on from where it is.
    type Position: State;

    /// Checks the inputs, and touches nothing.
    fn plan(config: &Self::Config, context: &Context) -> Result<Shape>;

    /// Opens the output.
    fn open(config: &Self::Config, context: &Context) -> Result<Self>;

    /// Takes the first `rows` rows of the inputs. With [`Shape::remote`], the last column has the keys, if there are any.
    fn write(&mut self, inputs: &[Arc<Column>], rows: usize, meter: &mut Meter) -> Result<()>;

    /// For a checkpoint: makes all rows so far safe, and says where it is.
    fn position(&mut self) -> Result<Self::Position>;

    /// Goes on from a position of an earlier run, before any row.
    fn seek(&mut self, position: Self::Position) -> Result<()>;

    /// Makes the output final. It is not called after a failed run.
    fn commit(&mut self) -> Result<()>;
}

pub(super) struct Draining<S> {
    pub(super) sink: S,
}

impl<S: Sink> Node for Draining<S> {
    fn step(&mut self, input: &Batch, meter: &mut Meter) -> Result<Batch> {
        self.sink.write(&input.columns, input.rows, meter)?;
        Ok(Batch { rows: input.rows, columns: Vec::new() })
    }
}

impl<S: Sink> Stateful for Draining<S> {
    fn save(&mut self, _: Extent) -> Result<Vec<u8>> {
        encode(&self.sink.position()?)
    }

    fn restore(&mut self, _: Extent, bytes: &[u8]) -> Result<()> {
        self.sink.seek(decode(bytes)?)
    }

    fn commit(&mut self) -> Result<()> {
        self.sink.commit()
    }
}
