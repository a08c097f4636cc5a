//! When labels are released, which rows are learned and scored, and the columns that a learner yields.

use crate::{Column, Field, Listing, Origin, Type};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The common keys of a learner, or of another node that is scored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Protocol {
    /// How many rows ahead each prediction is; at least one.
    pub horizons: Vec<usize>,
    /// Whether they were given as a list, and so are a part of the names.
    pub listed: bool,
    /// How many inputs come from the predicted row. They are the last inputs, once for each horizon.
    pub known: usize,
    /// Whether a number is learned as its difference from the last released one.
    pub change: Option<Change>,
    /// How many rows late a label is released.
    pub delay: usize,
    /// How many of each key's first rows are not scored.
    pub warmup: u64,
    /// The rows to learn from, if the others are held out.
    pub train: Option<Train>,
    /// The folds of an offline evaluation.
    pub folds: Option<usize>,
    /// The coverage of the prediction intervals.
    pub interval: Option<f64>,
    /// Whether a column of times arrives, after the targets and the column of [`Train::Marked`].
    pub timed: bool,
    /// The part of the rows to which a sweep confines this run.
    #[serde(skip)]
    pub split: Split,
}

/// How a run keeps away from the test rows, so that a setting can be chosen by its score.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Split {
    /// It does not.
    #[default]
    Whole,
    /// Only these rows of the stream are scored.
    Span(Range<u64>),
    /// The training rows before this one are learned, and the other training rows are scored. It counts a key's own rows
    /// with [`Train::First`], and otherwise those of the stream.
    Training(u64),
    /// This share of each class of the training rows is scored, and the rest is learned.
    Stratified(f64),
    /// Cross-validation within the rows that a fold is learned from.
    Inner {
        /// The fold that is left out altogether.
        outer: usize,
        /// How many folds the others are dealt into.
        folds: usize,
    },
}

impl Split {
    /// Whether only the rows of a fold are predicted.
    pub(in crate::framework) fn leaves_rows_out(&self) -> bool {
        matches!(self, Self::Stratified(_) | Self::Inner { .. })
    }
}

/// How a difference is learned.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// As it is.
    Plain,
    /// In units of the recent differences.
    Scaled,
}

/// The training rows of a hold-out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Train {
    /// Each key's first rows.
    First(u64),
    /// Those that are true in a column, which arrives after the targets.
    Marked,
}

/// What a predicted column is for, and which outputs of the same node go with it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Prediction {
    /// Among the node's targets.
    pub target: usize,
    /// How many rows ahead.
    pub horizon: usize,
    /// For a class.
    pub class_scores: Option<usize>,
    /// `lower`, which `upper` and `anomaly` follow.
    pub interval: Option<usize>,
    /// `for`.
    pub due: Option<usize>,
    /// `fold`.
    pub fold: Option<usize>,
}

impl Default for Protocol {
    fn default() -> Self {
        let (listed, known, change, delay, warmup, train, folds, interval, timed, split) = Default::default();
        Self { horizons: vec![0], listed, known, change, delay, warmup, train, folds, interval, timed, split }
    }
}

impl Protocol {
    /// Whether a label is released before the prediction of its row of release, not after it.
    pub(in crate::framework) fn releases_first(&self) -> bool {
        !self.horizons.contains(&0)
    }

    /// How many of the latest labels, this row's included, are still unknown when a row is predicted.
    pub fn unreleased(&self) -> usize {
        self.delay + usize::from(!self.releases_first())
    }

    /// The most rows from a prediction to the release of its label.
    pub fn longest_wait(&self) -> usize {
        self.delay + self.horizons.iter().max().unwrap_or(&0)
    }

    /// Among the `waiting` latest predictions, the one whose label for `horizon` is being released.
    pub(in crate::framework) fn due(&self, waiting: usize, horizon: usize) -> Option<usize> {
        waiting.checked_sub(self.delay + horizon + usize::from(!self.releases_first()))
    }

    /// Whether a row of a batch is learned from, and whether it is scored. `seen` counts its key's earlier rows, and
    /// `number` those of the stream.
    #[inline]
    pub(in crate::framework) fn roles(
        &self,
        [seen, number]: [u64; 2],
        marks: Option<&Column>,
        row: usize,
    ) -> (bool, bool) {
        let (trains, place) = match (self.train, marks) {
            (Some(Train::First(rows)), _) => (seen < rows, seen),
            (_, Some(marks)) => (marks.numbers()[row].abs() > 0.0, number),
            _ => return (true, true),
        };
        match self.split {
            Split::Training(first) => (trains && place < first, trains && place >= first),
            _ => (trains, !trains),
        }
    }

    /// What ends the names for a horizon.
    pub fn suffix(&self, horizon: usize) -> String {
        if self.listed { format!("@{horizon}") } else { String::new() }
    }

    /// A prediction for each horizon and, within that, for each target; and then the columns that go with them.
    pub(in crate::framework) fn outputs(&self, targets: &[Field]) -> Vec<Field> {
        let (mut predictions, mut others) = (Vec::new(), Vec::new());
        let mut add = |name: String, kind, listing, origin| {
            others.push(Field { listing, origin, ..Field::new(name, kind) });
            targets.len() * self.horizons.len() + others.len() - 1
        };
        let fold = self.folds.map(|_| add("fold".to_owned(), Type::Number, Listing::Extra, Origin::All));
        for &horizon in &self.horizons {
            let (at, kind) = (self.suffix(horizon), if self.timed { Type::Time } else { Type::Number });
            let listing = if self.longest_wait() > self.delay { Listing::Listed } else { Listing::Extra };
            let due = Some(add(format!("for{at}"), kind, listing, Origin::All));
            for (target, field) in targets.iter().enumerate() {
                let (name, suffix) = match targets {
                    [_] => (format!("prediction{at}"), at.clone()),
                    _ => (format!("{}{at}", field.name), format!("_{}{at}", field.name)),
                };
                let mut add = |name: &str, kind, origin| add(format!("{name}{suffix}"), kind, Listing::Listed, origin);
                let mut prediction = Prediction { target, horizon, due, fold, ..Prediction::default() };
                if field.kind != Type::Number {
                    prediction.class_scores = Some(add("class_scores", Type::ClassScores, Origin::All));
                } else if self.interval.is_some() {
                    prediction.interval = Some(add("lower", Type::Number, Origin::All));
                    add("upper", Type::Number, Origin::All);
                    add("anomaly", Type::Number, Origin::Label);
                }
                predictions.push(Field { name, prediction: Some(prediction), ..field.derived(Origin::All) });
            }
        }
        predictions.into_iter().chain(others).collect()
    }
}
