//! Running mean and variance by Welford's recurrence, which stays exact far from zero.

use serde::{Deserialize, Serialize};

/// The count, mean and variance of the values added so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    pub(crate) fn of_zeros(count: f64) -> Self {
        Self { count, ..Self::default() }
    }

    /// Takes in one more value.
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.count += 1.0;
        let deviation = value - self.mean;
        self.mean += deviation / self.count;
        self.squares += deviation * (value - self.mean);
    }

    /// Takes in further values, of which there is at least one.
    pub(crate) fn merge(&mut self, other: Self) {
        let (deviation, share) = (other.mean - self.mean, other.count / (self.count + other.count));
        self.squares += other.squares + deviation * deviation * self.count * share;
        (self.count, self.mean) = (self.count + other.count, self.mean + deviation * share);
    }

    /// Lets the values so far count as no more than `count`.
    #[inline]
    pub fn fade(&mut self, count: f64) {
        if self.count > count {
            // A variance that only decays would end as a subnormal number, which is slow.
            self.squares = if self.squares > 1e-280 { self.squares * count / self.count } else { 0.0 };
            self.count = count;
        }
    }

    /// How many values were added.
    pub fn count(&self) -> f64 {
        self.count
    }

    /// Zero before the first value.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The sum of the squared deviations.
    pub fn squares(&self) -> f64 {
        self.squares
    }

    /// The population variance; zero before the second value.
    pub fn variance(&self) -> f64 {
        self.squares / self.count.max(1.0)
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        values.into_iter().for_each(|value| moments.add(value));
        moments
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn variance_survives_a_large_offset() {
        let mut random = Random::new(1);
        let moments: Moments = (0..100_000).map(|_| 1e9 + random.uniform()).collect();
        assert!((moments.variance() - 1.0 / 12.0).abs() < 1e-3);
    }
}
