//! What is known of a trial before it runs.

use super::merge::{self, Identity};
use super::selection;
use crate::{Plan, Result};
use std::path::PathBuf;

/// Trials share a job if they have at least this part of their cost in common.
const WORTH_SHARING: f64 = 0.1;
/// How many keys there are is not known yet.
const ASSUMED_KEYS: f64 = 1e4;

pub(super) struct Sketch {
    /// Of each node in turn. The last is the scorer.
    pub(super) nodes: Vec<Identity>,
    /// How many of those it takes to be worth sharing.
    common: usize,
    pub(super) bytes: f64,
    /// [`selection::division`].
    pub(super) division: Result<u64>,
    pub(super) reads: Vec<PathBuf>,
}

impl Sketch {
    pub(super) fn new(plan: &Plan, scorer: usize) -> Self {
        let identities = merge::identities(plan, scorer);
        let nodes = identities.keys().map(|&index| &plan.nodes[index]);
        let mut rest = WORTH_SHARING * nodes.clone().map(|node| node.shape.cost).sum::<f64>();
        let common = 1 + nodes.clone().take_while(|node| (rest -= node.shape.cost, rest > 0.0).1).count();
        let bytes = nodes.map(|node| {
            node.shape.memory + node.shape.memory_for_a_key * if node.context.keyed { ASSUMED_KEYS } else { 1.0 }
        });
        Self {
            bytes: bytes.sum(),
            common: common.min(identities.len()),
            nodes: identities.into_values().collect(),
            division: selection::division(plan, scorer),
            reads: plan.nodes.iter().flat_map(|node| node.shape.reads.clone()).collect(),
        }
    }

    /// The first nodes, by which it joins other trials.
    pub(super) fn start(&self) -> &[Identity] {
        &self.nodes[..self.common]
    }
}
