//! The learning curve, in bounded memory however long the run.

use super::tally::Tally;
use serde::{Deserialize, Serialize};

/// When there are this many points, neighbours are merged.
const MAX_POINTS: usize = 128;

/// The mean error over one stretch of rows: the absolute error for numbers, the share of wrong guesses for classes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The rows scored by the end of the stretch.
    pub rows: u64,
    /// The rows of the stream by then, scored or not.
    pub stream_rows: u64,
    /// The prediction's error.
    pub error: f64,
    /// The error of repeating the last label.
    pub last: f64,
    /// The error of the mean or the majority.
    pub usual: f64,
    /// The prediction's accuracy from the start of the run.
    pub accuracy: f64,
    /// Its `loss` from the start of the run.
    pub loss: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Curve {
    /// A power of two.
    stretch: u64,
    /// The end of each stretch, with total errors in place of mean ones.
    totals: Vec<CurvePoint>,
    stream_rows: u64,
}

impl Default for Curve {
    fn default() -> Self {
        Self { stretch: 8, totals: Vec::new(), stream_rows: 0 }
    }
}

impl Curve {
    /// To be called after each scored `row` of the stream.
    #[inline]
    pub(super) fn add(&mut self, tallies: &[Tally; 3], row: u64) {
        self.stream_rows = self.stream_rows.max(row + 1);
        if tallies[0].count() & (self.stretch - 1) == 0 {
            self.totals.push(self.now(tallies));
            if self.totals.len() == MAX_POINTS {
                self.totals = self.totals.iter().copied().skip(1).step_by(2).collect();
                self.stretch *= 2;
            }
        }
    }

    fn now(&self, tallies: &[Tally; 3]) -> CurvePoint {
        let ([error, last, usual], rows) = (tallies.each_ref().map(Tally::total_error), tallies[0].count());
        let [errors, loss] = tallies[0].errors_and_loss();
        CurvePoint {
            rows,
            stream_rows: self.stream_rows,
            error,
            last,
            usual,
            accuracy: 1.0 - errors / rows as f64,
            loss,
        }
    }

    pub(super) fn points(&self, tallies: &[Tally; 3]) -> Vec<CurvePoint> {
        let (rest, mut before) = (Some(self.now(tallies)).filter(|now| now.rows % self.stretch != 0), (0, [0.0; 3]));
        let point = |end: CurvePoint| {
            let totals = [end.error, end.last, end.usual];
            let [error, last, usual] =
                [0, 1, 2].map(|index| (totals[index] - before.1[index]) / (end.rows - before.0) as f64);
            before = (end.rows, totals);
            CurvePoint { error, last, usual, ..end }
        };
        self.totals.iter().copied().chain(rest).map(point).collect()
    }
}
