//! Deciding whether to split a leaf, and where.

use super::Settings;
use super::cuts::{Cuts, THRESHOLDS};
use super::kept::Kept;
use crate::example::{Features, Task, padded};
use crate::moments::Moments;
use serde::{Deserialize, Serialize};

/// The question that an inner node asks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    /// Is the value at most the cut?
    AtMost {
        /// Its place among the values.
        feature: u32,
        /// The largest value that passes.
        cut: f32,
        /// The answer for a missing value.
        missing: bool,
    },
    /// Is it this symbol?
    Is {
        /// Its place among the symbols.
        column: u32,
        /// The id that passes.
        symbol: u32,
    },
}

impl Test {
    #[inline(always)]
    pub(super) fn passes(self, features: Features) -> bool {
        match self {
            Self::AtMost { feature, cut, missing } => {
                let value = features.values[feature as usize];
                (value <= cut) | (missing & value.is_nan())
            }
            Self::Is { column, symbol } => features.symbols[column as usize] == symbol,
        }
    }
}

/// Merits closer than this differ only by rounding.
const ROUNDING: f32 = 2e-3;
/// After this many grace periods without a split, the thresholds may no longer lie where the rows do.
const STALE: usize = 32;

/// Counts the latest `grace_period` rows into `cuts`, and returns a test if a split is due, with the work done.
/// If the labels are `exact`, a single row is evidence enough.
pub(super) fn find(settings: &Settings, kept: &Kept, cuts: &mut Option<Cuts>, exact: bool) -> (Option<Test>, usize) {
    let mut rows: Vec<_> = kept.rows(settings).collect();
    if cuts.is_none() && kept.is_pure() {
        return (None, 0);
    }
    let uncounted = if cuts.is_some() { settings.grace_period } else { rows.len() };
    let counted = cuts.as_ref().map_or(0, |cuts| cuts.rows) + uncounted;
    let epsilon = (-libm::log(settings.delta) / (2.0 * counted as f64)).sqrt();
    let settled = epsilon < settings.tie_threshold;
    let task = if exact && settled && cuts.is_none() { as_classes(&mut rows) } else { settings.task };
    let sums = cuts.get_or_insert_with(|| {
        let recent = &rows[..rows.len().min(settings.grace_period.max(THRESHOLDS))];
        let count = recent.len().min(THRESHOLDS);
        let thresholds = (0..count).flat_map(|index| recent[index * recent.len() / count].0.values);
        Cuts::new(task, thresholds.copied().collect(), targets(&rows))
    });
    let work = sums.add(&mut rows[..uncounted]);

    // A side of a few rows has a small deviation by chance.
    let min_rows = if exact { 1 } else { (settings.grace_period / 20).max(5) };
    let merits = best_of_each_feature(settings, sums, min_rows);
    let (best, second) = merits
        .iter()
        .fold((0.0, 0.0_f32), |(best, second), &(merit, _)| (merit.max(best), second.max(merit.min(best))));
    let is_best = f64::from(second / best) < 1.0 - epsilon || settled;
    // Among many merits that are all noise, the bound is often passed by luck. Twice the merit is about the share of the
    // variance explained, and by chance the best of k candidates explains 2 ln(k) / n of it.
    let beyond_chance = f64::from(best) * sums.rows as f64 > libm::log(20.0 * (THRESHOLDS * merits.len()) as f64);
    let due = best > ROUNDING && is_best && (exact || beyond_chance);

    let finalists = merits.iter().filter(|feature| feature.0 >= best - ROUNDING * best).map(|feature| feature.1);
    let test = if due { choose(settings, sums, &rows, finalists.collect(), min_rows) } else { None };
    if settled && (exact || sums.rows >= STALE * settings.grace_period) {
        *cuts = None;
    }
    (test, work)
}

/// Numbers the distinct labels. For an exact function a near miss is a miss, and the deviation would spend the first
/// splits on rare large values, which are the hardest to learn.
fn as_classes(rows: &mut [(Features, f64)]) -> Task {
    let mut classes = indexmap::IndexSet::<_, foldhash::fast::RandomState>::default();
    rows.iter_mut().for_each(|row| row.1 = classes.insert_full(row.1.to_bits()).0 as f64);
    Task::Classification
}

fn targets(rows: &[(Features, f64)]) -> Moments {
    rows.iter().map(|row| row.1).collect()
}

/// The best merit of each value and then of each symbol column, with its candidate.
fn best_of_each_feature(settings: &Settings, cuts: &Cuts, min_rows: usize) -> Vec<(f32, u32)> {
    let merits = cuts.merits(min_rows);
    let (of_values, of_symbols) = merits.split_at(cuts.thresholds.len());
    let mut best = vec![(0.0, 0); settings.width + settings.symbols];
    for (threshold, merits) in of_values.chunks(settings.width.max(1)).enumerate() {
        for ((best, &merit), candidate) in best.iter_mut().zip(merits).zip((threshold * settings.width) as u32..) {
            *best = if merit > best.0 { (merit, candidate) } else { *best };
        }
    }
    for ((&merit, &column), candidate) in of_symbols.iter().zip(&cuts.symbol_columns).zip(of_values.len() as u32..) {
        let best = &mut best[settings.width + column as usize];
        *best = if merit > best.0 { (merit, candidate) } else { *best };
    }
    best
}

/// Among equally good candidates, takes a symbol, or else the cut in the widest gap: it generalises best.
fn choose(
    settings: &Settings,
    cuts: &Cuts,
    rows: &[(Features, f64)],
    finalists: Vec<u32>,
    min_rows: usize,
) -> Option<Test> {
    if let Some(symbol) = finalists.last()?.checked_sub(cuts.thresholds.len() as u32) {
        return Some(Test::Is { column: cuts.symbol_columns[symbol as usize], symbol });
    }
    let mut thresholds = vec![f32::NAN; settings.width];
    for &candidate in &finalists {
        thresholds[candidate as usize % settings.width] = cuts.thresholds[candidate as usize];
    }
    let mut gaps = vec![f32::INFINITY; settings.width];
    for (features, _) in rows {
        for ((gap, value), threshold) in gaps.iter_mut().zip(features.values).zip(&thresholds) {
            *gap = if value > threshold && value - threshold < *gap { value - threshold } else { *gap };
        }
    }
    let features = finalists.iter().map(|&candidate| candidate as usize % settings.width);
    let feature = features.max_by(|&a, &b| gaps[a].total_cmp(&gaps[b]))?;

    let threshold = refine(settings, cuts, rows, feature, thresholds[feature], min_rows);
    let values = || rows.iter().map(|row| row.0.values[feature]);
    let above = values().filter(|&value| value > threshold).reduce(f32::min);
    // The middle of two neighbouring floats can round up to the one that must fail.
    let cut = above.map(|above| threshold.midpoint(above)).filter(|&cut| Some(cut) < above).unwrap_or(threshold);
    // Missing values were scored as failing. Where there were none, they will go with the majority.
    let missing = !values().any(f32::is_nan) && 2 * values().filter(|&value| value <= cut).count() > rows.len();
    Some(Test::AtMost { feature: feature as u32, cut, missing })
}

/// The exact best threshold for the kept rows, between the neighbours of the one that won.
fn refine(
    settings: &Settings,
    cuts: &Cuts,
    rows: &[(Features, f64)],
    feature: usize,
    threshold: f32,
    min_rows: usize,
) -> f32 {
    let tried = || cuts.thresholds.iter().copied().skip(feature).step_by(settings.width);
    let low = tried().filter(|&other| other < threshold).fold(f32::NEG_INFINITY, f32::max);
    let high = tried().filter(|&other| other > threshold).fold(f32::INFINITY, f32::min);
    let between = rows.iter().map(|row| row.0.values[feature]).filter(|&value| low < value && value < high);
    let mut candidates: Vec<f32> = between.filter(|&value| value != threshold).collect();
    candidates.insert(0, threshold);
    candidates.resize(padded(candidates.len()), f32::NAN);

    // With the feature's value in every lane, one lane scores one candidate.
    let spread: Vec<_> = rows.iter().map(|row| [row.0.values[feature]; crate::simd::LANES]).collect();
    let mut rows: Vec<_> =
        spread.iter().zip(rows).map(|(values, row)| (Features { values, symbols: &[] }, row.1)).collect();
    let mut exact = Cuts::new(cuts.task, candidates, targets(&rows));
    exact.add(&mut rows);
    let scored = exact.merits(min_rows).into_iter().zip(exact.thresholds);
    scored.fold((0.0, threshold), |best, next| if next.0 > best.0 { next } else { best }).1
}
