//! Several plans as one, in which the nodes that they have in common run once.

use crate::pipeline::{ColumnId, Maker, PlannedNode};
use crate::runtime::schedule;
use crate::{Field, Plan};
use indexmap::IndexMap;
use resflow_operators::{Context, Role};
use xxhash_rust::xxh3::xxh3_64;

/// Nodes with the same identity yield the same rows.
pub(super) type Identity = u64;

/// The places of `last` and of the nodes that it depends on, in the order of the plan.
pub(super) fn needed_by(plan: &Plan, last: usize) -> Vec<usize> {
    let mut needed = vec![false; last + 1];
    needed[last] = true;
    for index in (0..=last).rev() {
        if needed[index] {
            plan.nodes[index].inputs.iter().for_each(|id| needed[id.node] = true);
        }
    }
    (0..=last).filter(|&index| needed[index]).collect()
}

/// The identities of `last` and of the nodes that it depends on, by their places in the plan.
pub(super) fn identities(plan: &Plan, last: usize) -> IndexMap<usize, Identity> {
    let mut identities = IndexMap::new();
    for index in needed_by(plan, last) {
        let node = &plan.nodes[index];
        let PlannedNode { kind, settings, shape, scoring, .. } = node;
        let inputs: Vec<_> = node.inputs.iter().map(|id| (identities[&id.node], id.column)).collect();
        let stamp = |path: &std::path::Path| path.metadata().ok().map(|found| (found.len(), found.modified().ok()));
        let files: Vec<_> = shape.reads.iter().map(|path| (path.canonicalize().ok(), stamp(path))).collect();
        let model = node.stored.as_ref().map(|(model, place)| (model.checksum, place));
        let given = if let Maker::Fed(Some(given)) = &plan.makers[index] { given.hash() } else { 0 };
        let context = Context { threads: 0, ..node.context.clone() };
        let all = (kind, settings, context, &shape.outputs, scoring, inputs, files, model, given);
        identities.insert(index, xxh3_64(format!("{all:?}").as_bytes()));
    }
    identities
}

/// A plan that grows by one scored run at a time. It writes and saves nothing.
#[derive(Default)]
pub(super) struct Merged {
    /// The first plan, without its nodes.
    shell: Option<Plan>,
    /// Each node with the identities of its inputs' nodes.
    nodes: IndexMap<Identity, (PlannedNode, Maker, Vec<Identity>)>,
}

impl Merged {
    /// Adds what a scorer needs, and returns the name of its score. With `keep`, the scorer's inputs are collected too,
    /// as `NAME 0`, `NAME 1` and so on.
    pub(super) fn add(&mut self, mut plan: Plan, scorer: usize, keep: bool) -> String {
        let identities = identities(&plan, scorer);
        let (own, name) = (identities[&scorer], identities[&scorer].to_string());
        let parents = |node: &PlannedNode| node.inputs.iter().map(|id| identities[&id.node]).collect();
        let collector = keep.then(|| {
            let inputs = plan.nodes[scorer].inputs.clone();
            let fields = inputs
                .iter()
                .zip(0..)
                .map(|(&id, place)| Field { name: format!("{name} {place}"), ..plan.field(id).clone() });
            let context = Context { inputs: fields.collect(), ..Context::default() };
            let node = PlannedNode { role: Role::Sink, inputs, context, ..PlannedNode::default() };
            (node, Maker::Collector, parents(&plan.nodes[scorer]))
        });
        plan.pace.batch = Some(schedule::batch_rows(&plan));
        let all = std::mem::take(&mut plan.nodes).into_iter().zip(std::mem::take(&mut plan.makers)).enumerate();
        for (index, (mut node, maker)) in all.filter(|entry| identities.contains_key(&entry.0)) {
            node.context.saved = false;
            if index == scorer {
                node.name.clone_from(&name);
            }
            if self.shell.is_some() {
                // Its place is in another plan's texts.
                node.written = Default::default();
            }
            let parents = parents(&node);
            self.nodes.entry(identities[&index]).or_insert((node, maker, parents));
        }
        self.nodes.extend(collector.map(|collector| (!own, collector)));
        self.shell.get_or_insert(Plan { savings: Vec::new(), rollouts: Vec::new(), ..plan });
        name
    }

    pub(super) fn finish(mut self) -> Option<Plan> {
        self.nodes.sort_by_key(|_, entry| entry.0.role != Role::Source);
        let (places, mut plan) = (indexmap::IndexSet::<Identity>::from_iter(self.nodes.keys().copied()), self.shell?);
        for (mut node, maker, parents) in self.nodes.into_values() {
            let moved = |(id, parent): (&ColumnId, _)| Some(ColumnId { node: places.get_index_of(parent)?, ..*id });
            node.inputs = node.inputs.iter().zip(&parents).map(moved).collect::<Option<_>>()?;
            plan.nodes.push(node);
            plan.makers.push(maker);
        }
        Some(plan)
    }
}
