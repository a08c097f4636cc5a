//! Batches: columns of equal length, shared by reference count.

use super::Column;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

/// Some consecutive rows of a stream. A column that nothing reads may be left empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    /// The number of rows.
    pub rows: usize,
    /// The columns, in the order of their fields.
    pub columns: Vec<Arc<Column>>,
}

impl Batch {
    /// As many rows as the longest column has.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        let columns: Vec<_> = columns.into_iter().map(Arc::new).collect();
        Self { rows: columns.iter().map(|column| column.len()).max().unwrap_or(0), columns }
    }

    /// Some rows to be read now.
    pub fn view(&self, rows: Range<usize>) -> Self {
        match rows.len() == self.rows {
            true => self.clone(),
            false => {
                Self { rows: rows.len(), ..Self::new(self.columns.iter().map(|column| column.view(rows.clone()))) }
            }
        }
    }

    /// Appends the rows of a batch with the same columns.
    pub fn append(&mut self, later: Self) {
        if self.rows == 0 {
            *self = Self { columns: later.columns.iter().map(Column::kept).collect(), ..later };
        } else if later.rows > 0 {
            let pairs = self.columns.iter_mut().zip(&later.columns);
            pairs.for_each(|(own, later)| Arc::make_mut(own).extend_from(later, 0..later.len()));
            self.rows += later.rows;
        }
    }
}
