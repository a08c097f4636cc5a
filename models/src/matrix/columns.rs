//! A dense matrix stored by columns, so that a product needs no sums across lanes.

use super::{Entry, RUN, Sparse};
use crate::simd::*;
use serde::{Deserialize, Serialize};

/// Blocks of [`RUN`] rows, each holding its part of every column in turn.
#[derive(Serialize, Deserialize)]
pub(crate) struct Columns {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) weights: Vec<f32>,
}

impl Columns {
    pub(crate) fn from_fn(rows: usize, columns: usize, mut weight: impl FnMut(usize, usize) -> f32) -> Self {
        let mut matrix = Self { rows, columns, weights: vec![0.0; rows.next_multiple_of(RUN) * columns] };
        for column in 0..columns {
            for row in 0..rows {
                let place = matrix.place(row, column);
                matrix.weights[place] = weight(row, column);
            }
        }
        matrix
    }

    pub(crate) fn import(matrix: &Sparse) -> Self {
        let dense = matrix.to_dense();
        Self::from_fn(matrix.rows(), matrix.cols(), |row, column| dense[[row, column]])
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    #[inline(always)]
    pub(super) fn block(&self, block: usize) -> &[[f32; RUN]] {
        &self.weights.as_chunks().0[block * self.columns..][..self.columns]
    }

    fn place(&self, row: usize, column: usize) -> usize {
        (row / RUN * self.columns + column) * RUN + row % RUN
    }

    #[inline(always)]
    pub(crate) fn add_product<S: Simd>(&self, simd: S, x: &[f32], sum: &mut [f32]) {
        if self.columns == 0 {
            return;
        }
        for (block, sum) in self.weights.chunks_exact(self.columns * RUN).zip(sum.as_chunks_mut::<RUN>().0) {
            let sum = lanes_mut(sum);
            let mut totals = [load(simd, &sum[0]), load(simd, &sum[1]), load(simd, &sum[2]), load(simd, &sum[3])];
            for (column, &x) in block.as_chunks::<RUN>().0.iter().zip(x) {
                for (total, weights) in totals.iter_mut().zip(lanes(column)) {
                    *total = load(simd, weights).mul_add_precise(x, *total);
                }
            }
            for (total, sum) in totals.into_iter().zip(sum) {
                total.store_array(sum);
            }
        }
    }

    /// `sum +=` one column: the product with a one-hot vector.
    pub(crate) fn add_column(&self, column: usize, sum: &mut [f32]) {
        for (block, sum) in sum.chunks_mut(RUN).enumerate() {
            let weights = &self.weights[self.place(block * RUN, column)..];
            sum.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight);
        }
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        let places = (0..self.rows).flat_map(|row| (0..self.columns).map(move |column| (row, column)));
        places.map(|(row, column)| (row, column, self.weights[self.place(row, column)])).collect()
    }

    pub(crate) fn work(&self) -> usize {
        self.rows * self.columns
    }
}
