//! What all operators share: columns, the traits, and the wrappers that give them keys, storage and scoring.

mod batch;
mod column;
mod config;
mod encoder;
mod error;
mod learner;
mod meter;
mod node;
mod operator;
mod registry;
mod score;
mod shape;
mod sink;
mod source;
mod states;
mod supervised;

pub use batch::Batch;
pub use column::{ClassScores, Column, MISSING_TIME, Symbol, Type, Vectors};
pub(crate) use column::{number_symbol, write_number};
pub use config::{Config, Group, InputPath, OneOrMany, OutputPath, Reference, SymbolText};
pub use encoder::{Encoder, Layout, Row};
pub use error::{Error, Place, Result, suggest};
pub use learner::Learner;
pub(crate) use learner::as_shares;
pub use meter::Meter;
pub use node::{Built, Extent, Facts, Feed, Node, Report, Stateful};
pub use operator::{Operator, Scratch, State, Step};
pub use registry::{Configured, Entry, Registry, Role};
pub use score::{CurvePoint, Metrics, Score, Scorer, Scoring, Standing};
pub use shape::{Context, Field, Listing, Origin, Shape};
pub use sink::Sink;
pub use source::{Pull, Source};
