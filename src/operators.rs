//! What it takes to write an operator: a [`Config`], and one of [`Operator`], [`Learner`], [`Source`] and [`Sink`].

// Keys
pub use resflow_operators::{Auto, Config, Group, InputPath, OneOrMany, OutputPath, Reference, SymbolText};
// Planning
pub use resflow_operators::{Context, Error, Listing, Origin, Place, Result, Shape};
// The traits, with what they are given
pub use resflow_operators::{Encoder, Features, Layout, Learner, NO_SYMBOL, Row, Task, as_shares};
pub use resflow_operators::{Fact, Meter, Operator, Random, Scratch, State, Step};
pub use resflow_operators::{Output, OutputPosition, Pull, Sink, Source};
// The values of columns
pub use resflow_operators::{Attribute, ClassScores, Forest, MISSING_TIME, Symbol, Tree, TreeBuilder, Vectors, Visit};
