//! One state for each key.

use super::{Batch, Column, Context, Error, Facts, Result, Symbol};
use crate::Fact;
use indexmap::IndexMap;
use indexmap::map::RawEntryApiV1;
use serde::{Deserialize, Serialize};
use std::hash::BuildHasher;
use std::ops::Range;

/// The runs whose states are fetched together.
pub(super) const GROUP: usize = 64;

/// What keeps the keys of an endless stream from filling the memory.
#[derive(Clone, Copy, Debug)]
pub struct KeyLimits {
    /// A key that has been absent for so many rows of the stream starts afresh.
    pub expire: Option<u64>,
    /// More keys than this are an error.
    pub most: usize,
}

impl Default for KeyLimits {
    fn default() -> Self {
        Self { expire: None, most: 1_000_000 }
    }
}

/// A stream without keys has one state, under the empty key.
#[derive(Serialize, Deserialize)]
pub(super) struct States<S> {
    keyed: bool,
    /// Each state, and the rows of the stream up to the key's latest.
    by_key: IndexMap<Symbol, (S, u64), foldhash::fast::RandomState>,
    /// What a new key starts from, when a model that was learned without keys is used with them.
    template: Option<S>,
    /// The rows of the stream before the current batch.
    rows: u64,
    /// At so many keys, the expired ones are dropped.
    sweep_at: usize,
    #[serde(skip)]
    limits: KeyLimits,
}

impl<S: Clone> States<S> {
    pub(super) fn new(keyed: bool, limits: KeyLimits) -> Self {
        Self { keyed, by_key: IndexMap::default(), template: None, rows: 0, sweep_at: 0, limits }
    }

    /// The state for a run of the current batch.
    #[inline]
    pub(super) fn of(&mut self, run: &Run, start: impl FnOnce() -> S) -> Result<&mut S> {
        let (now, expire) = (self.rows + run.rows.start as u64, self.limits.expire.filter(|_| self.keyed));
        let known =
            if self.keyed { self.by_key.get_index_of(&run.key) } else { (!self.by_key.is_empty()).then_some(0) };
        let index = match known {
            Some(index) if expire.is_none_or(|expire| now - self.by_key[index].1 < expire) => index,
            _ => self.admit(&run.key, now, start)?,
        };
        let (state, latest) = &mut self.by_key[index];
        *latest = self.rows + run.rows.end as u64;
        Ok(state)
    }

    #[cold]
    fn admit(&mut self, key: &Symbol, now: u64, start: impl FnOnce() -> S) -> Result<usize> {
        let KeyLimits { expire, most } = self.limits;
        if let Some(expire) = expire.filter(|_| self.by_key.len() >= self.sweep_at.min(most)) {
            self.by_key.retain(|_, (_, latest)| now - *latest < expire);
            self.sweep_at = 16 + self.by_key.len() * 5 / 4;
        }
        if self.keyed && self.by_key.len() >= most && !self.by_key.contains_key(key) {
            let help = "raise `max_keys` beside `by`, or drop idle keys with `expire`".to_owned();
            return Err(Error::new(format!("there are more than {most} keys; `{key}` is one too many")).help(help));
        }
        let key = if self.keyed { key.clone() } else { Symbol::default() };
        Ok(self.by_key.insert_full(key, (self.template.clone().unwrap_or_else(start), now)).0)
    }

    /// Brings the states of a [`GROUP`] of runs into the cache. With many keys each lies somewhere else in memory, and
    /// in these short loops the CPU waits for them side by side. `touch` adds up a value from each cache line.
    #[inline]
    pub(super) fn fetch(&self, runs: &[Run], touch: impl Fn(&S) -> f32) {
        if self.by_key.len() > 4 * GROUP {
            let (mut hashes, mut states) = ([0; GROUP], [None; GROUP]);
            hashes.iter_mut().zip(runs).for_each(|(hash, run)| *hash = self.by_key.hasher().hash_one(&run.key));
            // The first state with the same hash is nearly always the one, and needs no wait for its key.
            let first = |hash| self.by_key.raw_entry_v1().from_hash(hash, |_| true);
            states.iter_mut().zip(&hashes[..runs.len()]).for_each(|(state, &hash)| *state = first(hash));
            std::hint::black_box(
                states.iter().flatten().map(|(key, entry)| key.len() as u64 ^ entry.1).fold(0, u64::max),
            );
            std::hint::black_box(states.iter().flatten().map(|(_, entry)| touch(&entry.0)).sum::<f32>());
        }
    }

    /// To be called after each batch.
    pub(super) fn pass(&mut self, batch: &Batch) {
        self.rows += batch.rows as u64;
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Symbol, &S)> {
        self.by_key.iter().map(|(key, entry)| (key, &entry.0))
    }

    pub(super) fn keys(&self) -> usize {
        if self.keyed { self.by_key.len() } else { 0 }
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = (Symbol, S)> {
        self.by_key.into_iter().map(|(key, entry)| (key, entry.0))
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut S> {
        self.by_key.values_mut().map(|entry| &mut entry.0)
    }

    pub(super) fn nth(&mut self, index: usize) -> Option<(&Symbol, &mut S)> {
        self.by_key.get_index_mut(index).map(|(key, entry)| (key, &mut entry.0))
    }

    pub(super) fn adopt(&mut self, mut stored: Self) -> Result<()> {
        match (stored.keyed, self.keyed) {
            (true, false) => return Err(Error::new("it holds a model for each key, but this stream has no `by`")),
            (false, true) => self.template = stored.by_key.pop().map(|(_, entry)| entry.0),
            _ => *self = Self { limits: self.limits, ..stored },
        }
        Ok(())
    }

    /// Each fact over all keys.
    pub(super) fn facts(&self, of: impl Fn(&S) -> Vec<Fact>) -> Facts {
        let mut facts = Facts::new();
        for Fact { name, value, adds_up } in self.iter().flat_map(|entry| of(entry.1)) {
            let total = facts.entry(name.to_owned()).or_default();
            *total = if adds_up { *total + value } else { total.max(value) };
        }
        facts
    }
}

/// Consecutive rows of one key.
pub(super) struct Run {
    pub(super) key: Symbol,
    pub(super) rows: Range<usize>,
    /// If this is a single row that only brings a label: the number of the row that the label is for.
    pub(super) label_for: Option<u64>,
}

/// Cuts a batch into runs. Unless `by_key`, all rows count as one key's.
pub(super) fn runs(batch: &Batch, context: &Context, by_key: bool) -> Vec<Run> {
    let mut from_end = batch.columns.iter().rev().map(|column| &**column);
    let keys = context.keyed.then(|| from_end.next()).flatten().filter(|_| by_key);
    let marks = context.label_rows.and_then(|_| from_end.next()).map(Column::numbers);
    if keys.is_none() && marks.is_none() {
        return vec![Run { key: Symbol::default(), rows: 0..batch.rows, label_for: None }];
    }
    let mut runs: Vec<Run> = Vec::with_capacity(batch.rows);
    for row in 0..batch.rows {
        let label_for = marks.map(|marks| marks[row]).filter(|mark| !mark.is_nan()).map(|mark| mark as u64);
        let same_key = row > 0
            && keys.is_none_or(|keys| match keys {
                Column::Numbers(keys) => keys[row].to_bits() == keys[row - 1].to_bits(),
                _ => keys.symbols()[row] == keys.symbols()[row - 1],
            });
        match runs.last_mut() {
            Some(run) if same_key && label_for.or(run.label_for).is_none() => run.rows.end += 1,
            _ => runs.push(Run {
                key: keys.map(|keys| keys.symbol(row)).unwrap_or_default(),
                rows: row..row + 1,
                label_for,
            }),
        }
    }
    runs
}
