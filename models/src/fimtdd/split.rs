//! Deciding whether to split a leaf, and where.

use super::Settings;
use super::cuts::{Cuts, THRESHOLDS};
use super::kept::Kept;
use crate::example::{Features, padded};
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

/// Counts the latest `grace_period` rows into `cuts`, and returns a test if a split is due, with the work done.
pub(super) fn find(settings: &Settings, kept: &Kept, cuts: &mut Option<Cuts>) -> (Option<Test>, usize) {
    let mut rows: Vec<_> = kept.rows(settings).collect();
    if cuts.is_none() && kept.is_pure() {
        return (None, 0);
    }
    let uncounted = if cuts.is_some() { settings.grace_period } else { rows.len() };
    let sums = cuts.get_or_insert_with(|| {
        let recent = &rows[..rows.len().min(settings.grace_period.max(THRESHOLDS))];
        let count = recent.len().min(THRESHOLDS);
        let thresholds = (0..count).flat_map(|index| recent[index * recent.len() / count].0.values);
        Cuts::new(settings.task, thresholds.copied().collect(), targets(&rows))
    });
    let work = sums.add(&mut rows[..uncounted]);

    let merits = best_of_each_feature(settings, sums);
    let best = merits.iter().map(|feature| feature.0).fold(0.0, f32::max);
    let mut others = merits.iter().map(|feature| feature.0).filter(|&merit| merit < best);
    let tied = merits.iter().filter(|feature| feature.0 == best).count() > 1;
    let second = if tied { best } else { others.by_ref().fold(0.0, f32::max) };
    let epsilon = (-libm::log(settings.delta) / (2.0 * sums.rows as f64)).sqrt();
    let settled = epsilon < settings.tie_threshold;
    // Among many merits that are all noise, the ratio test is often passed by luck. Twice the merit is about the share
    // of the variance explained, and by chance the best of k candidates explains 2 ln(k) / n of it.
    let beyond_chance = f64::from(best) * sums.rows as f64 > libm::log(20.0 * (THRESHOLDS * merits.len()) as f64);
    let due = best > ROUNDING && (settled || beyond_chance && f64::from(second / best) < 1.0 - epsilon);

    let finalists = merits.iter().filter(|feature| feature.0 >= best - ROUNDING * best).map(|feature| feature.1);
    let test = if due { choose(settings, sums, &rows, finalists.collect()) } else { None };
    if settled {
        // Without a split by now, the thresholds may no longer lie where the rows do.
        *cuts = None;
    }
    (test, work)
}

fn targets(rows: &[(Features, f64)]) -> Moments {
    rows.iter().map(|row| row.1).collect()
}

/// A side of a few rows has a small deviation by chance, so a patient tree asks for more of them.
fn min_rows(settings: &Settings) -> usize {
    (settings.grace_period / 20).max(1)
}

/// The best merit of each value and then of each symbol column, with its candidate.
fn best_of_each_feature(settings: &Settings, cuts: &Cuts) -> Vec<(f32, u32)> {
    let merits = cuts.merits(min_rows(settings));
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
fn choose(settings: &Settings, cuts: &Cuts, rows: &[(Features, f64)], finalists: Vec<u32>) -> Option<Test> {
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

    let threshold = refine(settings, cuts, rows, feature, thresholds[feature]);
    let values = || rows.iter().map(|row| row.0.values[feature]);
    let above = values().filter(|&value| value > threshold).reduce(f32::min);
    // The middle of two neighbouring floats can round up to the one that must fail.
    let cut = above.map(|above| threshold.midpoint(above)).filter(|&cut| Some(cut) < above).unwrap_or(threshold);
    // Missing values were scored as failing. Where there were none, they will go with the majority.
    let missing = !values().any(f32::is_nan) && 2 * values().filter(|&value| value <= cut).count() > rows.len();
    Some(Test::AtMost { feature: feature as u32, cut, missing })
}

/// The exact best threshold for the kept rows, between the neighbours of the one that won.
fn refine(settings: &Settings, cuts: &Cuts, rows: &[(Features, f64)], feature: usize, threshold: f32) -> f32 {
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
    let mut exact = Cuts::new(settings.task, candidates, targets(&rows));
    exact.add(&mut rows);
    let scored = exact.merits(min_rows(settings)).into_iter().zip(exact.thresholds);
    scored.fold((0.0, threshold), |best, next| if next.0 > best.0 { next } else { best }).1
}
