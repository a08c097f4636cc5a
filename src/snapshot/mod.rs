//! `resflow test`: a pipeline's results against the snapshot beside it, and against what its file expects.

mod compare;
mod text;

use crate::pipeline::{Expectation, identity};
use crate::{Error, Pipeline, Result, Summary, store};
use std::path::{Path, PathBuf};

/// How one pipeline did.
pub(crate) enum Verdict {
    Passed,
    Accepted,
    /// With the reason.
    Skipped(String),
    /// With a report.
    Failed(String),
}

/// Tests pipelines one after the other. What one saves, the later ones can load, although no real file is touched.
pub(crate) struct Tester {
    accept: bool,
    tolerance: f64,
    sandboxes: Vec<tempfile::TempDir>,
    stand_ins: Vec<(PathBuf, PathBuf)>,
}

impl Tester {
    pub(crate) fn new(accept: bool, tolerance: f64) -> Self {
        Self { accept, tolerance, sandboxes: Vec::new(), stand_ins: Vec::new() }
    }

    /// `found` says that nobody named this file: it was in a folder.
    pub(crate) fn test(&mut self, pipeline: Pipeline, path: &Path, found: bool) -> Result<Verdict> {
        let snapshot_path = path.with_extension("snapshot");
        let stored = std::fs::read_to_string(&snapshot_path).ok();
        if let Some(param) =
            pipeline.unset_params().first().filter(|_| found && stored.is_none() && pipeline.plan().is_err())
        {
            return Ok(Verdict::Skipped(format!("it needs `--set {param}=…`")));
        }
        if pipeline
            .sandboxed()?
            .0
            .plan()
            .is_ok_and(|plan| plan.partitioned || plan.nodes.iter().any(|node| node.shape.remote))
        {
            return Ok(Verdict::Skipped("a test touches no service".to_owned()));
        }
        // One row at a time on one thread, a row's time from source to sink is its own work in each node.
        let mut simulated = pipeline.clone().batch(1).threads(1);
        simulated.pace.simulated = true;
        let Run { summary, outputs, models, expectations } = self.run(simulated)?;
        // Models and folders of weights are judged by what they predict.
        let texts: Vec<_> = outputs.iter().filter(|(_, used)| used.is_file() && !models.contains(used)).collect();
        let text = text::snapshot(&summary, &texts, path.parent().unwrap_or(path))?;
        let timed =
            if expectations.iter().any(Expectation::needs_real_time) { self.run(pipeline)?.summary } else { summary };
        let json = serde_json::to_value(&timed).map_err(Error::fault)?;
        let mut faults: Vec<_> = expectations.iter().filter_map(|expectation| expectation.failure(&json)).collect();
        self.stand_ins.extend(outputs.into_iter().map(|(own, used)| (identity(&own), used)));

        let difference = match &stored {
            Some(stored) => compare::difference(stored, &text, self.tolerance),
            None => Some(format!("there is no `{}` yet", snapshot_path.display())),
        };
        if self.accept && faults.is_empty() && difference.is_some() {
            store::replace(&snapshot_path, |file| file.write_all(text.as_bytes())).map_err(Error::fault)?;
            return Ok(Verdict::Accepted);
        }
        faults.extend(
            difference
                .filter(|_| !self.accept)
                .map(|difference| format!("{difference}\nIf this is right, store it with `--accept`.")),
        );
        Ok(if faults.is_empty() { Verdict::Passed } else { Verdict::Failed(faults.join("\n\n")) })
    }

    fn run(&mut self, pipeline: Pipeline) -> Result<Run> {
        let (mut pipeline, sandbox) = pipeline.sandboxed()?;
        pipeline.stand_ins = self.stand_ins.clone();
        self.sandboxes.push(sandbox);
        let mut plan = pipeline.plan()?;
        let (outputs, expectations) = (plan.outputs.clone(), std::mem::take(&mut plan.expectations));
        let models = plan.savings.iter().map(|saving| saving.path.clone()).collect();
        Ok(Run { summary: plan.start()?.finish()?, outputs, models, expectations })
    }
}

struct Run {
    summary: Summary,
    /// Each output's own path, and where it went.
    outputs: Vec<(PathBuf, PathBuf)>,
    models: Vec<PathBuf>,
    expectations: Vec<Expectation>,
}

/// The pipelines in a folder and below, without modules, the results of sweeps and other TOML files.
/// Those that save a model come first.
pub(crate) fn pipelines_in(folder: &Path) -> Vec<PathBuf> {
    let is_hidden = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0 && (name.starts_with('.') || name.ends_with(".sweep"))
    };
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry));
    let mut found = Vec::new();
    for path in entries
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|ending| ending == "toml"))
    {
        // A file that does not parse is tested, so that its error is shown.
        let table = std::fs::read_to_string(&path).ok().and_then(|text| text.parse::<toml::Table>().ok());
        let nodes = table.as_ref().and_then(|table| table.get("nodes")?.as_table());
        if table.as_ref().is_none_or(|table| nodes.is_some() && !table.contains_key("output")) {
            let saves = nodes.is_some_and(|nodes| nodes.values().any(|node| node.get("save").is_some()));
            found.push((!saves, path.strip_prefix(".").unwrap_or(&path).to_owned()));
        }
    }
    found.sort_by_key(|file| file.0);
    found.into_iter().map(|file| file.1).collect()
}
