//! `resflow run`.

use super::{print, say};
use crate::{Error, Pipeline, Result, Summary, store};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use resflow_operators::TimeStep;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

#[derive(clap::Args)]
pub(super) struct Options {
    /// Write the scores and latencies as JSON; `-` is standard output.
    #[arg(long, value_name = "FILE")]
    pub(super) summary: Option<PathBuf>,
    /// Keep checkpoints in this folder. The same command then goes on where it stopped.
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// The time between checkpoints, such as `500ms`, `30s` or `5m`.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration, requires = "checkpoint")]
    checkpoint_every: Duration,
    /// Print neither progress nor the table of scores.
    #[arg(long, short)]
    pub(super) quiet: bool,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    match text.parse() {
        Ok(TimeStep::Micros(micros)) => Ok(Duration::from_micros(micros as u64)),
        _ => Err("expected a time such as `500ms`, `30s` or `5m`"),
    }
}

/// The first signal sets the flag, and a second one ends the process at once.
fn stop_on_signals(flag: &Arc<AtomicBool>) -> std::io::Result<()> {
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED.into(), flag.clone())?;
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(())
}

pub(super) fn exit_code(summary: &Summary) -> u8 {
    if summary.interrupted { INTERRUPTED } else { 0 }
}

const INTERRUPTED: u8 = 130;
const REDRAW: Duration = Duration::from_millis(100);

pub(super) fn run(mut pipeline: Pipeline, options: &Options) -> Result<Summary> {
    // On standard output the summary follows the rows, so there the two do not compete.
    pipeline.further_outputs.extend(options.summary.clone().filter(|path| path != Path::new("-")));
    let stop = Arc::default();
    pipeline = options
        .checkpoint
        .iter()
        .fold(pipeline, |pipeline, folder| pipeline.checkpoints(folder, options.checkpoint_every));
    let plan = pipeline.stop_on(Arc::clone(&stop)).plan()?;
    let rows_on_screen =
        std::io::stdout().is_terminal() && plan.outputs.iter().any(|output| output.1 == Path::new("-"));
    let target =
        if options.quiet || rows_on_screen { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
    let (bar, session, mut drawn) = (ProgressBar::with_draw_target(Some(1000), target), plan.start()?, Instant::now());
    // Until here nothing has been learned, so a signal may simply end the process.
    stop_on_signals(&stop).map_err(Error::fault)?;
    let summary = session.finish_with(|progress| {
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
    });
    bar.finish_and_clear();
    let summary = summary?;
    if !options.quiet {
        say(&summary.to_string());
    }
    let json = serde_json::to_string(&summary).map_err(Error::fault)? + "\n";
    match &options.summary {
        Some(path) if path == Path::new("-") => print(&json),
        Some(path) => store::replace(path, |file| file.write_all(json.as_bytes())).map_err(Error::fault),
        None => Ok(()),
    }?;
    Ok(summary)
}
