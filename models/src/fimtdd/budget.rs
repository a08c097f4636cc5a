//! The memory budget.
//!
//! Nearly all of a tree's memory is the rows and sums with which leaves look for splits. When it runs out, the leaves
//! with the least recent error go to sleep: they drop those, but still predict and still learn. Leaves are ranked
//! again from time to time, so the memory follows the error. The nodes themselves may take half of the budget; then
//! the tree stops growing until a drift frees a subtree.

use super::{Leaf, Node, Settings, Tree};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Budget {
    used: Footprint,
    /// The row count at which sleeping leaves get another chance.
    next_review: Option<u64>,
}

/// Bytes that a leaf always needs, and bytes that it gives up in sleep.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Footprint {
    pub(super) fixed: usize,
    pub(super) search: usize,
}

impl Budget {
    /// Brings the account up to date with the leaf's size.
    #[inline]
    pub(super) fn charge(&mut self, leaf: &mut Leaf) {
        self.refund(leaf);
        leaf.charged = leaf.footprint();
        self.used.fixed += leaf.charged.fixed;
        self.used.search += leaf.charged.search;
    }

    #[inline]
    pub(super) fn refund(&mut self, leaf: &Leaf) {
        self.used.fixed -= leaf.charged.fixed;
        self.used.search -= leaf.charged.search;
    }

    pub(super) fn used(&self) -> usize {
        self.used.fixed + self.used.search
    }

    pub(super) fn may_grow(&self, settings: &Settings) -> bool {
        self.used.fixed < settings.memory / 2
    }
}

impl Tree {
    #[inline(always)]
    pub(super) fn keep_to_budget(&mut self, settings: &Settings) {
        let overdrawn = self.budget.used() > settings.memory && self.budget.used.search > 0;
        if overdrawn || self.budget.next_review == Some(self.events.rows) {
            self.review(settings);
        }
    }

    #[cold]
    fn review(&mut self, settings: &Settings) {
        let mut leaves: Vec<&mut Leaf> = Vec::new();
        for node in &mut self.nodes {
            if let Node::Leaf(leaf) = node {
                leaves.push(leaf);
            }
        }
        leaves.sort_by(|a, b| b.promise.total_cmp(&a.promise));
        // A fifth stays free, so that the next review is far off.
        let mut room = settings.memory.saturating_sub(self.budget.used.fixed) / 5 * 4;
        self.budget.next_review = Some(self.events.rows + (20 * leaves.len() as u64).max(5000));
        for leaf in leaves {
            let need = leaf.charged.search.max(settings.leaf_bytes() / 4);
            leaf.set_awake(need <= room);
            room = room.saturating_sub(need);
            leaf.promise /= 2.0;
            self.budget.charge(leaf);
        }
    }
}
