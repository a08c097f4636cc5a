//! Ridge from the inner products of the distinct rows: the form for fewer rows than terms.

use super::ridge::{Problem, add_outer_products, spectrum};
use super::rows::Rows;
use faer::{Mat, MatRef};

/// Rows are centred this many terms at a time, so that there is never a second copy of them all.
const SLAB: usize = 512;

pub(super) struct Kernel<'a> {
    rows: &'a Rows,
    terms: usize,
    means: Vec<f64>,
    /// Only the lower triangle.
    products: Mat<f64>,
    /// Centred, and times the root of each row's weight, as the terms are.
    wanted: Mat<f64>,
}

impl<'a> Kernel<'a> {
    pub(super) fn new(rows: &'a Rows, terms: usize) -> Self {
        let means = rows.means(terms);
        let wanted = Mat::from_fn(rows.len(), rows.wanted().len(), |row, output| {
            let wanted = &rows.wanted()[output][row];
            wanted.count().sqrt() * (wanted.mean() - means[terms + output])
        });
        let mut kernel = Self { rows, terms, means, products: Mat::new(), wanted };
        let mut products = Mat::zeros(rows.len(), rows.len());
        kernel.for_each_slab(|_, slab| add_outer_products(products.as_mut(), slab));
        kernel.products = products;
        kernel
    }

    fn for_each_slab(&self, mut visit: impl FnMut(usize, MatRef<f64>)) {
        let mut slab = vec![0.0; self.rows.len() * SLAB.min(self.terms)];
        for first in (0..self.terms).step_by(SLAB) {
            let width = SLAB.min(self.terms - first);
            let slab = &mut slab[..self.rows.len() * width];
            slab.chunks_mut(width).enumerate().for_each(|(row, x)| self.rows.centre(row, first, &self.means, x));
            visit(first, MatRef::from_row_major_slice(slab, self.rows.len(), width));
        }
    }
}

impl Problem for Kernel<'_> {
    fn means(&self) -> &[f64] {
        &self.means
    }

    fn matrix(&self) -> MatRef<'_, f64> {
        self.products.as_ref()
    }

    fn right_side(&self) -> MatRef<'_, f64> {
        self.wanted.as_ref()
    }

    fn weights(&self, solution: Mat<f64>) -> Mat<f64> {
        let mut weights = Mat::zeros(self.terms, solution.ncols());
        self.for_each_slab(|first, slab| {
            weights.as_mut().subrows_mut(first, slab.ncols()).copy_from(slab.transpose() * &solution);
        });
        weights
    }

    /// The exact leave-one-out error: a row's residual divided by one less its leverage.
    fn errors(&self, lambdas: &[f64]) -> Option<Mat<f64>> {
        let (values, vectors, least) = spectrum(self.matrix())?;
        let (along, total) = (vectors.transpose() * &self.wanted, self.rows.weights().sum::<f64>());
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
