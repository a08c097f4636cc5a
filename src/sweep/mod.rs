//! Sweeps: a pipeline over many settings and seeds, and a choice among them that has not seen the test rows.
//!
//! First every trial is scored on the rows that the [`selection`] allows. Then only the chosen settings meet the test
//! rows. Trials run in [`job`]s, within which what they have in common is computed once ([`merge`]).

mod job;
mod journal;
mod merge;
mod results;
mod selection;

pub use job::{Job, JobResult};
pub use results::{Estimate, Ranked, Spread, SweepSummary};

use crate::pipeline::search::{Metric, Search, Setting};
use crate::{Error, ErrorKind, Pipeline, Plan, Result};
use indexmap::IndexMap;
use job::{Outcome, Rules, Trial, find_scorer};
use journal::Journal;
use merge::Identity;
use resflow_operators::{Role, Split, spread};
use selection::Selection;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

/// The most runs in a job, and the most bytes that their states may grow to.
const JOB_RUNS: usize = 64;
const JOB_BYTES: f64 = 2e9;
/// Trials share a job if they have at least this part of their cost in common.
const WORTH_SHARING: f64 = 0.1;

/// By setting and seed.
type Outcomes = HashMap<(usize, u64), Result<Outcome, String>>;

/// A search over the settings that a pipeline's `[sweep]` table and [`Pipeline::vary`] declare.
///
/// ```
/// let pipeline = resflow::Pipeline::from_file("pipelines/counter.toml")?.vary("units", "2, 100");
/// let summary = resflow::Sweep::new(pipeline)?.run()?;
/// assert_eq!(summary.ranking.len(), 2);
/// println!("{summary}");
/// # Ok::<(), resflow::Error>(())
/// ```
pub struct Sweep {
    pipeline: Pipeline,
    title: [String; 2],
    settings: Vec<Setting>,
    seeds: Vec<u64>,
    each: Vec<String>,
    selection: Selection,
    rules: Rules,
    /// Of the trials whose plans are sound.
    sketches: IndexMap<(usize, u64), Sketch>,
    /// Of the choosing, and of the test.
    outcomes: [Outcomes; 2],
    folder: Option<(PathBuf, Journal)>,
    resumed: usize,
    started: Instant,
}

/// What is known of a trial before it runs.
struct Sketch {
    identity: Identity,
    /// Of each node in turn.
    nodes: Vec<Identity>,
    /// How many of those it takes to be worth sharing.
    common: usize,
    bytes: f64,
}

impl Sketch {
    fn new(plan: &Plan, scorer: usize, rules: &Rules) -> Self {
        let identities = merge::identities(plan, scorer);
        let nodes = identities.keys().map(|&index| &plan.nodes[index]);
        let mut rest = WORTH_SHARING * nodes.clone().map(|node| node.shape.cost).sum::<f64>();
        let common = 1 + nodes.clone().take_while(|node| (rest -= node.shape.cost, rest > 0.0).1).count();
        // How many keys there are is not known yet.
        let bytes = nodes
            .map(|node| node.shape.memory + node.shape.memory_for_a_key * if node.context.keyed { 1e4 } else { 1.0 });
        let identity = xxh3_64(format!("{} {rules:?} {}", identities[&scorer], env!("CARGO_PKG_VERSION")).as_bytes());
        Self {
            identity,
            bytes: bytes.sum(),
            common: common.min(identities.len()),
            nodes: identities.into_values().collect(),
        }
    }
}

impl Sweep {
    /// Checks every trial. It fails only if none is sound.
    pub fn new(pipeline: Pipeline) -> Result<Self> {
        let (started, search, (sandboxed, _folder)) = (Instant::now(), pipeline.search()?, pipeline.sandboxed()?);
        let plan = first_plan(&sandboxed, &search)?;
        let (scorer, title, first_seed) =
            (find_scorer(&plan, search.keys.score.as_deref())?, plan.title.clone(), plan.seed);
        if plan.nodes.iter().any(|node| node.shape.live) {
            return Err(Error::invalid("a sweep reads its input many times, so that must be a file"));
        }
        // The best pipeline will have the real outputs, so those must be sound too.
        first_plan(&pipeline, &search)?;
        let scoring = plan.nodes[scorer].scoring.clone().unwrap_or_default();
        let (score, protocol) = (plan.nodes[scorer].name.clone(), scoring.context.protocol);
        let metric = search.keys.metric.unwrap_or(if scoring.classes { Metric::Accuracy } else { Metric::Mae });
        // Other seeds must not move a file's rows between the validation and the test.
        let is_generated = plan
            .nodes
            .iter()
            .all(|node| node.role != Role::Source || node.shape.reads.is_empty() && node.kind != "feed");
        let new_rows = is_generated && protocol.train.is_none() && protocol.folds.is_none();
        let selection = Selection::of(plan, scorer, &search.keys)?;
        let mut sweep = Self {
            rules: Rules { score, metric, new_rows, splits: selection.choosing(), keep: false },
            seeds: (0..search.seeds() as u64).map(|offset| first_seed.wrapping_add(offset)).collect(),
            each: search.each(),
            sketches: IndexMap::new(),
            outcomes: Default::default(),
            folder: None,
            resumed: 0,
            pipeline,
            title,
            settings: search.settings(first_seed),
            selection,
            started,
        };
        let sketch = |trial: Trial| {
            let sketch = sweep.rules.plan(&sandboxed, &trial, &Split::Whole).and_then(|(plan, scorer)| {
                let is_same =
                    selection::evaluation(&plan.nodes[scorer].context.protocol) == selection::evaluation(&protocol);
                match is_same || selection == Selection::Unsplit {
                    true => Ok(Sketch::new(&plan, scorer, &sweep.rules)),
                    false => Err(Error::invalid("`train` and `folds` can only be varied with `validation = false`")),
                }
            });
            ((trial.setting, trial.seed), sketch)
        };
        let trials = sweep.trials(0..sweep.settings.len());
        for (key, sketch) in spread(sweep.pipeline.pace.most_threads(), trials, sketch) {
            match sketch {
                Ok(sketch) => _ = sweep.sketches.insert(key, sketch),
                Err(error) => _ = sweep.outcomes[0].insert(key, Err(error.to_string())),
            }
        }
        Ok(sweep)
    }

    /// Keeps each finished trial in `folder`, and takes over those that are there. At the end the results are written
    /// there too: `results.csv`, `trials.csv` and `best.toml`.
    pub fn folder(mut self, folder: impl AsRef<Path>) -> Result<Self> {
        let (folder, mut pipeline) = (folder.as_ref(), self.pipeline.clone());
        let (journal, earlier) = Journal::open(folder)?;
        pipeline.further_outputs.extend(results::FILES.iter().chain(&[Journal::FILE]).map(|name| folder.join(name)));
        first_plan(&pipeline, &pipeline.search()?)?;
        for (&key, sketch) in &self.sketches {
            let outcome = earlier.get(&sketch.identity).map(|outcome| (key, Ok(outcome.clone())));
            self.resumed += usize::from(outcome.is_some());
            self.outcomes[0].extend(outcome);
        }
        Ok(Self { folder: Some((folder.to_owned(), journal)), ..self })
    }

    fn trials(&self, settings: impl IntoIterator<Item = usize>) -> Vec<Trial> {
        let trial = |setting: usize, seed: u64| Trial { setting, values: self.settings[setting].clone(), seed };
        settings.into_iter().flat_map(|setting| self.seeds.iter().map(move |&seed| trial(setting, seed))).collect()
    }

    /// The jobs that can run now, in any order and anywhere. Once all their results are in, there may be more.
    pub fn jobs(&self) -> Vec<Job> {
        let undone = |phase: usize, mut trials: Vec<Trial>| {
            trials.retain(|trial| !self.outcomes[phase].contains_key(&(trial.setting, trial.seed)));
            trials
        };
        let (mut trials, mut rules) = (undone(0, self.trials(0..self.settings.len())), self.rules.clone());
        let is_test = trials.is_empty();
        if let Some(split) = self.selection.testing().filter(|_| is_test) {
            let chosen: indexmap::IndexSet<_> = self.choices().into_values().flatten().collect();
            (trials, rules.keep) = (undone(1, self.trials(chosen)), split == Split::Whole && self.seeds.len() > 1);
            rules.splits = vec![split];
        }
        let sketch = |trial: &Trial| &self.sketches[&(trial.setting, trial.seed)];
        let mut groups = IndexMap::<_, Vec<_>>::new();
        trials
            .into_iter()
            .for_each(|trial| groups.entry(&sketch(&trial).nodes[..sketch(&trial).common]).or_default().push(trial));
        let mut jobs = Vec::new();
        for mut trials in groups.into_values() {
            trials.sort_by_key(|trial| &sketch(trial).nodes);
            let bytes = trials.iter().map(|trial| sketch(trial).bytes).fold(1.0, f64::max);
            let most = (JOB_RUNS.min((JOB_BYTES / bytes) as usize) / rules.splits.len()).max(1);
            let parts = trials.chunks(trials.len().div_ceil(trials.len().div_ceil(most)));
            jobs.extend(parts.map(|trials| Job { rules: rules.clone(), is_test, trials: trials.to_vec() }));
        }
        jobs
    }

    /// Takes in what a job has found.
    pub fn add(&mut self, result: JobResult) -> Result<()> {
        for (key, outcome) in result.outcomes {
            let sketch = self.sketches.get(&key).ok_or_else(|| Error::invalid("this result is of another sweep"))?;
            if let (Some((_, journal)), Ok(outcome), false) = (&mut self.folder, &outcome, result.is_test) {
                journal.add(sketch.identity, outcome)?;
            }
            self.outcomes[usize::from(result.is_test)].insert(key, outcome);
        }
        Ok(())
    }

    /// Runs all jobs on this machine.
    pub fn run(self) -> Result<SweepSummary> {
        self.run_with(|_, _| {})
    }

    /// As [`Sweep::run`], telling `progress` how many trials are done and of how many. Their number grows when the chosen
    /// settings are tested.
    pub fn run_with(mut self, progress: impl Fn(usize, usize) + Sync) -> Result<SweepSummary> {
        let (pipeline, threads) = (self.pipeline.clone(), self.pipeline.pace.most_threads());
        let is_stopped = || pipeline.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed));
        let done = |sweep: &Self| sweep.outcomes.iter().map(HashMap::len).sum::<usize>();
        while let jobs @ [_, ..] = &self.jobs()[..]
            && !is_stopped()
        {
            let all = done(&self) + jobs.iter().map(Job::trials).sum::<usize>();
            progress(done(&self), all);
            let (own, shared) = (pipeline.clone().threads(threads / jobs.len()), Mutex::new(&mut self));
            let work = |job: &Job| {
                let result = job.run(&own)?;
                let mut sweep = shared.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
                sweep.add(result).map(|()| progress(done(&sweep), all))
            };
            let results = spread(threads, jobs.iter().collect(), |job| if is_stopped() { Ok(()) } else { work(job) });
            results.into_iter().collect::<Result<()>>()?;
        }
        self.finish()
    }

    /// The results so far, which are also written to the folder. It fails if every setting has.
    pub fn finish(&self) -> Result<SweepSummary> {
        let summary = self.summary()?;
        if let Some(report) =
            summary.ranking.first().and_then(|best| best.error.clone()).filter(|_| !summary.interrupted)
        {
            return Err(Error::rendered(ErrorKind::Invalid, format!("{report}\n\nevery setting has failed")));
        }
        self.folder.iter().try_for_each(|(folder, _)| self.write(folder, &summary)).map(|()| summary)
    }
}

/// The plan of the first setting that has one. The seed of the real draws is not known before that.
fn first_plan(pipeline: &Pipeline, search: &Search) -> Result<Plan> {
    let mut first_error = None;
    for values in search.settings(1) {
        let mut own = pipeline.clone();
        own.variant.values = values;
        match own.plan() {
            Ok(plan) => return Ok(plan),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    Err(first_error.expect("there is at least one setting"))
}
