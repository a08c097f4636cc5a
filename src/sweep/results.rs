//! From the trials' outcomes to the ranking, the choices and the estimates.

use super::Sweep;
use super::job::Outcome;
use super::selection::Selection;
use crate::pipeline::search::Setting;
use crate::report::plain;
use crate::{Error, Field, Result, store};
use indexmap::{IndexMap, IndexSet};
use resflow_operators::{Average, Batch, Meter, Node, Prediction, Score, Scorer, Split, Stateful, write_row};
use serde::Serialize;
use serde_json::Value as Json;
use std::path::Path;

pub(super) const FILES: [&str; 3] = ["results.csv", "trials.csv", "best.toml"];

/// The result of a sweep. It displays as a table, and serialises as the JSON of `--summary`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SweepSummary {
    /// The name of the score that was gone by.
    pub score: String,
    /// Its measure.
    pub metric: String,
    /// The rows that the ranking is by, in words.
    pub ranked_on: String,
    /// The rows that the estimates are on, in words.
    pub tested_on: String,
    /// The seeds of each setting.
    pub seeds: Vec<u64>,
    /// The settings that are done: the best first, and those that failed last.
    pub ranking: Vec<Ranked>,
    /// What to expect of the choice on new rows: one estimate, or one for each value of `each`.
    pub estimates: Vec<Estimate>,
    /// Why a chosen setting has no estimate.
    pub test_error: Option<String>,
    /// The pipeline file with the best setting.
    pub best_pipeline: String,
    /// The trials that an earlier sweep had done.
    pub resumed_trials: usize,
    /// Whether it was stopped before the end.
    pub interrupted: bool,
    /// The time that it took.
    pub seconds: f64,
    #[serde(skip)]
    pub(crate) title: [String; 2],
}

/// A measure over the seeds.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Spread {
    /// Their mean.
    pub mean: f64,
    /// Their standard deviation; 0 for one seed.
    pub sd: f64,
    /// The lowest.
    pub min: f64,
    /// The highest.
    pub max: f64,
}

/// One setting.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ranked {
    /// Its value for each varied name.
    pub setting: IndexMap<String, Json>,
    /// How it did, unless it failed.
    pub value: Option<Spread>,
    /// Why it failed.
    pub error: Option<String>,
    /// The rows scored, and the mean accuracy and loss by then.
    #[serde(skip)]
    pub(crate) curve: Vec<[f64; 3]>,
}

/// How a choice did on rows that played no part in it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The values of `each`.
    pub group: IndexMap<String, Json>,
    /// The chosen setting, or with `folds` that of each fold.
    pub chosen: Vec<IndexMap<String, Json>>,
    /// The measure on the test rows.
    pub test: Spread,
    /// The same for the average of the seeds' predictions, with a hold-out or folds.
    pub ensemble: Option<f64>,
    /// The same for the naive baselines.
    pub baselines: IndexMap<String, f64>,
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

impl Spread {
    fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let (mean, count) = (mean(values.clone()), values.clone().count() as f64);
        let squares: f64 = values.clone().map(|value| (value - mean).powi(2)).sum();
        let (min, max) = (values.clone().fold(f64::NAN, f64::min), values.fold(f64::NAN, f64::max));
        Self { mean, sd: if min == max { 0.0 } else { (squares / (count - 1.0)).sqrt() }, min, max }
    }
}

impl Sweep {
    /// A setting's outcome for each seed, or its first failure; `None` while some are to come.
    fn of_setting(&self, phase: usize, setting: usize) -> Option<Result<Vec<&Outcome>, &String>> {
        self.seeds.iter().map(|&seed| self.outcomes[phase].get(&(setting, seed)).map(Result::as_ref)).collect()
    }

    pub(super) fn group(&self, setting: usize) -> Setting {
        self.each.iter().map(|name| (name.clone(), self.settings[setting][name].clone())).collect()
    }

    /// For each group of `each`, the chosen setting, or that of each fold. Among equals the first wins.
    pub(super) fn choices(&self) -> IndexMap<String, Vec<usize>> {
        let mut groups = IndexMap::<String, Vec<_>>::new();
        for setting in 0..self.settings.len() {
            let outcomes = self.of_setting(0, setting).and_then(Result::ok);
            groups.entry(self.group_of(setting)).or_default().extend(outcomes.map(|own| (setting, own)));
        }
        let choose = |(group, settings): (String, Vec<(usize, Vec<&Outcome>)>)| {
            let best = |run: usize| {
                let cost =
                    |outcomes: &[&Outcome]| self.rules.metric.cost(mean(outcomes.iter().map(|own| own.values[run])));
                settings.iter().min_by(|a, b| cost(&a.1).total_cmp(&cost(&b.1))).map(|best| best.0)
            };
            let selection = self.selections.get(&group)?;
            let runs = usize::from(matches!(selection, Selection::Nested { .. }))..selection.choosing().len();
            Some((group, runs.map(best).collect::<Option<_>>()?))
        };
        groups.into_iter().filter_map(choose).collect()
    }

    fn ranking(&self) -> Vec<Ranked> {
        let ranked = |index: usize| {
            let outcomes = self.of_setting(0, index)?;
            let (error, outcomes) =
                (outcomes.as_ref().err().map(|error| error.to_string()), outcomes.unwrap_or_default());
            let points = outcomes.iter().map(|own| own.curve.len()).min().unwrap_or(0);
            let point =
                |point: usize| [0, 1, 2].map(|part| mean(outcomes.iter().map(|own| own.curve[point][part].into())));
            let value = error.is_none().then(|| Spread::of(outcomes.iter().map(|own| own.values[0])));
            Some(Ranked {
                setting: self.settings[index].clone(),
                value,
                error,
                curve: (0..points).map(point).collect(),
            })
        };
        let mut ranking: Vec<_> = (0..self.settings.len()).filter_map(ranked).collect();
        let cost = |ranked: &Ranked| ranked.value.map_or(f64::INFINITY, |value| self.rules.metric.cost(value.mean));
        ranking.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        ranking
    }

    /// Scores the average of the seeds' predictions, as `copies` would.
    fn ensemble(&self, setting: usize, outcomes: &[&Outcome]) -> Result<Option<Score>> {
        let Some(copies) = outcomes.iter().map(|own| own.predictions.as_ref()).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let (plan, scorer) =
            self.rules.plan(&self.pipeline.sandboxed()?.0, &self.trials([setting])[0], &Split::Whole)?;
        let (node, mut meter) = (&plan.nodes[scorer], Meter::new(false));
        let scoring = node.scoring.clone().unwrap_or_default();
        let mut fields: Vec<_> =
            node.inputs.iter().map(|&id| Field { prediction: None, ..plan.field(id).clone() }).collect();
        fields[0].prediction = Some(Prediction { class_scores: scoring.class_scores, ..Prediction::default() });
        if copies.iter().any(|copy| copy.rows != copies[0].rows) {
            return Ok(None);
        }
        let all =
            Batch { rows: copies[0].rows, columns: copies.iter().flat_map(|copy| copy.columns.clone()).collect() };
        let (mut scorer, averaged) = (Scorer::new(scoring), Average::new(&fields).step(&all, &mut meter));
        averaged.and_then(|rows| scorer.step(&rows, &mut meter)).map_err(Error::fault)?;
        Ok(scorer.report().score)
    }

    fn estimate(&self, chosen: &[usize]) -> Result<Option<Estimate>> {
        let mut tested = IndexMap::new();
        for &setting in IndexSet::<&usize>::from_iter(chosen) {
            let Some(Ok(outcomes)) = self.of_setting(1, setting) else { return Ok(None) };
            tested.insert(setting, (self.ensemble(setting, &outcomes)?, outcomes));
        }
        // Each fold counts with the setting that was chosen for it.
        let part = |fold: usize, whole: Option<f64>, folds: &[Option<f64>]| {
            if folds.is_empty() { whole } else { *folds.get(fold)? }
        };
        let parts = || chosen.iter().map(|setting| &tested[setting]).enumerate();
        let of_seed = |seed: usize| {
            mean(parts().filter_map(|(fold, own)| part(fold, Some(own.1[seed].values[0]), &own.1[seed].folds)))
        };
        let of_ensemble = |(fold, (score, _)): (usize, &(Option<Score>, _))| {
            part(fold, self.rules.measure(score.as_ref()?).ok(), &self.rules.in_folds(score.as_ref()?))
        };
        let first = &tested[0].1;
        let baseline =
            |name: &String| (name.clone(), mean(first.iter().filter_map(|own| own.baselines.get(name).copied())));
        Ok(Some(Estimate {
            group: self.group(chosen[0]),
            chosen: chosen.iter().map(|&setting| self.settings[setting].clone()).collect(),
            test: Spread::of((0..self.seeds.len()).map(of_seed)),
            ensemble: Some(mean(parts().filter_map(of_ensemble))).filter(|value| value.is_finite()),
            baselines: first[0].baselines.keys().map(baseline).collect(),
        }))
    }

    pub(super) fn summary(&self) -> Result<SweepSummary> {
        let (ranking, mut best) = (self.ranking(), self.pipeline.clone());
        let first = self.selections.values().next().copied().unwrap_or(Selection::Unsplit);
        let [ranked_on, tested_on] = first.in_words(self.selections.values().all(|&own| own == first));
        let choices = self.choices();
        let mut tested = choices.values().flatten().filter_map(|&setting| self.of_setting(1, setting)?.err().cloned());
        let best_pipeline = ranking.first().filter(|first| first.value.is_some()).map(|first| {
            best.variant.values = first.setting.clone();
            best.plan().map(|plan| plan.resolved)
        });
        let estimates = choices.values().filter_map(|chosen| self.estimate(chosen).transpose());
        Ok(SweepSummary {
            score: self.rules.score.clone(),
            metric: self.rules.metric.name(),
            ranked_on,
            tested_on,
            seeds: self.seeds.clone(),
            ranking,
            estimates: estimates.collect::<Result<_>>()?,
            test_error: tested.next(),
            best_pipeline: best_pipeline.transpose()?.unwrap_or_default(),
            resumed_trials: self.resumed,
            interrupted: !self.jobs().is_empty(),
            seconds: self.started.elapsed().as_secs_f64(),
            title: self.title.clone(),
        })
    }

    pub(super) fn write(&self, folder: &Path, summary: &SweepSummary) -> Result<()> {
        let (names, metric) = (Vec::from_iter(self.settings[0].keys().cloned()), &summary.metric);
        let said =
            |error: Option<&String>| error.map(|report| crate::report::headline(report).to_owned()).unwrap_or_default();
        let done = || {
            self.trials(0..self.settings.len())
                .into_iter()
                .filter_map(|trial| Some((self.outcomes[0].get(&(trial.setting, trial.seed))?, trial)))
        };
        let measures =
            IndexSet::<&String>::from_iter(done().flat_map(|(own, _)| own.iter().flat_map(|own| own.metrics.keys())));

        let head = ["mean", "sd", "min", "max"].map(|part| format!("{metric}_{part}"));
        let mut results = vec![[&["rank".to_owned()], &names[..], &head, &["error".to_owned()]].concat()];
        for (ranked, rank) in summary.ranking.iter().zip(1..) {
            let values = ranked
                .value
                .map_or(Default::default(), |own| [own.mean, own.sd, own.min, own.max].map(|value| value.to_string()));
            let (rank, setting) =
                (ranked.value.map_or(String::new(), |_| format!("{rank}")), ranked.setting.values().map(plain));
            results
                .push([rank].into_iter().chain(setting).chain(values).chain([said(ranked.error.as_ref())]).collect());
        }
        let mut trials = vec![
            names
                .into_iter()
                .chain(["seed".to_owned()])
                .chain(measures.iter().copied().cloned())
                .chain(["error".to_owned()])
                .collect(),
        ];
        for (outcome, trial) in done() {
            let value = |name: &&String| {
                outcome.as_ref().ok().and_then(|own| own.metrics.get(*name)).map_or(String::new(), f64::to_string)
            };
            let setting = trial.values.values().map(plain).chain([trial.seed.to_string()]);
            trials.push(setting.chain(measures.iter().map(value)).chain([said(outcome.as_ref().err())]).collect());
        }
        let texts = [csv(&results), csv(&trials), summary.best_pipeline.clone()];
        let mut files = FILES.iter().zip(texts).filter(|file| !file.1.is_empty());
        files
            .try_for_each(|(name, text)| store::replace(&folder.join(name), |file| file.write_all(text.as_bytes())))
            .map_err(Error::fault)
    }
}

fn csv(rows: &[Vec<String>]) -> String {
    let mut text = String::new();
    rows.iter().for_each(|row| write_row(row.iter().map(String::as_str), &mut text));
    text
}
