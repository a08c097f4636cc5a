//! What all operators share: columns, the traits, and the wrappers that give them keys, storage and scoring.

mod batch;
mod column;
mod config;
mod encoder;
mod error;
mod learner;
mod learning;
mod meter;
mod node;
mod operator;
mod output;
mod parallel;
mod registry;
mod score;
mod shape;
mod sink;
mod source;
mod states;
mod subscription;
mod time_step;
mod tree;
mod vectors;

pub use batch::Batch;
pub use column::{ClassScores, Column, MISSING_TIME, Symbol, Type};
pub(crate) use column::{number_symbol, write_number};
pub use config::{Auto, Config, Group, InputPath, OneOrMany, OutputPath, Reference, SymbolText};
pub use encoder::{Encoder, Layout, Row};
pub use error::{Error, Place, Result, suggest};
pub use learner::{Learner, as_shares};
pub use learning::{Average, Change, Latest, Lead, MatchIds, Prediction, Protocol, Split, Train};
pub use meter::Meter;
pub use node::{Built, Extent, Fact, Facts, Feed, Node, Report, Stateful};
pub use operator::{Operator, Scratch, State, Step};
#[cfg(feature = "kafka")]
pub(crate) use output::unwritable;
pub use output::{Output, OutputPosition};
pub use parallel::spread;
pub use registry::{Configured, Entry, Registry, Role};
pub use resflow_models::example::{Features, NO_SYMBOL, Task};
pub use resflow_models::linear::Renaming;
pub use resflow_models::random::Random;
pub use score::{
    Confusion, CurvePoint, Forecast, KeyScore, Metrics, Score, Scorer, Scoring, Standing, Trace, TracePoint,
};
pub use shape::{Context, Field, Listing, Origin, Shape};
pub use sink::Sink;
pub use source::{Pull, Source};
pub use states::KeyLimits;
pub use subscription::{Delivery, Event, Status, Subscribe, Subscription};
pub(crate) use time_step::{DAY, civil};
pub use time_step::{TimeStep, at_clock, is_weekend};
pub use tree::{Attribute, Forest, Tree, TreeBuilder, Visit};
pub use vectors::Vectors;
