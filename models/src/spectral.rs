//! The spectral radius of a matrix that is known by its product with a vector.
//!
//! The eigenvalues of a random matrix crowd the rim of a disc. Power iteration cannot tell them apart, and Arnoldi's
//! method settles on the wrong one unless it is asked for several. It runs here on a power of the matrix, which widens
//! the gaps and so saves most of the orthogonalisation.

use crate::random::Random;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::matrix_free::LinOp;
use faer::matrix_free::eigen::{PartialEigenParams, partial_eigen, partial_eigen_scratch};
use faer::{Col, Mat, MatMut, MatRef, Par, c64};

/// Writes the product of the matrix and the first slice to the second.
pub(crate) type Product<'a> = &'a (dyn Fn(&[f64], &mut [f64]) + Sync);

/// Up to this size all eigenvalues are computed.
const DENSE_SIZE: usize = 80;
const WANTED: usize = 6;
const POWER: usize = 10;

/// The largest modulus of an eigenvalue, to six digits.
pub(crate) fn radius(size: usize, product: Product) -> f64 {
    let exact = if size <= DENSE_SIZE { dense(size, product) } else { arnoldi(size, product) };
    rounded(exact.unwrap_or_else(|| growth(size, product, 20_000)))
}

/// The 2-norm of a matrix A with `size` columns, to six digits, by Lanczos's method. `gram` multiplies by AᵀA.
pub(crate) fn norm(size: usize, gram: &mut dyn FnMut(&[f64], &mut [f64])) -> f64 {
    const STEPS: usize = 64;
    let length = |vector: &[f64]| vector.iter().map(|x| x * x).sum::<f64>().sqrt();
    let (mut before, mut next, mut product) = (vec![0.0; size], start_vector(size), vec![0.0; size]);
    let mut tridiagonal = Mat::<f64>::zeros(STEPS, STEPS);
    for step in 0..STEPS.min(size) {
        let beside = length(&next);
        if step > 0 && beside <= 1e-12 * tridiagonal[(0, 0)] {
            break;
        } else if step > 0 {
            tridiagonal[(step, step - 1)] = beside;
        }
        let vector: Vec<f64> = next.iter().map(|x| x / beside).collect();
        gram(&vector, &mut product);
        let diagonal: f64 = vector.iter().zip(&product).map(|(a, b)| a * b).sum();
        next = (0..size).map(|i| product[i] - diagonal * vector[i] - beside * before[i]).collect();
        (tridiagonal[(step, step)], before) = (diagonal, vector);
    }
    let values = tridiagonal.self_adjoint_eigenvalues(faer::Side::Lower).unwrap_or_default();
    rounded(values.into_iter().fold(0.0, f64::max).sqrt())
}

/// The dense library rounds differently on each CPU, which must not reach the weights.
pub(crate) fn rounded(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

fn dense(size: usize, product: Product) -> Option<f64> {
    let (mut matrix, mut unit) = (Mat::zeros(size, size), vec![0.0; size]);
    for column in 0..size {
        unit[column] = 1.0;
        product(&unit, matrix.col_as_slice_mut(column));
        unit[column] = 0.0;
    }
    Some(largest(&matrix.eigenvalues().ok()?))
}

fn largest(eigenvalues: &[c64]) -> f64 {
    eigenvalues.iter().map(|value| value.re.hypot(value.im)).fold(0.0, f64::max)
}

/// `None` where it does not converge: a very sparse matrix has cycles, whose eigenvalues share one modulus.
fn arnoldi(size: usize, product: Product) -> Option<f64> {
    let estimate = growth(size, product, 40);
    if estimate == 0.0 {
        return Some(0.0);
    }
    let power = Power { size, product, scale: 1.0 / estimate };
    let params = PartialEigenParams { min_dim: 32, max_dim: 64, max_restarts: 40, ..Default::default() };
    let mut memory = MemBuffer::new(partial_eigen_scratch(&power, WANTED, Par::Seq, params));
    let (mut vectors, mut values) = (Mat::zeros(size, WANTED), [c64::ZERO; WANTED]);
    let start: Col<f64> = start_vector(size).into_iter().collect();
    let stack = MemStack::new(&mut memory);
    let found = partial_eigen(vectors.as_mut(), &mut values, &power, start.as_ref(), 1e-9, Par::Seq, stack, params);
    let radius = largest(&values).powf(1.0 / POWER as f64) * estimate;
    (found.n_converged_eigen >= WANTED && radius.is_finite()).then_some(radius)
}

/// Gelfand's formula: the mean growth of a vector in one step, over the later half of `steps`.
fn growth(size: usize, product: Product, steps: usize) -> f64 {
    let (mut vector, mut next, mut log_growth) = (start_vector(size), vec![0.0; size], 0.0);
    for step in 0..steps {
        product(&vector, &mut next);
        let norm = next.iter().map(|x| x * x).sum::<f64>().sqrt();
        if norm == 0.0 {
            return 0.0;
        }
        vector.iter_mut().zip(&next).for_each(|(x, next)| *x = next / norm);
        if step >= steps / 2 {
            log_growth += libm::log(norm);
        }
    }
    libm::exp(log_growth / (steps / 2) as f64)
}

fn start_vector(size: usize) -> Vec<f64> {
    let mut random = Random::new(0);
    (0..size).map(|_| random.normal()).collect()
}

/// The matrix times `scale`, to the power [`POWER`].
struct Power<'a> {
    size: usize,
    product: Product<'a>,
    scale: f64,
}

impl std::fmt::Debug for Power<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Power").field("size", &self.size).finish_non_exhaustive()
    }
}

impl LinOp<f64> for Power<'_> {
    fn apply_scratch(&self, _: usize, _: Par) -> StackReq {
        StackReq::EMPTY
    }

    fn nrows(&self) -> usize {
        self.size
    }

    fn ncols(&self) -> usize {
        self.size
    }

    fn apply(&self, mut out: MatMut<'_, f64>, rhs: MatRef<'_, f64>, _: Par, _: &mut MemStack) {
        let mut next = vec![0.0; self.size];
        for column in 0..rhs.ncols() {
            let mut vector: Vec<f64> = rhs.col(column).iter().copied().collect();
            for _ in 0..POWER {
                (self.product)(&vector, &mut next);
                vector.iter_mut().zip(&next).for_each(|(x, next)| *x = next * self.scale);
            }
            out.as_mut().col_mut(column).copy_from(faer::ColRef::from_slice(&vector));
        }
    }

    fn conj_apply(&self, out: MatMut<'_, f64>, rhs: MatRef<'_, f64>, par: Par, stack: &mut MemStack) {
        self.apply(out, rhs, par, stack);
    }
}
