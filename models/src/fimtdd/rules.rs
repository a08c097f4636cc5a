//! A tree as nested rules, for people to read.

use super::{Node, Test, Tree};

/// One node of a tree.
#[derive(Clone, Copy, Debug)]
pub struct Rule<'a> {
    /// The root has depth 0.
    pub depth: usize,
    /// The parent's test and the answer that leads here; `None` at the root.
    pub condition: Option<(Test, bool)>,
    /// At a leaf: the mean of each output, and the rows that it is taken over.
    pub leaf: Option<(&'a [f64], u64)>,
}

impl Tree {
    /// Every node that takes part in predictions, each before its children.
    pub fn rules(&self) -> impl Iterator<Item = Rule<'_>> {
        let mut waiting = vec![(0, 0, None)];
        std::iter::from_fn(move || {
            let (mut id, depth, condition) = waiting.pop()?;
            while let Node::Contest(contest) = &self.nodes[id as usize] {
                id = contest.leader();
            }
            let mut leaf = None;
            match &self.nodes[id as usize] {
                Node::Inner(inner) => waiting.extend(
                    [false, true].map(|side| (inner.children[usize::from(side)], depth + 1, Some((inner.test, side)))),
                ),
                Node::Leaf(node) => leaf = Some(node.mean()),
                Node::Contest(_) | Node::Free => {}
            }
            Some(Rule { depth, condition, leaf })
        })
    }
}
