//! Prediction intervals that keep their coverage on any stream.
//!
//! The half-width is a factor times the recent size of the errors. The factor grows after each miss and shrinks after
//! each hit, in the ratio that the coverage asks for, as in adaptive conformal inference (Gibbs and Candès, 2021).
//! While the factor stays bounded, the share of misses tends to the stated one, whatever the errors' distribution.

use serde::{Deserialize, Serialize};

/// What is known of one prediction's errors.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Interval {
    /// The mean absolute error over the last few rows, and over the last hundred or so.
    sizes: [f64; 2],
    factor: f64,
    count: f64,
}

impl Interval {
    const MEMORIES: [f64; 2] = [5.0, 100.0];
    const STEP: f64 = 0.03;

    /// NaN until there has been an error.
    #[inline]
    pub fn half_width(&self) -> f64 {
        if self.count == 0.0 { f64::NAN } else { self.factor * self.sizes[0].midpoint(self.sizes[1]) }
    }

    /// Takes in an absolute error, and the half-width that was given with its prediction.
    pub fn add(&mut self, error: f64, half_width: f64, coverage: f64) {
        if self.count == 0.0 {
            // Right for errors with exponential tails.
            self.factor = -libm::log1p(-coverage);
        } else if half_width > 0.0 {
            let excess = f64::from(error > half_width) - (1.0 - coverage);
            self.factor = (self.factor * libm::exp(Self::STEP * excess)).clamp(1e-3, 1e3);
        }
        self.count += 1.0;
        // A single spike must not widen the next hundred intervals, or it would hide the next spike.
        let error = if self.sizes[1] > 0.0 && self.count > 10.0 {
            error.min(20.0 * self.sizes[0].max(self.sizes[1]))
        } else {
            error
        };
        for (size, memory) in self.sizes.iter_mut().zip(Self::MEMORIES) {
            *size += (error - *size) / memory.min(self.count);
        }
        // After a long run without any error, the next one sets the size afresh.
        if self.sizes[1] < 1e-30 {
            self.sizes = [0.0; 2];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn coverage_holds_for_any_tails_and_a_changing_scale() {
        for (coverage, power) in [(0.5, 1), (0.9, 1), (0.9, 4), (0.99, 2)] {
            let (mut interval, mut random) = (Interval::default(), Random::new(1));
            let covered = (0..20_000).filter(|row| {
                let (error, half_width) =
                    (random.normal().abs().powi(power) * [1e-3, 1.0][row / 5000 % 2], interval.half_width());
                interval.add(error, half_width, coverage);
                error <= half_width
            });
            let share = covered.count() as f64 / 20_000.0;
            assert!((share - coverage).abs() < 0.006, "{share} for {coverage}");
        }
    }
}
