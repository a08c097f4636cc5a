//! A linear model learned by normalised least mean squares, on features that it standardises itself:
//!
//! ```text
//! ŷ = b + w·(x − μ) + Σ v[symbol]
//! w += η e z / max(z·(x − μ), its running mean)      with z = (x − μ) / σ² and e = y − ŷ
//! ```
//!
//! Dividing by the norm makes it stable at any width and any scale, for η up to 1. The weights stay in the features'
//! own units, and `b` follows every move of μ, so the running statistics never shift what was learned.

use crate::example::{Features, NO_SYMBOL};
use crate::simd::*;
use serde::{Deserialize, Serialize};

/// The running statistics forget at this many rows.
const MEMORY: f32 = 1000.0;
/// A value is clipped to this many standard deviations, so that one outlier can ruin neither weights nor statistics.
const WILD: f32 = 30.0;
/// A variance that grows by this factor in one row was no measure of its feature.
const WAKING: f32 = 1.5;
/// The variance of a feature that has never varied.
const FLAT: f32 = 1e-30;
/// The shares of the step that go to the bias and to the symbols. With the weights' whole share they stay under 2.
const BIAS_SHARE: f64 = 0.25;
const SYMBOL_SHARE: f64 = 0.5;

/// Linear outputs, called heads, that share the statistics of their features.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Nlms {
    count: f32,
    mean_norm: f32,
    /// μ, σ², and then each head's weights.
    vectors: Vec<f32>,
    heads: Vec<Head>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Head {
    bias: f64,
    symbol_weights: Vec<f32>,
}

/// What a prediction leaves for the learning step.
#[derive(Clone, Default)]
pub struct Pass {
    /// Each head's value, and the part of it that is w·(x − μ).
    heads: Vec<(f64, f32)>,
    centred: Vec<f32>,
}

impl Pass {
    /// The value of a head.
    #[inline]
    pub fn output(&self, head: usize) -> f64 {
        self.heads[head].0
    }
}

impl Nlms {
    /// Computes `heads` outputs into `pass`. Heads that were never asked for start at zero.
    #[inline(always)]
    pub(crate) fn predict_with<S: Simd>(&mut self, simd: S, features: Features, heads: usize, pass: &mut Pass) {
        let width = features.values.len();
        fit(&mut self.heads, heads);
        fit(&mut self.vectors, (2 + heads) * width);
        let centred = fit(&mut pass.centred, width);
        let statistics = lanes(&self.vectors[..width]).iter().zip(lanes(&self.vectors[width..]));
        for ((centred, x), (mean, variance)) in
            lanes_mut(centred).iter_mut().zip(lanes(features.values)).zip(statistics)
        {
            let (x, variance) = (load(simd, x), load(simd, variance));
            let mut deviation = x.is_nan().select(splat(simd, 0.0), x - load(simd, mean));
            let wild = (deviation * deviation).simd_gt(variance * (WILD * WILD)) & variance.simd_gt(FLAT);
            if wild.any_true() {
                deviation = wild.select((variance.sqrt() * WILD).copysign(deviation), deviation);
            }
            deviation.store_array(centred);
        }
        for (index, (head, output)) in self.heads[..heads].iter().zip(fit(&mut pass.heads, heads)).enumerate() {
            let slope = dot(simd, &self.vectors[(2 + index) * width..][..width], centred);
            let symbols: f32 = features.symbols.iter().filter_map(|&id| head.symbol_weights.get(id as usize)).sum();
            *output = (head.bias + f64::from(slope) + f64::from(symbols), slope);
        }
    }

    /// Learns from the row that `pass` was computed for. `lesson` gives a head's wanted value and its η.
    #[inline(always)]
    pub(crate) fn learn_with<S: Simd>(
        &mut self,
        simd: S,
        Features { values, symbols }: Features,
        heads: usize,
        pass: &mut Pass,
        lesson: impl Fn(usize) -> (f64, f64),
    ) {
        self.count += f32::from(u8::from(self.count < MEMORY));
        let (novelty, width) = (1.0 / self.count, values.len());
        let (means, rest) = self.vectors.split_at_mut(width);
        let (variances, weights) = rest.split_at_mut(width);
        let directions = &mut pass.centred[..width];
        let mut norm = splat(simd, 0.0);
        let statistics = lanes_mut(means).iter_mut().zip(lanes_mut(variances));
        for (place, (centred, (mean, variance))) in lanes_mut(directions).iter_mut().zip(statistics).enumerate() {
            let before = load(simd, centred);
            let after = before * (1.0 - novelty);
            before.mul_add_precise(novelty, load(simd, mean)).store_array(mean);
            let spread = (before * after).mul_add_precise(novelty, load(simd, variance) * (1.0 - novelty)).max(FLAT);
            // A weight that was learned on a nearly flat feature is huge and mostly noise. When the feature wakes up,
            // the weight keeps its size in standard deviations.
            let woken = spread.simd_gt(load(simd, variance) * WAKING);
            if woken.any_true() {
                let shrink = woken.select((load(simd, variance) / spread).sqrt(), splat(simd, 1.0));
                for weights in lanes_mut(weights).iter_mut().skip(place).step_by(width / LANES) {
                    (load(simd, weights) * shrink).store_array(weights);
                }
            }
            spread.store_array(variance);
            let direction = after / spread;
            norm = direction.mul_add_precise(after, norm);
            direction.store_array(centred);
        }
        let norm = norm.reduce_sum();
        self.mean_norm += (norm - self.mean_norm) * novelty;
        let per_norm = 1.0 / f64::from(norm.max(self.mean_norm).max(1.0));

        for (index, (head, &(output, slope))) in self.heads[..heads].iter_mut().zip(&pass.heads[..heads]).enumerate() {
            let ((wanted, rate), weights) = (lesson(index), &mut weights[index * width..][..width]);
            if !output.is_finite() {
                // Only a feature that jumps by dozens of orders of magnitude overflows the weights.
                *head = Head { bias: wanted, symbol_weights: Vec::new() };
                weights.fill(0.0);
                continue;
            }
            // The first rows move the bias as they would move a mean, so a target far from zero upsets no weight.
            let (error, bias_rate) = (wanted - output, (BIAS_SHARE * rate).max(f64::from(novelty)));
            head.bias += f64::from(novelty * slope) + bias_rate * error;
            let step = rate * error * f64::from(1.0 - novelty);
            add_scaled(simd, weights, (step * per_norm) as f32, directions);
            for &id in symbols.iter().filter(|&&id| id != NO_SYMBOL) {
                if head.symbol_weights.len() <= id as usize {
                    head.symbol_weights.resize(id as usize + 1, 0.0);
                }
                head.symbol_weights[id as usize] += (SYMBOL_SHARE * step / symbols.len() as f64) as f32;
            }
        }
    }

    #[inline]
    pub(crate) fn touch(&self) -> f32 {
        crate::touch(&self.vectors) + self.heads.first().map_or(0.0, |head| head.bias as f32)
    }

    /// A head's weights, for features of the padded `width`.
    pub(crate) fn weights(&self, head: usize, width: usize) -> &[f32] {
        &self.vectors[(2 + head) * width..][..width]
    }

    /// Keeps the weights, but lets the statistics adapt quickly to a new part of the feature space.
    pub(crate) fn rejuvenate(&mut self, count: f32) {
        self.count = self.count.min(count);
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        let symbols = self.heads.first().map_or(0, |head| head.symbol_weights.len());
        4 * self.vectors.len() + self.heads.len() * (size_of::<Head>() + 4 * symbols)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::example::padded;
    use crate::random::Random;

    fn predictions(rows: &[(Vec<f32>, u32, f64)], rate: f64) -> Vec<f64> {
        let (mut model, mut pass) = (Nlms::default(), Pass::default());
        let step = |(values, symbol, y): &(Vec<f32>, u32, f64)| {
            let features = Features { values, symbols: &[*symbol] };
            vectorized!(simd => model.predict_with(simd, features, 1, &mut pass));
            vectorized!(simd => model.learn_with(simd, features, 1, &mut pass, |_| (*y, rate)));
            pass.output(0)
        };
        rows.iter().map(step).collect()
    }

    fn linear_rows(count: usize, width: usize, offset: f64) -> Vec<(Vec<f32>, u32, f64)> {
        let mut random = Random::new(1);
        let row = |_| {
            let mut x: Vec<f32> = (0..width).map(|_| random.signed()).collect();
            x[1] = 500.0 + 100.0 * x[1];
            x.resize(padded(width), 0.0);
            let symbol = random.below(3) as u32;
            let y = offset + f64::from(2.0 * x[0] - 0.01 * x[1]) + f64::from(symbol);
            (x, symbol, y)
        };
        (0..count).map(row).collect()
    }

    #[test]
    fn it_follows_the_equations_at_every_simd_level() {
        let rows = linear_rows(300, 3, 0.0);
        let ([mut w, mut mean, mut variance, mut v], mut b, mut mean_norm) = ([[0.0_f64; 3]; 4], 0.0, 0.0);
        for (n, ((x, symbol, y), got)) in rows.iter().zip(at_every_level(|| predictions(&rows, 0.4))).enumerate() {
            let (r, x) = (1.0 / (n + 1) as f64, [0, 1, 2].map(|i| f64::from(x[i])));
            let slope: f64 = (0..3).map(|i| w[i] * (x[i] - mean[i])).sum();
            let expected = b + slope + v[*symbol as usize];
            assert!((got - expected).abs() < 1e-3, "row {n}: {got}, not {expected}");
            for i in 0..3 {
                let spread = ((1.0 - r) * (variance[i] + r * (x[i] - mean[i]).powi(2))).max(1e-30);
                w[i] *= if spread > 1.5 * variance[i] { (variance[i] / spread).sqrt() } else { 1.0 };
                variance[i] = spread;
                mean[i] += r * (x[i] - mean[i]);
            }
            let norm: f64 = (0..3).map(|i| (x[i] - mean[i]).powi(2) / variance[i]).sum();
            mean_norm += r * (norm - mean_norm);
            let step = 0.4 * (y - expected) * (1.0 - r);
            (0..3).for_each(|i| w[i] += step * (x[i] - mean[i]) / variance[i] / norm.max(mean_norm).max(1.0));
            v[*symbol as usize] += 0.5 * step;
            b += r * slope + r.max(0.1) * (y - expected);
        }
    }

    #[test]
    fn it_finds_a_linear_function_far_from_zero() {
        let rows = linear_rows(2000, 5, 1e9);
        let errors = predictions(&rows, 0.5).into_iter().zip(&rows).map(|(got, row)| (got - row.2).abs());
        assert!(errors.skip(1500).all(|error| error < 1e-3));
    }

    #[test]
    fn it_is_stable_on_four_thousand_features() {
        let rows = linear_rows(500, 4000, 0.0);
        assert!(predictions(&rows, 1.0).iter().skip(1).all(|prediction| (-12.0..4.0).contains(prediction)));
    }
}
