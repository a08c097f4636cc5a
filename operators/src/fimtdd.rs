//! `fimtdd`: the incremental model tree.

use crate::*;
use resflow_models::example::{Task, padded};
use resflow_models::fimtdd::{LeafModel, Rule, Settings, Test, Tree, Visit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// A Hoeffding tree with models in its leaves and drift detection (FIMT-DD), for numbers and for classes.
///
/// It needs no scaling of its inputs, and takes symbols and missing values as they come. Several targets get a tree
/// each.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// How a leaf predicts.
    #[serde_inline_default(Leaf::Adaptive)]
    leaf: Leaf,
    /// The rows that a leaf sees between attempts to split.
    #[serde_inline_default(200)]
    #[schemars(range(min = 1, max = 100_000))]
    grace_period: usize,
    /// The δ of the Hoeffding bound: the accepted chance of splitting on the wrong feature.
    #[serde_inline_default(1e-7)]
    #[schemars(extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))]
    delta: f64,
    /// Once the bound is below this, the best split is taken however close the second best is.
    #[serde_inline_default(0.1)]
    #[schemars(range(min = 0.005))]
    tie_threshold: f64,
    /// Leaves at this depth are not split.
    #[serde_inline_default(64)]
    max_depth: usize,
    /// Whether inner nodes watch for drift and grow alternate subtrees.
    #[serde_inline_default(true)]
    drift_detection: bool,
    /// The megabytes that one tree may use. By default 32, or more for over 400 features.
    #[schemars(extend("exclusiveMinimum" = 0))]
    memory_mb: Option<f64>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Leaf {
    /// A mean or a linear model, whichever has done better lately.
    Adaptive,
    /// The mean, or the share of each class.
    Mean,
    /// A linear model, as published.
    Linear,
    /// The target of the most similar recent row; a mean where that proves to be noise.
    Nearest,
}

impl Config for Keys {
    const NAME: &str = "fimtdd";
    const GROUP: Group = Group::Learners;
    const ACCEPTS: &[Type] = Type::FEATURES;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"
rows = 3000

[nodes.example]
type = "fimtdd"
input = "data.*"
target = "data.y"
"#;
}

impl Keys {
    fn settings(&self, layout: &Layout, task: Task) -> Result<Settings> {
        let Self { grace_period, delta, tie_threshold, max_depth, drift_detection, .. } = *self;
        let leaf = match self.leaf {
            Leaf::Adaptive => LeafModel::Adaptive,
            Leaf::Mean => LeafModel::Mean,
            Leaf::Linear => LeafModel::Linear,
            Leaf::Nearest => LeafModel::Nearest,
        };
        let (width, symbols) = (padded(layout.values()), layout.symbols());
        let mut settings = Settings {
            task,
            width,
            symbols,
            leaf,
            grace_period,
            delta,
            tie_threshold,
            max_depth,
            drift_detection,
            memory: 0,
        };
        let least = 4 * settings.leaf_bytes();
        Shape::check_memory(least as f64, "input")?;
        settings.memory = self.memory_mb.map_or((16 * least).max(32_000_000), |megabytes| (megabytes * 1e6) as usize);
        if settings.memory < least {
            let message = format!("a tree on these inputs needs at least {:.2} MB", least as f64 / 1e6 + 0.005);
            return Err(Error::new(message).at("memory_mb"));
        }
        Ok(settings)
    }
}

/// The settings of each target's tree.
#[derive(Serialize, Deserialize)]
pub(crate) struct Fimtdd {
    trees: Vec<Settings>,
}

impl Learner for Fimtdd {
    type Config = Keys;
    type Model = Vec<Tree>;
    type Scratch = Vec<Visit>;

    fn plan(keys: &Keys, layout: &Layout) -> Result<Shape> {
        let trees = Self::build(keys, layout, 0)?.trees;
        let memory_for_a_key = trees.iter().map(|tree| tree.memory as f64).sum();
        Ok(Shape {
            cost: trees.len() as f64 * (150.0 + 4.0 * layout.values() as f64),
            memory_for_a_key,
            ..Shape::default()
        })
    }

    fn build(keys: &Keys, layout: &Layout, _: u64) -> Result<Self> {
        Ok(Self { trees: layout.tasks().map(|task| keys.settings(layout, task)).collect::<Result<_>>()? })
    }

    fn start(&self) -> Vec<Tree> {
        self.trees.iter().map(Tree::new).collect()
    }

    #[inline]
    fn predict(&self, trees: &mut Vec<Tree>, row: Row, visits: &mut Vec<Visit>, answers: &mut [Vec<f64>]) -> usize {
        visits.resize_with(trees.len(), Visit::default);
        let mut work = 0;
        for (((settings, tree), visit), answer) in self.trees.iter().zip(trees).zip(visits).zip(answers) {
            answer.extend(tree.predict(settings, row.features, visit).iter().copied());
            if settings.task == Task::Classification {
                as_shares(answer);
            }
            work += std::mem::take(&mut visit.work);
        }
        work
    }

    #[inline]
    fn learn(&self, trees: &mut Vec<Tree>, row: Row, visits: &mut Vec<Visit>, labels: &[f64]) -> usize {
        let mut work = 0;
        for (((settings, tree), visit), &label) in self.trees.iter().zip(trees).zip(visits).zip(labels) {
            if !label.is_nan() {
                let alarms = tree.events().alarms;
                tree.learn(settings, row.features, label, visit);
                visit.alarmed |= tree.events().alarms > alarms;
                work += std::mem::take(&mut visit.work);
            }
        }
        work
    }

    #[inline]
    fn has_alarm(&self, visits: &mut Vec<Visit>) -> bool {
        visits.iter_mut().fold(false, |any, visit| any | std::mem::take(&mut visit.alarmed))
    }

    fn facts(&self, trees: &Vec<Tree>) -> Vec<Fact> {
        let facts = |tree: &Tree| {
            let (leaves, events) = (tree.rules().filter(|rule| rule.leaf.is_some()).count(), tree.events());
            [
                Fact::count("leaves", leaves as u64),
                Fact::count("drift_alarms", events.alarms),
                Fact::count("replaced_subtrees", events.replacements),
                Fact::count("bytes", tree.bytes() as u64),
            ]
        };
        trees.iter().flat_map(facts).collect()
    }

    fn describe(&self, trees: &Vec<Tree>, layout: &Layout, encoder: &Encoder) -> Vec<String> {
        let mut lines = Vec::new();
        for (target, (tree, field)) in trees.iter().zip(layout.targets()).enumerate() {
            lines.extend(tree.rules().map(|Rule { depth, condition, leaf }| {
                let condition = match condition {
                    Some((test, passes)) => format!("if {}", describe_test(test, passes, layout, encoder)),
                    None => format!("{}, after {} rows", field.name, tree.events().rows),
                };
                let answer = leaf.map(|(means, rows)| {
                    let best = encoder.classes(target).iter().zip(means).max_by(|a, b| a.1.total_cmp(b.1));
                    match best {
                        Some((class, share)) => format!(": {class:?} in {:.0}% of {rows} rows", 100.0 * share),
                        None => format!(": mean {} of {rows} rows", means.first().map_or(0.0, |&mean| mean as f32)),
                    }
                });
                format!("{}{condition}{}", "  ".repeat(depth), answer.unwrap_or_default())
            }));
        }
        lines
    }
}

fn describe_test(test: Test, passes: bool, layout: &Layout, encoder: &Encoder) -> String {
    match test {
        Test::AtMost { feature, cut, .. } => {
            let (name, origin) = (layout.value_name(feature as usize), encoder.origin(feature as usize));
            let cut = if origin == 0.0 { cut.to_string() } else { (origin + f64::from(cut)).to_string() };
            format!("{name} {} {cut}", if passes { "<=" } else { ">" })
        }
        Test::Is { column, symbol } => {
            let symbol = encoder.symbol(column as usize, symbol).cloned().unwrap_or_default();
            format!("{} {} {symbol:?}", layout.symbol_name(column as usize), if passes { "==" } else { "!=" })
        }
    }
}
