//! The latest rows of a column, for the operators that look back.

use crate::{Column, Field};
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct History(Column);

impl History {
    pub(crate) fn new(field: &Field) -> Self {
        Self(field.column(0))
    }

    /// Appends rows of `input`, keeping at least `depth` earlier ones. Returns where the new rows lie.
    pub(crate) fn extend(&mut self, input: &Column, rows: Range<usize>, depth: usize) -> Range<usize> {
        // Dropping old rows in bulk keeps the cost for a row constant.
        if self.0.len() > 2 * depth + 8 {
            self.0.keep_last(depth);
        }
        let start = self.0.len();
        self.0.extend_from(input, rows);
        start..self.0.len()
    }

    /// As [`Operator::touch`](crate::Operator::touch).
    pub(crate) fn touch(&self) -> f32 {
        if let Column::Numbers(values) = &self.0 { values.last().map_or(0.0, |&last| last as f32) } else { 0.0 }
    }

    pub(crate) fn rows(&self) -> &Column {
        &self.0
    }
}
