//! `resflow run`.

use super::{print, say};
use crate::runtime::Worker;
use crate::{Error, Monitor, Pipeline, Progress, Result, Summary, store};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use resflow_operators::TimeStep;
use serde::Serialize;
use std::fmt::Display;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

/// How a run or a sweep tells of its result.
#[derive(clap::Args)]
pub(super) struct Outputs {
    /// Write the result as JSON; `-` is standard output.
    #[arg(long, value_name = "FILE")]
    pub(super) summary: Option<PathBuf>,
    /// Write the result as a web page with charts, which needs no network.
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Print neither progress nor the table of scores.
    #[arg(long, short)]
    pub(super) quiet: bool,
}

impl Outputs {
    /// Has the plan check the files with its own. On standard output they follow the rows, so there they do not compete.
    pub(super) fn announce(&self, mut pipeline: Pipeline) -> Pipeline {
        let files = self.summary.iter().chain(&self.report).filter(|path| *path != Path::new("-"));
        pipeline.further_outputs.extend(files.cloned());
        pipeline
    }

    pub(super) fn write(&self, result: &(impl Display + Serialize), page: impl FnOnce() -> String) -> Result<()> {
        if !self.quiet {
            say(&result.to_string());
        }
        let put = |path: &Path, text: String| match path == Path::new("-") {
            true => print(&text),
            false => store::replace(path, |file| file.write_all(text.as_bytes())).map_err(Error::fault),
        };
        self.report.as_ref().map_or(Ok(()), |path| put(path, page()))?;
        self.summary
            .as_ref()
            .map_or(Ok(()), |path| put(path, serde_json::to_string(result).map_err(Error::fault)? + "\n"))
    }
}

#[derive(clap::Args)]
pub(super) struct Options {
    #[command(flatten)]
    pub(super) outputs: Outputs,
    /// Keep checkpoints in this folder. The same command then goes on where it stopped.
    #[arg(long, value_name = "DIR")]
    pub(super) checkpoint: Option<PathBuf>,
    /// The time between checkpoints, such as `500ms`, `30s` or `5m`.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration, requires = "checkpoint")]
    checkpoint_every: Duration,
    /// Serve Prometheus metrics at `/metrics` and a health check at `/health`. A port alone is on 127.0.0.1.
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    match text.parse() {
        Ok(TimeStep::Micros(micros)) => Ok(Duration::from_micros(micros as u64)),
        _ => Err("expected a time such as `500ms`, `30s` or `5m`"),
    }
}

/// The first signal sets the flag, and a second one ends the process at once.
pub(super) fn stop_on_signals(flag: &Arc<AtomicBool>) -> std::io::Result<()> {
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED.into(), flag.clone())?;
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(())
}

pub(super) fn exit_code(interrupted: bool) -> u8 {
    if interrupted { INTERRUPTED } else { 0 }
}

const INTERRUPTED: u8 = 130;
const REDRAW: Duration = Duration::from_millis(100);

pub(super) fn run(mut pipeline: Pipeline, options: &Options) -> Result<Summary> {
    pipeline = options.outputs.announce(pipeline);
    let stop = Arc::default();
    pipeline = options
        .checkpoint
        .iter()
        .fold(pipeline, |pipeline, folder| pipeline.checkpoints(folder, options.checkpoint_every));
    if let Some(address) = &options.metrics {
        let monitor = Monitor::default();
        say(&format!("metrics at http://{}/metrics", monitor.serve(address)?));
        pipeline = pipeline.monitor(monitor);
    }
    pipeline = pipeline.stop_on(Arc::clone(&stop));
    let plan = pipeline.plan()?;
    let rows_on_screen =
        std::io::stdout().is_terminal() && plan.outputs.iter().any(|output| output.1 == Path::new("-"));
    let target = if options.outputs.quiet || rows_on_screen {
        ProgressDrawTarget::hidden()
    } else {
        ProgressDrawTarget::stderr()
    };
    let (bar, mut drawn) = (ProgressBar::with_draw_target(Some(1000), target), Instant::now());
    let draw = |progress: Progress| {
        if drawn.elapsed() >= REDRAW {
            let template = if progress.share.is_some() {
                "{wide_bar} {percent:>3}%  {msg} rows, {eta} left"
            } else {
                "{spinner} {msg} rows in {elapsed}"
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
            bar.set_position((1000.0 * progress.share.unwrap_or(0.0)) as u64);
            bar.set_message(crate::report::count(progress.rows));
            drawn = Instant::now();
        }
    };
    // Until it has started nothing has been learned, so a signal may simply end the process.
    let heed_signals = || stop_on_signals(&stop).map_err(Error::fault);
    let summary = match plan.partitioned {
        true => Worker::new(&pipeline, plan).and_then(|worker| heed_signals().and_then(|()| worker.run(draw))),
        false => plan.start().and_then(|session| heed_signals().and_then(|()| session.finish_with(draw))),
    };
    bar.finish_and_clear();
    let summary = summary?;
    options.outputs.write(&summary, || summary.report()).map(|()| summary)
}
