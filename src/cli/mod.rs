//! The command line. A program with operators of its own gets all of it by calling [`main`] with its registry.

mod forecast;
mod new;
mod run;
mod sweep;
mod test;

use crate::pipeline::builtin;
use crate::report::{graph, model, reference};
use crate::{Error, ErrorKind, Pipeline, Registry, Result};
use clap::{Args, CommandFactory, Parser, Subcommand};
use resflow_operators::suggest;
use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Learn from streams and trees in one pass.
#[derive(Parser)]
#[command(name = "resflow", version)]
#[command(
    after_help = "Exit codes: 0 done, 1 a snapshot or expectation failed, 2 a bad file or call, 3 a fault in mid-run, \
                  130 interrupted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a pipeline and print its scores.
    Run {
        #[command(flatten)]
        pipeline: PipelineArgs,
        #[command(flatten)]
        options: run::Options,
    },
    /// Forecast a column of a table, with no pipeline file.
    Forecast {
        #[command(flatten)]
        request: Box<crate::forecast::Request>,
        /// Print the pipeline, to edit and run, in place of running it.
        #[arg(long)]
        print_pipeline: bool,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        options: run::Options,
    },
    /// Try many settings, choose one without the test rows, and test it.
    #[command(mut_args(|flag| if ["save", "batch"].contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag }))]
    Sweep {
        #[command(flatten)]
        pipeline: PipelineArgs,
        #[command(flatten)]
        options: sweep::Options,
    },
    /// Report every error in a pipeline, or show how it was understood.
    Check {
        #[command(flatten)]
        pipeline: PipelineArgs,
        /// Print the file with all params and defaults filled in.
        #[arg(long)]
        resolved: bool,
    },
    /// Draw a pipeline's graph with its threads.
    Graph {
        #[command(flatten)]
        pipeline: PipelineArgs,
        /// How to draw it.
        #[arg(long, value_enum, default_value = "text")]
        format: graph::Format,
    },
    /// Compare pipelines' outputs, scores and work with the snapshots beside them.
    Test(test::Options),
    /// Write an example pipeline into this folder, or list the examples.
    New {
        /// The example.
        example: Option<String>,
    },
    /// Describe a saved model, with its trees as rules.
    Inspect {
        /// The model file.
        model: PathBuf,
        /// Show every rule, however many.
        #[arg(long)]
        all: bool,
    },
    /// List the operators, or describe one.
    Operators {
        /// An operator or a built-in module.
        name: Option<String>,
        /// Print the whole reference as Markdown.
        #[arg(long, conflicts_with = "name")]
        markdown: bool,
    },
    /// Print the JSON Schema of pipeline files, for editors.
    Schema,
    /// Print the script that completes commands and flags in a shell.
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
struct PipelineArgs {
    /// The pipeline file.
    file: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
struct Settings {
    /// Set a param, or a node's key as `node.key=value`. Paths are relative to the working directory.
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    assignments: Vec<(String, String)>,
    /// Replace the file's seed.
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The most threads to use [default: as many as pay off].
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The rows in a batch [default: as many as stay in cache].
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// Store all that the pipeline has learned.
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Start from what `--save` stored.
    #[arg(long, value_name = "FILE")]
    load: Option<PathBuf>,
    /// Learn nothing more.
    #[arg(long)]
    frozen: bool,
}

pub(crate) fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected `name=value` or `node.key=value`")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

impl PipelineArgs {
    fn open(self, registry: Registry) -> Result<Pipeline> {
        Ok(self.settings.apply(Pipeline::from_file(&self.file)?.registry(registry)))
    }
}

impl Settings {
    fn apply(self, pipeline: Pipeline) -> Pipeline {
        let mut pipeline = pipeline.set_all(&self.assignments);
        pipeline = self.seed.into_iter().fold(pipeline, Pipeline::seed);
        pipeline = self.threads.map(usize::from).into_iter().fold(pipeline, Pipeline::threads);
        pipeline = self.batch.map(usize::from).into_iter().fold(pipeline, Pipeline::batch);
        pipeline = self.save.into_iter().fold(pipeline, Pipeline::save);
        pipeline = self.load.into_iter().fold(pipeline, Pipeline::load);
        if self.frozen { pipeline.frozen() } else { pipeline }
    }
}

/// Runs the `resflow` command on `arguments`, of which the first is the program's name, and returns its exit code.
pub fn main(arguments: impl IntoIterator<Item = OsString>, registry: Registry) -> u8 {
    let command = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli.command,
        Err(error) => {
            _ = error.print();
            return error.exit_code() as u8;
        }
    };
    match execute(command, registry) {
        Ok(code) => code,
        Err(error) if error.kind() == ErrorKind::ClosedPipe => 0,
        Err(error) => {
            say(error.coloured());
            if error.kind() == ErrorKind::Invalid { 2 } else { 3 }
        }
    }
}

/// Returns the exit code.
fn execute(command: Command, registry: Registry) -> Result<u8> {
    match command {
        Command::Test(options) => return Ok(u8::from(!test::test(&options, &registry)?)),
        Command::New { example } => example.map_or_else(new::list, |name| new::write(&name)),
        Command::Inspect { model, all } => {
            print(&model::describe(&model, &registry, if all { usize::MAX } else { 60 })?)
        }
        Command::Run { pipeline, options } => {
            return run::run(pipeline.open(registry)?, &options).map(|summary| run::exit_code(summary.interrupted));
        }
        Command::Forecast { request, print_pipeline, settings, options } => {
            return forecast::forecast(&request, print_pipeline, settings, &options, registry);
        }
        Command::Sweep { pipeline, .. } if pipeline.settings.save.is_some() => {
            Err(Error::invalid("a sweep saves no model; run its `best.toml` with `--save`"))
        }
        Command::Sweep { pipeline, options } => return sweep::sweep(pipeline.open(registry)?, options),
        Command::Check { pipeline, resolved } => {
            let plan = pipeline.open(registry)?.plan()?;
            print(&if resolved { plan.resolved().to_owned() } else { graph::explain(&plan) })
        }
        Command::Graph { pipeline, format } => print(&graph::draw(&pipeline.open(registry)?.plan()?, format)),
        Command::Operators { markdown: true, .. } => print(&reference::markdown(&registry)),
        Command::Operators { name: None, .. } => print(&reference::list(&registry)),
        Command::Operators { name: Some(name), .. } => {
            let page =
                registry.get(&name).map(reference::page).or(builtin::find(builtin::MODULES, &name).map(str::to_owned));
            let known = builtin::types(&registry);
            print(&page.ok_or_else(|| {
                Error::new(ErrorKind::Invalid, format!("there is no operator `{name}`"), suggest(&name, known))
            })?)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "resflow", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
        Command::Schema => print(&format!("{:#}\n", reference::schema(&registry))),
    }?;
    Ok(0)
}

/// Writes data to standard output.
fn print(text: &str) -> Result<()> {
    std::io::stdout().write_all(text.as_bytes()).map_err(|error| match error.kind() {
        std::io::ErrorKind::BrokenPipe => Error::new(ErrorKind::ClosedPipe, error, None),
        _ => Error::fault(format!("cannot write to standard output: {error}")),
    })
}

/// Writes a line for people to standard error. If nobody reads that, there is nobody to tell.
fn say(text: &str) {
    _ = writeln!(anstream::stderr(), "{text}");
}
