//! The sums from which a leaf scores its candidate splits.
//!
//! The thresholds of each feature are its values in a few of the leaf's own rows, so they fall on its quantiles at any
//! scale. For every threshold the leaf keeps sums over the rows at or below it. That needs no sorting, no search and
//! no scattered writes: sixteen features are compared at once, and the memory is fixed.

use crate::example::{Features, NO_SYMBOL, Task, padded};
use crate::moments::Moments;
use crate::simd::*;
use serde::{Deserialize, Serialize};

/// The thresholds tried for each feature.
pub(super) const THRESHOLDS: usize = 16;

/// Candidates are numbered threshold by threshold and feature by feature, and then by symbol id.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cuts {
    pub(super) task: Task,
    pub(super) thresholds: Vec<f32>,
    /// The column of each symbol id.
    pub(super) symbol_columns: Vec<u32>,
    /// Of 1, y and y² for regression; for classification, of 1 for each class.
    sums: Vec<Sums>,
    pub(super) rows: usize,
    /// Targets are standardised, so that single precision is enough for their sums.
    origin: f64,
    scale: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Sums {
    total: f32,
    /// Over the rows that pass each candidate. Empty for a class that the leaf has not seen.
    passing: Vec<f32>,
}

impl Cuts {
    /// Empty sums for targets that are spread as `targets` are.
    pub(super) fn new(task: Task, thresholds: Vec<f32>, targets: Moments) -> Self {
        let (origin, scale) = (targets.mean(), 1.0 / targets.variance().sqrt().max(1e-150));
        Self { task, thresholds, symbol_columns: Vec::new(), sums: Vec::new(), rows: 0, origin, scale }
    }

    fn candidates(&self) -> usize {
        self.thresholds.len() + self.symbol_columns.len()
    }

    /// Counts `rows` in, and returns the work done.
    pub(super) fn add(&mut self, rows: &mut [(Features, f64)]) -> usize {
        self.rows += rows.len();
        for (features, _) in rows.iter() {
            for (column, &id) in features.symbols.iter().enumerate().filter(|(_, id)| **id != NO_SYMBOL) {
                self.symbol_columns.resize(self.symbol_columns.len().max(padded(id as usize + 1)), 0);
                self.symbol_columns[id as usize] = column as u32;
            }
        }
        match self.task {
            Task::Regression => {
                let (origin, scale) = (self.origin, self.scale);
                self.accumulate(0, rows, |label| {
                    let y = ((label - origin) * scale).clamp(-1e6, 1e6) as f32;
                    [1.0, y, y * y]
                });
            }
            Task::Classification => {
                rows.sort_by_key(|row| row.1 as usize);
                for class in rows.chunk_by(|a, b| a.1 == b.1) {
                    self.accumulate(class[0].1 as usize, class, |_| [1.0]);
                }
            }
        }
        rows.len() * self.thresholds.len()
    }

    /// Adds each row's `terms` to `N` neighbouring sums.
    fn accumulate<const N: usize>(&mut self, first: usize, rows: &[(Features, f64)], terms: impl Fn(f64) -> [f32; N]) {
        let (terms, candidates): (Vec<[f32; N]>, _) =
            (rows.iter().map(|row| terms(row.1)).collect(), self.candidates());
        self.sums.resize_with(self.sums.len().max(first + N), Sums::default);
        for (index, sums) in self.sums.iter_mut().enumerate() {
            if (first..first + N).contains(&index) || !sums.passing.is_empty() {
                sums.passing.resize(candidates, 0.0);
            }
        }
        let sums = &mut self.sums[first..first + N];
        for ((features, _), terms) in rows.iter().zip(&terms) {
            for (sums, term) in sums.iter_mut().zip(terms) {
                sums.total += term;
                for &id in features.symbols.iter().filter(|&&id| id != NO_SYMBOL) {
                    sums.passing[self.thresholds.len() + id as usize] += term;
                }
            }
        }
        vectorized!(simd => add_below(simd, &self.thresholds, rows, &terms, sums));
    }

    /// Each candidate's SDR as a share of the standard deviation; zero where a side has under `min_rows` rows.
    pub(super) fn merits(&self, min_rows: usize) -> Vec<f32> {
        let mut merits = vec![0.0; self.candidates()];
        vectorized!(simd => self.fill_merits(simd, min_rows as f32, &mut merits));
        merits
    }

    #[inline(always)]
    fn fill_merits<S: Simd>(&self, simd: S, min_rows: f32, merits: &mut [f32]) {
        let zero = splat(simd, 0.0);
        let whole = self.spread(simd, Side::Whole, 0).1;
        if whole[0] <= 0.0 {
            return;
        }
        for (chunk, merits) in lanes_mut(merits).iter_mut().enumerate() {
            let (passing, failing) = (self.spread(simd, Side::Passing, chunk), self.spread(simd, Side::Failing, chunk));
            let merit = (whole - (passing.1 + failing.1)) / whole;
            passing.0.min(failing.0).simd_ge(min_rows).select(merit, zero).store_array(merits);
        }
    }

    /// For one side of sixteen candidates: n, and n·sd = √(n Σy² − (Σy)²).
    #[inline(always)]
    fn spread<S: Simd>(&self, simd: S, side: Side, chunk: usize) -> (f32x16<S>, f32x16<S>) {
        let (count, scaled_variance) = match self.task {
            Task::Regression => {
                let (count, sum) = (self.sums[0].of(simd, side, chunk), self.sums[1].of(simd, side, chunk));
                (count, count * self.sums[2].of(simd, side, chunk) - sum * sum)
            }
            Task::Classification => {
                let (mut count, mut squares) = (splat(simd, 0.0), splat(simd, 0.0));
                for class in self.sums.iter().filter(|class| !class.passing.is_empty()) {
                    let members = class.of(simd, side, chunk);
                    count += members;
                    squares += members * members;
                }
                (count, count * count - squares)
            }
        };
        (count, scaled_variance.max(0.0).sqrt())
    }

    pub(super) fn bytes(&self) -> usize {
        4 * (self.candidates() + self.sums.iter().map(|sums| sums.passing.len()).sum::<usize>())
    }
}

#[derive(Clone, Copy)]
enum Side {
    Whole,
    Passing,
    Failing,
}

impl Sums {
    #[inline(always)]
    fn of<S: Simd>(&self, simd: S, side: Side, chunk: usize) -> f32x16<S> {
        match side {
            Side::Whole => splat(simd, self.total),
            Side::Passing => load(simd, &lanes(&self.passing)[chunk]),
            Side::Failing => splat(simd, self.total) - load(simd, &lanes(&self.passing)[chunk]),
        }
    }
}

/// A missing value is below no threshold.
#[inline(always)]
fn add_below<S: Simd, const N: usize>(
    simd: S,
    thresholds: &[f32],
    rows: &[(Features, f64)],
    terms: &[[f32; N]],
    sums: &mut [Sums],
) {
    let (chunks, zero) = (rows.first().map_or(0, |row| lanes(row.0.values).len()), splat(simd, 0.0));
    let mut column = Vec::with_capacity(rows.len());
    for chunk in 0..chunks {
        // These sixteen features of all rows, side by side, stay in the first cache for all thresholds.
        column.clear();
        column.extend(rows.iter().map(|row| lanes(row.0.values)[chunk]));
        for (place, threshold) in lanes(thresholds).iter().enumerate().skip(chunk).step_by(chunks) {
            let (threshold, mut totals) = (load(simd, threshold), [zero; N]);
            for (values, terms) in column.iter().zip(terms) {
                let below = load(simd, values).simd_le(threshold).select(splat(simd, 1.0), zero);
                for (total, &term) in totals.iter_mut().zip(terms) {
                    // The product is exact, so it makes no difference whether this CPU fuses it.
                    *total = below.mul_add(term, *total);
                }
            }
            for (total, sums) in totals.into_iter().zip(&mut *sums) {
                let passing = &mut lanes_mut(&mut sums.passing)[place];
                (load(simd, passing) + total).store_array(passing);
            }
        }
    }
}
