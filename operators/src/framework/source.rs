//! The trait for sources.

use super::node::{decode, encode};
use super::*;
use crate::Fact;
use std::time::Duration;

/// Where rows come from.
pub trait Source: Sized + Send + 'static {
    /// Its keys in a pipeline file.
    type Config: Config;
    /// Enough to go on from where it is.
    type Position: State;

    /// Opens the input, and reads no more of it than it takes to declare the columns.
    fn open(config: &Self::Config, context: &Context) -> Result<(Self, Shape)>;

    /// Opens what it writes. Unlike [`Source::open`], this happens only for a run.
    fn start(&mut self, _context: &Context) -> Result<()> {
        Ok(())
    }

    /// Learns which columns anything reads. It may leave the others empty, and need not be able to parse them.
    fn select(&mut self, _used: &[bool]) -> Result<()> {
        Ok(())
    }

    /// A live source waits here for input, and returns whether a row or the end has arrived.
    fn wait(&mut self, _timeout: Duration) -> Result<bool> {
        Ok(true)
    }

    /// Appends the next rows and returns how many, or `None` at the end. It never waits for live input.
    fn pull(&mut self, pull: Pull) -> Result<Option<usize>>;

    /// Where it is.
    fn position(&self) -> Self::Position;

    /// Goes on from a position of an earlier run.
    fn seek(&mut self, position: Self::Position) -> Result<()>;

    /// The file in which it keeps the rows that it skips. The runtime checkpoints it and makes it final.
    fn rejects(&mut self) -> Option<&mut Output> {
        None
    }

    /// The share of the input that is done, if its length is known.
    fn progress(&self) -> Option<f64> {
        None
    }

    /// Counts for the summary.
    fn facts(&self) -> Vec<Fact> {
        Vec::new()
    }
}

/// A request for rows.
#[non_exhaustive]
pub struct Pull<'a> {
    /// The most rows to append.
    pub limit: usize,
    /// In the order of [`Shape::outputs`].
    pub outputs: &'a mut [Column],
    /// To be told of each finished row.
    pub meter: &'a mut Meter,
}

pub(super) struct Flowing<S> {
    pub(super) source: S,
    pub(super) fields: Vec<Field>,
    pub(super) used: Vec<bool>,
}

impl<S: Source> Feed for Flowing<S> {
    fn wait(&mut self, timeout: Duration) -> Result<bool> {
        self.source.wait(timeout)
    }

    fn pull(&mut self, limit: usize, meter: &mut Meter) -> Result<Option<Batch>> {
        let room = self.used.iter().map(|&used| if used { limit.min(1 << 16) } else { 0 });
        let mut outputs: Vec<_> = self.fields.iter().zip(room).map(|(field, rows)| field.column(rows)).collect();
        let rows = self.source.pull(Pull { limit, outputs: &mut outputs, meter })?;
        Ok(rows.map(|rows| Batch { rows, ..Batch::new(outputs) }))
    }

    fn progress(&self) -> Option<f64> {
        self.source.progress()
    }
}

impl<S: Source> Stateful for Flowing<S> {
    fn save(&mut self, _: Extent) -> Result<Vec<u8>> {
        encode(&(self.source.position(), self.source.rejects().map(Output::position).transpose()?))
    }

    fn restore(&mut self, _: Extent, bytes: &[u8]) -> Result<()> {
        let (position, rejects): (_, Option<_>) = decode(bytes)?;
        self.source.seek(position)?;
        self.source.rejects().zip(rejects).map_or(Ok(()), |(output, position)| output.seek(position))
    }

    fn commit(&mut self) -> Result<()> {
        self.source.rejects().map_or(Ok(()), Output::commit)
    }

    fn report(&self) -> Report {
        Report {
            facts: self.source.facts().into_iter().map(|fact| (fact.name.to_owned(), fact.value)).collect(),
            ..Report::default()
        }
    }
}
