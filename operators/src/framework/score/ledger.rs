//! The running sums of one score.

use super::auc::Auc;
use super::curve::Curve;
use super::tally::{self, Outcome, Tally};
use super::{Confusion, Metrics, Score, Scoring, Standing, Trace, TracePoint};
use crate::{MISSING_TIME, Symbol};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

/// The latest predictions of a number that are kept to be drawn.
const TRACE: usize = 256;

/// What was said of a row before its label was known.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Guess {
    /// As in an [`Outcome`].
    pub(super) values: [f64; 3],
    /// For [`Auc`]; NaN if there is none.
    pub(super) margin: f32,
    /// The intervals of the prediction and round the last label.
    pub(super) intervals: [[f64; 2]; 2],
    pub(super) scored: bool,
    /// The row of the stream that it is for, and that row's time if there is one.
    pub(super) row: u64,
    pub(super) time: i64,
}

impl Guess {
    #[inline]
    pub(super) fn point(&self, truth: f64) -> TracePoint {
        let at = if self.time == MISSING_TIME { self.row as f64 } else { self.time as f64 };
        TracePoint { at, truth, prediction: self.values[0], interval: self.intervals[0] }
    }
}

/// How intervals have done: their count, their hits, and the sum of Winkler's interval score.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Coverage([f64; 3]);

impl Coverage {
    fn add(&mut self, label: f64, [lower, upper]: [f64; 2], stated: f64) {
        let beyond = (lower - label).max(label - upper).max(0.0);
        let own = [1.0, f64::from(beyond == 0.0), upper - lower + 2.0 * beyond / (1.0 - stated)];
        self.0.iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
    }

    fn metrics(self) -> impl Iterator<Item = (String, f64)> {
        let [count, hits, score] = self.0;
        let metrics = [("coverage".to_owned(), hits / count), ("interval_score".to_owned(), score / count)];
        metrics.into_iter().filter(move |_| count > 0.0)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ledger {
    pub(super) classes: IndexSet<Symbol, foldhash::fast::RandomState>,
    pub(super) skipped: u64,
    tallies: [Tally; 3],
    /// A ring, whose oldest outcome is at `next` once it is full.
    window: Vec<Outcome>,
    next: usize,
    curve: Curve,
    /// A ring.
    trace: Vec<TracePoint>,
    auc: Auc,
    coverages: [Coverage; 2],
    /// The first three distinct labels.
    distinct: Vec<f64>,
    /// For each fold, its labels, predictions and margins.
    folds: Vec<Vec<(f64, f64, f32)>>,
}

fn tallies(scoring: &Scoring) -> [Tally; 3] {
    std::array::from_fn(|_| Tally::new(scoring.classes))
}

fn standing(scoring: &Scoring, [model, last, usual]: &[Tally; 3]) -> Standing {
    // Folds have no order, and so no last label.
    let last = Some(last).filter(|_| scoring.fold.is_none());
    let usual = (if scoring.classes { "majority" } else { "mean" }, usual);
    let baselines = last.map(|last| ("last", last)).into_iter().chain([usual]);
    let baselines = baselines.map(|(name, tally)| (name.to_owned(), tally.metrics(None))).collect();
    Standing { count: model.count(), metrics: model.metrics(last), baselines }
}

impl Ledger {
    pub(super) fn new(scoring: &Scoring) -> Self {
        let (classes, skipped, window, next, curve, trace, auc, coverages, distinct, folds) = Default::default();
        Self {
            classes,
            skipped,
            tallies: tallies(scoring),
            window,
            next,
            curve,
            trace,
            auc,
            coverages,
            distinct,
            folds,
        }
    }

    pub(super) fn count(&self) -> u64 {
        self.tallies[0].count()
    }

    #[inline]
    pub(super) fn add(&mut self, scoring: &Scoring, label: f64, guess: &Guess) {
        let outcome = Outcome(label, guess.values);
        if !scoring.classes && scoring.due.is_none_or(|_| guess.time != MISSING_TIME) {
            let (place, point) = (self.count() as usize % TRACE, guess.point(label));
            match self.trace.get_mut(place) {
                Some(oldest) => *oldest = point,
                None => self.trace.push(point),
            }
        }
        tally::add(&mut self.tallies, outcome, scoring.tolerance);
        self.curve.add(&self.tallies, guess.row);
        match self.window.get_mut(self.next) {
            Some(oldest) => *oldest = outcome,
            None => self.window.push(outcome),
        }
        self.next = if self.next + 1 == scoring.window { 0 } else { self.next + 1 };
        if self.distinct.len() < 3 && !self.distinct.contains(&label) {
            self.distinct.push(label);
        }
        if !guess.margin.is_nan() {
            self.auc.add(guess.margin, label == 0.0);
        }
        if let Some(stated) =
            scoring.context.protocol.interval.filter(|_| guess.intervals.iter().all(|ends| !ends[0].is_nan()))
        {
            self.coverages.iter_mut().zip(guess.intervals).for_each(|(own, ends)| own.add(label, ends, stated));
        }
    }

    pub(super) fn add_to_fold(&mut self, fold: usize, label: f64, guess: &Guess) {
        self.folds.resize(self.folds.len().max(fold + 1), Vec::new());
        self.folds[fold].push((label, guess.values[0], guess.margin));
    }

    fn with_auc(&self, mut standing: Standing, auc: &Auc) -> Standing {
        standing.metrics.extend(auc.value().filter(|_| self.classes.len() == 2).map(|auc| ("auc".to_owned(), auc)));
        standing
    }

    /// Each fold against the mean or the majority of the others.
    fn fold_standings(&self, scoring: &Scoring) -> Vec<Standing> {
        let of_fold = |(fold, rows): (usize, &Vec<(f64, f64, f32)>)| {
            let mut others = super::scorer::Usual::new(scoring.classes);
            let labels = self.folds.iter().enumerate().filter(|other| other.0 != fold).flat_map(|other| other.1);
            labels.for_each(|row| others.add(scoring.classes, row.0));
            let (mut tallies, mut auc) = (tallies(scoring), Auc::default());
            for &(label, guess, margin) in rows {
                tally::add(&mut tallies, Outcome(label, [guess, others.value, others.value]), scoring.tolerance);
                if !margin.is_nan() {
                    auc.add(margin, label == 0.0);
                }
            }
            self.with_auc(standing(scoring, &tallies), &auc)
        };
        self.folds.iter().enumerate().filter(|fold| !fold.1.is_empty()).map(of_fold).collect()
    }

    pub(super) fn score(&self, scoring: &Scoring) -> Score {
        let (mut recent, folds) = (tallies(scoring), self.fold_standings(scoring));
        self.window.iter().for_each(|&outcome| tally::add(&mut recent, outcome, scoring.tolerance));
        let (mut overall, mut window) =
            (self.with_auc(standing(scoring, &self.tallies), &self.auc), standing(scoring, &recent));
        overall.metrics.extend(self.coverages[0].metrics());
        overall.baselines.get_mut("last").into_iter().for_each(|last| last.extend(self.coverages[1].metrics()));
        if !folds.is_empty() {
            overall.metrics = over_folds(folds.iter().map(|fold| &fold.metrics));
            overall.baselines[0] = over_folds(folds.iter().map(|fold| &fold.baselines[0]));
            window = overall.clone();
        }
        let (classes, mut points) = (self.classes.iter().cloned().collect(), self.trace.clone());
        points.sort_by(|a, b| a.at.total_cmp(&b.at));
        let in_order = folds.is_empty() && !scoring.context.keyed;
        Score {
            overall,
            skipped: self.skipped,
            window,
            curve: if folds.is_empty() { self.curve.points(&self.tallies) } else { Vec::new() },
            confusion: self.tallies[0].confusion(self.classes.len()).map(|counts| Confusion { classes, counts }),
            folds: folds.into_iter().map(|fold| fold.metrics).collect(),
            keys: IndexMap::new(),
            forecasts: Vec::new(),
            trace: Trace { points, ahead: None, timed: scoring.due.is_some(), in_order },
            roc: if self.classes.len() == 2 { self.auc.curve() } else { Vec::new() },
            probable_class: !scoring.classes && self.distinct.len() == 2 && self.count() >= 20,
        }
    }
}

/// The mean of each measure over the folds that have it, or the sum of one that is a sum.
fn over_folds<'a>(folds: impl Iterator<Item = &'a Metrics>) -> Metrics {
    let mut all = IndexMap::<&String, Vec<f64>>::new();
    folds.flatten().for_each(|(name, &value)| all.entry(name).or_default().push(value));
    let count = |name: &str, values: &[f64]| if ["errors", "loss"].contains(&name) { 1.0 } else { values.len() as f64 };
    all.into_iter().map(|(name, values)| (name.clone(), values.iter().sum::<f64>() / count(name, &values))).collect()
}
