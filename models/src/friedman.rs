//! Friedman's first regression problem (1991), with features uniform in [0, 1) and standard normal noise:
//!
//! ```text
//! y = 10 sin(π x₁ x₂) + 20 (x₃ − ½)² + 10 x₄ + 5 x₅ + noise
//! ```
//!
//! After a drift the same function reads x₄, x₅, x₂, x₁ and x₃ in place of x₁ to x₅, so the target keeps its
//! distribution while every feature changes its role.

use crate::random::Random;

/// The features that the target depends on; the others are noise.
pub const RELEVANT_FEATURES: usize = 5;

/// Draws `features` and returns their target.
#[inline]
pub fn draw(random: &mut Random, features: &mut [f64], drifted: bool, noise: f64) -> f64 {
    features.fill_with(|| random.uniform());
    let [a, b, c, d, e] = if drifted { [3, 4, 1, 0, 2] } else { [0, 1, 2, 3, 4] }.map(|index| features[index]);
    let bowl = (c - 0.5) * (c - 0.5);
    10.0 * libm::sin(std::f64::consts::PI * a * b) + 20.0 * bowl + 10.0 * d + 5.0 * e + noise * random.normal()
}
