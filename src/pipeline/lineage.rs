//! What each column depends on. This is how a label is kept from leaking into its own prediction.

use super::ColumnId;
use std::collections::BTreeMap;

#[derive(Clone)]
pub(crate) struct Lineage {
    /// The column itself or, if it was carried into a new stream, its original.
    pub(crate) identity: ColumnId,
    /// For each column that it depends on, itself included: how many rows old the newest value is that it uses. A
    /// value from a later row, as `known` takes it, has a negative age.
    ages: BTreeMap<ColumnId, isize>,
    /// Of the random weights behind it; 0 if there are none.
    pub(crate) fingerprint: u64,
}

/// A count of rows as an age.
pub(crate) fn age(rows: usize) -> isize {
    rows.try_into().unwrap_or(isize::MAX)
}

impl Lineage {
    /// A column that is computed from `parents`, each read some rows back.
    pub(crate) fn new<'a>(identity: ColumnId, parents: impl IntoIterator<Item = (&'a Self, isize)>) -> Self {
        let mut ages = BTreeMap::from([(identity, 0)]);
        for (parent, lag) in parents {
            for (&ancestor, age) in &parent.ages {
                let age = age.saturating_add(lag);
                ages.entry(ancestor).and_modify(|known| *known = age.min(*known)).or_insert(age);
            }
        }
        Self { identity, ages, fingerprint: 0 }
    }

    /// In a new stream, an earlier row is still earlier, but by how many rows is lost.
    pub(crate) fn in_new_stream(mut self) -> Self {
        self.ages.values_mut().for_each(|age| *age = 1.min(*age));
        self
    }

    /// A prediction means the same whatever random weights it was learned on.
    pub(crate) fn in_own_terms(self) -> Self {
        Self { fingerprint: 0, ..self }
    }

    /// Whether it uses a value of `other` that is under `rows` rows old.
    pub(crate) fn sees(&self, other: &Self, rows: isize) -> bool {
        self.ages.get(&other.identity).is_some_and(|&age| age < rows)
    }

    pub(crate) fn ancestors(&self) -> impl Iterator<Item = (ColumnId, isize)> {
        self.ages.iter().map(|(&column, &age)| (column, age))
    }
}
