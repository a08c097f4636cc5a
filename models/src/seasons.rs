//! What a series' own past says of its next values: its latest steps, and what it did a season earlier.
//!
//! Differences are in units of the usual step, so the features mean the same at any level and any scale.

use crate::moments::Moments;
use crate::movement::Movement;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// How many seasons may be found beside the given ones.
const FOUND: usize = 2;
/// A season's profile is the mean of about so many of its latest rounds.
const ROUNDS: f64 = 6.0;
/// The shares that the two moving averages take from each value.
const SMOOTHING: [f64; 2] = [0.2, 0.03];

/// What the features of all keys' series share.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// How many rows after the latest value each prediction is for.
    pub distances: Vec<usize>,
    /// The lengths of the seasons that the series is known to have.
    pub seasons: Vec<usize>,
    /// The longest further season to look for.
    pub search: usize,
}

impl Settings {
    fn for_a_season(&self) -> usize {
        4 + 3 * self.distances.len()
    }

    /// The length of what [`Past::terms`] appends.
    pub fn terms(&self) -> usize {
        4 + (self.seasons.len() + if self.search > 0 { FOUND } else { 0 }) * self.for_a_season()
    }
}

/// One series so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct Past {
    movement: Movement,
    level: Moments,
    rows: usize,
    /// The rows since the last one with a value.
    gap: usize,
    steps: [f64; 3],
    averages: [f64; 2],
    seasons: Vec<Season>,
    /// The latest steps, the newest first, and the sum of the products of the steps so many rows apart.
    search: (VecDeque<f32>, Vec<f32>),
}

#[derive(Clone, Serialize, Deserialize)]
struct Season {
    length: usize,
    rows: usize,
    /// The newest first: the series' last value, and the profile at that point of the season.
    history: VecDeque<[f64; 2]>,
    /// The recent size of the values, and of what the profile had said of them.
    sizes: [f64; 2],
}

impl Season {
    fn new(length: usize) -> Self {
        Self { length, rows: 0, history: VecDeque::new(), sizes: [0.0; 2] }
    }

    fn back(&self, rows: usize) -> [f64; 2] {
        self.history.get(rows).copied().unwrap_or([f64::NAN; 2])
    }

    fn add(&mut self, value: f64, last: f64, longest: usize) {
        let before = self.back(self.length - 1)[1];
        self.rows += 1;
        let share = 1.0 / ROUNDS.min(self.rows.div_ceil(self.length) as f64);
        let profile = if (value + before).is_nan() { value.max(before) } else { before + share * (value - before) };
        if !(value + before).is_nan() {
            self.sizes = [self.sizes[0].midpoint(value.abs()), self.sizes[1].midpoint(before.abs())];
        }
        self.history.truncate(2 * self.length + longest);
        self.history.push_front([last, profile]);
    }
}

impl Past {
    /// Before the first row.
    pub fn new(settings: &Settings) -> Self {
        let (movement, level, rows, gap, steps, search) = Default::default();
        let seasons = settings.seasons.iter().map(|&length| Season::new(length)).collect();
        Self { movement, level, rows, gap, steps, averages: [f64::NAN; 2], seasons, search }
    }

    /// Takes in the next row's value, which may be NaN. While `frozen`, the level's scale and the seasons stay.
    pub fn add(&mut self, settings: &Settings, value: f64, frozen: bool) {
        // An absurd value would stay in the averages and profiles for a long time.
        let reach =
            if self.rows > 20 && self.movement.unit() > 0.0 { 1e4 * self.movement.unit() } else { f64::INFINITY };
        let step = self.movement.add(value);
        let value = if step.abs() > reach { f64::NAN } else { value };
        (self.rows, self.steps) = (self.rows + 1, [step, self.steps[0], self.steps[1]]);
        self.gap = if value.is_nan() { self.gap + 1 } else { 0 };
        if !value.is_nan() {
            for (average, share) in self.averages.iter_mut().zip(SMOOTHING) {
                *average = if average.is_nan() {
                    value
                } else {
                    *average + share.max(1.0 / self.rows as f64) * (value - *average)
                };
            }
            if !frozen {
                self.level.add(value);
            }
        }
        let longest = settings.distances.iter().copied().max().unwrap_or(0);
        self.seasons.iter_mut().for_each(|season| season.add(value, self.movement.last(), longest));
        if settings.search > 0 && !frozen && self.seasons.len() < settings.seasons.len() + FOUND {
            self.look_for_a_season(settings.search, self.scaled(step).clamp(-3.0, 3.0));
        }
    }

    /// A season shows as a peak in the autocorrelation of the steps.
    fn look_for_a_season(&mut self, longest: usize, step: f32) {
        let (steps, products) = &mut self.search;
        steps.truncate(longest + 1);
        steps.push_front(step);
        products.resize(steps.len(), 0.0);
        // The sums fade, which keeps them within what single precision can add to.
        products.iter_mut().zip(&*steps).for_each(|(sum, earlier)| *sum = 0.9999 * *sum + step * earlier);
        if !self.rows.is_multiple_of(16) || products[0] == 0.0 {
            return;
        }
        let correlation =
            |lag: usize| products.get(lag).map_or(0.0, |sum| sum / products[0] / (1.0 - lag as f32 / self.rows as f32));
        // A further season must explain more than those that are known.
        let known = self.seasons.iter().map(|season| correlation(season.length) + 0.05).fold(0.0, f32::max);
        let (least, mut lowest, mut peaks) =
            (known.max(0.1 + 4.0 / (self.rows as f32).sqrt()), f32::INFINITY, Vec::new());
        for lag in 1..=longest.min(self.rows / 3) {
            lowest = lowest.min(correlation(lag));
            let is_peak = correlation(lag) >= correlation(lag - 1).max(correlation(lag + 1));
            peaks.extend((is_peak && correlation(lag) > least.max(lowest + 0.2)).then_some(lag));
        }
        let highest = peaks.iter().map(|&lag| correlation(lag)).fold(0.0, f32::max);
        self.seasons.extend(peaks.into_iter().find(|&lag| correlation(lag) > 0.9 * highest).map(Season::new));
    }

    /// The seasons beyond the given ones.
    pub fn found(&self, settings: &Settings) -> impl Iterator<Item = usize> {
        self.seasons[settings.seasons.len()..].iter().map(|season| season.length)
    }

    /// Forgets the stream, but not what a readout has come to rely on: the seasons and the level's scale.
    pub fn restart(&mut self, settings: &Settings) {
        let seasons = self.seasons.iter().map(|season| Season::new(season.length)).collect();
        *self = Self { level: self.level, seasons, ..Self::new(settings) };
    }

    fn scaled(&self, difference: f64) -> f32 {
        let scaled = difference / self.movement.unit();
        if scaled.is_nan() { 0.0 } else { scaled.clamp(-20.0, 20.0) as f32 }
    }

    /// What drives a reservoir well: the standardised level, and half the latest step.
    pub fn drive(&self) -> [f32; 2] {
        let level = (self.movement.last() - self.level.mean()) / self.level.variance().sqrt();
        [if level.is_nan() { 0.0 } else { level.clamp(-5.0, 5.0) as f32 }, 0.5 * self.scaled(self.steps[0])]
    }

    /// Appends what a linear readout can use as it is. What is not known yet is zero.
    pub fn terms(&self, settings: &Settings, terms: &mut Vec<f32>) {
        let (end, last, [step, earlier @ ..]) = (terms.len() + settings.terms(), self.movement.last(), self.steps);
        let mut add = |differences: &[f64]| terms.extend(differences.iter().map(|&difference| self.scaled(difference)));
        add(&earlier);
        add(&[last - self.averages[0], 0.5 * (last - self.averages[1])]);
        for season in &self.seasons {
            // After a gap, the last value is further from what is predicted.
            let (length, gap) = (season.length, self.gap.min(season.length));
            let ([value, profile], before) = (season.back(length + gap), season.back(length + gap + 1));
            add(&[
                0.5 * (last - value),
                0.5 * (last - profile),
                step - (value - before[0]),
                step - (profile - before[1]),
            ]);
            let excess = (season.sizes[0] / season.sizes[1]).clamp(0.0, 3.0) - 1.0;
            for distance in &settings.distances {
                let to = distance.next_multiple_of(length) - distance;
                let (to, from) = (season.back(to), season.back(to + distance + gap));
                add(&[to[0] - from[0], to[1] - from[1], excess * (to[1] - from[1])]);
            }
        }
        terms.resize(end, 0.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn past(settings: &Settings, mut value: impl FnMut(usize, f64) -> f64) -> Past {
        let (mut past, mut random) = (Past::new(settings), Random::new(1));
        (0..3000).for_each(|row| past.add(settings, value(row, random.normal()), false));
        past
    }

    #[test]
    fn a_season_is_found_where_there_is_one() {
        let (settings, mut walk) = (Settings { distances: vec![1], seasons: Vec::new(), search: 400 }, 0.0);
        let found = |past: Past| past.found(&settings).collect::<Vec<_>>();
        assert_eq!(found(past(&settings, |row, noise| (row * row % 37) as f64 + 3.0 * noise + 0.1 * row as f64)), [37]);
        assert_eq!(found(past(&settings, |_, noise| noise)), []);
        assert_eq!(found(past(&settings, |_, noise| (walk += noise, walk).1)), []);
    }

    #[test]
    fn a_pure_season_shows_the_coming_change() {
        let (settings, value) =
            (Settings { distances: vec![3, 12], seasons: vec![7], search: 0 }, |row| (row * row % 7) as f64);
        let (past, mut terms) = (past(&settings, |row, _| value(row)), Vec::new());
        past.terms(&settings, &mut terms);
        let change = |distance: usize| past.scaled(value(2999 + distance) - value(2999));
        assert_eq!(terms[4..], [0.0, 0.0, 0.0, 0.0, change(3), change(3), 0.0, change(12), change(12), 0.0]);
    }
}
