//! The learning curve, in bounded memory however long the run.

use super::tally::Tally;
use serde::{Deserialize, Serialize};

/// When there are this many points, neighbours are merged.
const MAX_POINTS: usize = 128;

/// The mean error over one stretch of rows: the absolute error for numbers, the share of wrong guesses for classes.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CurvePoint {
    /// The rows scored by the end of the stretch.
    pub rows: u64,
    /// The prediction's error.
    pub error: f64,
    /// The error of repeating the last label.
    pub last: f64,
    /// The error of the mean or the majority.
    pub usual: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Curve {
    /// A power of two.
    stretch: u64,
    /// The total errors at the end of each stretch.
    totals: Vec<[f64; 3]>,
}

impl Default for Curve {
    fn default() -> Self {
        Self { stretch: 8, totals: Vec::new() }
    }
}

impl Curve {
    /// To be called after each row.
    #[inline]
    pub(super) fn add(&mut self, tallies: &[Tally; 3]) {
        if tallies[0].count() & (self.stretch - 1) == 0 {
            self.totals.push(tallies.each_ref().map(Tally::total_error));
            if self.totals.len() == MAX_POINTS {
                self.totals = self.totals.iter().copied().skip(1).step_by(2).collect();
                self.stretch *= 2;
            }
        }
    }

    pub(super) fn points(&self, tallies: &[Tally; 3]) -> Vec<CurvePoint> {
        let whole = self.totals.iter().zip(1..).map(|(&totals, index)| (index * self.stretch, totals));
        let rest = (tallies[0].count(), tallies.each_ref().map(Tally::total_error));
        let mut before = (0, [0.0; 3]);
        let point = |(rows, totals): (u64, [f64; 3])| {
            let [error, last, usual] =
                [0, 1, 2].map(|index| (totals[index] - before.1[index]) / (rows - before.0) as f64);
            before = (rows, totals);
            CurvePoint { rows, error, last, usual }
        };
        whole.chain((rest.0 % self.stretch != 0).then_some(rest)).map(point).collect()
    }
}
