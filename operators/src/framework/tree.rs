//! The value of a tree column, and how trees are put together.

use super::{Symbol, write_number};
pub use resflow_models::forest::{Attribute, Forest, Visit};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// One tree of a forest, which the rows of a batch share. It is stored without the rest of the forest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Forest", into = "Forest")]
pub struct Tree {
    /// Where its nodes are.
    pub forest: Arc<Forest>,
    /// Its root.
    pub root: u32,
}

impl From<Forest> for Tree {
    /// The tree whose root is the last node.
    fn from(forest: Forest) -> Self {
        Self { root: forest.len().saturating_sub(1) as u32, forest: Arc::new(forest) }
    }
}

impl From<Tree> for Forest {
    fn from(tree: Tree) -> Self {
        tree.forest.extract(tree.root)
    }
}

impl Tree {
    /// Appends it as an s-expression, such as `(a :length 1.5 (b) (c))`.
    pub(super) fn write_text(&self, text: &mut String) {
        let write_word = |word: &str, text: &mut String| {
            let is_special = |letter: char| letter.is_ascii_whitespace() || "()\"".contains(letter);
            if word.is_empty() || word == "$" || word.starts_with(':') || word.contains(is_special) {
                text.push_str(&serde_json::Value::from(word).to_string());
            } else {
                text.push_str(word);
            }
        };
        self.forest.walk(self.root, |visit| match visit {
            Visit::Enter(node) => {
                text.push_str(if node == self.root { "(" } else { " (" });
                write_word(self.forest.label(node), text);
                for (name, value) in self.forest.attributes(node) {
                    text.push_str(" :");
                    write_word(name, text);
                    text.push(' ');
                    write_number(*value, text);
                }
            }
            Visit::Leave(_) => text.push(')'),
        });
    }
}

/// Builds the trees of one batch from the top down, as a parser meets their nodes.
#[derive(Default)]
pub struct TreeBuilder {
    forest: Forest,
    /// The nodes that are open: each one's label, and where its children and its attributes start.
    path: Vec<(Symbol, usize, usize)>,
    children: Vec<u32>,
    attributes: Vec<Attribute>,
    roots: Vec<Option<u32>>,
}

impl TreeBuilder {
    /// The label of a node that has none.
    pub const BLANK: &str = "_";

    /// Starts a node inside the one that is open.
    #[inline]
    pub fn open(&mut self, label: impl Into<Symbol>) {
        self.path.push((label.into(), self.children.len(), self.attributes.len()));
    }

    /// Gives the open node another label, and returns the one that it had.
    pub fn relabel(&mut self, label: impl Into<Symbol>) -> Symbol {
        self.path.last_mut().map(|open| std::mem::replace(&mut open.0, label.into())).unwrap_or_default()
    }

    /// Gives the open node a named number, unless that is missing or infinite.
    pub fn attribute(&mut self, name: impl Into<Symbol>, value: f64) {
        if value.is_finite() {
            self.attributes.push((name.into(), value.clamp(-1e38, 1e38) as f32));
        }
    }

    /// Ends the open node.
    #[inline]
    pub fn close(&mut self) {
        if let Some((label, children, attributes)) = self.path.pop() {
            let node = self.forest.add(label, self.children.drain(children..), self.attributes.drain(attributes..));
            self.children.push(node);
        }
    }

    /// Adds a node without children.
    pub fn leaf(&mut self, label: impl Into<Symbol>) {
        self.open(label);
        self.close();
    }

    /// Adds a node whose children are the last `count` nodes that were ended.
    pub fn above(&mut self, label: impl Into<Symbol>, count: usize) {
        self.path.push((label.into(), self.children.len() - count, self.attributes.len()));
        self.close();
    }

    /// How many nodes are open.
    #[inline]
    pub fn depth(&self) -> usize {
        self.path.len()
    }

    /// The nodes so far.
    pub fn nodes(&self) -> usize {
        self.forest.len()
    }

    /// Drops a tree that was begun.
    pub fn abandon(&mut self) {
        self.path.clear();
        self.children.clear();
        self.attributes.clear();
    }

    /// Ends a row, with the tree that was just ended, or else with a missing value.
    pub fn end_row(&mut self) {
        self.roots.push(self.children.pop());
        self.abandon();
    }

    /// Moves the rows to a column.
    pub fn finish(&mut self, column: &mut Vec<Option<Tree>>) {
        let forest = Arc::new(std::mem::take(&mut self.forest));
        column.extend(self.roots.drain(..).map(|root| Some(Tree { root: root?, forest: forest.clone() })));
    }
}
