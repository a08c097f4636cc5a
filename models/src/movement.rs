//! A series' last value, and the usual size of its steps.

use serde::{Deserialize, Serialize};

/// How a series has moved.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Movement {
    last: Option<f64>,
    steps: f64,
    /// The mean size of a step, lately and ever.
    recent: f64,
    overall: f64,
}

impl Movement {
    const MEMORY: f64 = 200.0;

    /// Takes in the next value, and returns the step to it. Either may be NaN.
    #[inline]
    pub fn add(&mut self, value: f64) -> f64 {
        let step = value - self.last();
        if !step.is_nan() {
            // One absurd value must not make all later steps look tiny.
            let size =
                if self.steps > 10.0 && self.overall > 0.0 { step.abs().min(1e3 * self.unit()) } else { step.abs() };
            self.steps += 1.0;
            self.recent += (size - self.recent) / self.steps.min(Self::MEMORY);
            self.overall += (size - self.overall) / self.steps;
        }
        self.last = Some(value).filter(|value| !value.is_nan()).or(self.last);
        step
    }

    /// NaN before the first value.
    #[inline]
    pub fn last(&self) -> f64 {
        self.last.unwrap_or(f64::NAN)
    }

    /// About the standard deviation of the recent steps; 0 until there has been one. A flat spell does not wear it away.
    #[inline]
    pub fn unit(&self) -> f64 {
        1.25 * self.recent.max(0.05 * self.overall)
    }
}
