//! A sparse matrix of any pattern, in the sliced ELLPACK layout.
//!
//! Sixteen rows of similar length advance together. The state is still fetched one value at a time, but weights and
//! sums are vectors, and no row ends in a mispredicted branch.

use super::{Entry, Sparse};
use crate::simd::*;
use serde::{Deserialize, Serialize};

/// Columns are numbered in 16 bits.
pub(super) const MAX_COLUMNS: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub(crate) struct Sliced {
    slices: Vec<Slice>,
}

/// Rows shorter than the longest of their slice are padded with zeros.
#[derive(Serialize, Deserialize)]
struct Slice {
    rows: Vec<usize>,
    columns: Vec<[u16; LANES]>,
    weights: Vec<[f32; LANES]>,
}

impl Sliced {
    pub(super) fn import(matrix: &Sparse) -> Self {
        let mut rows: Vec<_> = matrix.outer_iterator().enumerate().collect();
        rows.sort_by_key(|(_, row)| std::cmp::Reverse(row.nnz()));
        let slices = rows.chunks(LANES).map(|rows| {
            let longest = rows[0].1.nnz();
            let (mut columns, mut weights) = (vec![[0; LANES]; longest], vec![[0.0; LANES]; longest]);
            for (lane, (_, row)) in rows.iter().enumerate() {
                for (step, (column, &weight)) in row.iter().enumerate() {
                    (columns[step][lane], weights[step][lane]) = (column as u16, weight);
                }
            }
            Slice { rows: rows.iter().map(|row| row.0).collect(), columns, weights }
        });
        Self { slices: slices.collect() }
    }

    #[inline(always)]
    pub(super) fn add_product<S: Simd>(&self, simd: S, x: &[f32], sum: &mut [f32], scratch: &mut Vec<f32>) {
        // No 16-bit index is out of bounds in a copy of this length, so the loads need no checks.
        scratch.resize(scratch.len().max(MAX_COLUMNS), 0.0);
        let padded = &mut scratch[..MAX_COLUMNS];
        padded[..x.len()].copy_from_slice(x);
        for slice in &self.slices {
            let mut total = splat(simd, 0.0);
            for (columns, weights) in slice.columns.iter().zip(&slice.weights) {
                let mut fetched = [0.0; LANES];
                for lane in 0..LANES {
                    fetched[lane] = padded[usize::from(columns[lane])];
                }
                total = load(simd, weights).mul_add_precise(load(simd, &fetched), total);
            }
            for (&row, total) in slice.rows.iter().zip(total.to_array()) {
                sum[row] += total;
            }
        }
    }

    pub(super) fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for slice in &self.slices {
            for (columns, weights) in slice.columns.iter().zip(&slice.weights) {
                let lanes = slice.rows.iter().zip(columns).zip(weights);
                entries.extend(lanes.map(|((&row, &column), &weight)| (row, usize::from(column), weight)));
            }
        }
        entries
    }

    pub(super) fn work(&self) -> usize {
        self.slices.iter().map(|slice| slice.weights.len() * LANES).sum()
    }
}
