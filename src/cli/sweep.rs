//! `resflow sweep`.

use super::run::{self, Outputs};
use super::{assignment, say};
use crate::{Error, Pipeline, Result, Sweep};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(clap::Args)]
pub(super) struct Options {
    /// Vary a param or a `node.key`: over a list such as `0.1,0.5`, or over `steps(a,b,n)`, `log_steps(a,b,n)`,
    /// `uniform(a,b)`, `log_uniform(a,b)`, `integers(a,b)` or `choice(a,b,…)`.
    #[arg(long, value_name = "NAME=VALUES", value_parser = assignment)]
    vary: Vec<(String, String)>,
    /// How many times the random ranges are drawn [default: 20].
    #[arg(long, value_name = "N")]
    draws: Option<String>,
    /// How many seeds each setting is run with [default: 3].
    #[arg(long, value_name = "N")]
    seeds: Option<String>,
    /// Varied names that are compared, and not chosen: each of their values gets a selection of its own.
    #[arg(long, value_name = "NAME,…")]
    each: Option<String>,
    /// The score to go by, if the pipeline has several.
    #[arg(long, value_name = "NAME")]
    score: Option<String>,
    /// The measure to go by [default: accuracy for classes, mae for numbers].
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// The share of the rows by which settings are chosen, or `false` [default: 0.5 of a stream, 0.3 of the training rows].
    #[arg(long, value_name = "SHARE")]
    validation: Option<String>,
    /// With `folds`, how many folds each fold's training rows are dealt into [default: 3].
    #[arg(long, value_name = "N")]
    inner_folds: Option<String>,
    /// The folder for the results, from which a stopped sweep goes on [default: the file's name with `.sweep`].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

pub(super) fn sweep(mut pipeline: Pipeline, options: Options) -> Result<u8> {
    let Options { vary, draws, seeds, each, score, metric, validation, inner_folds, out, outputs } = options;
    let keys = [
        ("draws", draws),
        ("seeds", seeds),
        ("each", each),
        ("score", score),
        ("metric", metric),
        ("validation", validation),
        ("inner_folds", inner_folds),
    ];
    for (key, value) in keys {
        pipeline = value.into_iter().fold(pipeline, |pipeline, value| pipeline.set_sweep(key, value));
    }
    pipeline = vary.iter().fold(pipeline, |pipeline, (name, values)| pipeline.vary(name, values));
    let (folder, stop) = (out.unwrap_or(format!("{}.sweep", pipeline.name()).into()), Arc::default());
    let sweep = Sweep::new(outputs.announce(pipeline).stop_on(Arc::clone(&stop)))?.folder(&folder)?;
    run::stop_on_signals(&stop).map_err(Error::fault)?;
    let bar = if outputs.quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
    bar.set_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} trials, {eta} left").expect("it is valid"));
    let summary = sweep.run_with(|done, all| {
        let is_first = bar.length().is_none();
        bar.set_length(all as u64);
        bar.set_position(done as u64);
        if is_first {
            bar.reset_eta();
        }
    });
    bar.finish_and_clear();
    let summary = summary?;
    outputs.write(&summary, || summary.report())?;
    if !outputs.quiet {
        say(&format!("the results and `best.toml` are in `{}`", folder.display()));
    }
    Ok(if summary.test_error.is_some() { 3 } else { run::exit_code(summary.interrupted) })
}
