//! Dense random matrices, scaled by their norm or their spectral radius.

use super::{Columns, RUN};
use crate::random::add_hashed;
use crate::spectral;

/// Beyond so many weights, the norm of a random matrix is within a percent of [`Columns::usual_norm`].
const LARGE: usize = 1 << 20;

impl Columns {
    /// Weights uniform in [-1, 1) that follow from `key`.
    pub(crate) fn uniform(rows: usize, columns: usize, key: u64) -> Self {
        let mut weights = vec![0.0; rows.next_multiple_of(RUN) * columns];
        vectorized!(simd => add_hashed(simd, &mut weights, 1.0, key));
        Self { rows, columns, weights }
    }

    /// The 2-norm of a large matrix from [`Columns::uniform`]: the edge of the Marchenko-Pastur law.
    pub(crate) fn usual_norm(rows: usize, columns: usize) -> f64 {
        ((rows as f64).sqrt() + (columns as f64).sqrt()) / 3_f64.sqrt()
    }

    /// For a matrix from [`Columns::uniform`].
    pub(crate) fn with_norm(self, norm: f64) -> Self {
        let (rows, columns) = self.shape();
        let drawn = if rows * columns > LARGE { Self::usual_norm(rows, columns) } else { self.norm() };
        self.times(norm / drawn)
    }

    pub(crate) fn with_spectral_radius(self, radius: f64) -> Self {
        let drawn = spectral::radius(self.rows, &|x, product| vectorized!(_ => self.precise_product(x, product)));
        self.times(radius / drawn)
    }

    fn times(mut self, factor: f64) -> Self {
        self.weights.iter_mut().for_each(|weight| *weight *= factor as f32);
        self
    }

    pub(crate) fn without_last_column(self) -> Self {
        let kept = self.weights.chunks(self.columns * RUN).map(|block| &block[..block.len() - RUN]);
        Self { weights: kept.collect::<Vec<_>>().concat(), columns: self.columns - 1, ..self }
    }

    /// The 2-norm.
    pub(crate) fn norm(&self) -> f64 {
        let mut between = vec![0.0; self.rows];
        spectral::norm(self.columns, &mut |x, product| {
            vectorized!(_ => {
                self.precise_product(x, &mut between);
                self.transposed_product(&between, product);
            })
        })
    }

    #[inline(always)]
    fn precise_product(&self, x: &[f64], product: &mut [f64]) {
        for (block, product) in product.chunks_mut(RUN).enumerate() {
            let mut sums = [0.0; RUN];
            for (column, x) in self.block(block).iter().zip(x) {
                sums.iter_mut().zip(column).for_each(|(sum, &weight)| *sum += f64::from(weight) * x);
            }
            product.copy_from_slice(&sums[..product.len()]);
        }
    }

    #[inline(always)]
    fn transposed_product(&self, x: &[f64], product: &mut [f64]) {
        product.fill(0.0);
        for (block, x) in x.chunks(RUN).enumerate() {
            let mut padded = [0.0; RUN];
            padded[..x.len()].copy_from_slice(x);
            for (column, product) in self.block(block).iter().zip(&mut *product) {
                let mut sums = [0.0; 8];
                for (weights, x) in column.as_chunks::<8>().0.iter().zip(padded.as_chunks::<8>().0) {
                    (0..8).for_each(|lane| sums[lane] += f64::from(weights[lane]) * x[lane]);
                }
                *product += sums.iter().sum::<f64>();
            }
        }
    }
}
