//! Sweeps: a pipeline over many settings and seeds, and a choice among them that has not seen the test rows.
//!
//! First every trial is scored on the rows that the [`selection`] allows. Then only the chosen settings meet the test
//! rows. Trials run in [`job`]s, within which what they have in common is computed once ([`merge`]).

mod job;
mod journal;
mod merge;
mod results;
mod selection;
mod sketch;

pub use job::{Job, JobResult};
pub use results::{Estimate, Ranked, Spread, SweepSummary};

use crate::pipeline::identity;
use crate::pipeline::search::{Keys, Metric, Search, Setting};
use crate::{Error, ErrorKind, Pipeline, Plan, Result};
use indexmap::IndexMap;
use job::{Outcome, Rules, Trial, find_scorer};
use journal::Journal;
use merge::Identity;
use resflow_operators::{Role, Split, spread};
use selection::Selection;
use sketch::Sketch;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

/// The most runs in a job, and the most bytes that their states may grow to.
const JOB_RUNS: usize = 64;
const JOB_BYTES: f64 = 2e9;

/// The values of the names in `each`, as text.
type Group = String;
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
    /// For each group of `each` that has a sound trial.
    selections: IndexMap<Group, Selection>,
    rules: Rules,
    /// Of the trials whose plans are sound.
    sketches: IndexMap<(usize, u64), Sketch>,
    /// Of the choosing, and of the test.
    outcomes: [Outcomes; 2],
    /// The files that any trial names or reads.
    inputs: HashSet<PathBuf>,
    folder: Option<(PathBuf, Journal)>,
    resumed: usize,
    started: Instant,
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
        let mut sweep = Self {
            rules: Rules { score, metric, new_rows },
            settings: search.settings(first_seed),
            seeds: (0..search.seeds() as u64).map(|offset| first_seed.wrapping_add(offset)).collect(),
            each: search.each(),
            selections: IndexMap::new(),
            sketches: IndexMap::new(),
            outcomes: Default::default(),
            inputs: HashSet::new(),
            folder: None,
            resumed: 0,
            pipeline,
            title,
            started,
        };
        sweep.sketch(&sandboxed);
        sweep.spare_inputs(&sweep.pipeline.further_outputs)?;
        sweep.select(&sandboxed, &search.keys).map(|()| sweep)
    }

    fn sketch(&mut self, sandboxed: &Pipeline) {
        let sketch = |trial: Trial| {
            let plan = self.rules.plan(sandboxed, &trial, &Split::Whole);
            ((trial.setting, trial.seed), plan.map(|(plan, scorer)| Sketch::new(&plan, scorer)))
        };
        for (key, sketch) in spread(self.pipeline.pace.most_threads(), self.trials(0..self.settings.len()), sketch) {
            match sketch {
                Ok(mut sketch) => {
                    self.inputs.extend(std::mem::take(&mut sketch.reads));
                    self.sketches.insert(key, sketch);
                }
                Err(error) => {
                    let mut own = self.pipeline.clone();
                    own.variant.values = self.settings[key.0].clone();
                    self.inputs.extend(own.named_inputs());
                    self.outcomes[0].insert(key, Err(error.to_string()));
                }
            }
        }
    }

    fn spare_inputs(&self, outputs: &[PathBuf]) -> Result<()> {
        let inputs: HashSet<_> = self.inputs.iter().map(|path| identity(path)).collect();
        outputs.iter().find(|path| inputs.contains(&identity(path))).map_or(Ok(()), |path| {
            Err(Error::invalid(format!("`{}` is an input of this sweep, and would be overwritten", path.display())))
        })
    }

    /// Settles each group's rows. Within a group they must be the same, or one setting could be chosen by another's test.
    fn select(&mut self, sandboxed: &Pipeline, keys: &Keys) -> Result<()> {
        let mut divisions = HashMap::new();
        for (&(setting, seed), sketch) in &self.sketches {
            let group = self.group_of(setting);
            if !self.selections.contains_key(&group) {
                let (plan, scorer) = self.rules.plan(sandboxed, &self.trials([setting])[0], &Split::Whole)?;
                self.selections.insert(group.clone(), Selection::of(plan, scorer, keys)?);
            }
            if self.selections[&group] == Selection::Unsplit {
                continue;
            }
            let own = (sketch.division.clone()?, setting);
            let (first, its) = *divisions.entry((group, if self.rules.new_rows { seed } else { 0 })).or_insert(own);
            if first != own.0 {
                let names = self.settings[its].iter().filter(|(name, value)| self.settings[setting][*name] != **value);
                let names = crate::report::some_of(names.map(|own| format!("`{}`", own.0)), 4);
                let message = format!(
                    "the rows or their division change with {}, so a choice could see test rows",
                    if names.is_empty() { "the seed" } else { &names }
                );
                let help = "to compare such values, name them in `each`, or set `validation` to false".to_owned();
                return Err(Error::new(ErrorKind::Invalid, message, Some(help)));
            }
        }
        Ok(())
    }

    /// Keeps each finished trial in `folder`, and takes over those that are there. At the end the results are written
    /// there too: `results.csv`, `trials.csv` and `best.toml`.
    pub fn folder(mut self, folder: impl AsRef<Path>) -> Result<Self> {
        let (folder, mut pipeline) = (folder.as_ref(), self.pipeline.clone());
        let (journal, earlier) = Journal::open(folder)?;
        pipeline.further_outputs.extend(results::FILES.iter().chain(&[Journal::FILE]).map(|name| folder.join(name)));
        self.spare_inputs(&pipeline.further_outputs)?;
        first_plan(&pipeline, &pipeline.search()?)?;
        for &key in self.sketches.keys() {
            let outcome = earlier.get(&self.identity(key)?).map(|outcome| (key, Ok(outcome.clone())));
            self.resumed += usize::from(outcome.is_some());
            self.outcomes[0].extend(outcome);
        }
        Ok(Self { folder: Some((folder.to_owned(), journal)), ..self })
    }

    /// Of all that a trial's outcome depends on.
    fn identity(&self, key: (usize, u64)) -> Result<Identity> {
        let sketch = self.sketches.get(&key).ok_or_else(|| Error::invalid("this result is of another sweep"))?;
        let splits = self.selections[&self.group_of(key.0)].choosing();
        Ok(xxh3_64(format!("{:?}", (&sketch.nodes, &self.rules, splits, env!("CARGO_PKG_VERSION"))).as_bytes()))
    }

    fn group_of(&self, setting: usize) -> Group {
        format!("{:?}", self.group(setting))
    }

    fn trials(&self, settings: impl IntoIterator<Item = usize>) -> Vec<Trial> {
        let trial = |setting: usize, seed: u64| Trial { setting, values: self.settings[setting].clone(), seed };
        settings.into_iter().flat_map(|setting| self.seeds.iter().map(move |&seed| trial(setting, seed))).collect()
    }

    /// The jobs that can run now, in any order and anywhere. Once all their results are in, there may be more.
    #[doc(hidden)]
    pub fn jobs(&self) -> Vec<Job> {
        let undone = |phase: usize, mut trials: Vec<Trial>| {
            trials.retain(|trial| !self.outcomes[phase].contains_key(&(trial.setting, trial.seed)));
            trials
        };
        let mut trials = undone(0, self.trials(0..self.settings.len()));
        let is_test = trials.is_empty();
        if is_test {
            trials = undone(1, self.trials(self.choices().into_values().flatten().collect::<indexmap::IndexSet<_>>()));
        }
        let (sketch, mut alike) = (|trial: &Trial| &self.sketches[&(trial.setting, trial.seed)], IndexMap::new());
        for trial in trials {
            let selection = self.selections[&self.group_of(trial.setting)];
            let splits = if is_test { Vec::from_iter(selection.testing()) } else { selection.choosing() };
            alike.entry((sketch(&trial).start(), format!("{splits:?}"))).or_insert((splits, Vec::new())).1.push(trial);
        }
        let mut jobs = Vec::new();
        for (splits, mut trials) in alike.into_values().filter(|entry| !entry.0.is_empty()) {
            trials.sort_by_key(|trial| &sketch(trial).nodes);
            let bytes = trials.iter().map(|trial| sketch(trial).bytes).fold(1.0, f64::max);
            let most = (JOB_RUNS.min((JOB_BYTES / bytes) as usize) / splits.len()).max(1);
            let keep = is_test && splits == [Split::Whole] && self.seeds.len() > 1;
            let job = |trials: &[Trial]| Job {
                rules: self.rules.clone(),
                splits: splits.clone(),
                keep,
                is_test,
                trials: trials.to_vec(),
            };
            jobs.extend(trials.chunks(trials.len().div_ceil(trials.len().div_ceil(most))).map(job));
        }
        jobs
    }

    /// Takes in what a job has found.
    #[doc(hidden)]
    pub fn add(&mut self, result: JobResult) -> Result<()> {
        for (key, outcome) in result.outcomes {
            let identity = self.identity(key)?;
            if let (Some((_, journal)), Ok(outcome), false) = (&mut self.folder, &outcome, result.is_test) {
                journal.add(identity, outcome)?;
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
    #[doc(hidden)]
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
