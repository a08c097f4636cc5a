//! What the two forms of ridge have in common: a linear system, and two ways to choose its penalty.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::solvers::Llt;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

/// The training rows, ready to be solved for. The terms are divided into parts, each with a penalty of its own.
pub(super) trait Problem {
    /// Of the terms and then the outputs.
    fn means(&self) -> &[f64];

    /// The rows.
    fn count(&self) -> f64;

    /// For each part, the sum of its terms' squares.
    fn sizes(&self) -> Vec<f64>;

    /// With `judged`, it also works out [`Solution::freedoms`], which takes as long again.
    fn solve(&self, lambdas: &[f64], judged: bool) -> Option<Solution>;

    /// For a single part: the squared error to expect on new rows, for each λ and each output, from one
    /// eigendecomposition.
    fn errors(&self, lambdas: &[f64]) -> Option<Mat<f64>>;
}

pub(super) struct Solution {
    /// A row for each term, and a column for each output.
    pub(super) weights: Mat<f64>,
    /// For each output, the sum of the squared residuals.
    pub(super) residuals: Vec<f64>,
    /// For each part, the effective number of its weights.
    pub(super) freedoms: Vec<f64>,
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

/// The Cholesky factor of a lower triangle with a penalty on its diagonal. Duplicate columns without a penalty make
/// the matrix singular, so the diagonal is raised by at least what rounding hides.
pub(super) fn factor(mut matrix: Mat<f64>, penalty: impl Fn(usize) -> f64) -> Option<Llt<f64>> {
    let diagonal: Vec<f64> = matrix.diagonal().column_vector().iter().copied().collect();
    [1e-14, 1e-11, 1e-8, 1e-4].into_iter().find_map(|share| {
        diagonal
            .iter()
            .enumerate()
            .for_each(|(i, entry)| matrix[(i, i)] = entry + penalty(i).max(share * entry).max(1e-200));
        matrix.llt(Side::Lower).ok()
    })
}

/// The λ of the list with the least error for these outputs. Among equals the largest wins.
pub(super) fn best_of(lambdas: &[f64], errors: Option<&Mat<f64>>, outputs: &[usize]) -> f64 {
    let error = |lambda| errors.map_or(0.0, |errors| outputs.iter().map(|&output| errors[(lambda, output)]).sum());
    let ranked = (0..lambdas.len()).map(|lambda| (error(lambda) as f32, lambdas[lambda]));
    ranked.min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1))).map_or(0.0, |best| best.1)
}

/// A λ for each part, by MacKay's (1992) iteration towards the largest evidence: the variance of the noise divided by
/// that of the part's weights. `parts` has each term's part.
pub(super) fn most_probable(problem: &dyn Problem, parts: &[usize], outputs: &[usize]) -> Vec<f64> {
    let scales: Vec<f64> = problem.sizes().iter().map(|size| (size / problem.count()).max(1e-100)).collect();
    let mut lambdas = scales.clone();
    for _ in 0..8 {
        let Some(Solution { weights, residuals, freedoms }) = problem.solve(&lambdas, true) else { break };
        let (mut squares, spare) = (vec![0.0; lambdas.len()], problem.count() - 1.0 - freedoms.iter().sum::<f64>());
        for &output in outputs {
            weights.col(output).iter().zip(parts).for_each(|(weight, &part)| squares[part] += weight * weight);
        }
        let (noise, mut settled) =
            (outputs.iter().map(|&output| residuals[output]).sum::<f64>() / spare.max(1e-9), true);
        for (part, lambda) in lambdas.iter_mut().enumerate().filter(|(part, _)| squares[*part] > 0.0) {
            let next = (freedoms[part] * noise / squares[part]).max(1e-8 * scales[part]).min(1e8 * scales[part]);
            // Three digits keep the dense library's rounding, which differs between CPUs, out of the result.
            let next = format!("{next:.2e}").parse().unwrap_or(next);
            settled &= (0.8..1.25).contains(&(next / *lambda))
                || freedoms[part] < 0.01 * problem.count().min(100.0) && next > *lambda;
            *lambda = next;
        }
        if settled {
            break;
        }
    }
    lambdas
}
