//! `count_labels`: a tree as a bag of labels.

use crate::*;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Counts how often each label occurs in a tree: the baseline that ignores all structure.
///
/// Yields `counts`, a vector with a place for each label, in the order in which they first occur.
#[serde_inline_default]
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CountLabels {
    /// How many labels get a place. Frequent labels come early, and later ones are not counted.
    #[serde_inline_default(4096)]
    #[schemars(range(min = 1, max = 100_000))]
    labels: usize,
    /// Yields ln(1 + count), which keeps large trees from outweighing small ones.
    #[serde_inline_default(false)]
    logarithm: bool,
}

impl Config for CountLabels {
    const NAME: &str = "count_labels";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Tree];
    const EXAMPLE: &str = r#"
[nodes.trees]
type = "random_trees"
rows = 100

[nodes.example]
type = "count_labels"
input = "trees"
labels = 10
"#;
}

impl Operator for CountLabels {
    type Config = Self;
    type State = IndexSet<Symbol, foldhash::fast::RandomState>;
    const LEARNS: bool = true;

    fn plan(keys: &Self, context: &Context) -> Result<Shape> {
        context.single_input()?;
        Ok(Shape { cost: 1000.0 + keys.labels as f64, ..Shape::new([Field::vector("counts", keys.labels)]) })
    }

    fn build(keys: &Self, _: &Context) -> Result<Self> {
        Ok(keys.clone())
    }

    fn start(&self) -> Self::State {
        IndexSet::default()
    }

    fn step(&self, known: &mut Self::State, step: Step) -> Result<()> {
        for tree in &step.inputs[0].trees()[step.rows] {
            let (values, mut nodes) = (&mut step.outputs[0].vectors_mut().values, 0);
            let start = values.len();
            values.resize(start + self.labels, if tree.is_some() { 0.0 } else { f32::NAN });
            if let Some(Tree { forest, root }) = tree {
                forest.walk(*root, |visit| {
                    let Visit::Enter(node) = visit else { return };
                    let (label, has_room) = (forest.label(node), !step.frozen && known.len() < self.labels);
                    let place =
                        known.get_index_of(label).or_else(|| has_room.then(|| known.insert_full(label.clone()).0));
                    place.into_iter().for_each(|place| values[start + place] += 1.0);
                    nodes += 1;
                });
            }
            if self.logarithm {
                let counts = values[start..][..known.len()].iter_mut().filter(|count| **count > 0.0);
                counts.for_each(|count| *count = libm::log1pf(*count));
            }
            step.meter.row(nodes);
        }
        Ok(())
    }
}
