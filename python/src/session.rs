//! A pipeline that takes rows as they come.

use crate::{PipelineError, Spec, Told, columns, interruptible, outcome, raised};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyDict;
use resflow::{Column, Field, Rows};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};

/// Fewer rows than this are done before a signal would be noticed.
const WORTH_A_THREAD: usize = 256;

#[pyclass(frozen, module = "resflow._engine")]
pub(crate) struct Session {
    /// `None` once it has finished.
    session: Mutex<Option<resflow::Session>>,
    source: String,
    /// Each with its key in a row's dict.
    fields: Vec<(Py<PyAny>, Field)>,
    missing: Vec<String>,
    offline: bool,
    stop: Arc<AtomicBool>,
}

fn ended() -> PyErr {
    PipelineError::new_err("this session has ended")
}

impl Session {
    fn lock(&self, py: Python) -> PyResult<MutexGuard<'_, Option<resflow::Session>>> {
        self.session.lock_py_attached(py).map_err(|_| ended())
    }

    fn with<T: Send>(
        &self,
        py: Python,
        call: impl FnOnce(&mut resflow::Session) -> resflow::Result<T> + Send,
    ) -> PyResult<T> {
        let mut guard = self.lock(py)?;
        let session = guard.as_mut().ok_or_else(ended)?;
        py.detach(|| call(session)).map_err(raised)
    }

    fn pass(&self, session: &mut resflow::Session, columns: Vec<Column>, learn: bool) -> resflow::Result<Rows> {
        session.freeze(!learn);
        session.push(&self.source, columns.into_iter().map(|column| columns::without(&self.missing, column)))
    }

    fn pass_row<'py>(
        &self,
        row: &Bound<'py, PyDict>,
        mut last: Option<Bound<'py, PyAny>>,
        learn: bool,
    ) -> PyResult<Rows> {
        let (mut given, mut found) = (Vec::with_capacity(self.fields.len()), 0);
        for (key, field) in &self.fields {
            let value = match last.take_if(|_| given.len() + 1 == self.fields.len()) {
                None if found < row.len() => row.get_item(key)?.inspect(|_| found += 1),
                last => last,
            };
            given.push(match value {
                Some(value) => columns::from_value(field, &value)?,
                None => columns::missing(field, 1),
            });
        }
        if found < row.len() {
            let is_new = |key: &Bound<PyAny>| self.fields.iter().all(|own| key.ne(&own.0).unwrap_or(true));
            let key = row.keys().iter().find(is_new).map_or(String::new(), |key| key.to_string());
            return Err(PipelineError::new_err(format!(
                "`{key}` was not among the first row's columns; declare it in `types`"
            )));
        }
        self.pass(self.lock(row.py())?.as_mut().ok_or_else(ended)?, given, learn).map_err(raised)
    }
}

#[pymethods]
impl Session {
    /// `fields` has each column's key, type and width. An `offline` session answers all rows of a push as a file's.
    #[new]
    fn new(py: Python, spec: Spec, fields: Vec<(Bound<PyAny>, String, usize)>, offline: bool) -> PyResult<Self> {
        let field = |(key, kind, width): (Bound<PyAny>, String, usize)| {
            Ok((key.clone().unbind(), Field { width, ..Field::new(key.str()?.to_str()?, columns::kind(&kind)?) }))
        };
        let (fields, stop) = (fields.into_iter().map(field).collect::<PyResult<Vec<_>>>()?, Arc::default());
        let pipeline =
            spec.pipeline()?.feed(&spec.source, fields.iter().map(|own| own.1.clone())).stop_on(Arc::clone(&stop));
        let session = interruptible(py, &stop, || if offline { pipeline.offline() } else { pipeline }.start())?;
        Ok(Self {
            session: Mutex::new(Some(session)),
            source: spec.source,
            missing: spec.missing,
            fields,
            offline,
            stop,
        })
    }

    /// `values` has `None` for an absent column. With `start`, that checkpoint is restored first.
    fn push<'py>(
        &self,
        py: Python<'py>,
        values: Vec<Option<Bound<'py, PyAny>>>,
        rows: usize,
        learn: bool,
        start: Option<&[u8]>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let column = |((_, field), values): (&(_, Field), Option<_>)| match values {
            Some(values) => Ok(columns::from_values(&field.name, field.kind, &values)?.1),
            None => Ok(columns::missing(field, rows)),
        };
        let given = self.fields.iter().zip(values).map(column).collect::<PyResult<Vec<_>>>()?;
        let mut guard = self.lock(py)?;
        let session = guard.as_mut().ok_or_else(ended)?;
        let work = || {
            start.map_or(Ok(()), |start| session.restore(start.to_vec()))?;
            let mut done = self.pass(session, given, learn)?;
            if self.offline {
                let held = session.flush()?;
                done.values_mut().zip(held.values()).for_each(|(all, held)| all.extend_from(held, 0..held.len()));
            }
            Ok(done)
        };
        columns::to_arrays(
            py,
            if rows < WORTH_A_THREAD { py.detach(work).map_err(raised) } else { interruptible(py, &self.stop, work) }?,
        )
    }

    /// The collected values of one row. It keeps the interpreter lock, since giving that up would cost more than the row.
    fn push_row<'py>(&self, row: &Bound<'py, PyDict>, learn: bool) -> PyResult<Bound<'py, PyDict>> {
        let (py, values) = (row.py(), PyDict::new(row.py()));
        let done = self.pass_row(row, None, learn)?;
        for (name, column) in done.into_iter().filter(|own| !own.1.is_empty()) {
            if column.len() > 1 {
                return Err(PipelineError::new_err("several rows were done at once; use `push` for this pipeline"));
            }
            values.set_item(name, columns::to_value(py, column)?)?;
        }
        Ok(values)
    }

    /// Learns a row with `label` as its last column, which spares the caller a copy of the row.
    fn teach(&self, row: &Bound<PyDict>, label: Bound<PyAny>) -> PyResult<()> {
        self.pass_row(row, Some(label), true).map(drop)
    }

    fn originals(&self, py: Python) -> PyResult<crate::Originals> {
        self.with(py, |session| Ok(crate::originals(&session.summary(), &self.source)))
    }

    fn checkpoint(&self, py: Python) -> PyResult<Vec<u8>> {
        self.with(py, resflow::Session::checkpoint)
    }

    fn restore(&self, py: Python, checkpoint: &[u8]) -> PyResult<()> {
        self.with(py, |session| session.restore(checkpoint.to_vec()))
    }

    fn merge(&self, py: Python, checkpoint: &[u8]) -> PyResult<()> {
        self.with(py, |session| {
            session.freeze(false);
            session.merge(checkpoint.to_vec())
        })
    }

    fn summary<'py>(&self, py: Python<'py>) -> PyResult<(Told, Bound<'py, PyDict>)> {
        outcome(py, self.with(py, |session| Ok(session.summary()))?)
    }

    fn finish<'py>(&self, py: Python<'py>) -> PyResult<(Told, Bound<'py, PyDict>)> {
        let mut session = self.lock(py)?.take().ok_or_else(ended)?;
        session.freeze(false);
        outcome(py, interruptible(py, &self.stop, || session.finish())?)
    }
}
