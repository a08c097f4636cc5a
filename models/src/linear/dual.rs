//! Ridge from the inner products of the distinct rows: the form for fewer rows than terms.

use super::problem::{Problem, Solution, add_outer_products, factor, spectrum};
use super::rows::Rows;
use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, MatRef, Scale};

/// Rows are centred this many terms at a time, so that there is never a second copy of them all.
const SLAB: usize = 512;

pub(super) struct Kernel<'a> {
    rows: &'a Rows,
    /// Each term's part.
    parts: &'a [usize],
    means: Vec<f64>,
    /// For each part that has terms. Only the lower triangle.
    products: Vec<Option<Mat<f64>>>,
    /// Centred, and times the root of each row's weight, as the terms are.
    wanted: Mat<f64>,
}

impl<'a> Kernel<'a> {
    pub(super) fn new(rows: &'a Rows, parts: &'a [usize], count: usize) -> Self {
        let means = rows.means(parts.len());
        let wanted = Mat::from_fn(rows.len(), rows.wanted().len(), |row, output| {
            let wanted = &rows.wanted()[output][row];
            wanted.count().sqrt() * (wanted.mean() - means[parts.len() + output])
        });
        let (kernel, mut products) = (Self { rows, parts, means, products: Vec::new(), wanted }, vec![None; count]);
        kernel.for_each_slab(|first, slab| {
            add_outer_products(
                products[parts[first]].get_or_insert_with(|| Mat::zeros(rows.len(), rows.len())).as_mut(),
                slab,
            );
        });
        Self { products, ..kernel }
    }

    /// No slab has terms of two parts.
    fn for_each_slab(&self, mut visit: impl FnMut(usize, MatRef<f64>)) {
        let (mut slab, mut first) = (vec![0.0; self.rows.len() * SLAB.min(self.parts.len())], 0);
        for width in self.parts.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(SLAB)).map(<[usize]>::len) {
            let slab = &mut slab[..self.rows.len() * width];
            slab.chunks_mut(width).enumerate().for_each(|(row, x)| self.rows.centre(row, first, &self.means, x));
            visit(first, MatRef::from_row_major_slice(slab, self.rows.len(), width));
            first += width;
        }
    }
}

impl Problem for Kernel<'_> {
    fn means(&self) -> &[f64] {
        &self.means
    }

    fn count(&self) -> f64 {
        self.rows.weights().sum()
    }

    fn sizes(&self) -> Vec<f64> {
        self.products.iter().map(|own| own.as_ref().map_or(0.0, |own| own.diagonal().column_vector().sum())).collect()
    }

    fn solve(&self, lambdas: &[f64], judged: bool) -> Option<Solution> {
        // Each part is scaled so that all have the smallest λ.
        let least = lambdas
            .iter()
            .zip(&self.products)
            .filter(|part| part.1.is_some())
            .fold(f64::INFINITY, |least, part| least.min(*part.0));
        let share = |part: usize| if lambdas[part] > least { least / lambdas[part] } else { 1.0 };
        let scaled =
            self.products.iter().enumerate().filter_map(|(part, own)| Some(own.as_ref()? * Scale(share(part))));
        let factors = factor(scaled.reduce(|sum, own| sum + own)?, |_| least)?;
        let (solution, mut weights) = (factors.solve(&self.wanted), Mat::zeros(self.parts.len(), self.wanted.ncols()));
        self.for_each_slab(|first, slab| {
            weights
                .as_mut()
                .subrows_mut(first, slab.ncols())
                .copy_from(slab.transpose() * &solution * Scale(share(self.parts[first])));
        });
        let inverse = if judged { factors.inverse() } else { Mat::new() };
        let trace = |own: &Mat<f64>| {
            let of_column =
                |j: usize| 2.0 * (inverse.get(j.., j).transpose() * own.get(j.., j)) - inverse[(j, j)] * own[(j, j)];
            (0..inverse.ncols()).map(of_column).sum::<f64>()
        };
        let freedoms =
            self.products.iter().enumerate().map(|(part, own)| share(part) * own.as_ref().map_or(0.0, trace));
        let residuals = self.rows.wanted().iter().zip(solution.col_iter()).map(|(wanted, solution)| {
            least * least * solution.squared_norm_l2()
                + wanted.iter().map(|row| row.count() * row.variance()).sum::<f64>()
        });
        Some(Solution { weights, residuals: residuals.collect(), freedoms: freedoms.collect() })
    }

    /// The exact leave-one-out error: a row's residual divided by one less its leverage.
    fn errors(&self, lambdas: &[f64]) -> Option<Mat<f64>> {
        let (values, vectors, least) = spectrum(self.products[0].as_ref()?.as_ref())?;
        let (along, total) = (vectors.transpose() * &self.wanted, self.count());
        let mut errors = Mat::zeros(lambdas.len(), along.ncols());
        for (index, lambda) in lambdas.iter().map(|lambda| lambda.max(least)).enumerate() {
            let left: Vec<f64> = values.iter().map(|value| lambda / (value + lambda)).collect();
            let residuals = &vectors * Mat::from_fn(along.nrows(), along.ncols(), |i, j| left[i] * along[(i, j)]);
            let mut unfitted = vec![0.0; left.len()];
            for (column, left) in left.iter().enumerate() {
                unfitted.iter_mut().zip(vectors.col_as_slice(column)).for_each(|(sum, x)| *sum += left * x * x);
            }
            for (row, weight) in self.rows.weights().enumerate() {
                let spare = ((weight - 1.0 + unfitted[row]) / weight - 1.0 / total).max(1e-12);
                for (output, wanted) in self.rows.wanted().iter().enumerate() {
                    let squares = residuals[(row, output)].powi(2) + weight * wanted[row].variance();
                    errors[(index, output)] += squares / (spare * spare);
                }
            }
        }
        Some(errors)
    }
}
