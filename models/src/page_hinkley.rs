//! The Page-Hinkley test (Page, 1954) for a rise in the mean of a signal:
//!
//! ```text
//! m(t) = Σ (x(s) − mean(s) − α)        alarm when m(t) − min m(s) > λ
//! ```
//!
//! The difference is kept directly, as a sum that never falls below zero. α and λ are relative to the
//! signal's own scale, so that they need no tuning.

use serde::{Deserialize, Serialize};

/// The evidence for a rise, gathered so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct PageHinkley {
    evidence: f32,
}

/// One wild value is no drift, so it counts for no more than this.
const LARGEST_DEVIATION: f32 = 4.0;

impl PageHinkley {
    /// Takes in one deviation from the mean. The slack α and the threshold λ are in units of `scale`. Returns true on
    /// an alarm, and then starts afresh.
    #[inline]
    pub fn alarms(&mut self, deviation: f32, scale: f32, slack: f32, threshold: f32) -> bool {
        let (deviation, most) = (deviation - slack * scale, LARGEST_DEVIATION * scale);
        let evidence = self.evidence + if deviation < most { deviation } else { most };
        self.evidence = if evidence > 0.0 { evidence } else { 0.0 };
        let alarm = self.evidence > threshold * scale;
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
        self.count += f32::from(u8::from(self.count < Self::MEMORY));
        // The tiny term keeps the mean of a perfect model from decaying into slow subnormal numbers.
        self.mean += (error + 1e-30 - self.mean) / self.count;
        let alarm = self.test.alarms(error - self.mean, self.mean, Self::SLACK, Self::THRESHOLD);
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
