//! `resflow._engine`: the library for the Python package, which gives it its documented face.

mod columns;
mod session;
mod spec;
mod sweep;

use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use resflow::{ErrorKind, Registry, Summary};
use spec::Spec;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

pyo3::create_exception!(resflow, PipelineError, PyValueError, "A bad pipeline or call. Nothing was learned.");
pyo3::create_exception!(resflow, RunError, PyException, "A fault in mid-run.");

fn raised(error: resflow::Error) -> PyErr {
    let report = error.to_string();
    let message = report.trim_start_matches("error: ").to_owned();
    if error.kind() == ErrorKind::Invalid { PipelineError::new_err(message) } else { RunError::new_err(message) }
}

/// Runs `work` on a thread of its own without the interpreter lock. Python runs its signal handlers only on the main
/// thread, so this one stays free for them: if one raises, `stop` is set and the exception follows when `work` returns.
fn interruptible<T: Send>(
    py: Python,
    stop: &AtomicBool,
    work: impl FnOnce() -> resflow::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        std::thread::scope(|scope| {
            let ((running, ended), mut signal) = (channel::<()>(), Ok(()));
            let worker = std::thread::Builder::new()
                .stack_size(8 << 20)
                .spawn_scoped(scope, move || (work(), drop(running)).0)?;
            while signal.is_ok() && ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                signal = Python::attach(|py| py.check_signals());
                stop.store(signal.is_err(), Ordering::Relaxed);
            }
            let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            stop.store(false, Ordering::Relaxed);
            signal.and_then(|()| result.map_err(raised))
        })
    })
}

/// A result as JSON, as a table for the terminal, and as a page.
type Told = (String, String, String);

fn told(result: &(impl serde::Serialize + ToString), page: String) -> Told {
    (serde_json::to_string(result).unwrap_or_default(), result.to_string(), page)
}

fn outcome(py: Python<'_>, summary: Summary) -> PyResult<(Told, Bound<'_, PyDict>)> {
    Ok((py.detach(|| told(&summary, summary.report())), columns::to_arrays(py, summary.collected)?))
}

/// For each collected column that repeats or predicts a column of `source`, the name of that one.
type Originals = HashMap<String, String>;

fn originals(summary: &Summary, source: &str) -> Originals {
    let own = summary.collected_originals.iter().filter(|(_, original)| original.0 == source);
    own.map(|(name, original)| (name.clone(), original.1.clone())).collect()
}

/// Also returns whether the collected rows are those of the source.
#[pyfunction]
fn run<'py>(py: Python<'py>, spec: Spec<'py>) -> PyResult<((Told, Bound<'py, PyDict>), Originals, bool)> {
    let stop = Arc::default();
    let pipeline = spec.pipeline()?.stop_on(Arc::clone(&stop));
    let summary = interruptible(py, &stop, || pipeline.run())?;
    let originals = originals(&summary, &spec.source);
    let keeps_rows = summary.collected_stream == Some(spec.source) && summary.earlier_rows == 0;
    Ok((outcome(py, summary)?, originals, keeps_rows))
}

/// The pipeline that the command makes for a table that starts with the rows of `spec`.
#[pyfunction]
fn forecast_pipeline(spec: Spec, arguments: Vec<String>, loads: bool) -> PyResult<String> {
    resflow::forecast_pipeline(spec.columns()?, arguments, loads).map_err(raised)
}

#[pyfunction]
fn check_partitioned(spec: Spec) -> PyResult<()> {
    spec.pipeline()?.plan().and_then(|plan| plan.check_partitioned()).map_err(raised)
}

/// What the pipeline says of the node that the caller's rows replace, as JSON.
#[pyfunction]
fn source_keys(spec: Spec) -> PyResult<String> {
    Ok(serde_json::Value::from(spec.pipeline()?.keys_of(&spec.source)).to_string())
}

/// The `resflow` command.
#[pyfunction]
fn main(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| resflow::cli::main(arguments, Registry::default()))
}

#[pymodule]
mod _engine {
    #[pymodule_export]
    use super::session::Session;
    #[pymodule_export]
    use super::sweep::{Sweep, run_job};
    #[pymodule_export]
    use super::{PipelineError, RunError, check_partitioned, forecast_pipeline, main, run, source_keys};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
