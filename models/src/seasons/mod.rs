//! What a series' own past says of its next values: its latest steps, and what it did a season earlier.
//!
//! Differences are in units of the usual step, so the features mean the same at any level and any scale. A gap is bridged
//! with the steps that its season usually has, so that they mean the same within and after it too.

mod season;

use crate::moments::Moments;
use crate::movement::Movement;
use season::Season;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// How many seasons may be found beside the given ones.
const FOUND: usize = 2;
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
        self.distances.len() + 4 + (self.seasons.len() + if self.search > 0 { FOUND } else { 0 }) * self.for_a_season()
    }
}

/// One series so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct Past {
    movement: Movement,
    level: Moments,
    rows: usize,
    /// How far the series has probably moved since its last value.
    bridged: f64,
    steps: [f64; 3],
    averages: [f64; 2],
    seasons: Vec<Season>,
    /// The latest steps, the newest first, and the sum of the products of the steps so many rows apart.
    search: (VecDeque<f32>, Vec<f32>),
}

impl Past {
    /// Before the first row.
    pub fn new(settings: &Settings) -> Self {
        let (movement, level, rows, bridged, steps, search) = Default::default();
        let seasons = settings.seasons.iter().map(|&length| Season::new(length, &settings.distances)).collect();
        Self { movement, level, rows, bridged, steps, averages: [f64::NAN; 2], seasons, search }
    }

    /// Takes in the next row's value, which may be NaN. While `frozen`, the level's scale and the seasons stay.
    pub fn add(&mut self, settings: &Settings, value: f64, frozen: bool) {
        // An absurd value would stay in the averages and profiles for a long time.
        let reach =
            if self.rows > 20 && self.movement.unit() > 0.0 { 1e4 * self.movement.unit() } else { f64::INFINITY };
        let moved = self.movement.add(value) - self.bridged;
        let step = if value.is_nan() { self.by_best_season(0, Season::step) } else { moved };
        self.bridged = if value.is_nan() { self.bridged + step } else { 0.0 };
        let (value, last) = if step.abs() > reach { (f64::NAN, f64::NAN) } else { (value, self.last()) };
        (self.rows, self.steps) = (self.rows + 1, [step, self.steps[0], self.steps[1]]);
        if !last.is_nan() {
            let least = 1.0 / self.rows as f64;
            for (average, share) in self.averages.iter_mut().zip(SMOOTHING) {
                *average = if average.is_nan() { last } else { *average + share.max(least) * (last - *average) };
            }
        }
        if !value.is_nan() && !frozen {
            self.level.add(value);
        }
        let (last, unit) = (self.last(), self.movement.unit());
        for season in &mut self.seasons {
            if !frozen {
                season.learn(value, unit);
            }
            season.add(value, last);
        }
        if settings.search > 0 && !frozen && self.seasons.len() < settings.seasons.len() + FOUND {
            self.look_for_a_season(settings, self.scaled(moved).clamp(-3.0, 3.0));
        }
    }

    fn last(&self) -> f64 {
        self.movement.last() + self.bridged
    }

    /// What the season says whose `fit` has done best; 0 if none can say anything.
    fn by_best_season(&self, fit: usize, say: impl Fn(&Season) -> f64) -> f64 {
        let said = self.seasons.iter().map(|season| (season.fits[fit].skill(), say(season)));
        said.filter(|own| !own.1.is_nan()).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |best| best.1)
    }

    /// A season shows as a peak in the autocorrelation of the steps.
    fn look_for_a_season(&mut self, settings: &Settings, step: f32) {
        let ((steps, products), longest) = (&mut self.search, settings.search);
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
        self.seasons.extend(
            peaks
                .into_iter()
                .find(|&lag| correlation(lag) > 0.9 * highest)
                .map(|length| Season::new(length, &settings.distances)),
        );
    }

    /// The seasons beyond the given ones.
    pub fn found(&self, settings: &Settings) -> impl Iterator<Item = usize> {
        self.seasons[settings.seasons.len()..].iter().map(|season| season.length)
    }

    /// Forgets the stream, but not what a readout has come to rely on: the seasons and the level's scale.
    pub fn restart(&mut self, settings: &Settings) {
        self.seasons.iter_mut().for_each(Season::restart);
        *self = Self { level: self.level, seasons: std::mem::take(&mut self.seasons), ..Self::new(settings) };
    }

    fn scaled(&self, difference: f64) -> f32 {
        let scaled = difference / self.movement.unit();
        if scaled.is_nan() { 0.0 } else { scaled.clamp(-20.0, 20.0) as f32 }
    }

    /// What drives a reservoir well: the standardised level, and half the latest step.
    pub fn drive(&self) -> [f32; 2] {
        let level = (self.last() - self.level.mean()) / self.level.variance().sqrt();
        [if level.is_nan() { 0.0 } else { level.clamp(-5.0, 5.0) as f32 }, 0.5 * self.scaled(self.steps[0])]
    }

    /// Appends what a linear readout can use as it is. What is not known yet is zero. The first terms are,
    /// for each distance, the change from the last value that the seasons alone lead one to expect.
    pub fn terms(&self, settings: &Settings, terms: &mut Vec<f32>) {
        let (end, last, [step, earlier @ ..]) = (terms.len() + settings.terms(), self.last(), self.steps);
        let mut add = |differences: &[f64]| terms.extend(differences.iter().map(|&difference| self.scaled(difference)));
        for fit in 1..=settings.distances.len() {
            add(&[self.bridged + self.by_best_season(fit, |season| season.change(fit))]);
        }
        add(&earlier);
        add(&[last - self.averages[0], 0.5 * (last - self.averages[1])]);
        for season in &self.seasons {
            let [then, before] = [0, 1].map(|more| season.back(season.length + more));
            add(&[
                0.5 * (last - then.last),
                0.5 * (last - then.profile),
                step - (then.last - before.last),
                step - (then.profile - before.profile),
            ]);
            for [from, to] in settings.distances.iter().map(|&distance| season.span(0, distance)) {
                add(&[to.last - from.last, to.profile - from.profile, season.growth() * (to.profile - from.profile)]);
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
        assert_eq!(terms[6..], [0.0, 0.0, 0.0, 0.0, change(3), change(3), 0.0, change(12), change(12), 0.0]);
    }
}
