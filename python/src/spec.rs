//! From Python's description of a pipeline to the library's.

use crate::{PipelineError, columns, raised};
use pyo3::prelude::*;
use resflow::{Column, Field, Pipeline};
use std::path::PathBuf;
use std::time::Duration;

/// `resflow._spec.Spec`. Values from Python come as JSON.
#[derive(FromPyObject)]
pub(crate) struct Spec<'py> {
    path: Option<PathBuf>,
    /// In place of a file.
    document: String,
    params: Vec<(String, String)>,
    sweep: Vec<(String, String)>,
    collect: Vec<String>,
    pub(crate) source: String,
    /// Each column's name, type and values.
    data: Option<Vec<(String, String, Bound<'py, PyAny>)>>,
    /// Further values that mean a missing one.
    pub(crate) missing: Vec<String>,
    seed: Option<u64>,
    threads: Option<usize>,
    save: Option<PathBuf>,
    load: Option<PathBuf>,
    frozen: bool,
    checkpoint: Option<PathBuf>,
    checkpoint_every: f64,
}

fn as_toml(json: &str) -> PyResult<toml::Value> {
    serde_json::from_str(json)
        .map_err(|error| PipelineError::new_err(format!("this cannot be part of a pipeline: {error}")))
}

impl Spec<'_> {
    pub(crate) fn columns(&self) -> PyResult<Vec<(Field, Column)>> {
        let column = |(name, kind, values): &(String, String, _)| {
            let (field, column) = columns::from_values(name, columns::kind(kind)?, values)?;
            Ok((field, columns::without(&self.missing, column)))
        };
        self.data.iter().flatten().map(column).collect()
    }

    pub(crate) fn pipeline(&self) -> PyResult<Pipeline> {
        let mut pipeline = match &self.path {
            Some(path) => Pipeline::from_file(path).map_err(raised)?,
            None => Pipeline::from_text(
                &toml::to_string(&as_toml(&self.document)?)
                    .map_err(|error| PipelineError::new_err(error.to_string()))?,
            ),
        };
        for (name, json) in &self.params {
            pipeline = pipeline.set(name, as_toml(json)?);
        }
        for (key, json) in &self.sweep {
            pipeline = pipeline.set_sweep(key, as_toml(json)?);
        }
        if self.data.is_some() {
            pipeline = pipeline.input(&self.source, self.columns()?).map_err(raised)?;
        }
        let every = Duration::try_from_secs_f64(self.checkpoint_every)
            .map_err(|error| PipelineError::new_err(error.to_string()))?;
        pipeline = self.checkpoint.iter().fold(pipeline, |pipeline, folder| pipeline.checkpoints(folder, every));
        pipeline = self.collect.iter().fold(pipeline, |pipeline, reference| pipeline.collect(reference));
        pipeline = self.seed.into_iter().fold(pipeline, Pipeline::seed);
        pipeline = self.threads.into_iter().fold(pipeline, Pipeline::threads);
        pipeline = self.save.iter().fold(pipeline, Pipeline::save);
        pipeline = self.load.iter().fold(pipeline, Pipeline::load);
        Ok(if self.frozen { pipeline.frozen() } else { pipeline })
    }
}
