//! The trait for learners.

use super::{Config, Encoder, Layout, Renaming, Result, Row, Shape, State};
use crate::Fact;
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
    /// Whether one model serves a list of horizons, and has each target once for each. A row is then learned once for
    /// each horizon, with the other labels missing. Otherwise each horizon gets a model of its own.
    #[doc(hidden)]
    const ALL_HORIZONS: bool = false;

    /// Checks the settings against the layout. The shape's outputs are filled in afterwards.
    fn plan(config: &Self::Config, layout: &Layout) -> Result<Shape>;

    /// Makes whatever all keys share.
    fn build(config: &Self::Config, layout: &Layout, seed: u64) -> Result<Self>;

    /// A model that has learned nothing.
    fn start(&self) -> Self::Model;

    /// Fills one empty list for each target: with the number, or with a score for each class seen so far. A list
    /// that stays empty is a missing prediction. Returns the work done.
    fn predict(
        &self,
        model: &mut Self::Model,
        row: Row,
        scratch: &mut Self::Scratch,
        answers: &mut [Vec<f64>],
    ) -> usize;

    /// Learns a label for each target: a number, a class number, or NaN where it is missing. The row was just
    /// predicted or recalled with the same `scratch`. Returns the work done.
    fn learn(&self, model: &mut Self::Model, row: Row, scratch: &mut Self::Scratch, labels: &[f64]) -> usize;

    /// Whether it has found drift since it was last asked.
    fn has_alarm(&self, _scratch: &mut Self::Scratch) -> bool {
        false
    }

    /// Copies from `scratch` what to keep with a row whose label comes later.
    #[doc(hidden)]
    fn note(&self, _scratch: &Self::Scratch, _note: &mut Vec<f64>) {}

    /// Readies `scratch` for learning a row that was predicted earlier, or not at all. Returns the work done.
    #[doc(hidden)]
    fn recall(
        &self,
        model: &mut Self::Model,
        row: Row,
        _note: &[f64],
        scratch: &mut Self::Scratch,
        answers: &mut [Vec<f64>],
    ) -> usize {
        self.predict(model, row, scratch, answers)
    }

    /// Whether it could learn the current row faster if it knew the next one.
    #[doc(hidden)]
    fn looks_ahead(&self, _model: &Self::Model) -> bool {
        false
    }

    /// Shows it the features that will probably be next, just before it learns. That must change no result.
    #[doc(hidden)]
    fn preview(&self, _model: &Self::Model, _next: Row, _scratch: &mut Self::Scratch) {}

    /// Training is over for now: a hold-out or a fold is about to be predicted, or the model to be saved.
    fn settle(&self, _model: &mut Self::Model, _scratch: &mut Self::Scratch) {}

    /// Takes in a model of other rows, if the order of the rows means nothing to it.
    #[doc(hidden)]
    fn merge(
        &self,
        _model: &mut Self::Model,
        _other: Self::Model,
        _renaming: &Renaming,
        _scratch: &mut Self::Scratch,
    ) -> Result<()> {
        Err(super::node::unmergeable())
    }

    /// As [`Operator::touch`](super::Operator::touch).
    #[doc(hidden)]
    fn touch(&self, _model: &Self::Model) -> f32 {
        0.0
    }

    /// As [`Operator::facts`](super::Operator::facts).
    fn facts(&self, _model: &Self::Model) -> Vec<Fact> {
        Vec::new()
    }

    /// The model as lines for people.
    fn describe(&self, _model: &Self::Model, _layout: &Layout, _encoder: &Encoder) -> Vec<String> {
        Vec::new()
    }
}

/// Turns class scores that were learned towards 0 and 1 into shares that add up to 1.
pub fn as_shares(scores: &mut [f64]) {
    // The bend at zero is rounded, because scores that were cut off there would tie.
    let bend = (0.02 / scores.len() as f64).powi(2);
    let positive = |score: f64| {
        let far = (score * score + bend).sqrt() + score.abs();
        std::hint::select_unpredictable(score > 0.0, far, bend / far)
    };
    fearless_simd::dispatch!(fearless_simd::Level::new(), _ => {
    scores.iter_mut().for_each(|score| *score = positive(score.clamp(-1e6, 1e6)));
    let total: f64 = scores.iter().sum();
        scores.iter_mut().for_each(|score| *score /= total);
    });
}
