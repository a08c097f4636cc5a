//! Ridge regression on a stream: rows are gathered as they come, and the weights are solved for now and then.

use super::dual::Kernel;
use super::primal::Scatter;
use super::rows::Rows;
use super::terms::{Inputs, Terms};
use super::vectors::{WIDE, inner};
use super::{Equation, Scratch};
use crate::example::Task;
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::solvers::Solve;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use serde::{Deserialize, Serialize};

/// The distinct rows that are summed up in one matrix product.
const BLOCK: usize = 384;

/// What all of a learner's models share.
#[derive(Clone, Serialize, Deserialize)]
pub struct RidgeSettings {
    /// For each target.
    pub tasks: Vec<Task>,
    /// The penalties to choose from.
    pub lambdas: Vec<f64>,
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
    lambda: f64,
    weights: Vec<f64>,
    intercept: f64,
}

/// The linear system (matrix + λ I) solution = right side, in either form.
pub(super) trait Problem {
    /// Of the terms and then the outputs.
    fn means(&self) -> &[f64];
    /// Only its lower triangle is valid.
    fn matrix(&self) -> MatRef<'_, f64>;
    fn right_side(&self) -> MatRef<'_, f64>;
    fn weights(&self, solution: Mat<f64>) -> Mat<f64>;
    /// The squared error to expect on new rows, for each λ and each output, from one eigendecomposition.
    fn errors(&self, lambdas: &[f64]) -> Option<Mat<f64>>;
}

/// Adds the outer product of each column of `vectors` with itself to the lower triangle of `sums`.
pub(super) fn add_outer_products(sums: MatMut<f64>, vectors: MatRef<f64>) {
    let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(sums, lower, Accum::Add, vectors, whole, vectors.transpose(), whole, 1.0, Par::Seq);
}

/// The eigenvalues and eigenvectors, and the least λ that rounding leaves any meaning.
pub(super) fn spectrum(matrix: MatRef<f64>) -> Option<(Vec<f64>, Mat<f64>, f64)> {
    let eigen = (matrix.nrows() > 0).then(|| matrix.self_adjoint_eigen(Side::Lower))?.ok()?;
    let values: Vec<f64> = eigen.S().column_vector().iter().map(|value| value.max(0.0)).collect();
    let least = 1e-13 * values.iter().copied().fold(1e-100, f64::max);
    Some((values, eigen.U().to_owned(), least))
}

/// Duplicate columns without a penalty make the matrix singular, so the diagonal is raised by what rounding hides.
fn solve(matrix: MatRef<f64>, lambda: f64, right_side: MatRef<f64>) -> Mat<f64> {
    let mut raised = matrix.to_owned();
    let factors = [1e-14, 1e-11, 1e-8, 1e-4].into_iter().find_map(|share| {
        (0..matrix.nrows()).for_each(|i| raised[(i, i)] = matrix[(i, i)] + lambda.max(share * matrix[(i, i)]).max(1e-200));
        raised.llt(Side::Lower).ok()
    });
    factors.map_or_else(|| Mat::zeros(right_side.nrows(), right_side.ncols()), |factors| factors.solve(right_side))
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
                group.fit(settings, self.terms.len(), choose, scratch);
            }
        }
    }

    /// Takes in what a model with the same settings has gathered from other rows. Returns false, and changes nothing,
    /// if the two have met their terms or classes in another order.
    pub fn merge(&mut self, mut other: Self, scratch: &mut Scratch) -> bool {
        let same_outputs = |(own, other): (&Group, &Group)| {
            own.targets == other.targets && own.outputs.iter().zip(&other.outputs).all(|(a, b)| a.target == b.target)
        };
        let same_groups = self.groups.len() == other.groups.len() && self.groups.iter().zip(&other.groups).all(same_outputs);
        if !same_groups || !self.terms.agrees_with(&other.terms) {
            return false;
        }
        let terms = self.terms.len().max(other.terms.len());
        for (own, other) in self.groups.iter_mut().zip(&mut other.groups).filter(|pair| pair.1.learned > 0) {
            for output in other.outputs.iter().skip(own.outputs.len()) {
                own.add_output(output.target);
            }
            for group in [&mut *own, other] {
                group.sum_up(terms, scratch);
            }
            own.scatter.reshape(terms, 0..own.outputs.len());
            other.scatter.reshape(terms, 0..own.outputs.len());
            own.scatter.merge(&other.scatter);
            own.learned += other.learned;
        }
        if other.terms.len() > self.terms.len() {
            self.terms = other.terms;
        }
        true
    }

    fn fitted(&self) -> impl Iterator<Item = &Output> {
        self.groups.iter().filter(|group| group.fitted > 0).flat_map(|group| &group.outputs)
    }

    /// The λ of a target's latest fit.
    pub fn lambda(&self, target: usize) -> Option<f64> {
        self.fitted().find(|output| output.target == target).map(|output| output.lambda)
    }

    /// The latest fit.
    pub fn equations(&self) -> impl Iterator<Item = Equation> {
        self.fitted().map(|&Output { target, class, lambda, intercept, ref weights }| {
            Equation { target, class, lambda, intercept, weights: self.terms.placed(weights) }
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
        let mut siblings = self.outputs.iter().filter(|output| output.target == target);
        let (class, lambda) = (siblings.clone().count(), siblings.next().map_or(0.0, |output| output.lambda));
        self.outputs.push(Output { target, class, lambda, ..Output::default() });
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

    fn fit(&mut self, settings: &RidgeSettings, terms: usize, choose: bool, scratch: &mut Scratch) {
        let kernel;
        let problem: &dyn Problem = if self.scatter.is_empty() && self.rows.len() < terms {
            kernel = Kernel::new(&self.rows, terms);
            &kernel
        } else {
            self.sum_up(terms, scratch);
            self.scatter.reshape(terms, 0..self.outputs.len());
            &self.scatter
        };
        if choose {
            choose_lambdas(&mut self.outputs, &settings.lambdas, problem);
            self.chosen = self.learned;
        }
        for (index, &lambda) in settings.lambdas.iter().enumerate() {
            if settings.lambdas[..index].contains(&lambda) || self.outputs.iter().all(|output| output.lambda != lambda) {
                continue;
            }
            let weights = problem.weights(solve(problem.matrix(), lambda, problem.right_side()));
            for (index, output) in self.outputs.iter_mut().enumerate().filter(|pair| pair.1.lambda == lambda) {
                output.weights = weights.col_as_slice(index).to_vec();
                let at_mean: f64 = output.weights.iter().zip(problem.means()).map(|(w, mean)| w * mean).sum();
                output.intercept = problem.means()[terms + index] - at_mean;
                output.weights.resize(terms.next_multiple_of(WIDE), 0.0);
            }
        }
        self.fitted = self.learned;
    }
}

/// All classes of a target get the same λ. Among equals the largest wins.
fn choose_lambdas(outputs: &mut [Output], lambdas: &[f64], problem: &dyn Problem) {
    let errors = if lambdas.len() > 1 { problem.errors(lambdas) } else { None };
    let targets: Vec<usize> = outputs.iter().map(|output| output.target).collect();
    for output in outputs {
        let own = (0..targets.len()).filter(|&other| targets[other] == output.target);
        let error = |lambda| errors.as_ref().map_or(0.0, |errors| own.clone().map(|other| errors[(lambda, other)]).sum());
        let ranked = (0..lambdas.len()).map(|lambda| (error(lambda) as f32, lambdas[lambda]));
        output.lambda = ranked.min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1))).map_or(0.0, |best| best.1);
    }
}
