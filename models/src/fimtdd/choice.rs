//! The answers that a leaf has, and the choice among them.

use super::{LeafModel, Settings};
use crate::example::Task;
use crate::nlms::Pass;
use crate::simd::fit;
use serde::{Deserialize, Serialize};

/// The mean of the whole tree is a candidate because on pure noise nothing beats it. Of the two linear models, the
/// steady one is more exact and the quick one follows a moving target.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Candidate {
    #[default]
    OverallMean,
    Mean,
    Steady,
    Quick,
    Nearest,
}

pub(super) const CANDIDATES: usize = 5;

impl LeafModel {
    /// The earlier one wins a tie.
    #[inline(always)]
    fn candidates(self) -> &'static [Candidate] {
        use Candidate::*;
        match self {
            Self::Adaptive => &[Mean, Steady, Quick, OverallMean],
            Self::Mean => &[Mean],
            Self::Linear => &[Steady],
            Self::Nearest => &[Nearest, Mean, OverallMean],
        }
    }

    #[inline(always)]
    pub(super) fn linear_models(self) -> usize {
        match self {
            Self::Adaptive => 2,
            Self::Linear => 1,
            Self::Mean | Self::Nearest => 0,
        }
    }
}

/// Every candidate's answer for one row.
#[derive(Clone, Default)]
pub(super) struct Answers {
    pub(super) values: Vec<f64>,
    pub(super) classes: usize,
    pub(super) chosen: Candidate,
    /// The label of the nearest kept row.
    pub(super) nearest: Option<f64>,
    pub(super) linear: Pass,
}

impl Answers {
    #[inline(always)]
    pub(super) fn outputs(&self, task: Task) -> usize {
        if task == Task::Regression { 1 } else { self.classes }
    }

    #[inline(always)]
    fn of(&self, task: Task, candidate: Candidate) -> &[f64] {
        &self.values[candidate as usize * self.outputs(task)..][..self.outputs(task)]
    }

    #[inline(always)]
    pub(super) fn chosen(&self, task: Task) -> &[f64] {
        self.of(task, self.chosen)
    }
}

/// Each candidate's faded squared error.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Losses([f64; CANDIDATES]);

impl Losses {
    #[inline(always)]
    pub(super) fn learn(&mut self, settings: &Settings, fading: f64, label: f64, answers: &Answers) {
        for &candidate in settings.leaf.candidates() {
            let loss = settings.task.squared_error(label, answers.of(settings.task, candidate));
            // The tiny term keeps the loss of a perfect candidate from decaying into slow subnormal numbers.
            self.0[candidate as usize] = fading * self.0[candidate as usize] + loss + 1e-200;
        }
    }

    #[inline(always)]
    pub(super) fn least(&self, leaf: LeafModel) -> Candidate {
        let mut least = (f64::INFINITY, Candidate::Mean);
        for &candidate in leaf.candidates() {
            let loss = self.0[candidate as usize];
            least = std::hint::select_unpredictable(loss < least.0, (loss, candidate), least);
        }
        least.1
    }

    /// Keeps the ranking, but lets a few new rows overturn it.
    pub(super) fn weaken(&mut self) {
        self.0 = self.0.map(|loss| loss / 100.0);
    }
}

/// A running mean of each output.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Mean {
    pub(super) count: f64,
    pub(super) values: Vec<f64>,
}

impl Mean {
    #[inline(always)]
    pub(super) fn learn(&mut self, task: Task, label: f64) {
        let outputs = if task == Task::Regression { 1 } else { self.values.len().max(label as usize + 1) };
        self.count += 1.0;
        for (output, mean) in fit(&mut self.values, outputs).iter_mut().enumerate() {
            *mean += (task.wanted(label, output) - *mean) * (1.0 / self.count);
        }
    }
}

/// What a tree knows of all its targets.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Overall {
    pub(super) mean: Mean,
    range: Option<(f64, f64)>,
    last_label: f64,
    /// How much more often the nearest row has had exactly the right label than chance would give.
    exactness: f64,
    /// Leaves that answer with the nearest row are split too soon to judge for themselves.
    losses: Losses,
}

impl Overall {
    const FADING: f64 = 0.999;
    /// A tree starts out believing in an exact function, until about twenty misses say otherwise.
    const FIRST_EXACTNESS: f64 = 4.0;
    /// What a miss costs, so that mere chance comes out below zero.
    const MISS: f64 = 0.2;

    pub(super) fn new(task: Task) -> Self {
        let mean = Mean { count: 0.0, values: if task == Task::Regression { vec![0.0] } else { Vec::new() } };
        Self { mean, range: None, last_label: 0.0, exactness: Self::FIRST_EXACTNESS, losses: Losses::default() }
    }

    #[inline(always)]
    pub(super) fn learn(&mut self, settings: &Settings, label: f64, answers: &Answers) {
        if let Some(nearest) = answers.nearest {
            // Without a function behind them, the nearest row's label is right as often as the last row's.
            let gain = if nearest == label { 1.0 } else { -Self::MISS } - f64::from(label == self.last_label);
            (self.exactness, self.last_label) = (Self::FADING * self.exactness + gain + 1e-200, label);
            self.losses.learn(settings, Self::FADING, label, answers);
        }
        self.mean.learn(settings.task, label);
        let (low, high) = self.range.unwrap_or((label, label));
        self.range = Some((low.min(label), high.max(label)));
    }

    /// Whether the labels look like a function without noise. Then the nearest row answers whatever its squared error,
    /// because it is often exactly right and a mean never is, and any difference between labels is worth a split.
    #[inline(always)]
    pub(super) fn is_exact(&self, settings: &Settings) -> bool {
        settings.leaf == LeafModel::Nearest && self.exactness > 0.0
    }

    #[inline(always)]
    pub(super) fn choose(&self, settings: &Settings, of_leaf: &Losses) -> Candidate {
        match settings.leaf {
            _ if self.is_exact(settings) => Candidate::Nearest,
            LeafModel::Nearest => self.losses.least(settings.leaf),
            _ => of_leaf.least(settings.leaf),
        }
    }

    /// How far a linear model may extrapolate, whatever the features.
    #[inline(always)]
    pub(super) fn bounds(&self, task: Task) -> (f64, f64) {
        match (task, self.range.unwrap_or_default()) {
            (Task::Regression, (low, high)) => (low - (high - low), high + (high - low)),
            (Task::Classification, _) => (0.0, 1.0),
        }
    }
}
