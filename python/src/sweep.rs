//! Sweeps, whose jobs and results travel as bytes.

use crate::{RunError, Spec, Told, interruptible, raised, told};
use pyo3::prelude::*;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

#[pyclass(module = "resflow._engine")]
pub(crate) struct Sweep {
    /// `None` once it has finished.
    sweep: Option<resflow::Sweep>,
    stop: Arc<AtomicBool>,
}

fn packed(value: &impl serde::Serialize) -> PyResult<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(|error| RunError::new_err(error.to_string()))
}

fn unpacked<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    rmp_serde::from_slice(bytes)
        .map_err(|error| RunError::new_err(format!("{error}; do all workers have the same resflow?")))
}

#[pymethods]
impl Sweep {
    #[new]
    fn new(py: Python, spec: Spec, folder: Option<PathBuf>) -> PyResult<Self> {
        let stop = Arc::default();
        let pipeline = spec.pipeline()?.stop_on(Arc::clone(&stop));
        let sweep = interruptible(py, &stop, || {
            folder.into_iter().try_fold(resflow::Sweep::new(pipeline)?, resflow::Sweep::folder)
        })?;
        Ok(Self { sweep: Some(sweep), stop })
    }

    fn jobs(&self) -> PyResult<Vec<Vec<u8>>> {
        self.sweep.iter().flat_map(resflow::Sweep::jobs).map(|job| packed(&job)).collect()
    }

    fn add(&mut self, result: &[u8]) -> PyResult<()> {
        self.sweep.iter_mut().try_for_each(|sweep| sweep.add(unpacked(result)?).map_err(raised))
    }

    /// Runs the jobs that are left on this machine.
    fn finish(&mut self, py: Python) -> PyResult<Told> {
        let sweep = self.sweep.take().ok_or_else(|| RunError::new_err("this sweep has ended"))?;
        interruptible(py, &self.stop, || sweep.run().map(|summary| told(&summary, summary.report())))
    }
}

#[pyfunction]
pub(crate) fn run_job(py: Python, spec: Spec, job: &[u8]) -> PyResult<Vec<u8>> {
    let (stop, job) = (Arc::default(), unpacked::<resflow::Job>(job)?);
    let pipeline = spec.pipeline()?.stop_on(Arc::clone(&stop));
    packed(&interruptible(py, &stop, || job.run(&pipeline))?)
}
