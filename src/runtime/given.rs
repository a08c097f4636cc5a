//! Rows that the caller has in memory.

use crate::{Column, Error, Field, Result, Type};
use resflow_operators::{self as operators, Batch, Extent, Feed, Meter, Stateful};
use std::sync::OnceLock;
use std::time::Duration;
use xxhash_rust::xxh3::Xxh3;

/// All rows of a source.
pub(crate) struct Given {
    pub(crate) rows: Batch,
    hash: OnceLock<u64>,
}

impl Given {
    pub(crate) fn new(rows: Batch) -> Self {
        Self { rows, hash: OnceLock::new() }
    }

    /// What a checkpoint and a sweep know the rows by.
    pub(crate) fn hash(&self) -> u64 {
        *self.hash.get_or_init(|| {
            let mut hasher = std::io::BufWriter::new(Xxh3::new());
            for start in (0..self.rows.rows).step_by(1024) {
                let part = |column: &std::sync::Arc<Column>| column.slice(start..self.rows.rows.min(start + 1024));
                _ = rmp_serde::encode::write(&mut hasher, &self.rows.columns.iter().map(part).collect::<Vec<_>>());
            }
            hasher.into_inner().map_or(0, |hasher| hasher.digest())
        })
    }
}

/// Refuses columns that are not what was declared for `node`.
pub(crate) fn check(node: &str, fields: &[Field], batch: &Batch) -> Result<()> {
    if batch.columns.len() != fields.len() {
        return Err(Error::invalid(format!("`{node}` has {} columns, not {}", fields.len(), batch.columns.len())));
    }
    for (field, column) in fields.iter().zip(&batch.columns) {
        let ragged =
            matches!(&**column, Column::Vectors(vectors) if !vectors.stored().len().is_multiple_of(field.width));
        if column.layout() != (if field.kind == Type::Text { Type::Symbol } else { field.kind }, field.width)
            || field.width == 0
        {
            return Err(Error::invalid(format!("the column `{}` must be a {}", field.name, field.type_name())));
        } else if column.len() != batch.rows || ragged {
            return Err(Error::invalid(format!(
                "the column `{}` has {} whole rows, not {}",
                field.name,
                column.len(),
                batch.rows
            )));
        }
    }
    Ok(())
}

/// The source that yields them.
pub(super) struct Replay {
    pub(super) given: std::sync::Arc<Given>,
    pub(super) done: usize,
}

impl Feed for Replay {
    fn wait(&mut self, _: Duration) -> operators::Result<bool> {
        Ok(true)
    }

    fn pull(&mut self, limit: usize, _: &mut Meter) -> operators::Result<Option<Batch>> {
        let rows = self.done..self.given.rows.rows.min(self.done + limit);
        self.done = rows.end;
        Ok((!rows.is_empty()).then(|| self.given.rows.view(rows)))
    }

    fn progress(&self) -> Option<f64> {
        Some(self.done as f64 / self.given.rows.rows as f64)
    }
}

impl Stateful for Replay {
    fn save(&mut self, _: Extent) -> operators::Result<Vec<u8>> {
        rmp_serde::to_vec(&(self.done, self.given.hash())).map_err(operators::Error::new)
    }

    fn restore(&mut self, _: Extent, bytes: &[u8]) -> operators::Result<()> {
        let (done, hash): (usize, u64) = rmp_serde::from_slice(bytes).map_err(operators::Error::new)?;
        self.done = done;
        if hash == self.given.hash() {
            Ok(())
        } else {
            Err(operators::Error::new("its rows are not those of the checkpoint"))
        }
    }
}
