//! From a pipeline file to a checked plan.
//!
//! The text is parsed into values that know their place ([`value`], [`document`]); params and modules are expanded into
//! a flat list of drafts ([`expand`], [`modules`], [`nodes`]); and the drafts are ordered, wired and typed ([`order`],
//! [`wiring`], [`planner`]). Problems are collected all along, and reported together.

pub(crate) mod builtin;
pub(crate) mod common;
mod document;
mod draft;
mod expand;
mod expectation;
mod files;
mod hidden;
mod lesson;
mod lineage;
mod loading;
mod modules;
mod nodes;
mod order;
mod partitions;
mod plan;
mod planner;
mod problem;
mod resolved;
pub(crate) mod schema;
mod scoring;
pub(crate) mod search;
mod selecting;
mod value;
mod wiring;

pub(crate) use document::top_schema;
pub(crate) use draft::name_within;
pub(crate) use expand::COLLECTOR;
pub(crate) use expectation::Expectation;
pub(crate) use files::identity;
pub(crate) use nodes::MARKS;
pub use plan::Plan;
pub(crate) use plan::{ColumnId, Maker, PlannedNode, Rollout, Saving, reference};
pub(crate) use selecting::find_field;

use crate::runtime::Worker;
use crate::runtime::given::{self, Given};
use crate::{Column, Error, Field, Monitor, Registry, Result, Session, Summary};
use problem::File;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// A pipeline file, with what a command line could add to it.
#[derive(Clone)]
pub struct Pipeline {
    file: File,
    registry: Registry,
    overrides: Vec<String>,
    seed: Option<u64>,
    /// Each with its rows, unless they are pushed.
    fed: Vec<(String, Vec<Field>, Option<Arc<Given>>)>,
    offline: bool,
    collected: Vec<String>,
    save: Option<PathBuf>,
    load: Option<PathBuf>,
    frozen: bool,
    pub(crate) checkpoints: Option<(PathBuf, Duration)>,
    monitor: Option<Monitor>,
    pub(crate) stop: Option<Arc<AtomicBool>>,
    /// Keys of `[sweep]` that were given from outside, as `key=value`.
    sweep_keys: Vec<String>,
    pub(crate) variant: Variant,
    pub(crate) pace: Pace,
    /// Files that the caller will write, which must not be inputs either.
    pub(crate) further_outputs: Vec<PathBuf>,
    /// A folder that gets every output in place of its own path.
    pub(crate) sandbox: Option<PathBuf>,
    /// Outputs that earlier pipelines of a test wrote to their sandboxes, by the path that they stand for.
    pub(crate) stand_ins: Vec<(PathBuf, PathBuf)>,
}

/// What makes a pipeline one run of a sweep.
#[derive(Clone, Default)]
pub(crate) struct Variant {
    /// A value for each name that is varied.
    pub(crate) values: search::Setting,
    /// In place of the pipeline's seed, for random weights alone.
    pub(crate) weight_seed: Option<u64>,
    pub(crate) split: resflow_operators::Split,
}

/// How a plan is run. None of this changes a result.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pace {
    pub(crate) threads: Option<usize>,
    pub(crate) batch: Option<usize>,
    /// Whether latencies are counted work in place of time.
    pub(crate) simulated: bool,
}

impl Pace {
    pub(crate) fn most_threads(self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }
}

impl Pipeline {
    /// Reads a pipeline file. Paths in it are relative to its folder.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        File::read(path.as_ref()).map(Self::new).map_err(Error::invalid)
    }

    /// Takes the text of a pipeline file. Paths in it are relative to the working directory.
    pub fn from_text(text: &str) -> Self {
        Self::new(File::typed("pipeline", text))
    }

    fn new(file: File) -> Self {
        Self {
            file,
            registry: Registry::default(),
            overrides: Vec::new(),
            seed: None,
            fed: Vec::new(),
            offline: false,
            collected: Vec::new(),
            save: None,
            load: None,
            frozen: false,
            checkpoints: None,
            monitor: None,
            stop: None,
            sweep_keys: Vec::new(),
            variant: Variant::default(),
            pace: Pace::default(),
            further_outputs: Vec::new(),
            sandbox: None,
            stand_ins: Vec::new(),
        }
    }

    /// Uses these operators in place of the built-in ones.
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry, ..self }
    }

    /// Sets a param, or a key given as `node.key`. The value is read as TOML, or else as text.
    pub fn set(mut self, name: &str, value: impl Display) -> Self {
        self.overrides.push(format!("{name}={value}"));
        self
    }

    /// Has a [`Sweep`](crate::Sweep) vary a param or a `node.key`: over a list such as `0.1, 0.5`, or a range such as
    /// `uniform(0, 1)`.
    pub fn vary(self, name: &str, values: impl Display) -> Self {
        self.set_sweep(&format!("vary.{name}"), values)
    }

    /// Sets a key of the `[sweep]` table, such as `seeds`.
    pub fn set_sweep(mut self, key: &str, value: impl Display) -> Self {
        self.sweep_keys.push(format!("{key}={value}"));
        self
    }

    /// The paths that it names for reading, whether or not it is sound.
    pub(crate) fn named_inputs(&self) -> Vec<PathBuf> {
        let mut expansion = expand::Expansion::new(self);
        expansion.expand();
        expansion.files.named_inputs()
    }

    /// The keys of a node as they are written, with the params filled in. Those that cannot be are left out.
    #[doc(hidden)]
    pub fn keys_of(&self, node: &str) -> serde_json::Map<String, serde_json::Value> {
        let pipeline = self.clone().feed(node, []);
        let mut expansion = expand::Expansion::new(&pipeline);
        expansion.expand();
        expansion.replaced.swap_remove(node).unwrap_or_default()
    }

    /// The `[sweep]` table.
    pub(crate) fn search(&self) -> Result<search::Search> {
        let mut expansion = expand::Expansion::new(self);
        let search = expansion.document().map(|document| document.search);
        search.filter(|_| expansion.findings.count() == 0).ok_or_else(|| expansion.findings.error())
    }

    /// The same pipeline with its outputs in a temporary folder, which goes when the second value is dropped.
    pub(crate) fn sandboxed(&self) -> Result<(Self, tempfile::TempDir)> {
        let folder =
            tempfile::tempdir().map_err(|error| Error::fault(format!("cannot make a temporary folder: {error}")))?;
        Ok((Self { sandbox: Some(folder.path().to_owned()), checkpoints: None, ..self.clone() }, folder))
    }

    /// The file's name without its folder and its ending.
    pub(crate) fn name(&self) -> String {
        Path::new(&self.file.name).file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Names the text in messages.
    pub(crate) fn named(mut self, name: &str) -> Self {
        self.file.name = name.to_owned();
        self
    }

    pub(crate) fn set_all(self, assignments: &[(String, String)]) -> Self {
        assignments.iter().fold(self, |pipeline, (name, value)| pipeline.set(name, value))
    }

    /// The params that have no default and were not set.
    pub(crate) fn unset_params(&self) -> Vec<String> {
        let document = expand::Expansion::new(self).expand();
        document
            .into_iter()
            .flat_map(|document| document.params)
            .filter(|(_, (_, value))| value.is_unset())
            .map(|param| param.0)
            .collect()
    }

    /// Replaces the file's seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Spreads the nodes over up to this many threads. By default, over as many as pay off.
    pub fn threads(mut self, threads: usize) -> Self {
        self.pace.threads = Some(threads.max(1));
        self
    }

    /// Sets the rows in a batch. By default, as many as stay in cache.
    pub fn batch(mut self, rows: usize) -> Self {
        self.pace.batch = Some(rows.max(1));
        self
    }

    /// Stores all that the pipeline has learned when the run ends.
    pub fn save(self, path: impl Into<PathBuf>) -> Self {
        Self { save: Some(path.into()), ..self }
    }

    /// Starts from what [`Pipeline::save`] stored.
    pub fn load(self, path: impl Into<PathBuf>) -> Self {
        Self { load: Some(path.into()), ..self }
    }

    /// Stops all learning.
    pub fn frozen(self) -> Self {
        Self { frozen: true, ..self }
    }

    /// Keeps a checkpoint in `folder`, renewed this often and at the end, and goes on from the one that is there.
    pub fn checkpoints(self, folder: impl Into<PathBuf>, every: Duration) -> Self {
        Self { checkpoints: Some((folder.into(), every)), ..self }
    }

    /// Lets `monitor` see how the run is doing.
    pub fn monitor(self, monitor: Monitor) -> Self {
        Self { monitor: Some(monitor), ..self }
    }

    /// Stops the run between two batches once `flag` is set. The summary then says that it was interrupted.
    pub fn stop_on(self, flag: Arc<AtomicBool>) -> Self {
        Self { stop: Some(flag), ..self }
    }

    /// Makes `node` a source whose rows come from [`Session::push`], in place of what the file says of it.
    pub fn feed(mut self, node: &str, columns: impl IntoIterator<Item = Field>) -> Self {
        self.fed.push((node.to_owned(), columns.into_iter().collect(), None));
        self
    }

    /// Says that pushed rows do not arrive in real time. Nodes then treat them as a file's, and may hold them back until
    /// [`Session::flush`].
    pub fn offline(self) -> Self {
        Self { offline: true, ..self }
    }

    /// Makes `node` a source of these columns, in place of what the file says of it.
    pub fn input(mut self, node: &str, columns: impl IntoIterator<Item = (Field, Column)>) -> Result<Self> {
        let (fields, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let rows = resflow_operators::Batch::new(columns);
        given::check(node, &fields, &rows)?;
        self.fed.push((node.to_owned(), fields, Some(Arc::new(Given::new(rows)))));
        Ok(self)
    }

    /// Keeps the columns of a reference, for [`Session::push`] and [`Summary::collected`] to return.
    pub fn collect(mut self, reference: &str) -> Self {
        self.collected.push(reference.to_owned());
        self
    }

    /// Checks everything that can be checked before a row is learned. It opens the sources, but writes nothing.
    pub fn plan(&self) -> Result<Plan> {
        planner::plan(self)
    }

    /// Plans the pipeline, builds its weights and opens its outputs.
    pub fn start(&self) -> Result<Session> {
        self.plan()?.start()
    }

    /// Runs the pipeline to the end of its input.
    pub fn run(&self) -> Result<Summary> {
        match self.plan()? {
            plan if plan.partitioned => Worker::new(self, plan)?.run(|_| {}),
            plan => plan.start()?.finish(),
        }
    }
}
