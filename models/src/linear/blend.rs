//! Weighs rival predictions by their recent losses: the Hedge algorithm, with a rate that follows from how much the
//! losses have differed. A large error that all rivals share therefore changes nothing.

use serde::{Deserialize, Serialize};

const MEMORY: f64 = 500.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Blend {
    /// They add up to 1.
    pub(super) weights: Vec<f64>,
    /// Each rival's faded loss, beyond the best one's.
    regrets: Vec<f64>,
    variance: f64,
}

impl Blend {
    pub(super) fn new(rivals: usize) -> Self {
        Self { weights: vec![1.0 / rivals as f64; rivals], regrets: vec![0.0; rivals], variance: 0.0 }
    }

    pub(super) fn add(&mut self, losses: impl Iterator<Item = f64> + Clone) {
        let (fading, weighted) = (1.0 - 1.0 / MEMORY, losses.clone().zip(&self.weights));
        let mean: f64 = weighted.clone().map(|(loss, weight)| weight * loss).sum();
        let variance: f64 = weighted.map(|(loss, weight)| weight * (loss - mean) * (loss - mean)).sum();
        if !variance.is_finite() {
            return;
        }
        self.variance = fading * self.variance + variance + 1e-200;
        self.regrets.iter_mut().zip(losses).for_each(|(regret, loss)| *regret = fading * *regret + (loss - mean));
        let least = self.regrets.iter().copied().fold(f64::INFINITY, f64::min);
        for (weight, regret) in self.weights.iter_mut().zip(&mut self.regrets) {
            *regret -= least;
            let rate = *regret / self.variance.sqrt();
            *weight = if rate < 100.0 { libm::exp(-rate) } else { 0.0 };
        }
        let total: f64 = self.weights.iter().sum();
        self.weights.iter_mut().for_each(|weight| *weight /= total);
    }
}
