//! What the online learners take in and give out.

use crate::simd::LANES;
use serde::{Deserialize, Serialize};

/// The id of a symbol that is missing or unknown.
pub const NO_SYMBOL: u32 = u32::MAX;

/// Feature values must stay within ± this, so that their squares fit in an `f32`.
pub const LARGEST_VALUE: f32 = 1e15;

/// The features of one row.
#[derive(Clone, Copy, Debug)]
pub struct Features<'a> {
    /// Numbers, with NaN where one is missing, and zeros up to the [`padded`] length.
    pub values: &'a [f32],
    /// An id for each symbol column. Ids are small, and no two columns share one.
    pub symbols: &'a [u32],
}

/// The length to which `count` values are padded.
pub fn padded(count: usize) -> usize {
    count.next_multiple_of(LANES)
}

/// What a label stands for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// A label is the number to predict, and a prediction has one value.
    Regression,
    /// A label is a class number, counted from 0, and a prediction has a score for each class seen so far.
    Classification,
}

impl Task {
    /// How many outputs it takes to learn this label.
    pub(crate) fn outputs(self, label: f64) -> usize {
        if self == Self::Regression { 1 } else { label as usize + 1 }
    }

    /// What the given output should have been: classes are learned one-hot.
    #[inline]
    pub(crate) fn wanted(self, label: f64, output: usize) -> f64 {
        match self {
            Self::Regression => label,
            Self::Classification => f64::from(label as usize == output),
        }
    }

    #[inline]
    pub(crate) fn squared_error(self, label: f64, prediction: &[f64]) -> f64 {
        let error = |(output, value): (usize, &f64)| (self.wanted(label, output) - value).powi(2);
        prediction.iter().enumerate().map(error).sum()
    }
}
