//! The keys that all learners have in common, and the hidden nodes behind them.

mod average;
mod course;
mod folds;
mod ids;
mod latest;
mod lead;
mod protocol;
mod supervised;
mod turn;

pub use average::Average;
pub(super) use course::Course;
pub use ids::MatchIds;
pub(super) use ids::Unlabelled;
pub use latest::Latest;
pub use lead::Lead;
pub use protocol::{Change, Prediction, Protocol, Split, Train};
pub(super) use supervised::Supervised;
