//! Running a plan.
//!
//! The nodes, in their planned order, are cut into a chain of stages. A packet travels down the chain with all that the
//! nodes so far made of one batch from a source. Fan-out is sharing a column in the packet, and fan-in is reading two,
//! so however the graph branches there is one bounded channel between two threads, and no cycle of waiting.

pub(crate) mod checkpoint;
mod claim;
pub(crate) mod given;
mod join;
mod latency;
pub(crate) mod monitor;
mod probe;
mod rollout;
mod saving;
pub(crate) mod schedule;
mod session;
mod stage;
mod threads;
mod worker;

pub use monitor::Monitor;
pub use session::{Progress, Rows, Session};
pub(crate) use worker::Worker;
