//! Weighs rival predictions by their recent losses: the Hedge algorithm, with a rate that follows from how much the
//! losses have differed. A large error that all rivals share therefore changes nothing.

use serde::{Deserialize, Serialize};

const MEMORY: f64 = 500.0;
/// A fit has to show that it beats the plain rivals before it gets much weight.
const HANDICAP: f64 = 3.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Blend {
    /// They add up to 1.
    pub(super) weights: Vec<f64>,
    /// Each rival's faded loss, beyond the best one's.
    regrets: Vec<f64>,
    /// How many of the first rivals are fits.
    fits: usize,
    /// The faded sums of how far the losses were apart, and of the rows.
    spread: f64,
    rows: f64,
}

impl Blend {
    pub(super) fn new(rivals: usize, fits: usize) -> Self {
        let mut blend =
            Self { weights: vec![0.0; rivals], regrets: vec![0.0; rivals], fits, spread: 1e-200, rows: 1.0 };
        blend.weigh();
        blend
    }

    pub(super) fn add(&mut self, losses: impl Iterator<Item = f64> + Clone) {
        let (fading, weighted) = (1.0 - 1.0 / MEMORY, losses.clone().zip(&self.weights));
        let mean: f64 = weighted.clone().map(|(loss, weight)| weight * loss).sum();
        let spread: f64 = weighted.map(|(loss, weight)| weight * (loss - mean).abs()).sum();
        if spread.is_finite() {
            (self.spread, self.rows) = (fading * self.spread + spread + 1e-200, fading * self.rows + 1.0);
            self.regrets.iter_mut().zip(losses).for_each(|(regret, loss)| *regret = fading * *regret + (loss - mean));
            self.weigh();
        }
    }

    fn weigh(&mut self) {
        // Chance alone makes sums of losses differ by about this much.
        let chance = 1.5 * self.spread / self.rows.sqrt();
        let least = self.regrets.iter().copied().fold(f64::INFINITY, f64::min);
        for (rival, (weight, regret)) in self.weights.iter_mut().zip(&mut self.regrets).enumerate() {
            *regret -= least;
            let rate = *regret / chance + if rival < self.fits { HANDICAP } else { 0.0 };
            *weight = if rate < 100.0 { libm::exp(-rate) } else { 0.0 };
        }
        let total: f64 = self.weights.iter().sum();
        self.weights.iter_mut().for_each(|weight| *weight /= total);
    }
}
