//! `random_trees`: labelled trees for examples and benchmarks.

use crate::shared::draws::Draws;
use crate::*;
use resflow_models::random::Random;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_inline_default::serde_inline_default;

/// Random trees whose class shows in their structure, and not in how often each label occurs.
///
/// Yields `tree` and `class`. Labels and classes are numbered from 0. In class c, three in four children have their
/// parent's label plus c + 1, modulo `labels`; all other labels are drawn uniformly.
#[serde_inline_default]
#[derive(Clone, Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// How many trees.
    #[serde_inline_default(1000)]
    rows: u64,
    /// The nodes in each.
    #[serde_inline_default(20)]
    #[schemars(range(min = 1, max = 10_000_000))]
    nodes: usize,
    /// The most children of a node. 1 gives chains.
    #[serde_inline_default(3)]
    #[schemars(range(min = 1))]
    degree: usize,
    /// How many labels there are. With very many, no subtree occurs twice.
    #[serde_inline_default(5)]
    #[schemars(range(min = 1, max = 1_000_000_000))]
    labels: usize,
    /// How many classes there are.
    #[serde_inline_default(2)]
    #[schemars(range(min = 1, max = 1000))]
    classes: usize,
}

impl Config for Keys {
    const NAME: &str = "random_trees";
    const GROUP: Group = Group::Sources;
    const ACCEPTS: &[Type] = &[];
    const EXAMPLE: &str = r#"
[nodes.example]
type = "random_trees"
rows = 100
"#;
}

impl Keys {
    fn draw(&self, class: usize, random: &mut Random, builder: &mut TreeBuilder) {
        // Each entry is an open node: its label, and the nodes and the children that are still to come under it.
        let (mut path, mut next) = (Vec::<[usize; 3]>::new(), Some((random.below(self.labels), self.nodes)));
        loop {
            if let Some((label, size)) = next.take() {
                builder.open(itoa::Buffer::new().format(label));
                path.push([label, size - 1, (1 + random.below(self.degree)).min(size - 1)]);
            }
            let Some([label, nodes, children]) = path.last_mut() else { return };
            if *children == 0 {
                builder.close();
                path.pop();
                continue;
            }
            let size = if *children == 1 { *nodes } else { 1 + random.below(2 * (*nodes - *children) / *children + 1) };
            let own = if random.below(4) > 0 { (*label + class + 1) % self.labels } else { random.below(self.labels) };
            (*nodes, *children, next) = (*nodes - size, *children - 1, Some((own, size)));
        }
    }
}

pub(crate) struct RandomTrees {
    keys: Keys,
    draws: Draws,
    builder: TreeBuilder,
}

impl Source for RandomTrees {
    type Config = Keys;
    type Position = Draws;

    fn open(keys: &Keys, context: &Context) -> Result<(Self, Shape)> {
        let fields =
            [Field::new("tree", Type::Tree), Field { listing: Listing::Listed, ..Field::new("class", Type::Symbol) }];
        let source =
            Self { keys: keys.clone(), draws: Draws::new(context, keys.rows), builder: TreeBuilder::default() };
        Ok((source, Shape { cost: 50.0 * keys.nodes as f64, ..Shape::new(fields) }))
    }

    fn pull(&mut self, pull: Pull) -> Result<Option<usize>> {
        let rows = self.draws.take(pull.limit.min(read_trees::BATCH_NODES.div_ceil(self.keys.nodes)), |_, random| {
            let class = random.below(self.keys.classes);
            self.keys.draw(class, random, &mut self.builder);
            self.builder.end_row();
            pull.outputs[1].symbols_mut().push(itoa::Buffer::new().format(class).into());
            pull.meter.row(self.keys.nodes);
        });
        self.builder.finish(pull.outputs[0].trees_mut());
        Ok(rows)
    }

    fn position(&self) -> Draws {
        self.draws.clone()
    }

    fn seek(&mut self, position: Draws) -> Result<()> {
        self.draws = position;
        Ok(())
    }

    fn progress(&self) -> Option<f64> {
        self.draws.progress()
    }
}
