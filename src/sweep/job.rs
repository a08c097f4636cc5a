//! Trials that run together, because they begin alike.

use super::merge::Merged;
use crate::pipeline::Variant;
use crate::pipeline::search::{Metric, Setting};
use crate::{Error, ErrorKind, Pipeline, Plan, Result, Summary};
use indexmap::IndexMap;
use resflow_operators::{Batch, Metrics, Score, Split, suggest};
use serde::{Deserialize, Serialize};

/// One setting with one seed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trial {
    pub(super) setting: usize,
    pub(super) values: Setting,
    pub(super) seed: u64,
}

/// What all trials of a sweep have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Rules {
    pub(super) score: String,
    pub(super) metric: Metric,
    /// Whether a seed draws new rows too, and not only new weights.
    pub(super) new_rows: bool,
}

/// Some trials of a [`Sweep`](crate::Sweep). It can be serialised, and run wherever the pipeline's files are.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub(super) rules: Rules,
    /// The runs of each trial.
    pub(super) splits: Vec<Split>,
    /// Whether the predictions are kept, for an ensemble.
    pub(super) keep: bool,
    pub(super) is_test: bool,
    pub(super) trials: Vec<Trial>,
}

/// What a [`Job`] has found.
#[derive(Serialize, Deserialize)]
pub struct JobResult {
    pub(super) is_test: bool,
    /// By setting and seed. A failure is its report.
    pub(super) outcomes: Vec<((usize, u64), Result<Outcome, String>)>,
}

/// How a trial did. All but `values` is of its first run.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// The measure that the sweep goes by, in each run.
    pub(super) values: Vec<f64>,
    /// The same in each fold.
    pub(super) folds: Vec<Option<f64>>,
    /// The same for each baseline.
    pub(super) baselines: IndexMap<String, f64>,
    pub(super) metrics: Metrics,
    /// The rows scored, and the accuracy and the loss by then.
    pub(super) curve: Vec<[f32; 3]>,
    /// All that the scorer was given.
    pub(super) predictions: Option<Batch>,
}

/// The place of the scorer of this name, or of the only one.
pub(super) fn find_scorer(plan: &Plan, name: Option<&str>) -> Result<usize> {
    let scorers = plan.nodes.iter().enumerate().filter(|node| node.1.scoring.is_some());
    let scorers: IndexMap<&str, usize> = scorers.map(|(index, node)| (&*node.name, index)).collect();
    let (message, help) = match name {
        Some(name) if scorers.contains_key(name) => return Ok(scorers[name]),
        None if scorers.len() == 1 => return Ok(scorers[0]),
        _ if scorers.is_empty() => {
            ("nothing in this pipeline has a `target`, so there is no score to go by".to_owned(), None)
        }
        Some(name) => (format!("there is no score `{name}`"), suggest(name, scorers.keys())),
        None => {
            let names = crate::report::some_of(scorers.keys().map(|name| format!("`{name}`")), 8);
            (format!("this pipeline has several scores: {names}"), Some("name one with `--score`".to_owned()))
        }
    };
    Err(Error::new(ErrorKind::Invalid, message, help))
}

impl Rules {
    /// One run of a trial, and its scorer.
    pub(super) fn plan(&self, pipeline: &Pipeline, trial: &Trial, split: &Split) -> Result<(Plan, usize)> {
        let mut pipeline = if self.new_rows { pipeline.clone().seed(trial.seed) } else { pipeline.clone() };
        pipeline.variant =
            Variant { values: trial.values.clone(), weight_seed: Some(trial.seed), split: split.clone() };
        let plan = pipeline.plan()?;
        find_scorer(&plan, Some(&self.score)).map(|scorer| (plan, scorer))
    }

    pub(super) fn measure(&self, score: &Score) -> Result<f64> {
        let (name, metrics) = (self.metric.name(), &score.overall.metrics);
        metrics.get(&name).copied().ok_or_else(|| match score.overall.count {
            0 => Error::invalid("no row was scored; do `warmup`, `train` and `validation` leave any?"),
            _ => Error::new(
                ErrorKind::Invalid,
                format!("the score has no `{name}` on these rows"),
                suggest(&name, metrics.keys()),
            ),
        })
    }

    pub(super) fn in_folds(&self, score: &Score) -> Vec<Option<f64>> {
        score.folds.iter().map(|fold| fold.get(&self.metric.name()).copied()).collect()
    }

    fn outcome(&self, summary: &Summary, names: &[String], keep: bool) -> Result<Outcome> {
        let (first, metric) = (&summary.scores[&names[0]], self.metric.name());
        let baselines =
            first.overall.baselines.iter().filter_map(|(name, own)| Some((name.clone(), *own.get(&metric)?)));
        let kept = (0..).map_while(|place| summary.collected.get(&format!("{} {place}", names[0])).cloned());
        Ok(Outcome {
            values: names.iter().map(|name| self.measure(&summary.scores[name])).collect::<Result<_>>()?,
            folds: self.in_folds(first),
            baselines: baselines.collect(),
            metrics: first.overall.metrics.clone(),
            curve: first
                .curve
                .iter()
                .map(|point| [point.rows as f32, point.accuracy as f32, point.loss as f32])
                .collect(),
            predictions: keep.then(|| Batch::new(kept)),
        })
    }
}

impl Job {
    /// How many trials it has.
    pub(super) fn trials(&self) -> usize {
        self.trials.len()
    }

    /// Runs the trials of the pipeline that the sweep was made of. A trial's failure is a result like any other. If the
    /// pipeline is stopped, the trials that were not done are left out.
    pub fn run(&self, pipeline: &Pipeline) -> Result<JobResult> {
        let (pipeline, _folder) = pipeline.sandboxed()?;
        let attempts = match self.together(&pipeline, &self.trials) {
            // Alone, each shows whether the fault was its own.
            Err(_) if self.trials.len() > 1 => {
                self.trials.chunks(1).map(|own| (own, self.together(&pipeline, own))).collect()
            }
            all => vec![(&self.trials[..], all)],
        };
        let mut outcomes = Vec::new();
        for (trials, attempt) in attempts {
            let results = attempt.unwrap_or_else(|error| vec![Err(error)]);
            let results = results.into_iter().map(|result| result.map_err(|error| error.to_string()));
            outcomes.extend(trials.iter().map(|trial| (trial.setting, trial.seed)).zip(results));
        }
        Ok(JobResult { is_test: self.is_test, outcomes })
    }

    fn together(&self, pipeline: &Pipeline, trials: &[Trial]) -> Result<Vec<Result<Outcome>>> {
        let (rules, mut merged, mut names) = (&self.rules, Merged::default(), Vec::new());
        for (trial, split) in trials.iter().flat_map(|trial| self.splits.iter().map(move |split| (trial, split))) {
            let (plan, scorer) = rules.plan(pipeline, trial, split)?;
            names.push(merged.add(plan, scorer, self.keep));
        }
        let Some(plan) = merged.finish() else { return Ok(Vec::new()) };
        let summary = plan.start()?.finish()?;
        let done = names.chunks(self.splits.len()).filter(|_| !summary.interrupted);
        Ok(done.map(|names| rules.outcome(&summary, names, self.keep)).collect())
    }
}
