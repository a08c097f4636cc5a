//! The Page-Hinkley test (Page, 1954) for a rise in the mean of a signal:
//!
//! ```text
//! m(t) = Σ (x(s) − mean(s) − α)        alarm when m(t) − min m(s) > λ
//! ```
//!
//! The difference is kept directly, as a sum that never falls below zero. Callers pass deviations in units of the
//! signal's own scale, so that α and λ need no tuning.

use serde::{Deserialize, Serialize};

/// The evidence for a rise, gathered so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct PageHinkley {
    evidence: f32,
}

/// One wild value is no drift, so it counts for no more than this.
const LARGEST_DEVIATION: f32 = 4.0;

impl PageHinkley {
    /// Takes in one deviation from the mean. Returns true on an alarm, and then starts afresh.
    #[inline]
    pub fn alarms(&mut self, deviation: f32, slack: f32, threshold: f32) -> bool {
        self.evidence = (self.evidence + deviation.min(LARGEST_DEVIATION) - slack).max(0.0);
        let alarm = self.evidence > threshold;
        if alarm {
            self.evidence = 0.0;
        }
        alarm
    }
}

/// Watches a model's absolute error for a rise, relative to its recent mean.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ErrorMonitor {
    test: PageHinkley,
    mean: f32,
    count: f32,
}

impl ErrorMonitor {
    const SLACK: f32 = 0.15;
    const THRESHOLD: f32 = 50.0;
    /// The mean forgets, because a tree's early errors say nothing of what is normal later.
    const MEMORY: f32 = 2000.0;

    #[inline]
    pub(crate) fn alarms(&mut self, error: f32) -> bool {
        self.count = (self.count + 1.0).min(Self::MEMORY);
        self.mean += (error - self.mean) / self.count;
        if self.mean < f32::MIN_POSITIVE {
            self.mean = 0.0;
            return false;
        }
        let alarm = self.test.alarms(error / self.mean - 1.0, Self::SLACK, Self::THRESHOLD);
        if alarm {
            self.count = 0.0;
        }
        alarm
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn each_rise_in_error_is_one_alarm_at_any_scale() {
        for scale in [1e-6, 1.0, 1e9] {
            let (mut monitor, mut random) = (ErrorMonitor::default(), Random::new(1));
            let level = |row: usize| [1.0, 5.0, 1.0, 5.0][row / 20_000] * scale;
            let alarms: Vec<_> =
                (0..80_000).filter(|&row| monitor.alarms((level(row) * random.normal().abs()) as f32)).collect();
            assert!(matches!(alarms[..], [20_000..20_100, 60_000..60_100]), "{alarms:?}");
        }
    }
}
