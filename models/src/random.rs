//! Seeded randomness. Stored models and snapshots depend on what a seed produces, so a test pins it.

use crate::simd::*;
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

/// A new seed that follows from `seed` and `name` alone.
pub fn derive(seed: u64, name: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), seed)
}

/// A random number generator that can be stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    /// The generator for `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// 64 random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform in [0, 1).
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    /// Uniform in [-1, 1).
    #[inline]
    pub(crate) fn signed(&mut self) -> f32 {
        (2.0 * self.uniform() - 1.0) as f32
    }

    /// Standard normal.
    #[inline]
    pub fn normal(&mut self) -> f64 {
        self.0.sample(rand_distr::StandardNormal)
    }

    /// Uniform among the whole numbers below `bound`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// Moves a uniform sample of `count` items to the front, in random order.
    pub fn choose<T>(&mut self, items: &mut [T], count: usize) {
        for place in 0..count {
            items.swap(place, place + self.below(items.len() - place));
        }
    }
}

/// Adds `scale` times the random vector that `key` stands for, uniform in [-1, 1), to `sum`.
///
/// Each entry is a hash of the key and its position. That is about as fast as loading it, and it lets every symbol
/// have input weights of its own without a table that grows with the vocabulary.
#[inline(always)]
pub(crate) fn add_hashed<S: Simd>(simd: S, sum: &mut [f32], scale: f32, key: u64) {
    let (low, high) = (key as u32, (key >> 32) as u32);
    let mut positions = u32x16::from_fn(simd, |lane| (lane as u32).wrapping_mul(0x9E37_79B9).wrapping_add(low));
    for sum in lanes_mut(sum) {
        let mixed = (positions ^ (positions >> 16) ^ high) * 0x7FEB_352D_u32;
        let mixed = (mixed ^ (mixed >> 15)) * 0x846C_A68B_u32;
        let weights: f32x16<S> = mixed.cast_signed().to_float();
        weights.mul_add_precise(scale / 2_147_483_648.0, load(simd, sum)).store_array(sum);
        positions += 0x9E37_79B9_u32.wrapping_mul(LANES as u32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hashed(key: u64) -> Vec<f32> {
        let mut vector = vec![0.0; 4096];
        vectorized!(simd => add_hashed(simd, &mut vector, 1.0, key));
        vector
    }

    #[test]
    fn a_seed_keeps_its_meaning() {
        let mut random = Random::new(derive(1, "state"));
        let drawn = (random.below(1000), random.uniform(), random.normal(), hashed(derive(1, "a"))[17]);
        assert_eq!(drawn, (161, 0.486_616_720_990_837_4, 0.277_936_142_892_224_96, -0.120_143_69));
    }

    #[test]
    fn hashed_vectors_are_uniform_and_unrelated() {
        let vectors: Vec<_> = (0..20).map(|symbol| at_every_level(|| hashed(derive(7, &symbol.to_string())))).collect();
        for (i, a) in vectors.iter().enumerate() {
            for (j, b) in vectors.iter().enumerate() {
                let moment = a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>() / a.len() as f32;
                assert!((moment - if i == j { 1.0 / 3.0 } else { 0.0 }).abs() < 0.025, "{i} and {j}: {moment}");
            }
        }
    }
}
