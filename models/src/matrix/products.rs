//! The product of a dense matrix with many vectors at once.
//!
//! Each result is one chain of fused multiply-adds over the columns in order, whatever tile it falls in. So a vector
//! gets the same bits alone as in any batch, and on any CPU, which a BLAS does not promise.

use super::{Columns, RUN};
use crate::simd::*;

/// The vectors in a tile. Their sums take 24 of the 32 registers of AVX-512, and 12 of the 16 of AVX2.
const TILE: usize = 6;
/// So many vectors, over so many columns, stay in the second-level cache beside a block of weights.
const PANEL: (usize, usize) = (40 * TILE, 304);

/// Vectors that lie `stride` values apart.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) stride: usize,
}

impl Columns {
    /// Adds the product with each of `vectors` to one row of `sums`, whose rows are padded to whole SIMD vectors.
    pub(crate) fn add_products(&self, vectors: Strided, sums: &mut [f32]) {
        vectorized!(simd => self.add_products_with(simd, vectors, sums));
    }

    #[inline(always)]
    fn add_products_with<S: Simd>(&self, simd: S, vectors: Strided, sums: &mut [f32]) {
        let (width, (_, columns)) = (self.shape().0.next_multiple_of(LANES), self.shape());
        let widest = if S::f32s::LEN >= LANES { RUN } else { LANES };
        let (depth, mut strip) = (columns.div_ceil(columns.div_ceil(PANEL.1).max(1)).max(1), None::<Box<Strip>>);
        for (panel, sums) in sums.chunks_mut(PANEL.0 * width).enumerate() {
            for first in (0..columns).step_by(depth) {
                let values = &vectors.values[panel * PANEL.0 * vectors.stride + first..];
                for row in (0..width).step_by(widest) {
                    let (block, vectors) =
                        (&self.block(row / RUN)[first..columns.min(first + depth)], Strided { values, ..vectors });
                    let (block, lane) = (lanes(block.as_flattened()).as_chunks::<4>().0, row % RUN / LANES);
                    if widest == LANES && sums.len() >= 3 * TILE * width {
                        // Where they lie, these weights would share a quarter of the first-level cache.
                        let strip = &mut strip.get_or_insert_with(|| Box::new(Strip([[[0.0; LANES]]; PANEL.1]))).0
                            [..block.len()];
                        strip.iter_mut().zip(block).for_each(|(own, column)| own[0] = column[lane]);
                        Part { block: strip, lane: 0, row, width, vectors }.add::<S, 1>(simd, sums);
                        continue;
                    }
                    let part = Part { block, lane, row, width, vectors };
                    match widest.min(width - row) / LANES {
                        1 => part.add::<S, 1>(simd, sums),
                        2 => part.add::<S, 2>(simd, sums),
                        3 => part.add::<S, 3>(simd, sums),
                        _ => part.add::<S, 4>(simd, sums),
                    }
                }
            }
        }
    }
}

#[repr(align(64))]
struct Strip([[[f32; LANES]; 1]; PANEL.1]);

/// Some columns of the rows from `row` on.
struct Part<'a, const RUNS: usize> {
    block: &'a [[[f32; LANES]; RUNS]],
    /// Where `row` is in each column.
    lane: usize,
    row: usize,
    width: usize,
    vectors: Strided<'a>,
}

impl<const RUNS: usize> Part<'_, RUNS> {
    #[inline(always)]
    fn add<S: Simd, const WIDE: usize>(&self, simd: S, sums: &mut [f32]) {
        let count = sums.len() / self.width;
        for first in (0..count - count % TILE).step_by(TILE) {
            self.add_tile::<S, WIDE, TILE>(simd, first, sums);
        }
        for first in count - count % TILE..count {
            self.add_tile::<S, WIDE, 1>(simd, first, sums);
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indexed arrays of constant size stay in registers")]
    fn add_tile<S: Simd, const WIDE: usize, const HIGH: usize>(&self, simd: S, first: usize, sums: &mut [f32]) {
        let (mut totals, mut vectors) = ([[splat(simd, 0.0); WIDE]; HIGH], [&[][..]; HIGH]);
        let (place, lane) = (|vector| (first + vector) * self.width + self.row, self.lane % (RUNS + 1 - WIDE));
        for vector in 0..HIGH {
            vectors[vector] = &self.vectors.values[(first + vector) * self.vectors.stride..][..self.block.len()];
            for part in 0..WIDE {
                totals[vector][part] = load(simd, &lanes(&sums[place(vector)..])[part]);
            }
        }
        for column in 0..self.block.len() {
            let mut weights = [splat(simd, 0.0); WIDE];
            for part in 0..WIDE {
                weights[part] = load(simd, &self.block[column][lane + part]);
            }
            for vector in 0..HIGH {
                let x = splat(simd, vectors[vector][column]);
                for part in 0..WIDE {
                    totals[vector][part] = weights[part].mul_add_precise(x, totals[vector][part]);
                }
            }
        }
        for vector in 0..HIGH {
            for part in 0..WIDE {
                totals[vector][part].store_array(&mut lanes_mut(&mut sums[place(vector)..])[part]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn a_batch_gives_the_bits_of_single_products() {
        for (rows, columns, count) in [(1, 1, 1), (37, 5, 7), (150, 400, 253), (64, 64, 6)] {
            let (matrix, mut random) = (Columns::uniform(rows, columns, 1), Random::new(2));
            let values: Vec<f32> = (0..count * (columns + 3)).map(|_| random.signed()).collect();
            let width = rows.next_multiple_of(LANES);
            let sums = at_every_level(|| {
                let mut sums = vec![0.5; count * width];
                matrix.add_products(Strided { values: &values, stride: columns + 3 }, &mut sums);
                sums
            });
            for (x, sum) in values.chunks(columns + 3).zip(sums.chunks(width)) {
                let mut single = vec![0.5; rows.next_multiple_of(RUN)];
                vectorized!(simd => matrix.add_product(simd, &x[..columns], &mut single));
                assert_eq!(single[..rows], sum[..rows]);
            }
        }
    }
}
