//! Trees in flat arrays. Nothing here recurses, so depth is limited only by memory.

use compact_str::CompactString;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A named number on a node.
pub type Attribute = (CompactString, f32);

/// Labelled nodes, each after its children. Trees may share subtrees.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Forest {
    labels: Vec<CompactString>,
    /// For each node, where its children and its attributes end.
    ends: Vec<[u32; 2]>,
    children: Vec<u32>,
    attributes: Vec<Attribute>,
}

/// A step of a depth-first walk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Visit {
    /// Before the node's children.
    Enter(u32),
    /// After them.
    Leave(u32),
}

impl Forest {
    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Whether it has no nodes.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// Appends a node above earlier ones, and returns its number.
    #[inline]
    pub fn add(
        &mut self,
        label: CompactString,
        children: impl IntoIterator<Item = u32>,
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> u32 {
        self.labels.push(label);
        self.children.extend(children);
        self.attributes.extend(attributes);
        self.ends.push([self.children.len() as u32, self.attributes.len() as u32]);
        self.labels.len() as u32 - 1
    }

    #[inline]
    fn range(&self, node: u32, part: usize) -> Range<usize> {
        let start = node.checked_sub(1).map_or(0, |before| self.ends[before as usize][part]);
        start as usize..self.ends[node as usize][part] as usize
    }

    /// A node's label.
    #[inline]
    pub fn label(&self, node: u32) -> &CompactString {
        &self.labels[node as usize]
    }

    /// A node's children, in order.
    #[inline]
    pub fn children(&self, node: u32) -> &[u32] {
        &self.children[self.range(node, 0)]
    }

    /// A node's attributes.
    #[inline]
    pub fn attributes(&self, node: u32) -> &[Attribute] {
        &self.attributes[self.range(node, 1)]
    }

    /// Walks the tree under `root`. A shared subtree is visited wherever it occurs.
    #[inline]
    pub fn walk(&self, root: u32, mut visit: impl FnMut(Visit)) {
        let mut path = vec![(root, self.children(root).iter())];
        visit(Visit::Enter(root));
        while let Some((node, rest)) = path.last_mut() {
            if let Some(&child) = rest.next() {
                visit(Visit::Enter(child));
                path.push((child, self.children(child).iter()));
            } else {
                visit(Visit::Leave(*node));
                path.pop();
            }
        }
    }

    /// Calls `make` for each node from the leaves up, with what it returned for the node's children.
    #[inline]
    fn fold(&self, root: u32, mut make: impl FnMut(u32, &mut [u32]) -> u32) -> u32 {
        let mut made = Vec::new();
        self.walk(root, |visit| {
            if let Visit::Leave(node) = visit {
                let first = made.len() - self.children(node).len();
                let own = make(node, &mut made[first..]);
                made.truncate(first);
                made.push(own);
            }
        });
        made[0]
    }

    /// The tree under `root` alone. Its root is the last node.
    pub fn extract(&self, root: u32) -> Self {
        let mut tree = Self::default();
        self.fold(root, |node, children| {
            tree.add(self.label(node).clone(), children.iter().copied(), self.attributes(node).iter().cloned())
        });
        tree
    }
}

/// Gathers trees so that equal subtrees are stored once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Packer {
    ordered: bool,
    forest: Forest,
    /// A 128-bit hash of each node's whole subtree, which stands for it.
    contents: IndexSet<[u64; 2], foldhash::fast::RandomState>,
    heights: Vec<u32>,
}

/// Distinct subtrees, ordered by height.
pub struct Packed {
    /// The nodes.
    pub forest: Forest,
    /// The nodes of each height, from the leaves up.
    pub levels: Vec<Range<usize>>,
}

impl Packer {
    /// Unless `ordered`, children are sorted by their content. Trees that differ only in order then become one, and
    /// the order of a sum over children does not depend on what else was packed.
    pub fn new(ordered: bool) -> Self {
        Self { ordered, forest: Forest::default(), contents: IndexSet::default(), heights: Vec::new() }
    }

    /// The distinct subtrees so far.
    pub fn nodes(&self) -> usize {
        self.forest.len()
    }

    /// Takes in the tree under `root`, and returns a number for [`Packer::finish`]. Equal trees get the same.
    pub fn add(&mut self, source: &Forest, root: u32) -> u32 {
        let mut bytes = Vec::new();
        source.fold(root, |node, children| {
            let (label, attributes) = (source.label(node), source.attributes(node));
            if !self.ordered {
                children.sort_unstable_by_key(|&child| self.contents[child as usize]);
            }
            // 0xFF is in no text, so it ends each one.
            bytes.clear();
            bytes.extend((children.len() as u32).to_le_bytes());
            for half in children.iter().flat_map(|&child| self.contents[child as usize]) {
                bytes.extend(half.to_le_bytes());
            }
            bytes.extend_from_slice(label.as_bytes());
            for (name, value) in attributes {
                bytes.extend([&[0xFF][..], &value.to_le_bytes(), name.as_bytes()].into_iter().flatten());
            }
            let content = xxhash_rust::xxh3::xxh3_128(&bytes);
            let (index, is_new) = self.contents.insert_full([content as u64, (content >> 64) as u64]);
            if is_new {
                self.heights.push(children.iter().map(|&child| self.heights[child as usize] + 1).max().unwrap_or(0));
                self.forest.add(label.clone(), children.iter().copied(), attributes.iter().cloned());
            }
            index as u32
        })
    }

    /// Orders the nodes by height, and turns what [`Packer::add`] returned into their new numbers.
    pub fn finish<'a>(self, roots: impl IntoIterator<Item = &'a mut u32>) -> Packed {
        let height = |node: &u32| self.heights[*node as usize];
        let mut order: Vec<u32> = (0..self.nodes() as u32).collect();
        order.sort_by_key(height);
        let (mut forest, mut places, mut levels) = (Forest::default(), vec![0; order.len()], Vec::new());
        for level in order.chunk_by(|a, b| height(a) == height(b)) {
            levels.push(forest.len()..forest.len() + level.len());
            for &node in level {
                let children = self.forest.children(node).iter().map(|&child| places[child as usize]);
                let attributes = self.forest.attributes(node).iter().cloned();
                places[node as usize] = forest.add(self.forest.label(node).clone(), children, attributes);
            }
        }
        roots.into_iter().for_each(|root| *root = places[*root as usize]);
        Packed { forest, levels }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// a(b, c), a(c, b) and a(b, c) again.
    fn pack(ordered: bool) -> (Packed, [u32; 3]) {
        let (mut forest, mut packer) = (Forest::default(), Packer::new(ordered));
        let mut roots = [["b", "c"], ["c", "b"], ["b", "c"]].map(|leaves| {
            let leaves = leaves.map(|label| forest.add(label.into(), [], []));
            let root = forest.add("a".into(), leaves, []);
            packer.add(&forest, root)
        });
        (packer.finish(&mut roots), roots)
    }

    #[test]
    fn equal_subtrees_are_stored_once_by_height() {
        let (packed, roots) = pack(true);
        assert_eq!((packed.levels, roots), (vec![0..2, 2..4], [2, 3, 2]));
        assert_eq!(packed.forest.children(3), [1, 0]);
        assert_eq!(pack(false).1, [2, 2, 2]);
    }
}
