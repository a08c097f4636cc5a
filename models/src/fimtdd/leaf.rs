//! A leaf: its models, and what it hands down when it splits.

use super::budget::Footprint;
use super::choice::{Answers, CANDIDATES, Candidate, Losses, Mean, Overall};
use super::cuts::Cuts;
use super::kept::Kept;
use super::split::{self, Test};
use super::{LeafModel, Node, Settings};
use crate::example::Features;
use crate::nlms::{Nlms, Pass};
use crate::simd::*;
use serde::{Deserialize, Serialize};

/// The fading of the squared errors by which a leaf chooses.
const FADING: f64 = 0.995;
/// The steady model's step falls from the quick one's to its own as a leaf ages.
const QUICK_RATE: f64 = 0.6;
const STEADY_RATE: f64 = 0.06;
const SETTLING_ROWS: f64 = 30.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Leaf {
    mean: Mean,
    linear: Option<Nlms>,
    losses: Losses,
    /// `None` while the leaf sleeps.
    search: Option<Search>,
    /// The recent squared error: what a split here could gain.
    pub(super) promise: f64,
    pub(super) charged: Footprint,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Search {
    kept: Kept,
    cuts: Option<Cuts>,
    new_rows: usize,
}

impl Leaf {
    pub(super) fn new(settings: &Settings) -> Self {
        let linear = (settings.leaf.linear_models() > 0).then(Nlms::default);
        let (mean, search, charged) = (Mean::default(), Some(Search::default()), Footprint::default());
        Self { mean, linear, losses: Losses::default(), search, promise: 0.0, charged }
    }

    /// Fills in the answers, and returns the work done.
    #[inline(always)]
    pub(super) fn answer<S: Simd>(
        &mut self,
        simd: S,
        settings: &Settings,
        overall: &Overall,
        features: Features,
        answers: &mut Answers,
    ) -> usize {
        answers.classes = overall.mean.values.len();
        let (outputs, models) = (answers.outputs(settings.task), settings.leaf.linear_models());
        let values = fit(&mut answers.values, CANDIDATES * outputs);
        let (mut nearest, mut work) = (None, outputs * models * settings.width);
        if let Some(linear) = &mut self.linear {
            linear.predict_with(simd, features, outputs * models, &mut answers.linear);
        } else if let (LeafModel::Nearest, Some(search)) = (settings.leaf, &self.search)
            && let Some((label, comparisons)) = search.kept.nearest(simd, settings, features)
        {
            (nearest, work) = (Some(label), comparisons);
        }
        let (low, high) = overall.bounds(settings.task);
        for output in 0..outputs {
            let mut set = |candidate: Candidate, value| values[candidate as usize * outputs + output] = value;
            let mean = self.mean.values.get(output).copied().unwrap_or(0.0);
            set(Candidate::OverallMean, overall.mean.values[output]);
            set(Candidate::Mean, mean);
            set(Candidate::Nearest, nearest.map_or(mean, |label| settings.task.wanted(label, output)));
            for (model, candidate) in [Candidate::Steady, Candidate::Quick].into_iter().enumerate().take(models) {
                set(candidate, answers.linear.output(output * models + model).max(low).min(high));
            }
        }
        (answers.chosen, answers.nearest) = (overall.choose(settings, &self.losses), nearest);
        work
    }

    /// Learns the row that `answers` are for, and returns the work done.
    #[inline(always)]
    pub(super) fn learn<S: Simd>(
        &mut self,
        simd: S,
        settings: &Settings,
        features: Features,
        label: f64,
        answers: &mut Answers,
    ) -> usize {
        // The first answers come from no data, and say nothing of the candidates.
        if self.mean.count > 0.0 {
            self.losses.learn(settings, FADING, label, answers);
            self.promise += settings.task.squared_error(label, answers.chosen(settings.task));
        }
        let heads = answers.outputs(settings.task) * settings.leaf.linear_models();
        self.absorb(simd, settings, features, label, heads, &mut answers.linear);
        if let Some(search) = &mut self.search {
            search.new_rows += 1;
        }
        (2 + heads) * settings.width
    }

    /// `pass` holds the predictions of the linear `heads` for this row.
    #[inline(always)]
    fn absorb<S: Simd>(
        &mut self,
        simd: S,
        settings: &Settings,
        features: Features,
        label: f64,
        heads: usize,
        pass: &mut Pass,
    ) {
        self.mean.learn(settings.task, label);
        if let Some(linear) = &mut self.linear {
            let steady = (QUICK_RATE * SETTLING_ROWS / (SETTLING_ROWS + self.mean.count)).max(STEADY_RATE);
            let paired = settings.leaf.linear_models() == 2;
            linear.learn_with(simd, features, heads, pass, |head| {
                let (output, quick) = if paired { (head / 2, head % 2 == 1) } else { (head, false) };
                (settings.task.wanted(label, output), if quick { QUICK_RATE } else { steady })
            });
        }
        if let Some(search) = &mut self.search {
            search.kept.push(settings, features, label);
        }
    }

    #[inline]
    pub(super) fn is_due(&self, settings: &Settings) -> bool {
        self.search.as_ref().is_some_and(|search| search.new_rows >= settings.grace_period)
    }

    /// Ends a grace period. Returns the test to split on, if any, and the work done.
    pub(super) fn find_split(&mut self, settings: &Settings, may_split: bool, exact: bool) -> (Option<Test>, usize) {
        let Some(search) = &mut self.search else { return (None, 0) };
        search.new_rows = 0;
        if !may_split {
            search.cuts = None;
            return (None, 0);
        }
        split::find(settings, &search.kept, &mut search.cuts, exact)
    }

    /// The children for the rows that fail and pass `test`. Each starts from this leaf's models and learns its share
    /// of the kept rows, so a split loses nothing.
    pub(super) fn divide(&mut self, settings: &Settings, test: Test) -> [Self; 2] {
        let kept = self.search.take().unwrap_or_default().kept;
        let (mean, search, charged) =
            (Mean { count: 0.0, ..self.mean.clone() }, Some(Search::default()), Footprint::default());
        let mut child = Self {
            mean,
            linear: self.linear.take(),
            losses: self.losses,
            search,
            promise: self.promise / 2.0,
            charged,
        };
        if let Some(linear) = &mut child.linear {
            linear.rejuvenate(8.0);
        }
        let heads = self.mean.values.len() * settings.leaf.linear_models();
        let (mut children, mut pass) = ([child.clone(), child], Pass::default());
        for (features, label) in kept.rows(settings).rev() {
            let child = &mut children[usize::from(test.passes(features))];
            vectorized!(simd => {
                if let Some(linear) = &mut child.linear {
                    linear.predict_with(simd, features, heads, &mut pass);
                }
                child.absorb(simd, settings, features, label, heads, &mut pass);
            });
        }
        children
    }

    /// After a drift: keeps the models as a start, but lets new rows outweigh them, and forgets the old rows.
    pub(super) fn relearn(&mut self) {
        self.mean.count = self.mean.count.min(1.0);
        self.losses.weaken();
        self.search = self.search.take().map(|_| Search::default());
    }

    pub(super) fn set_awake(&mut self, awake: bool) {
        if awake != self.search.is_some() {
            self.search = awake.then(Search::default);
        }
    }

    /// The mean of each output, and the rows that it is taken over.
    pub(super) fn mean(&self) -> (&[f64], u64) {
        (&self.mean.values, self.mean.count as u64)
    }

    #[inline]
    pub(super) fn footprint(&self) -> Footprint {
        /// With its share of the inner nodes, and the allocator's headers.
        const BARE: usize = size_of::<Leaf>() + 2 * size_of::<Node>() + 128;
        let search = |search: &Search| search.kept.bytes() + search.cuts.as_ref().map_or(0, Cuts::bytes);
        Footprint {
            fixed: BARE + 8 * self.mean.values.len() + self.linear.as_ref().map_or(0, Nlms::bytes),
            search: self.search.as_ref().map_or(0, search),
        }
    }
}
