//! The random sparse matrix of a generated reservoir.
//!
//! A general sparse product is bound by indexed loads. This pattern needs none: each slice of [`RUN`] rows draws its
//! own random offsets, and an offset connects the slice's rows, in order, to a contiguous run of the state that wraps
//! at the end. Every row still reads `density × size` distinct, randomly placed units.
//!
//! A weight takes one byte, so that large matrices stay in cache. One random 32-bit word serves four rows: shifted
//! left by 0, 8, 16 and 24 bits and read as a signed integer, it has a different leading byte each time. Unpacking
//! is then a shift and a conversion, with no shuffle.

use super::Entry;
use crate::random::Random;
use crate::simd::*;
use crate::spectral;
use serde::{Deserialize, Serialize};

/// The rows in a slice.
pub(crate) const RUN: usize = 4 * LANES;

/// The weights of one run, aligned to a cache line.
#[derive(Serialize, Deserialize)]
#[repr(align(64))]
struct Words([i32; LANES]);

#[derive(Serialize, Deserialize)]
pub(crate) struct Runs {
    size: usize,
    per_row: usize,
    scale: f32,
    offsets: Vec<u32>,
    words: Vec<Words>,
}

impl Runs {
    /// Weights uniform in [-1, 1), at least one in each row.
    pub(crate) fn random(size: usize, density: f64, random: &mut Random) -> Self {
        let per_row = ((density * size as f64).round() as usize).clamp(1, size);
        let (mut pool, mut offsets): (Vec<u32>, _) = ((0..size as u32).collect(), Vec::new());
        for _ in 0..size.div_ceil(RUN) {
            random.choose(&mut pool, per_row);
            pool[..per_row].sort_unstable();
            offsets.extend(&pool[..per_row]);
        }
        // An odd last byte is never zero, and is symmetric about it.
        let words = offsets.iter().map(|_| Words(std::array::from_fn(|_| random.bits() as i32 | 1))).collect();
        Self { size, per_row, scale: 1.0 / 2_147_483_648.0, offsets, words }
    }

    /// Rescaled to the given spectral radius. Every row has a weight, so the graph has a cycle and a radius above 0.
    pub(crate) fn with_spectral_radius(mut self, radius: f64) -> Self {
        let drawn = spectral::radius(self.size, &|x, product| vectorized!(_ => self.precise_product(x, product)));
        self.scale = (f64::from(self.scale) * radius / drawn.max(f64::MIN_POSITIVE)) as f32;
        self
    }

    /// Rescaled so that a product has about `gain` times the magnitude of its input, at any size and density.
    pub(crate) fn with_gain(mut self, gain: f64) -> Self {
        self.scale *= (gain * (3.0 / self.per_row as f64).sqrt()) as f32;
        self
    }

    #[inline(always)]
    fn slices(&self) -> impl Iterator<Item = (&[u32], &[Words])> {
        self.offsets.chunks_exact(self.per_row).zip(self.words.chunks_exact(self.per_row))
    }

    #[inline(always)]
    pub(super) fn add_product<S: Simd>(&self, simd: S, x: &[f32], sum: &mut [f32], wrapped: &mut Vec<f32>) {
        wrap(x, wrapped);
        for ((offsets, words), sum) in self.slices().zip(sum.as_chunks_mut::<RUN>().0) {
            let mut totals = [splat(simd, 0.0); 4];
            for (&offset, words) in offsets.iter().zip(words) {
                let run = lanes(&wrapped[offset as usize..offset as usize + RUN]);
                let words = i32x16::load_array_ref(simd, &words.0);
                for (byte, total) in totals.iter_mut().enumerate() {
                    let weights: f32x16<S> = (words << (8 * byte as u32)).to_float();
                    *total = weights.mul_add_precise(load(simd, &run[byte]), *total);
                }
            }
            for (total, sum) in totals.into_iter().zip(lanes_mut(sum)) {
                total.mul_add_precise(self.scale, load(simd, sum)).store_array(sum);
            }
        }
    }

    /// The product in double precision, which the eigenvalue solver needs to converge.
    #[inline(always)]
    fn precise_product(&self, x: &[f64], product: &mut [f64]) {
        let mut wrapped = Vec::new();
        wrap(x, &mut wrapped);
        for ((offsets, words), product) in self.slices().zip(product.chunks_mut(RUN)) {
            for (byte, product) in product.chunks_mut(LANES).enumerate() {
                let mut totals = [0.0; LANES];
                for (&offset, words) in offsets.iter().zip(words) {
                    let run = &wrapped[offset as usize + byte * LANES..][..LANES];
                    for lane in 0..LANES {
                        totals[lane] += f64::from(words.0[lane] << (8 * byte)) * run[lane];
                    }
                }
                product.iter_mut().zip(totals).for_each(|(product, total)| *product = total * f64::from(self.scale));
            }
        }
    }

    pub(super) fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::with_capacity(self.work());
        for (slice, (offsets, words)) in self.slices().enumerate() {
            for row in 0..RUN.min(self.size - slice * RUN) {
                entries.extend(offsets.iter().zip(words).map(|(&offset, words)| {
                    let weight = (words.0[row % LANES] << (8 * (row / LANES))) as f32 * self.scale;
                    (slice * RUN + row, (offset as usize + row) % self.size, weight)
                }));
            }
        }
        entries
    }

    pub(super) fn work(&self) -> usize {
        self.size * self.per_row
    }
}

/// Copies `x` and then its start again, so that a run never has to wrap.
#[inline(always)]
fn wrap<T: Copy>(x: &[T], wrapped: &mut Vec<T>) {
    wrapped.clear();
    while wrapped.len() < x.len() + RUN {
        wrapped.extend_from_slice(&x[..x.len().min(x.len() + RUN - wrapped.len())]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spectral_radius_equals_that_of_a_full_eigendecomposition() {
        let shapes = [(1, 1.0), (5, 0.02), (37, 0.1), (81, 0.1), (100, 0.1), (130, 1.0), (200, 0.01), (300, 0.002)];
        let shapes = shapes.into_iter().flat_map(|shape| [shape; 4]).chain([(500, 0.1), (700, 0.005)]);
        for (seed, (size, density)) in shapes.enumerate() {
            let matrix = Runs::random(size, density, &mut Random::new(seed as u64)).with_spectral_radius(0.9);
            let mut dense = faer::Mat::<f64>::zeros(size, size);
            matrix.entries().into_iter().for_each(|(row, column, weight)| dense[(row, column)] += f64::from(weight));
            let radius = dense.eigenvalues().unwrap().iter().map(|value| value.re.hypot(value.im)).fold(0.0, f64::max);
            let tolerance = if matrix.per_row == 1 { 1e-3 } else { 1e-5 };
            assert!((radius - 0.9).abs() < tolerance, "{size} units at density {density}: {radius}");
        }
    }
}
