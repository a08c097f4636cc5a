//! `known`: inputs from the predicted row, for which the current row has to wait.

use crate::framework::node::stateful_in;
use crate::*;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// Rows leave in order, so a key that falls silent holds up all others. It gets so many rows for each step.
const MOST_HELD: usize = 100_000;

/// Takes some columns and, if `keyed`, the keys. Yields the columns once for each horizon, as they are in the key's row
/// that far ahead.
pub struct Lead {
    horizons: Vec<usize>,
    fields: Vec<Field>,
    keyed: bool,
    state: Held,
}

#[derive(Serialize, Deserialize)]
struct Held {
    /// From the row `dropped` on.
    columns: Vec<Column>,
    dropped: usize,
    /// The key of each row that is not yet yielded.
    keys: VecDeque<Symbol>,
    /// The numbers of those rows, for each key.
    by_key: IndexMap<Symbol, VecDeque<usize>, foldhash::fast::RandomState>,
}

impl Lead {
    /// `fields` are the columns that it takes.
    pub fn new(horizons: &[usize], fields: &[Field], keyed: bool) -> Self {
        let columns = fields.iter().map(|field| field.column(0)).collect();
        let state = Held { columns, dropped: 0, keys: VecDeque::new(), by_key: IndexMap::default() };
        Self { horizons: horizons.to_vec(), fields: fields.to_vec(), keyed, state }
    }

    fn outputs(&self) -> Vec<Column> {
        self.horizons.iter().flat_map(|_| &self.fields).map(|field| field.column(0)).collect()
    }

    /// Yields the oldest rows that have what they wait for, and any beyond `most_held`.
    fn release(&mut self, most_held: usize, outputs: &mut [Column]) {
        let (Held { columns, dropped, keys, by_key }, longest) = (&mut self.state, self.horizons.iter().max());
        while let Some(key) =
            keys.front().filter(|&key| keys.len() > most_held || Some(&(by_key[key].len() - 1)) >= longest)
        {
            for (&horizon, outputs) in self.horizons.iter().zip(outputs.chunks_mut(columns.len())) {
                for (output, column) in outputs.iter_mut().zip(&*columns) {
                    match by_key[key].get(horizon) {
                        Some(row) => output.extend_from(column, row - *dropped..row - *dropped + 1),
                        None => output.push_missing(1),
                    }
                }
            }
            by_key[key].pop_front();
            if by_key[key].is_empty() {
                by_key.swap_remove(key);
            }
            keys.pop_front();
        }
        let done = columns[0].len() - keys.len();
        if done > keys.len() + 64 {
            columns.iter_mut().for_each(|column| *column = column.slice(done..column.len()));
            *dropped += done;
        }
    }
}

impl Node for Lead {
    fn step(&mut self, input: &Batch, _: &mut Meter) -> Result<Batch> {
        let (mut outputs, keys) = (self.outputs(), input.columns.last().filter(|_| self.keyed));
        for row in 0..input.rows {
            let (held, key) = (&mut self.state, keys.map(|keys| keys.symbol(row)).unwrap_or_default());
            held.by_key.entry(key.clone()).or_default().push_back(held.dropped + held.columns[0].len());
            held.keys.push_back(key);
            held.columns.iter_mut().zip(&input.columns).for_each(|(held, new)| held.extend_from(new, row..row + 1));
            self.release(
                if self.keyed { MOST_HELD * self.horizons.iter().fold(1, |a, &b| b.max(a)) } else { usize::MAX },
                &mut outputs,
            );
        }
        Ok(Batch::new(outputs))
    }

    fn finish(&mut self, limit: usize, _: &mut Meter) -> Result<Batch> {
        let mut outputs = self.outputs();
        self.release(self.state.keys.len().saturating_sub(limit), &mut outputs);
        Ok(Batch::new(outputs))
    }
}

stateful_in!(Lead, state);
