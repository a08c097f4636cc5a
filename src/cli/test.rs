//! `resflow test`.

use super::{assignment, say};
use crate::snapshot::{Tester, Verdict, pipelines_in};
use crate::{Error, Pipeline, Registry, Result};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Options {
    /// Pipeline files, or folders to search for them.
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Store the results as the new snapshots.
    #[arg(long)]
    accept: bool,
    /// How far a number may be off: times its size, or as it stands for numbers under 1.
    #[arg(long, default_value_t = 1e-6)]
    tolerance: f64,
    /// Set a param, or a node's key as `node.key=value`.
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    assignments: Vec<(String, String)>,
}

/// Returns whether all passed.
pub(super) fn test(options: &Options, registry: &Registry) -> Result<bool> {
    let files = |path: &PathBuf| {
        if path.is_dir() {
            pipelines_in(path).into_iter().map(|file| (file, true)).collect()
        } else {
            vec![(path.clone(), false)]
        }
    };
    let files: Vec<_> = options.paths.iter().flat_map(files).collect();
    if files.is_empty() {
        return Err(Error::invalid("there is no pipeline to test"));
    }
    let (mut tester, [mut passed, mut failed, mut skipped]) = (Tester::new(options.accept, options.tolerance), [0; 3]);
    for (path, found) in &files {
        let pipeline =
            Pipeline::from_file(path).map(|pipeline| pipeline.registry(registry.clone()).set_all(&options.assignments));
        let (count, word, detail) = match pipeline.and_then(|pipeline| tester.test(pipeline, path, *found)) {
            Ok(Verdict::Passed) => (&mut passed, "ok", String::new()),
            Ok(Verdict::Accepted) => (&mut passed, "stored", String::new()),
            Ok(Verdict::Skipped(reason)) => (&mut skipped, "skipped", format!(": {reason}")),
            Ok(Verdict::Failed(report)) => (&mut failed, "FAILED", format!("\n{report}\n")),
            Err(error) if files.len() == 1 => return Err(error),
            Err(error) => (&mut failed, "FAILED", format!("\n{}\n", error.coloured())),
        };
        *count += 1;
        say(&format!("{word:<8}{}{detail}", path.display()));
    }
    say(&format!("{passed} passed, {failed} failed, {skipped} skipped"));
    Ok(failed == 0)
}
