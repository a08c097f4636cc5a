//! One state for each key.

use super::{Batch, Error, Facts, Result, Symbol};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A stream without keys has one state, under the empty key.
#[derive(Serialize, Deserialize)]
pub(super) struct States<S> {
    keyed: bool,
    by_key: IndexMap<Symbol, S, foldhash::fast::RandomState>,
    /// What a new key starts from, when a model that was learned without keys is used with them.
    template: Option<S>,
}

impl<S: Clone> States<S> {
    pub(super) fn new(keyed: bool) -> Self {
        Self { keyed, by_key: IndexMap::default(), template: None }
    }

    #[inline]
    pub(super) fn of(&mut self, key: &Symbol, start: impl FnOnce() -> S) -> &mut S {
        let index = if self.keyed { self.by_key.get_index_of(key) } else { (!self.by_key.is_empty()).then_some(0) };
        let index = index.unwrap_or_else(|| {
            let key = if self.keyed { key.clone() } else { Symbol::default() };
            self.by_key.insert_full(key, self.template.clone().unwrap_or_else(start)).0
        });
        &mut self.by_key[index]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Symbol, &S)> {
        self.by_key.iter()
    }

    pub(super) fn nth(&mut self, index: usize) -> Option<(&Symbol, &mut S)> {
        self.by_key.get_index_mut(index)
    }

    pub(super) fn adopt(&mut self, mut stored: Self) -> Result<()> {
        match (stored.keyed, self.keyed) {
            (true, false) => return Err(Error::new("it holds a model for each key, but this stream has no `by`")),
            (false, true) => self.template = stored.by_key.pop().map(|(_, state)| state),
            _ => *self = stored,
        }
        Ok(())
    }

    /// The sum of each fact over all keys.
    pub(super) fn facts(&self, of: impl Fn(&S) -> Vec<(&'static str, f64)>) -> Facts {
        let mut facts = Facts::new();
        for (name, value) in self.by_key.values().flat_map(of) {
            *facts.entry(name.to_owned()).or_default() += value;
        }
        facts
    }
}

/// Cuts a batch into runs of rows with the same key, which is in the last column if `keyed`.
pub(super) fn runs(batch: &Batch, keyed: bool) -> impl Iterator<Item = (Symbol, Range<usize>)> {
    let (keys, mut start) = (batch.columns.last().filter(|_| keyed), 0);
    let key = move |row| keys.map_or_else(Symbol::default, |keys| keys.symbol(row));
    std::iter::from_fn(move || {
        let current = (start < batch.rows).then(|| key(start))?;
        let end = keys.and_then(|_| (start + 1..batch.rows).find(|&row| key(row) != current)).unwrap_or(batch.rows);
        Some((current, std::mem::replace(&mut start, end)..end))
    })
}
