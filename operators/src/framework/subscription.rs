//! The traits for a source whose partitions are shared out among several processes.

use super::{Batch, Config, Context, Result, Shape};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The keys of such a source. Its outputs must include `partition` and `offset`.
pub trait Subscribe: Config {
    /// Declares the columns, and connects to nothing.
    fn plan(&self, context: &Context) -> Result<Shape>;

    /// Joins the group of processes. `checkpoints` is the folder that they share.
    fn open(&self, context: &Context, checkpoints: &Path) -> Result<Box<dyn Subscription>>;
}

/// Some consecutive messages of one partition.
pub struct Delivery {
    /// Its number.
    pub partition: i32,
    /// Those that were not bad.
    pub rows: Batch,
    /// The offset after the last.
    pub next: i64,
}

/// What a subscription has for its process.
pub enum Event {
    /// There are none if nothing came in time.
    Rows(Vec<Delivery>),
    /// To be answered with [`Subscription::accept`].
    Assigned(Vec<i32>),
    /// To be answered with [`Subscription::release`].
    Revoked(Vec<i32>),
    /// It was told to stop at the end of its partitions, and is there.
    End,
}

/// How a subscription is doing.
#[derive(Default)]
pub struct Status {
    /// The offset at which each of its partitions ends, as far as that is known.
    pub ends: BTreeMap<i32, i64>,
    /// The bad messages so far.
    pub rejected: u64,
    /// What keeps it from working.
    pub trouble: Option<String>,
}

/// One process's membership of a group. The runtime keeps the states and the offsets.
pub trait Subscription: Send {
    /// The folder, within that of the checkpoints, for the states of this group and topic.
    fn folder(&self) -> PathBuf;

    /// Waits for up to `patience`.
    fn poll(&mut self, patience: Duration) -> Result<Event>;

    /// Takes on partitions, each from an offset or from its beginning.
    fn accept(&mut self, starts: &[(i32, Option<i64>)]) -> Result<()>;

    /// Lets other processes have partitions.
    fn release(&mut self, partitions: &[i32]) -> Result<()>;

    /// Goes back in a partition that it has.
    fn rewind(&mut self, partition: i32, start: Option<i64>) -> Result<()>;

    /// Before a checkpoint: makes the bad messages so far safe.
    fn secure(&mut self) -> Result<()>;

    /// After a checkpoint: tells the group how far a partition has come, for the tools that watch it.
    fn announce(&mut self, partition: i32, next: i64);

    /// The time within which it would hear that a partition is no longer its own.
    fn notice(&self) -> Duration;

    /// How it is doing.
    fn status(&self) -> Status;
}
