//! One season of a series: its profile, and a forecast from that alone.
//!
//! The forecast is a regression of the coming change on four clues, which takes in the seasonal naive forecast and
//! Holt-Winters smoothing. It has so few weights that it is sound after two rounds, long before a readout is.

use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::collections::VecDeque;

/// A season's profile is the mean of about so many of its latest rounds.
const ROUNDS: f64 = 6.0;
/// The share that the smoothed excess over the profile takes from each row.
const SMOOTHING: f64 = 0.2;
const CLUES: usize = 4;
/// Of the regression's sums, which are in usual steps.
const FADING: f64 = 0.998;
const PENALTY: f64 = 0.5;

/// What was known in one row.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Point {
    /// The series' last value.
    pub(super) last: f64,
    /// The profile at that point of the season.
    pub(super) profile: f64,
    /// How far the latest values were above the profile.
    excess: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Season {
    pub(super) length: usize,
    rows: usize,
    /// The newest first.
    history: VecDeque<Point>,
    /// The recent size of the values, and of what the profile had said of them.
    sizes: [f64; 2],
    /// For the next row, and then for each distance.
    pub(super) fits: Vec<Fit>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Fit {
    distance: usize,
    /// The sums of the products of the clues with each other, and with the change.
    products: [[f64; CLUES]; CLUES],
    wanted: [f64; CLUES],
    weights: [f64; CLUES],
    /// What it said of the changes that are still to come, the oldest first. Changes over several rows overlap, so the
    /// latest weights would seem better than they are.
    said: VecDeque<f64>,
    /// The sums of its absolute errors, and of those of no change.
    errors: [f64; 2],
}

fn inner(a: &[f64; CLUES], b: &[f64; CLUES]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Fit {
    /// All is in usual steps.
    fn learn(&mut self, clues: [f64; CLUES], change: f64, said: f64) {
        self.errors = [FADING * self.errors[0] + (change - said).abs(), FADING * self.errors[1] + change.abs()];
        // A wild row counts in full against it, but teaches no more than one of a few steps for each row ahead.
        let size = clues.iter().fold(change.abs(), |size, clue| size.max(clue.abs()));
        let weight = (4.0 * (self.distance as f64).sqrt() / size).min(1.0);
        let (clues, change) = (clues.map(|clue| weight * clue), weight * change);
        for (index, clue) in clues.into_iter().enumerate() {
            self.products[index] = from_fn(|other| FADING * self.products[index][other] + clue * clues[other]);
            self.wanted[index] = FADING * self.wanted[index] + clue * change;
        }
        // Gauss and Seidel's iteration, from the weights of the row before.
        for index in (0..CLUES).cycle().take(4 * CLUES) {
            let rest = self.wanted[index] - inner(&self.products[index], &self.weights) - PENALTY * self.weights[index];
            self.weights[index] += rest / (self.products[index][index] + PENALTY);
        }
    }

    /// The share of the errors of no change that it has saved.
    pub(super) fn skill(&self) -> f64 {
        1.0 - (self.errors[0] + 1.0) / (self.errors[1] + 1.0)
    }

    /// None for as little skill as chance gives.
    fn trust(&self) -> f64 {
        (10.0 * self.skill() - 0.5).clamp(0.0, 1.0)
    }
}

impl Season {
    pub(super) fn new(length: usize, distances: &[usize]) -> Self {
        let fits = [1].iter().chain(distances).map(|&distance| Fit { distance, ..Fit::default() }).collect();
        Self { length, rows: 0, history: VecDeque::new(), sizes: [0.0; 2], fits }
    }

    /// Forgets the rows, but not the fits.
    pub(super) fn restart(&mut self) {
        self.fits.iter_mut().for_each(|fit| fit.said.clear());
        *self = Self { fits: std::mem::take(&mut self.fits), ..Self::new(self.length, &[]) };
    }

    pub(super) fn back(&self, rows: usize) -> Point {
        self.history.get(rows).copied().unwrap_or(Point { last: f64::NAN, profile: f64::NAN, excess: f64::NAN })
    }

    /// As they were `ago` rows back: the latest earlier round's points for then, and for `distance` rows later.
    pub(super) fn span(&self, ago: usize, distance: usize) -> [Point; 2] {
        let from = ago + distance.next_multiple_of(self.length);
        [self.back(from), self.back(from - distance)]
    }

    fn clues(&self, ago: usize, distance: usize) -> [f64; CLUES] {
        let (now, [from, to]) = (self.back(ago), self.span(ago, distance));
        [
            to.profile - from.profile,
            to.last - from.last - (to.profile - from.profile),
            now.last - from.profile - now.excess,
            now.excess,
        ]
    }

    /// How much larger than the profile the latest values were, as a share.
    pub(super) fn growth(&self) -> f64 {
        (self.sizes[0] / self.sizes[1]).clamp(0.0, 3.0) - 1.0
    }

    /// The change that one of its fits expects; NaN in the first round.
    pub(super) fn change(&self, fit: usize) -> f64 {
        self.fits[fit].trust() * self.fits[fit].said.back().unwrap_or(&f64::NAN)
    }

    /// The next step within a gap. It follows the profile alone, and so stays bounded however long the gap is.
    pub(super) fn step(&self) -> f64 {
        self.fits[0].trust() * self.fits[0].weights[0].clamp(0.0, 1.0) * self.clues(0, 1)[0]
    }

    /// Lets the fits learn the next row's value, before [`Season::add`] takes it in.
    pub(super) fn learn(&mut self, value: f64, unit: f64) {
        for index in 0..self.fits.len() {
            let Fit { distance, ref said, .. } = self.fits[index];
            let said = said.front().filter(|_| said.len() == distance).map_or(f64::NAN, |&said| said);
            let (clues, change) = (self.clues(distance - 1, distance), value - self.back(distance - 1).last);
            if unit > 0.0 && !(change + said).is_nan() {
                self.fits[index].learn(clues.map(|clue| clue / unit), change / unit, said / unit);
            }
        }
    }

    /// `last` is the value, or what stands in for it.
    pub(super) fn add(&mut self, value: f64, last: f64) {
        let (before, mut excess) = (self.back(self.length - 1).profile, self.back(0).excess);
        self.rows += 1;
        let share = 1.0 / ROUNDS.min(self.rows.div_ceil(self.length) as f64);
        let profile = if (value + before).is_nan() { value.max(before) } else { before + share * (value - before) };
        if !(value + before).is_nan() {
            self.sizes = [self.sizes[0].midpoint(value.abs()), self.sizes[1].midpoint(before.abs())];
            excess = if excess.is_nan() { value - before } else { excess + SMOOTHING * (value - before - excess) };
        }
        let longest = self.fits.iter().map(|fit| fit.distance).max().unwrap_or(0);
        self.history.truncate(self.length + 2 * longest);
        self.history.push_front(Point { last, profile, excess });
        for index in 0..self.fits.len() {
            let clues = self.clues(0, self.fits[index].distance);
            let Fit { distance, weights, said, .. } = &mut self.fits[index];
            said.drain(..usize::from(said.len() == *distance));
            said.push_back(inner(weights, &clues));
        }
    }
}

#[test]
fn a_fit_comes_to_the_ridge_solution_of_its_faded_rows() {
    use faer::linalg::solvers::Solve;
    let (mut random, mut fit, rows) = (crate::random::Random::new(1), Fit { distance: 100, ..Fit::default() }, 60);
    let clues: Vec<[f64; CLUES]> = (0..rows).map(|_| from_fn(|_| random.normal())).collect();
    let changes: Vec<_> = clues.iter().map(|clues| clues[0] - 0.5 * clues[2] + random.normal()).collect();
    clues.iter().zip(&changes).for_each(|(&clues, &change)| fit.learn(clues, change, 0.0));
    let root = |row: usize| FADING.powi((rows - 1 - row) as i32).sqrt();
    let x = faer::Mat::from_fn(rows, CLUES, |row, clue| root(row) * clues[row][clue]);
    let y = faer::Mat::from_fn(rows, 1, |row, _| root(row) * changes[row]);
    let matrix = x.transpose() * &x + faer::Mat::<f64>::identity(CLUES, CLUES) * PENALTY;
    let expected = matrix.partial_piv_lu().solve(x.transpose() * &y);
    assert!((0..CLUES).all(|clue| (fit.weights[clue] - expected[(clue, 0)]).abs() < 1e-4), "{:?}", fit.weights);
}
