//! FIMT-DD: Ikonomovska, Gama and Džeroski, "Learning model trees from evolving data streams" (2011).
//!
//! A leaf is split where the standard deviation of the target falls most,
//!
//! ```text
//! SDR = sd(S) − |L|/|S| sd(L) − |R|/|S| sd(R)
//! ```
//!
//! once the Hoeffding bound ε = √(ln(1/δ) / 2n) shows that the best feature beats the second best
//! (second / best < 1 − ε), or is so small that the choice does not matter. Classes are learned as one-hot targets, for
//! which sd is the root of the Gini impurity. Inner nodes watch their error with the Page-Hinkley test; an alarm grows
//! an alternate subtree, which replaces the node if it does better.

mod budget;
mod choice;
mod cuts;
mod drift;
mod kept;
mod leaf;
mod rules;
mod split;
#[cfg(test)]
mod tests;

pub use rules::Rule;
pub use split::Test;

use crate::example::{Features, Task};
use crate::page_hinkley::ErrorMonitor;
use crate::simd::*;
use choice::{Answers, Overall};
use drift::{Contest, Watch};
use leaf::Leaf;
use serde::{Deserialize, Serialize};

/// How a leaf predicts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeafModel {
    /// A mean or a linear model, whichever has had the smaller error lately.
    Adaptive,
    /// The mean of the leaf's targets.
    Mean,
    /// A linear model, as published.
    Linear,
    /// The target of the nearest row that the leaf keeps, or a mean where that proves to be noise.
    Nearest,
}

/// What a tree is told. It is passed to each call, so that many trees can share it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// Regression or classification.
    pub task: Task,
    /// The padded number of feature values.
    pub width: usize,
    /// The number of symbol features.
    pub symbols: usize,
    /// How leaves predict.
    pub leaf: LeafModel,
    /// The rows that a leaf sees between attempts to split.
    pub grace_period: usize,
    /// δ.
    pub delta: f64,
    /// The ε below which the best split is taken whatever the second best.
    pub tie_threshold: f64,
    /// Leaves at this depth are not split, which bounds the time for a row.
    pub max_depth: usize,
    /// Whether to detect drift and grow alternate subtrees.
    pub drift_detection: bool,
    /// The bytes that the tree may use.
    pub memory: usize,
}

impl Settings {
    /// The rows that a leaf keeps.
    fn kept_rows(&self) -> usize {
        self.grace_period.max(64)
    }

    /// About what one leaf takes while it looks for a split.
    pub fn leaf_bytes(&self) -> usize {
        self.kept_rows() * (4 * (self.width + self.symbols) + 8) + 16 * cuts::THRESHOLDS * self.width + 1024
    }
}

/// What has happened to a tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Events {
    /// Rows learned.
    pub rows: u64,
    /// Page-Hinkley alarms that started an alternate subtree.
    pub alarms: u64,
    /// Subtrees that gave way to their alternate.
    pub replacements: u64,
}

type NodeId = u32;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u8)] // A plain tag is quicker to test than one packed into `Test`.
enum Node {
    Inner(Inner),
    Leaf(Box<Leaf>),
    Contest(Box<Contest>),
    Free,
}

#[derive(Clone, Serialize, Deserialize)]
struct Inner {
    test: Test,
    /// For rows that fail the test, and for rows that pass it.
    children: [NodeId; 2],
    monitor: ErrorMonitor,
}

/// A model tree. Nodes live in one list, with the root first, so nothing about a tree is recursive.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tree {
    nodes: Vec<Node>,
    free: Vec<NodeId>,
    overall: Overall,
    budget: budget::Budget,
    events: Events,
}

/// One row's way through a tree. [`Tree::predict`] fills it and [`Tree::learn`] uses it up.
#[derive(Clone, Default)]
pub struct Visit {
    main: Route,
    challenger: Route,
    /// Multiply-adds, comparisons and nodes visited. The caller resets it.
    pub work: usize,
    /// Whether an alarm was raised. The caller sets and resets it.
    pub alarmed: bool,
}

#[derive(Clone, Default)]
struct Route {
    inner: Vec<NodeId>,
    leaf: NodeId,
    answers: Answers,
}

impl Tree {
    /// A single leaf that predicts zero.
    pub fn new(settings: &Settings) -> Self {
        let nodes = vec![Node::Leaf(Box::new(Leaf::new(settings)))];
        let (overall, budget, events) = (Overall::new(settings.task), Default::default(), Default::default());
        Self { nodes, free: Vec::new(), overall, budget, events }
    }

    /// The number to expect, or a score for each class.
    pub fn predict<'v>(&mut self, settings: &Settings, features: Features, visit: &'v mut Visit) -> &'v [f64] {
        visit.work += vectorized!(simd => self.descend(simd, settings, 0, features, &mut visit.main));
        visit.main.answers.chosen(settings.task)
    }

    /// Learns the label of the row that was last predicted with `visit`.
    pub fn learn(&mut self, settings: &Settings, features: Features, label: f64, visit: &mut Visit) {
        vectorized!(simd => self.learn_with(simd, settings, features, label, visit));
    }

    #[inline(always)]
    fn learn_with<S: Simd>(&mut self, simd: S, settings: &Settings, features: Features, label: f64, visit: &mut Visit) {
        let loss = settings.task.squared_error(label, visit.main.answers.chosen(settings.task));
        let watch = if settings.drift_detection { self.watch(&visit.main.inner, loss) } else { Watch::Quiet };
        self.overall.learn(settings, label, &visit.main.answers);
        visit.work += self.teach(simd, settings, features, label, &mut visit.main, 0);
        match watch {
            Watch::Quiet => {}
            Watch::Alarm(id) => self.start_contest(settings, id),
            Watch::Contest { depth, challenger } => {
                visit.work += self.descend(simd, settings, challenger, features, &mut visit.challenger);
                let rival_loss = settings.task.squared_error(label, visit.challenger.answers.chosen(settings.task));
                visit.work += self.teach(simd, settings, features, label, &mut visit.challenger, depth + 1);
                self.judge(visit.main.inner[depth], loss - rival_loss);
            }
        }
        self.events.rows += 1;
        self.keep_to_budget(settings);
    }

    /// Routes a row from `root` to its leaf, which answers. Returns the work done.
    #[inline(always)]
    fn descend<S: Simd>(
        &mut self,
        simd: S,
        settings: &Settings,
        root: NodeId,
        features: Features,
        route: &mut Route,
    ) -> usize {
        route.inner.clear();
        let mut id = root;
        loop {
            while let Node::Inner(inner) = &self.nodes[id as usize] {
                route.inner.push(id);
                id = inner.children[usize::from(inner.test.passes(features))];
            }
            let Node::Contest(contest) = &self.nodes[id as usize] else { break };
            route.inner.push(id);
            id = contest.leader();
        }
        route.leaf = id;
        let Node::Leaf(leaf) = &mut self.nodes[route.leaf as usize] else { unreachable!("a route ends in a leaf") };
        route.inner.len() + leaf.answer(simd, settings, &self.overall, features, &mut route.answers)
    }

    /// Lets the leaf at the end of `route` learn, and splits it if it is due. Returns the work done.
    #[inline(always)]
    fn teach<S: Simd>(
        &mut self,
        simd: S,
        settings: &Settings,
        features: Features,
        label: f64,
        route: &mut Route,
        root_depth: usize,
    ) -> usize {
        let Node::Leaf(leaf) = &mut self.nodes[route.leaf as usize] else { unreachable!("a route ends in a leaf") };
        let mut work = leaf.learn(simd, settings, features, label, &mut route.answers);
        if leaf.is_due(settings) {
            work += self.try_split(settings, route.leaf, root_depth + route.inner.len());
        } else {
            self.budget.charge(leaf);
        }
        work
    }

    #[inline(never)]
    fn try_split(&mut self, settings: &Settings, id: NodeId, depth: usize) -> usize {
        let Node::Leaf(leaf) = &mut self.nodes[id as usize] else { unreachable!("only leaves are split") };
        let (test, work) = leaf.find_split(
            settings,
            depth < settings.max_depth && self.budget.may_grow(settings),
            self.overall.is_exact(settings),
        );
        self.budget.charge(leaf);
        if let Some(test) = test {
            self.budget.refund(leaf);
            let children = leaf.divide(settings, test).map(|child| self.insert(child));
            self.nodes[id as usize] = Node::Inner(Inner { test, children, monitor: Default::default() });
        }
        work
    }

    fn vacancy(&mut self) -> NodeId {
        self.free.pop().unwrap_or_else(|| {
            self.nodes.push(Node::Free);
            self.nodes.len() as NodeId - 1
        })
    }

    fn insert(&mut self, mut leaf: Leaf) -> NodeId {
        self.budget.charge(&mut leaf);
        let id = self.vacancy();
        self.nodes[id as usize] = Node::Leaf(Box::new(leaf));
        id
    }

    /// Frees a subtree, with the alternates inside it.
    fn remove(&mut self, root: NodeId) {
        let mut doomed = vec![root];
        while let Some(id) = doomed.pop() {
            match std::mem::replace(&mut self.nodes[id as usize], Node::Free) {
                Node::Inner(inner) => doomed.extend(inner.children),
                Node::Contest(contest) => doomed.extend(contest.rivals),
                Node::Leaf(leaf) => self.budget.refund(&leaf),
                Node::Free => {}
            }
            self.free.push(id);
        }
    }

    /// What has happened so far.
    pub fn events(&self) -> Events {
        self.events
    }

    /// The memory in use, as the budget counts it.
    pub fn bytes(&self) -> usize {
        self.budget.used()
    }
}
