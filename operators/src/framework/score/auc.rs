//! The area under the ROC curve, for two classes.

use crate::Symbol;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Counts rows by the margin between the two classes' scores, as the logarithm of their ratio. Margins that
/// agree in their first 12 bits count as tied,
/// which bounds the memory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Auc {
    /// The rows of the second class and of the first, for each margin in favour of the first.
    counts: BTreeMap<i32, [u64; 2]>,
}

impl Auc {
    pub(super) fn margin(scores: &[(Symbol, f32)], first_class: &Symbol) -> f32 {
        let total =
            |first| scores.iter().filter(|score| (score.0 == *first_class) == first).map(|score| score.1).sum::<f32>();
        libm::logf((total(true) + 1e-30) / (total(false) + 1e-30))
    }

    pub(super) fn add(&mut self, margin: f32, is_first: bool) {
        let rank = (margin.abs().to_bits() >> 12) as i32 * if margin < 0.0 { -1 } else { 1 };
        self.counts.entry(rank).or_default()[usize::from(is_first)] += 1;
    }

    /// The rates of false and of true positives as the threshold falls, in up to about 200 points.
    pub(super) fn curve(&self) -> Vec<[f64; 2]> {
        let totals = [0, 1].map(|class| self.counts.values().map(|counts| counts[class]).sum::<u64>());
        let (mut passed, mut points) = ([0; 2], vec![[0.0; 2]]);
        for counts in self.counts.values().rev() {
            passed = [0, 1].map(|class| passed[class] + counts[class]);
            points.push([0, 1].map(|class| passed[class] as f64 / totals[class] as f64));
        }
        points.dedup_by_key(|[false_rate, true_rate]| (100.0 * (*false_rate + *true_rate)) as u32);
        if totals.contains(&0) { Vec::new() } else { points }
    }

    /// The chance that a row of the first class has a larger margin than one of the second.
    pub(super) fn value(&self) -> Option<f64> {
        let (mut seconds, mut firsts, mut wins) = (0.0, 0.0, 0.0);
        for &[second, first] in self.counts.values() {
            wins += first as f64 * (seconds + second as f64 / 2.0);
            seconds += second as f64;
            firsts += first as f64;
        }
        (firsts * seconds > 0.0).then(|| wins / (firsts * seconds))
    }
}
