//! Batches: columns of equal length, shared by reference count.

use super::Column;
use std::sync::Arc;

/// Some consecutive rows of a stream. A column that nothing reads may be left empty.
#[derive(Clone, Debug, Default)]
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
}
