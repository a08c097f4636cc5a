//! A perceptron: the linear model of [`Nlms`], optionally with a hidden layer beside the features.
//!
//! ```text
//! h = tanh(W z + Σ U[symbol] + c)      z: the features, standardised
//! ŷ = NLMS(x, h)
//! ```
//!
//! The hidden layer learns by backpropagation, with its step divided by the squared norm of the gradient as in NLMS, so
//! that one rate serves targets of any scale.

use crate::example::{Features, NO_SYMBOL, Task, padded};
use crate::nlms::{Nlms, Pass};
use crate::random::{Random, add_hashed};
use crate::simd::*;
use serde::{Deserialize, Serialize};

/// What a perceptron is told. It is passed to each call, so that many can share it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// Regression or classification.
    pub task: Task,
    /// The number of feature values, before padding.
    pub values: usize,
    /// The hidden units; 0 for a linear model.
    pub hidden: usize,
    /// η, above 0 and at most 1.
    pub rate: f64,
    /// For the hidden layer's first weights.
    pub seed: u64,
}

/// The weights of one perceptron.
#[derive(Clone, Serialize, Deserialize)]
pub struct Perceptron {
    output: Nlms,
    outputs: usize,
    hidden: Option<Box<Hidden>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Hidden {
    count: f32,
    means: Vec<f32>,
    variances: Vec<f32>,
    mean_loss: f32,
    /// Columns of the padded number of units: c, then W for each value, then U for each symbol.
    weights: Vec<f32>,
}

/// One row's way through a perceptron. [`Perceptron::predict`] fills it and [`Perceptron::learn`] uses it up.
#[derive(Clone, Default)]
pub struct Visit {
    pass: Pass,
    standardised: Vec<f32>,
    /// The features and then h.
    extended: Vec<f32>,
    gradient: Vec<f32>,
}

const MEMORY: f32 = 10_000.0;

impl Perceptron {
    /// A perceptron that predicts zero.
    pub fn new(settings: &Settings) -> Self {
        let hidden = (settings.hidden > 0).then(|| {
            let (units, mut random) = (padded(settings.hidden), Random::new(settings.seed));
            let scale = |column| if column == 0 { 1.0 } else { (3.0 / settings.values as f32).sqrt() };
            let weights =
                (0..(1 + settings.values) * units).map(|place| scale(place / units) * random.signed()).collect();
            let zeros = vec![0.0; settings.values];
            Box::new(Hidden { count: 0.0, means: zeros.clone(), variances: zeros, mean_loss: 0.0, weights })
        });
        Self { output: Nlms::default(), outputs: usize::from(settings.task == Task::Regression), hidden }
    }

    /// As [`touch`](crate::touch), for the output layer.
    #[inline]
    pub fn touch(&self) -> f32 {
        self.output.touch()
    }

    /// The number to expect, or a score for each class.
    pub fn predict<'v>(
        &mut self,
        settings: &Settings,
        features: Features,
        visit: &'v mut Visit,
    ) -> impl Iterator<Item = f64> + use<'v> {
        let Visit { pass, standardised, extended, .. } = visit;
        vectorized!(simd => {
            let mut values = features.values;
            if let Some(hidden) = &mut self.hidden {
                hidden.activate(simd, settings, features, standardised, extended);
                values = extended;
            }
            self.output.predict_with(simd, Features { values, ..features }, self.outputs, pass);
        });
        (0..self.outputs).map(|output| visit.pass.output(output))
    }

    /// Learns the label of the row that was last predicted with `visit`.
    pub fn learn(&mut self, settings: &Settings, features: Features, label: f64, visit: &mut Visit) {
        if settings.task == Task::Classification && label as usize >= self.outputs {
            self.outputs = label as usize + 1;
            self.predict(settings, features, visit).for_each(drop);
        }
        vectorized!(simd => self.learn_with(simd, settings, features, label, visit));
    }

    #[inline(always)]
    fn learn_with<S: Simd>(&mut self, simd: S, settings: &Settings, features: Features, label: f64, visit: &mut Visit) {
        let (Visit { pass, standardised, extended, gradient }, mut values) = (visit, features.values);
        if let Some(hidden) = &mut self.hidden {
            let (activations, mut loss, mut steepness) = (&extended[values.len()..], 0.0, 0.0);
            gradient.clear();
            gradient.resize(activations.len(), 0.0);
            for output in 0..self.outputs {
                let error = (settings.task.wanted(label, output) - pass.output(output)).clamp(-1e15, 1e15) as f32;
                let weights = &self.output.weights(output, extended.len())[values.len()..];
                for ((gradient, weight), h) in gradient.iter_mut().zip(weights).zip(activations) {
                    let slope = weight * (1.0 - h * h);
                    *gradient += error * slope;
                    steepness += slope * slope;
                }
                loss += error * error;
            }
            hidden.learn(simd, settings, features, standardised, gradient, (loss, steepness));
            values = extended;
        }
        let lesson = |output| (settings.task.wanted(label, output), settings.rate);
        self.output.learn_with(simd, Features { values, ..features }, self.outputs, pass, lesson);
    }
}

impl Hidden {
    #[inline(always)]
    fn activate<S: Simd>(
        &mut self,
        simd: S,
        settings: &Settings,
        features: Features,
        z: &mut Vec<f32>,
        extended: &mut Vec<f32>,
    ) {
        let units = padded(settings.hidden);
        z.clear();
        z.push(1.0);
        for ((x, mean), variance) in features.values.iter().zip(&self.means).zip(&self.variances) {
            let standard = (x - mean) / variance.sqrt();
            z.push(if standard.is_nan() || self.count < 2.0 { 0.0 } else { standard.clamp(-5.0, 5.0) });
        }
        extended.clear();
        extended.extend_from_slice(features.values);
        extended.resize(features.values.len() + units, 0.0);
        let sums = &mut extended[features.values.len()..];
        for (&z, column) in z.iter().zip(self.weights.chunks(units)) {
            add_scaled(simd, sums, z, column);
        }
        for &id in features.symbols.iter().filter(|&&id| id != NO_SYMBOL) {
            add_scaled(simd, sums, 1.0, self.symbol_column(simd, settings, id));
        }
        for sum in lanes_mut(sums) {
            tanh(simd, load(simd, sum)).store_array(sum);
        }
        sums[settings.hidden..].fill(0.0);
    }

    #[inline(always)]
    fn symbol_column<S: Simd>(&mut self, simd: S, settings: &Settings, id: u32) -> &mut [f32] {
        let (units, column) = (padded(settings.hidden), 1 + settings.values + id as usize);
        for new in self.weights.len() / units..=column {
            self.weights.resize((new + 1) * units, 0.0);
            add_hashed(simd, &mut self.weights[new * units..], 1.0, Random::new(settings.seed ^ new as u64).bits());
        }
        &mut self.weights[column * units..][..units]
    }

    /// `steepness` is the squared norm of the outputs' gradient at the hidden sums.
    #[inline(always)]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        settings: &Settings,
        features: Features,
        z: &[f32],
        gradient: &[f32],
        (loss, steepness): (f32, f32),
    ) {
        self.count = (self.count + 1.0).min(MEMORY);
        self.mean_loss += (loss - self.mean_loss) / self.count.min(100.0);
        let norm = z.iter().map(|z| z * z).sum::<f32>() + features.symbols.len() as f32;
        // While the output weights are still small, the loss in the divisor keeps the steps from being huge.
        let step = settings.rate as f32 / (norm * (steepness + self.mean_loss.max(loss)));
        if step.is_finite() && gradient.iter().all(|value| value.is_finite()) {
            for (&z, column) in z.iter().zip(self.weights.chunks_mut(gradient.len())) {
                add_scaled(simd, column, step * z, gradient);
            }
            for &id in features.symbols.iter().filter(|&&id| id != NO_SYMBOL) {
                add_scaled(simd, self.symbol_column(simd, settings, id), step, gradient);
            }
        }
        for ((x, mean), variance) in
            features.values.iter().zip(&mut self.means).zip(&mut self.variances).filter(|x| !x.0.0.is_nan())
        {
            let deviation = x - *mean;
            *mean += deviation / self.count;
            *variance += (deviation * (x - *mean) - *variance) / self.count;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean absolute error over the last thousand rows of a product of two features, times `scale`.
    fn error_on_product(hidden: usize, scale: f64) -> f64 {
        let settings = Settings { task: Task::Regression, values: 2, hidden, rate: 0.2, seed: 1 };
        let (mut model, mut visit, mut random) = (Perceptron::new(&settings), Visit::default(), Random::new(2));
        let row = |_| {
            let mut values = [0.0; LANES];
            values[..2].fill_with(|| random.signed());
            let (features, label) =
                (Features { values: &values, symbols: &[] }, scale * f64::from(values[0] * values[1]));
            let error = model.predict(&settings, features, &mut visit).sum::<f64>() - label;
            model.learn(&settings, features, label, &mut visit);
            error.abs() / scale
        };
        (0..10_000).map(row).collect::<Vec<_>>()[9000..].iter().sum::<f64>() / 1000.0
    }

    #[test]
    fn a_hidden_layer_learns_what_a_line_cannot_at_any_scale() {
        assert!(error_on_product(0, 1.0) > 0.2);
        for scale in [1e-4, 1.0, 1e6] {
            let error = at_every_level(|| error_on_product(30, scale));
            assert!(error < 0.1, "{error} at scale {scale}");
        }
    }
}
