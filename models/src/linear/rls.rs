//! Recursive least squares: after each row, exactly the ridge solution on the rows so far. With forgetting γ,
//!
//! ```text
//! k = P u / (γ + uᵀ P u)        w += k (v − w·u)        P = (P − k uᵀ P) / γ
//! ```
//!
//! where u and v are the row's terms and label less their running means, times √(1 − 1/n) as in Welford's recurrence.
//! That leaves the intercept unpenalised, and keeps a large offset out of P.

use super::blend::Blend;
use super::inverse::Inverse;
use super::terms::{Inputs, Terms};
use super::vectors::{add_multiple, inner};
use super::{Equation, Scratch};
use crate::example::Task;
use crate::simd::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A target that is so many updates behind the others gets a matrix of its own.
const MOST_BEHIND: u64 = 1024;

/// What all of a learner's models share.
#[derive(Clone, Serialize, Deserialize)]
pub struct RlsSettings {
    /// For each target.
    pub tasks: Vec<Task>,
    /// The penalties. Several run side by side, with the mean and zero as two further rivals, and are blended.
    pub lambdas: Vec<f64>,
    /// γ.
    pub forgetting: f64,
    /// An error of a number is learned as at most so many of its usual errors.
    pub robust: Option<f64>,
    /// In up to this share of the rows, a target without a label learns its own prediction, and so keeps the shared P.
    pub impute: Option<f64>,
}

impl RlsSettings {
    fn rivals(&self) -> usize {
        if self.lambdas.len() == 1 { 1 } else { self.lambdas.len() + 2 }
    }
}

/// An online readout for any number of targets. They share their P for as long as they learn the same rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rls {
    terms: Terms,
    /// For each λ.
    inverses: Vec<Vec<Inverse>>,
    targets: Vec<Target>,
    /// For `impute`: the terms of the rows that some target has not learned yet, by their numbers.
    pending: BTreeMap<u64, Vec<f64>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Target {
    /// The rows so far, each faded by its age.
    count: f64,
    means: Vec<f64>,
    /// The mean of each output's labels.
    label_means: Vec<f64>,
    /// For each λ.
    fits: Vec<Fit>,
    blend: Blend,
    /// The rows with a label, and those that were imputed.
    rows: [f64; 2],
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Fit {
    /// Its P, and the number of the update that it takes next.
    inverse: usize,
    next: u64,
    /// For each output: its value at the means, and its weights.
    outputs: Vec<(f64, Vec<f64>)>,
    /// The recent mean of its absolute errors, and over how many.
    usual_error: f64,
    errors: f64,
}

impl Fit {
    /// Huber's rule: beyond a limit, only the sign of an error counts.
    fn limited(&mut self, error: f64, spread: f64, robust: f64) -> f64 {
        let (size, usual) =
            (error.abs() / spread.sqrt(), if self.errors >= 5.0 { self.usual_error } else { f64::INFINITY });
        self.errors = (self.errors + 1.0).min(200.0);
        self.usual_error += (if usual > 0.0 { size.min(10.0 * usual) } else { size } - self.usual_error) / self.errors;
        if size > robust * usual { error * robust * usual / size } else { error }
    }
}

#[inline(always)]
fn centre(terms: &[f64], means: &[f64], centred: &mut Vec<f64>) {
    centred.clear();
    centred.extend_from_slice(terms);
    centred.iter_mut().zip(means).for_each(|(term, mean)| *term -= mean);
}

impl Rls {
    /// A model that has learned nothing.
    pub fn new(settings: &RlsSettings) -> Self {
        let (lambdas, blend) = (settings.lambdas.len(), Blend::new(settings.rivals(), settings.lambdas.len()));
        let target = Target {
            count: 0.0,
            means: Vec::new(),
            label_means: Vec::new(),
            fits: vec![Fit::default(); lambdas],
            blend,
            rows: [0.0; 2],
        };
        Self {
            terms: Terms::default(),
            inverses: vec![vec![Inverse::new()]; lambdas],
            targets: vec![target; settings.tasks.len()],
            pending: BTreeMap::new(),
        }
    }

    /// Appends to each target's list the number, or a score for each class. What each rival said is left in
    /// [`Scratch::guesses`].
    pub fn predict(&self, settings: &RlsSettings, inputs: Inputs, scratch: &mut Scratch, answers: &mut [Vec<f64>]) {
        self.terms.fill(inputs, scratch);
        let Scratch { terms, centred, guesses, .. } = scratch;
        guesses.clear();
        for ((target, answer), task) in self.targets.iter().zip(answers).zip(&settings.tasks) {
            guesses.push(target.label_means.len() as f64);
            vectorized!(simd => {
                centre(terms, &target.means, centred);
                for (output, &mean) in target.label_means.iter().enumerate() {
                    let first = guesses.len();
                    for (at_means, weights) in target.fits.iter().map(|fit| &fit.outputs[output]) {
                        guesses.push(at_means + inner(simd, weights, centred));
                    }
                    guesses.extend([mean, 0.0].into_iter().take(settings.rivals() - target.fits.len()));
                    answer.push(guesses[first..].iter().zip(&target.blend.weights).map(|(guess, weight)| guess * weight).sum());
                }
            });
            answer.extend((answer.is_empty() && *task == Task::Regression).then_some(0.0));
        }
    }

    /// Whether [`Rls::preview`] would save time now.
    pub fn looks_ahead(&self) -> bool {
        self.inverses[0][0].looks_ahead()
    }

    /// Tells the next [`Rls::learn`] which row will follow its own. A large P is then read once for both, which changes
    /// no result.
    pub fn preview(&self, inputs: Inputs, scratch: &mut Scratch) {
        self.terms.fill(inputs, scratch);
        std::mem::swap(&mut scratch.terms, &mut scratch.coming);
    }

    /// Learns a row, for which [`Scratch::guesses`] must be what was predicted. NaN is a missing label.
    pub fn learn(&mut self, settings: &RlsSettings, inputs: Inputs, labels: &[f64], scratch: &mut Scratch) {
        self.terms.learn(inputs, scratch);
        let mut guesses = &scratch.guesses[..];
        for ((target, &label), task) in
            self.targets.iter_mut().zip(labels).zip(&settings.tasks).filter(|_| settings.rivals() > 1)
        {
            let Some((&outputs, rest)) = guesses.split_first() else { break };
            let own;
            (own, guesses) = rest.split_at(outputs as usize * settings.rivals());
            let loss = |rival: usize| {
                let errors = own.iter().skip(rival).step_by(settings.rivals()).zip(0..);
                let errors = errors.map(|(guess, output)| (guess - task.wanted(label, output)).abs());
                errors.map(|error| if *task == Task::Regression { error } else { error * error }).sum()
            };
            if !label.is_nan() {
                target.blend.add((0..settings.rivals()).map(loss));
            }
        }
        for (index, &label) in labels.iter().enumerate().filter(|label| !label.1.is_nan()) {
            if let Some(share) = settings.impute.filter(|_| labels.len() > 1) {
                self.catch_up(settings, index, inputs.number, share, scratch);
            }
            vectorized!(simd => self.learn_target(simd, settings, (index, label), inputs.number, scratch));
        }
        for (lambda, inverses) in self.inverses.iter_mut().enumerate() {
            for index in 0..inverses.len() {
                let mut slowest = inverses[index].end();
                for fit in
                    self.targets.iter_mut().map(|target| &mut target.fits[lambda]).filter(|fit| fit.inverse == index)
                {
                    if inverses[index].end() - fit.next > MOST_BEHIND {
                        part(inverses, fit);
                    } else {
                        slowest = slowest.min(fit.next);
                    }
                }
                vectorized!(simd => inverses[index].apply_before(simd, slowest, &mut scratch.spare));
            }
        }
    }

    /// Lets a target pass the rows before `row` that the others have learned.
    fn catch_up(&mut self, settings: &RlsSettings, index: usize, row: u64, share: f64, scratch: &mut Scratch) {
        self.pending.entry(row).or_insert_with(|| scratch.terms.clone());
        let first = self.inverses[0][0].first_row().unwrap_or(row);
        while self.pending.first_entry().filter(|oldest| *oldest.key() < first).map(|oldest| oldest.remove()).is_some()
        {
        }
        loop {
            let Target { fits, rows: [labelled, imputed], .. } = &self.targets[index];
            // An early gap costs each horizon up to as many rows as there are horizons.
            let may_impute = *imputed < share * labelled + 2.0 * self.targets.len() as f64;
            let next = self.inverses[0][fits[0].inverse].row_of(fits[0].next).filter(|&next| next < row && may_impute);
            let Some((next, mut terms)) = next.and_then(|next| Some((next, self.pending.get(&next)?.clone()))) else {
                break;
            };
            terms.resize(scratch.terms.len(), 0.0);
            let own = std::mem::replace(&mut scratch.terms, terms);
            vectorized!(simd => self.learn_target(simd, settings, (index, f64::NAN), next, scratch));
            scratch.terms = own;
            self.targets[index].rows[1] += 1.0;
        }
        self.targets[index].rows[0] += 1.0;
    }

    /// A label of NaN stands for what each fit predicts.
    #[inline(always)]
    fn learn_target<S: Simd>(
        &mut self,
        simd: S,
        settings: &RlsSettings,
        (index, label): (usize, f64),
        row: u64,
        scratch: &mut Scratch,
    ) {
        let (Target { count, means, label_means, fits, .. }, task) = (&mut self.targets[index], settings.tasks[index]);
        let Scratch { terms, centred: u, spare, coming, .. } = scratch;
        *count = settings.forgetting * *count + 1.0;
        let (share, root) = (1.0 / *count, (1.0 - 1.0 / *count).sqrt());
        means.resize(terms.len(), 0.0);
        centre(terms, means, u);
        add_multiple(simd, means, share, u);
        u.iter_mut().for_each(|u| *u *= root);
        let next_root = (1.0 - 1.0 / (settings.forgetting * *count + 1.0)).sqrt();
        coming.iter_mut().zip(&*means).for_each(|(term, mean)| *term = (*term - mean) * next_root);
        if !label.is_nan() {
            if label_means.is_empty() && root > 0.0 {
                // The rows that were imputed before any label count as having had the first.
                label_means.extend((0..task.outputs(label)).map(|output| task.wanted(label, output)));
                fits.iter_mut()
                    .for_each(|fit| fit.outputs.extend(label_means.iter().map(|&mean| (mean, vec![0.0; u.len()]))));
            }
            label_means.resize(label_means.len().max(task.outputs(label)), 0.0);
            label_means
                .iter_mut()
                .zip(0..)
                .for_each(|(mean, output)| *mean += share * (task.wanted(label, output) - *mean));
        }
        for ((fit, inverses), &lambda) in fits.iter_mut().zip(&mut self.inverses).zip(&settings.lambdas) {
            if inverses[fit.inverse].differs(fit.next, row) {
                part(inverses, fit);
            }
            let inverse = &mut inverses[fit.inverse];
            if fit.next == inverse.end() {
                inverse.add(simd, row, [u, coming], [lambda, settings.forgetting], spare);
            }
            let gain = inverse.take(&mut fit.next);
            fit.outputs.resize(label_means.len(), Default::default());
            for output in 0..fit.outputs.len() {
                let (at_means, weights) = &fit.outputs[output];
                let slope = if root > 0.0 { inner(simd, weights, u) / root } else { 0.0 };
                let mut error = task.wanted(label, output) - at_means - slope;
                if label.is_nan() {
                    error = 0.0;
                } else if let Some(robust) = settings.robust.filter(|_| task == Task::Regression && root > 0.0) {
                    error = fit.limited(error, gain.spread, robust);
                }
                let (at_means, weights) = &mut fit.outputs[output];
                *at_means += share * (slope + error);
                weights.resize(u.len(), 0.0);
                add_multiple(simd, weights, gain.factor * root * error, gain.vector);
            }
        }
        coming.clear();
    }

    /// For each output, the fit of the λ that has the most weight.
    pub fn equations(&self, settings: &RlsSettings) -> Vec<Equation> {
        let mut equations = Vec::new();
        for (target, Target { means, fits, blend, .. }) in self.targets.iter().enumerate() {
            let best = (0..fits.len()).max_by(|&a, &b| blend.weights[a].total_cmp(&blend.weights[b])).unwrap_or(0);
            for (class, (at_means, weights)) in fits[best].outputs.iter().enumerate() {
                let intercept = at_means - weights.iter().zip(means).map(|(weight, mean)| weight * mean).sum::<f64>();
                equations.push(Equation {
                    target,
                    class,
                    lambdas: vec![settings.lambdas[best]],
                    intercept,
                    weights: self.terms.placed(weights),
                });
            }
        }
        equations
    }

    /// How many terms it has.
    pub fn terms(&self) -> usize {
        self.terms.len()
    }

    /// How many matrices it keeps.
    pub fn matrices(&self) -> usize {
        self.inverses.iter().map(Vec::len).sum()
    }
}

/// Gives a fit a P of its own, as it was when the fit last learned.
#[cold]
fn part(inverses: &mut Vec<Inverse>, fit: &mut Fit) {
    inverses.push(inverses[fit.inverse].before(fit.next));
    fit.inverse = inverses.len() - 1;
}
