//! Fan-in: lining up a node's inputs by row number.

use crate::pipeline::ColumnId;
use resflow_operators::{Batch, Column};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::sync::Arc;

/// The rows of one input that have come before those of another, because a node on the other branch holds rows back.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Early {
    parts: VecDeque<Arc<Column>>,
    /// The rows of the first part that are already taken.
    taken: usize,
    rows: usize,
}

impl Early {
    fn take(&mut self, rows: usize) -> Arc<Column> {
        self.rows -= rows;
        if self.taken == 0 && self.parts[0].len() == rows {
            return self.parts.pop_front().expect("it was just looked at");
        }
        let mut column = self.parts[0].slice(0..0);
        while column.len() < rows {
            let end = self.parts[0].len().min(self.taken + rows - column.len());
            column.extend_from(&self.parts[0], self.taken..end);
            self.taken = end;
            if end == self.parts[0].len() {
                self.parts.pop_front();
                self.taken = 0;
            }
        }
        Arc::new(column)
    }
}

pub(super) struct Join {
    inputs: Vec<ColumnId>,
    pub(super) early: Vec<Early>,
}

impl Join {
    pub(super) fn new(inputs: &[ColumnId]) -> Self {
        Self { inputs: inputs.to_vec(), early: vec![Early::default(); inputs.len()] }
    }

    /// Takes what each node has just yielded, and returns the rows that all inputs now have.
    pub(super) fn next(&mut self, yielded: &[Batch]) -> Option<Batch> {
        let column = |id: &ColumnId| yielded[id.node].columns[id.column].clone();
        let rows = yielded[self.inputs.first()?.node].rows;
        if self.inputs.iter().zip(&self.early).all(|(id, early)| early.rows == 0 && yielded[id.node].rows == rows) {
            return (rows > 0).then(|| Batch { rows, columns: self.inputs.iter().map(column).collect() });
        }
        for (id, early) in self.inputs.iter().zip(&mut self.early).filter(|(id, _)| yielded[id.node].rows > 0) {
            early.parts.push_back(column(id).kept());
            early.rows += yielded[id.node].rows;
        }
        let rows = self.early.iter().map(|early| early.rows).min().filter(|&rows| rows > 0)?;
        Some(Batch { rows, columns: self.early.iter_mut().map(|early| early.take(rows)).collect() })
    }
}
