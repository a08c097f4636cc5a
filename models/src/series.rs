//! Standard test series.
//!
//! ```text
//! Mackey-Glass   x' = 0.2 x(t−17) / (1 + x(t−17)¹⁰) − 0.1 x
//! Lorenz         x' = 10 (y − x),  y' = x (28 − z) − y,  z' = x y − 8 z / 3
//! NARMA-10       y(t+1) = 0.3 y(t) + 0.05 y(t) Σ y(t−9..t) + 1.5 u(t−9) u(t) + 0.1,  u uniform in [0, 0.5)
//! ```

use crate::random::Random;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// The steps of the integration in one row of Mackey-Glass.
const SUBSTEPS: usize = 10;

/// A series at some row.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum System {
    /// x over the last 17 units of time.
    MackeyGlass(VecDeque<f64>),
    /// x, y and z.
    Lorenz([f64; 3]),
    /// The last ten u and y.
    Narma(VecDeque<[f64; 2]>),
}

impl System {
    fn settled(seed: u64, start: impl FnOnce(&mut Random) -> Self) -> Self {
        let mut random = Random::new(seed);
        let mut system = start(&mut random);
        (0..1000).for_each(|_| _ = system.next(&mut random));
        system
    }

    /// With a row for each unit of time.
    pub fn mackey_glass(seed: u64) -> Self {
        Self::settled(seed, |random| Self::MackeyGlass(vec![1.0 + 0.4 * random.uniform(); 17 * SUBSTEPS + 1].into()))
    }

    /// With a row for each 0.02 of time.
    pub fn lorenz(seed: u64) -> Self {
        Self::settled(seed, |random| Self::Lorenz([0.0, 0.0, 25.0].map(|middle| middle + 5.0 * random.normal())))
    }

    /// Of order 10.
    pub fn narma(seed: u64) -> Self {
        Self::settled(seed, |_| Self::Narma(vec![[0.0; 2]; 10].into()))
    }

    /// The next row, with zeros after its values.
    pub fn next(&mut self, random: &mut Random) -> [f64; 3] {
        match self {
            Self::MackeyGlass(past) => {
                // The trapezoidal rule, which needs the delayed value only where it is stored.
                let (half, drive) = (0.5 / SUBSTEPS as f64, |x: f64| {
                    0.2 * x / (1.0 + (x * x) * ((x * x) * (x * x)) * ((x * x) * (x * x)))
                });
                for _ in 0..SUBSTEPS {
                    let x = past[past.len() - 1] * (1.0 - 0.1 * half) + half * (drive(past[0]) + drive(past[1]));
                    past.pop_front();
                    past.push_back(x / (1.0 + 0.1 * half));
                }
                [past[past.len() - 1], 0.0, 0.0]
            }
            Self::Lorenz(point) => {
                let slope = |[x, y, z]: [f64; 3]| [10.0 * (y - x), x * (28.0 - z) - y, x * y - 8.0 * z / 3.0];
                let moved = |from: [f64; 3], slope: [f64; 3], time: f64| [0, 1, 2].map(|i| from[i] + time * slope[i]);
                // Runge and Kutta's method of order four, in steps of 0.005.
                for _ in 0..4 {
                    let (start, mut latest) = (*point, [0.0; 3]);
                    for (reach, weight) in [(0.0, 1.0), (0.5, 2.0), (0.5, 2.0), (1.0, 1.0)] {
                        latest = slope(moved(start, latest, 0.005 * reach));
                        *point = moved(*point, latest, 0.005 * weight / 6.0);
                    }
                }
                *point
            }
            Self::Narma(past) => {
                let (u, y, sum) = (0.5 * random.uniform(), past[9][1], past.iter().map(|row| row[1]).sum::<f64>());
                // Left alone, it diverges about once in a hundred thousand rows.
                let next = (0.3 * y + 0.05 * y * sum + 1.5 * past[1][0] * u + 0.1).min(1.0);
                past.pop_front();
                past.push_back([u, next]);
                [u, next, 0.0]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::moments::Moments;

    #[test]
    fn lorenz_has_its_known_lyapunov_exponent() {
        let (mut random, mut system, mut growth) = (Random::new(0), System::lorenz(1), 0.0);
        let (mut offset, rows) = ([1e-8, 0.0, 0.0], 200_000);
        for _ in 0..rows {
            let System::Lorenz(point) = system else { unreachable!() };
            let (near, own) =
                (System::Lorenz([0, 1, 2].map(|i| point[i] + offset[i])).next(&mut random), system.next(&mut random));
            let distance = (0..3).map(|i| (near[i] - own[i]).powi(2)).sum::<f64>().sqrt();
            (growth, offset) =
                (growth + (distance / 1e-8).ln(), [0, 1, 2].map(|i| (near[i] - own[i]) * 1e-8 / distance));
        }
        assert!((growth / (0.02 * f64::from(rows)) - 0.9056).abs() < 0.02);
    }

    #[test]
    fn the_others_have_their_known_moments() {
        for (mut system, column, mean, deviation) in
            [(System::mackey_glass(1), 0, 0.93, 0.226), (System::narma(1), 1, 0.38, 0.11)]
        {
            let mut random = Random::new(2);
            let moments: Moments = (0..20_000).map(|_| system.next(&mut random)[column]).collect();
            assert!(
                (moments.mean() - mean).abs() < 0.01 && (moments.variance().sqrt() - deviation).abs() < 0.01,
                "{moments:?}"
            );
        }
    }
}
