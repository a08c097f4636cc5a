//! The trait for learners.

use super::{Config, Encoder, Layout, Result, Row, Shape, State};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A model that predicts and learns, and does nothing else.
///
/// The order of testing and training, the encoding of symbols and classes, keys and scoring are wrapped round it. It
/// is never shown a label before it has answered for that row.
pub trait Learner: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Its keys in a pipeline file.
    type Config: Config;
    /// What it has learned from one key's rows.
    type Model: State;
    /// Working memory that all keys share.
    type Scratch: Default + Send;

    /// Checks the settings against the layout. The shape's outputs are filled in afterwards.
    fn plan(config: &Self::Config, layout: &Layout) -> Result<Shape>;

    /// Makes whatever all keys share.
    fn build(config: &Self::Config, layout: &Layout, seed: u64) -> Result<Self>;

    /// A model that has learned nothing.
    fn start(&self) -> Self::Model;

    /// Fills one empty list for each target: with the number, or with a score for each class seen so far.
    /// Returns the work done.
    fn predict(
        &self,
        model: &mut Self::Model,
        row: Row,
        scratch: &mut Self::Scratch,
        answers: &mut [Vec<f64>],
    ) -> usize;

    /// Learns a label for each target: a number, a class number, or NaN where it is missing. The row was just
    /// predicted with the same `scratch`. Returns the work done.
    fn learn(&self, model: &mut Self::Model, row: Row, scratch: &mut Self::Scratch, labels: &[f64]) -> usize;

    /// Counts for the summary.
    fn facts(&self, _model: &Self::Model) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    /// The model as lines for people.
    fn describe(&self, _model: &Self::Model, _layout: &Layout, _encoder: &Encoder) -> Vec<String> {
        Vec::new()
    }
}

/// Turns class scores that were learned towards 0 and 1 into shares that add up to 1.
pub(crate) fn as_shares(scores: &mut [f64]) {
    scores.iter_mut().for_each(|score| *score = score.max(1e-9));
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}
