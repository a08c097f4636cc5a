//! `id`: labels that arrive later, on rows of their own.

use crate::framework::node::{decode, encode};
use crate::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

/// Rows that wait for their labels, by their number in the stream.
#[derive(Serialize, Deserialize)]
pub(in crate::framework) struct Unlabelled<T>(BTreeMap<u64, T>);

impl<T> Default for Unlabelled<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Unlabelled<T> {
    /// Returns the oldest row if more than `within` rows have passed since.
    fn expired(&mut self, now: u64, within: u64) -> Option<T> {
        self.0.first_entry().filter(|oldest| now - oldest.key() > within).map(|oldest| oldest.remove())
    }

    pub(in crate::framework) fn add(&mut self, row: u64, within: u64, waiting: T) {
        while self.expired(row, within).is_some() {}
        self.0.insert(row, waiting);
    }

    pub(in crate::framework) fn take(&mut self, row: u64) -> Option<T> {
        self.0.remove(&row)
    }
}

/// Takes the ids, the targets and, if there are any, the keys. Yields for each row the number of the row that it is the label of,
/// and the keys, where a label has that of its row.
pub struct MatchIds {
    within: u64,
    targets: usize,
    state: Waiting,
}

#[derive(Default, Serialize, Deserialize)]
struct Waiting {
    rows: u64,
    expired: u64,
    /// Each row's id and key.
    by_row: Unlabelled<[Symbol; 2]>,
    #[serde(skip)]
    by_id: HashMap<Symbol, u64, foldhash::fast::RandomState>,
}

impl MatchIds {
    /// A label must come `within` so many rows.
    pub fn new(within: u64, targets: usize) -> Self {
        Self { within, targets, state: Waiting::default() }
    }
}

impl Node for MatchIds {
    fn step(&mut self, input: &Batch, _: &mut Meter) -> Result<Batch> {
        let (Waiting { rows, expired, by_row, by_id }, mut marks, mut keys) = (&mut self.state, Vec::new(), Vec::new());
        for row in 0..input.rows {
            while let Some([id, _]) = by_row.expired(*rows, self.within) {
                by_id.remove(&id);
                *expired += 1;
            }
            let [id, mut key] = [0, 1 + self.targets]
                .map(|column| input.columns.get(column).map(|own| own.symbol(row)).unwrap_or_default());
            // Only a row without a label waits, and only one with a label can end the wait.
            let has_label = input.columns[1..=self.targets].iter().any(|target| !target.is_missing(row));
            let waiting = by_id.remove(&id);
            let own = waiting.and_then(|waiting| by_row.take(waiting));
            let waiting = waiting.filter(|_| has_label || self.targets == 0);
            if let Some([_, own]) = own.filter(|_| waiting.is_some()) {
                key = own;
            } else if !id.is_empty() && !has_label {
                by_id.insert(id.clone(), *rows);
                by_row.add(*rows, self.within, [id, key.clone()]);
            }
            marks.push(waiting.map_or(f64::NAN, |waiting| waiting as f64));
            keys.push(key);
            *rows += 1;
        }
        Ok(Batch::new([Column::Numbers(marks), Column::Symbols(keys)]))
    }
}

impl Stateful for MatchIds {
    fn save(&mut self, _: Extent) -> Result<Vec<u8>> {
        encode(&self.state)
    }

    fn restore(&mut self, _: Extent, bytes: &[u8]) -> Result<()> {
        self.state = decode(bytes)?;
        self.state.by_id = self.state.by_row.0.iter().map(|(&row, [id, _])| (id.clone(), row)).collect();
        Ok(())
    }

    fn report(&self) -> Report {
        let facts = [("still_waiting", self.state.by_id.len() as f64), ("waited_in_vain", self.state.expired as f64)];
        Report { facts: facts.map(|(name, value)| (name.to_owned(), value)).into(), ..Report::default() }
    }
}
