//! Weight matrices, each in the layout that multiplies fastest.

mod columns;
mod products;
mod runs;
mod sliced;
mod uniform;

pub(crate) use columns::Columns;
pub(crate) use products::Strided;
pub(crate) use runs::{RUN, Runs};
use sliced::Sliced;

use crate::simd::*;
use serde::{Deserialize, Serialize};

/// A matrix as it is imported and exported.
pub type Sparse = sprs::CsMat<f32>;

/// One weight: its row, its column and its value.
type Entry = (usize, usize, f32);

/// A square matrix. Products are added to a vector that is padded to a multiple of [`RUN`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Square {
    Runs(Runs),
    Sliced(Sliced),
    Dense(Columns),
}

impl Square {
    /// Any pattern of weights.
    pub(crate) fn import(matrix: &Sparse) -> Self {
        // An indexed load costs as much as five weights of a dense column.
        if matrix.density() > 0.2 || matrix.cols() > sliced::MAX_COLUMNS {
            Self::Dense(Columns::import(matrix))
        } else {
            Self::Sliced(Sliced::import(matrix))
        }
    }

    /// `sum += self * x`.
    #[inline(always)]
    pub(crate) fn add_product<S: Simd>(&self, simd: S, x: &[f32], sum: &mut [f32], scratch: &mut Vec<f32>) {
        match self {
            Self::Runs(matrix) => matrix.add_product(simd, x, sum, scratch),
            Self::Sliced(matrix) => matrix.add_product(simd, x, sum, scratch),
            Self::Dense(matrix) => matrix.add_product(simd, x, sum),
        }
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        match self {
            Self::Runs(matrix) => matrix.entries(),
            Self::Sliced(matrix) => matrix.entries(),
            Self::Dense(matrix) => matrix.entries(),
        }
    }

    /// The multiply-adds in one product.
    pub(crate) fn work(&self) -> usize {
        match self {
            Self::Runs(matrix) => matrix.work(),
            Self::Sliced(matrix) => matrix.work(),
            Self::Dense(matrix) => matrix.work(),
        }
    }
}

/// Gathers entries into a matrix, leaving out zeros.
pub(crate) fn assemble(shape: (usize, usize), entries: impl IntoIterator<Item = Entry>) -> Sparse {
    let mut matrix = sprs::TriMat::new(shape);
    for (row, column, weight) in entries.into_iter().filter(|entry| entry.2 != 0.0) {
        matrix.add_triplet(row, column, weight);
    }
    matrix.to_csr()
}
