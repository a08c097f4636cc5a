//! resflow learns from streams and trees in one pass. A short TOML file wires operators into a threaded graph; every
//! learner predicts first, is scored, and only then learns.
//!
//! ```
//! let summary = resflow::Pipeline::from_file("pipelines/counter.toml")?.set("units", 200).run()?;
//! assert!(summary.scores["guess"].overall.metrics["accuracy"] > 0.95);
//! # Ok::<(), resflow::Error>(())
//! ```
//!
//! [`Pipeline::feed`] and [`Session::push`] run a pipeline on rows from your own program. To add an operator, implement
//! one of the traits in [`operators`], add it to a [`Registry`], and test it with [`conformance::check`].

pub mod cli;
pub mod conformance;
mod error;
mod forecast;
pub mod operators;
mod pipeline;
mod report;
mod runtime;
mod snapshot;
mod store;
mod sweep;

pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use forecast::forecast_pipeline;
pub use pipeline::{Pipeline, Plan};
pub use report::{Latency, Summary};
pub use resflow_operators::{
    Column, Confusion, CurvePoint, Facts, Field, Forecast, KeyScore, Metrics, Registry, Score, Standing, Type,
};
pub use runtime::{Monitor, Progress, Rows, Session};
pub use sweep::{Estimate, Ranked, Spread, Sweep, SweepSummary};
#[doc(hidden)]
pub use sweep::{Job, JobResult};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
