//! What each column depends on. This is how a label is kept from leaking into its own prediction.

use super::ColumnId;
use super::planner::Planner;
use super::selecting::Selected;
use resflow_operators::{Field, Origin, Protocol, Shape};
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

impl Planner<'_> {
    pub(crate) fn lineage(&self, id: ColumnId) -> &Lineage {
        &self.nodes[id.node].lineage[id.column]
    }

    /// Of each output of the node that is being added, which trails its inputs by `trail` rows. Only a learner has
    /// targets.
    pub(super) fn lineages(
        &self,
        shape: &Shape,
        [inputs, targets]: [&[Selected]; 2],
        trail: usize,
        protocol: &Protocol,
        fingerprint: u64,
    ) -> Vec<Lineage> {
        let is_learner = shape.outputs.iter().any(|field| field.prediction.is_some());
        let lineage = |(column, field): (usize, &Field)| {
            let parents: Vec<_> = match &field.origin {
                Origin::Carried(input) => return self.lineage(inputs[*input].id).clone().in_new_stream(),
                Origin::Input(input) => vec![&inputs[*input]],
                Origin::Inputs(some) => some.iter().map(|&input| &inputs[input]).collect(),
                Origin::All | Origin::Label => inputs.iter().collect(),
            };
            let released = if field.origin == Origin::Label { protocol.delay } else { protocol.unreleased() };
            let parents = parents.iter().map(|input| (input.id, age(input.age.saturating_add(trail))));
            let parents: Vec<_> = parents.chain(targets.iter().map(|target| (target.id, age(released)))).collect();
            match self.derive(ColumnId { node: self.nodes.len(), column }, &parents, fingerprint) {
                lineage if shape.new_stream => lineage.in_new_stream(),
                lineage if is_learner => lineage.in_own_terms(),
                lineage => lineage,
            }
        };
        shape.outputs.iter().enumerate().map(lineage).collect()
    }

    /// The lineage of a column that is computed from `parents`, with random weights of the fingerprint `own`.
    pub(crate) fn derive(&self, id: ColumnId, parents: &[(ColumnId, isize)], own: u64) -> Lineage {
        let mut lineage = Lineage::new(id, parents.iter().map(|&(parent, age)| (self.lineage(parent), age)));
        let upstream =
            parents.iter().map(|parent| self.lineage(parent.0).fingerprint).filter(|&fingerprint| fingerprint != 0);
        lineage.fingerprint =
            upstream.fold(own, |all, next| xxhash_rust::xxh3::xxh3_64_with_seed(&next.to_le_bytes(), all));
        lineage
    }
}
