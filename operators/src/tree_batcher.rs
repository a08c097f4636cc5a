//! `tree_batcher`: many trees in one forest, so that an encoder can share its work among them.

use crate::*;
use resflow_models::forest::Packer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;
use std::sync::Arc;
use std::time::Duration;

/// Holds trees back until they fill a batch, which is ordered by height and stores equal subtrees once.
///
/// Yields `tree`, the same trees in the same order. It changes no result, and makes `deep_tesn` many times faster.
#[serde_inline_default]
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct TreeBatcher {
    /// A batch is full at this many distinct subtrees, or at four times as many trees.
    #[serde_inline_default(8192)]
    #[schemars(range(min = 1, max = 100_000_000))]
    nodes: usize,
    /// On live input, a tree waits no longer than this many milliseconds.
    #[serde_inline_default(50)]
    #[schemars(range(max = 86_400_000))]
    deadline_ms: u64,
}

impl Config for TreeBatcher {
    const NAME: &str = "tree_batcher";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Tree];
    const EXAMPLE: &str = r#"
[nodes.trees]
type = "random_trees"
rows = 100

[nodes.example]
type = "tree_batcher"
input = "trees"
nodes = 200
"#;
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Gathered {
    packer: Packer,
    roots: Vec<Option<u32>>,
}

impl TreeBatcher {
    fn flush(&self, gathered: &mut Gathered, output: &mut Column) {
        let Gathered { packer, mut roots } = std::mem::replace(gathered, self.start());
        let forest = Arc::new(packer.finish(roots.iter_mut().flatten()).forest);
        output.trees_mut().extend(roots.into_iter().map(|root| Some(Tree { root: root?, forest: forest.clone() })));
    }
}

impl Operator for TreeBatcher {
    type Config = Self;
    type State = Gathered;

    fn plan(keys: &Self, context: &Context) -> Result<Shape> {
        let trees = Field { name: "tree".to_owned(), ..context.single_input()?.derived(Origin::All) };
        let deadline = Some(Duration::from_millis(keys.deadline_ms));
        Ok(Shape { cost: 2000.0, ignores_keys: true, deadline, ..Shape::new([trees]) })
    }

    fn build(keys: &Self, _: &Context) -> Result<Self> {
        Ok(keys.clone())
    }

    fn start(&self) -> Gathered {
        Gathered { packer: Packer::new(true), roots: Vec::new() }
    }

    fn step(&self, gathered: &mut Gathered, step: Step) -> Result<()> {
        for tree in &step.inputs[0].trees()[step.rows] {
            gathered.roots.push(tree.as_ref().map(|tree| gathered.packer.add(&tree.forest, tree.root)));
            if gathered.packer.nodes() >= self.nodes || gathered.roots.len() >= 4 * self.nodes {
                self.flush(gathered, &mut step.outputs[0]);
            }
            step.meter.row(1);
        }
        Ok(())
    }

    fn finish(&self, gathered: &mut Gathered, step: Step) -> Result<()> {
        self.flush(gathered, &mut step.outputs[0]);
        Ok(())
    }
}
