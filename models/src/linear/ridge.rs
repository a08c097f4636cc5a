//! Ridge regression on a stream: rows are gathered as they come, and the weights are solved for now and then.

use super::dual::Kernel;
use super::primal::{Primal, Scatter};
use super::problem::{Problem, best_of, most_probable};
use super::rows::Rows;
use super::terms::{Inputs, Renaming, Terms};
use super::vectors::{WIDE, inner};
use super::{Equation, Scratch};
use crate::example::Task;
use serde::{Deserialize, Serialize};

/// The distinct rows that are summed up in one matrix product.
const BLOCK: usize = 384;

/// What all of a learner's models share.
#[derive(Clone, Serialize, Deserialize)]
pub struct RidgeSettings {
    /// For each target.
    pub tasks: Vec<Task>,
    /// The penalties to choose from. With none, each part gets the most probable one.
    pub lambdas: Vec<f64>,
    /// Where each part but the first starts, among the padded values and then the symbol ids.
    pub parts: Vec<usize>,
    /// The most rows to learn between two fits. A fit is also due whenever the rows have grown by a quarter.
    pub refit: u64,
}

/// A ridge readout for any number of targets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ridge {
    terms: Terms,
    groups: Vec<Group>,
}

/// Targets that have had labels in the same rows, and so share their sums.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Group {
    targets: Vec<usize>,
    outputs: Vec<Output>,
    rows: Rows,
    scatter: Scatter,
    /// The rows learned so far, by the last fit, and by the last choice of λ.
    learned: u64,
    fitted: u64,
    chosen: u64,
}

/// A number, or the score of one class.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Output {
    target: usize,
    class: usize,
    /// For each part.
    lambdas: Vec<f64>,
    weights: Vec<f64>,
    intercept: f64,
}

impl Ridge {
    /// A model that has learned nothing.
    pub fn new(settings: &RidgeSettings) -> Self {
        let group = Group { targets: (0..settings.tasks.len()).collect(), ..Group::default() };
        Self { terms: Terms::default(), groups: vec![group] }
    }

    /// Appends to each target's list what the latest fit says: the number, or a score for each class.
    pub fn predict(&self, inputs: Inputs, scratch: &mut Scratch, answers: &mut [Vec<f64>]) {
        if self.fitted().next().is_some() {
            self.terms.fill(inputs, scratch);
            vectorized!(simd => {
                for output in self.fitted() {
                    answers[output.target].push(output.intercept + inner(simd, &output.weights, &scratch.terms));
                }
            });
        }
    }

    /// Gathers a row. NaN is a missing label.
    pub fn learn(&mut self, settings: &RidgeSettings, inputs: Inputs, labels: &[f64], scratch: &mut Scratch) {
        if labels.iter().all(|label| label.is_nan()) {
            return;
        }
        self.terms.learn(inputs, scratch);
        let has_label = |target: usize| !labels[target].is_nan();
        for index in 0..self.groups.len() {
            let group = &mut self.groups[index];
            if !group.targets.iter().any(|&target| has_label(target)) {
                continue;
            }
            let unlabelled = group.targets.iter().any(|&target| !has_label(target)).then(|| group.split(has_label));
            group.learn(settings, labels, self.terms.len(), scratch);
            self.groups.extend(unlabelled);
        }
    }

    /// Fits if a fit is due. With `settle` it fits if there is any new row.
    pub fn refit(&mut self, settings: &RidgeSettings, settle: bool, scratch: &mut Scratch) {
        for group in &mut self.groups {
            let Group { learned, fitted, chosen, .. } = *group;
            if learned - fitted >= if settle { 1 } else { (fitted / 4).clamp(1, settings.refit) } {
                // The choice costs as much as twenty fits, and changes slowly.
                let choose = learned > if settle { chosen + chosen / 10 } else { 3 * chosen };
                group.fit(settings, &self.terms.parts(&settings.parts), choose, scratch);
            }
        }
    }

    /// Takes in what a model with the same settings has gathered from other rows. The next fit is of all of them.
    pub fn merge(&mut self, other: Self, renaming: &Renaming, scratch: &mut Scratch) {
        let (places, terms) = (self.terms.merge(&other.terms, renaming), self.terms.len());
        let shifts = self.terms.shifts(renaming);
        for other in other.groups.iter().filter(|group| group.learned > 0) {
            let is_its = |target: usize| other.targets.contains(&target);
            for index in 0..self.groups.len() {
                let own = &mut self.groups[index];
                if own.targets.iter().any(|&target| is_its(target)) {
                    let rest = own.targets.iter().any(|&target| !is_its(target)).then(|| own.split(is_its));
                    own.merge(other, (&places, &shifts), renaming);
                    own.sum_up_if_due(terms, scratch);
                    self.groups.extend(rest);
                }
            }
        }
    }

    fn fitted(&self) -> impl Iterator<Item = &Output> {
        self.groups.iter().filter(|group| group.fitted > 0).flat_map(|group| &group.outputs)
    }

    /// The λ of each part in a target's latest fit.
    pub fn lambdas(&self, target: usize) -> &[f64] {
        self.fitted().find(|output| output.target == target).map_or(&[], |output| &output.lambdas)
    }

    /// The latest fit.
    pub fn equations(&self) -> impl Iterator<Item = Equation> {
        self.fitted().map(|&Output { target, class, ref lambdas, intercept, ref weights }| Equation {
            target,
            class,
            lambdas: lambdas.clone(),
            intercept,
            weights: self.terms.placed(weights),
        })
    }

    /// How many terms it has.
    pub fn terms(&self) -> usize {
        self.terms.len()
    }
}

impl Group {
    /// Keeps the targets for which `stays` holds, and returns the others.
    fn split(&mut self, stays: impl Fn(usize) -> bool) -> Self {
        let mut others = self.clone();
        for (group, wanted) in [(self, true), (&mut others, false)] {
            let kept: Vec<_> = (0..group.outputs.len()).filter(|&i| stays(group.outputs[i].target) == wanted).collect();
            group.rows.keep_outputs(&kept);
            group.scatter.keep_outputs(&kept);
            group.targets.retain(|&target| stays(target) == wanted);
            group.outputs.retain(|output| stays(output.target) == wanted);
        }
        others
    }

    fn add_output(&mut self, target: usize) {
        let class = self.outputs.iter().filter(|output| output.target == target).count();
        self.outputs.push(Output { target, class, ..Output::default() });
        self.rows.add_output();
    }

    fn learn(&mut self, settings: &RidgeSettings, labels: &[f64], terms: usize, scratch: &mut Scratch) {
        for index in 0..self.targets.len() {
            let target = self.targets[index];
            let known = self.outputs.iter().filter(|output| output.target == target).count();
            (known..settings.tasks[target].outputs(labels[target])).for_each(|_| self.add_output(target));
        }
        let wanted = |output: &Output| settings.tasks[output.target].wanted(labels[output.target], output.class);
        self.rows.add(&scratch.terms, self.outputs.iter().map(wanted));
        self.learned += 1;
        self.sum_up_if_due(terms, scratch);
    }

    /// `places` has the own term for each of the other's, and `shifts` what to add to each own term.
    fn merge(&mut self, other: &Self, (places, shifts): (&[usize], &[f64]), renaming: &Renaming) {
        let mut outputs = Vec::new();
        for &Output { target, class, .. } in &other.outputs {
            let class = renaming.classes[target].get(class).copied().unwrap_or(0);
            let find = |own: &Self| own.outputs.iter().position(|own| (own.target, own.class) == (target, class));
            while self.targets.contains(&target) && find(self).is_none() {
                self.add_output(target);
            }
            outputs.push(find(self));
        }
        self.rows.merge(&other.rows, places, shifts, &outputs);
        if !other.scatter.is_empty() {
            self.scatter.reshape(shifts.len(), 0..self.outputs.len());
            self.scatter.merge(&other.scatter, places, shifts, &outputs);
        }
        (self.learned, self.fitted, self.chosen) = (self.learned + other.learned, 0, 0);
    }

    fn sum_up_if_due(&mut self, terms: usize, scratch: &mut Scratch) {
        // While there are fewer distinct rows than terms, it is cheaper to keep them than their sums.
        if self.rows.len() >= if self.scatter.is_empty() { BLOCK.max(terms) } else { BLOCK } {
            self.sum_up(terms, scratch);
        }
    }

    fn sum_up(&mut self, terms: usize, scratch: &mut Scratch) {
        if self.rows.len() > 0 {
            self.scatter.add(&self.rows, terms, &mut scratch.centred);
            self.rows.clear();
        }
    }

    /// `parts` has each term's part.
    fn fit(&mut self, settings: &RidgeSettings, parts: &[usize], choose: bool, scratch: &mut Scratch) {
        let (terms, count, kernel, primal);
        (terms, count) = (parts.len(), settings.parts.len() + 1);
        let problem: &dyn Problem = if self.scatter.is_empty() && self.rows.len() < terms {
            kernel = Kernel::new(&self.rows, parts, count);
            &kernel
        } else {
            self.sum_up(terms, scratch);
            self.scatter.reshape(terms, 0..self.outputs.len());
            primal = Primal { scatter: &self.scatter, parts, count };
            &primal
        };
        let errors = (choose && settings.lambdas.len() > 1).then(|| problem.errors(&settings.lambdas)).flatten();
        let mut solved = None;
        for &target in &self.targets {
            let own: Vec<usize> =
                (0..self.outputs.len()).filter(|&output| self.outputs[output].target == target).collect();
            let lambdas = match settings.lambdas[..] {
                _ if !choose => self.outputs[own[0]].lambdas.clone(),
                [] => most_probable(problem, parts, &own),
                _ => vec![best_of(&settings.lambdas, errors.as_ref(), &own)],
            };
            solved.take_if(|(earlier, _)| *earlier != lambdas);
            let (_, solution) = solved.get_or_insert_with(|| (lambdas.clone(), problem.solve(&lambdas, false)));
            for index in own {
                let weights = solution.as_ref().map_or(&[][..], |solution| solution.weights.col_as_slice(index));
                let at_means: f64 = weights.iter().zip(problem.means()).map(|(weight, mean)| weight * mean).sum();
                let output = &mut self.outputs[index];
                (output.lambdas, output.intercept) = (lambdas.clone(), problem.means()[terms + index] - at_means);
                output.weights = weights.to_vec();
                output.weights.resize(terms.next_multiple_of(WIDE), 0.0);
            }
        }
        self.chosen = if choose { self.learned } else { self.chosen };
        self.fitted = self.learned;
    }
}
