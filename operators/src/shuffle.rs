//! `shuffle`: the same rows in a random order.

use crate::*;
use resflow_models::random::Random;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Puts rows in a random order, as a file that is sorted by class needs before it is split or learned online.
///
/// It starts a new stream, and yields each input under its name.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The most rows to hold. A longer input is shuffled in blocks of this many.
    #[serde_inline_default(1_000_000)]
    #[schemars(range(min = 1))]
    buffer: usize,
}

impl Config for Keys {
    const NAME: &str = "shuffle";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = Type::ALL;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"

[nodes.example]
type = "shuffle"
input = "data.*"
buffer = 300
"#;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Shuffle {
    buffer: usize,
    inputs: Vec<Field>,
    seed: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Held {
    columns: Vec<Column>,
    /// The rows that are not yet drawn.
    left: Vec<usize>,
    random: Random,
}

impl Held {
    fn draw(&mut self, count: usize, outputs: &mut [Column]) {
        for _ in 0..count.min(self.left.len()) {
            let row = self.left.swap_remove(self.random.below(self.left.len()));
            outputs.iter_mut().zip(&self.columns).for_each(|(output, held)| output.extend_from(held, row..row + 1));
        }
    }
}

impl Operator for Shuffle {
    type Config = Keys;
    type State = Held;

    fn plan(_: &Keys, context: &Context) -> Result<Shape> {
        Ok(Shape::carrying(&context.inputs))
    }

    fn build(keys: &Keys, context: &Context) -> Result<Self> {
        Ok(Self { buffer: keys.buffer, inputs: context.inputs.clone(), seed: context.seed })
    }

    fn start(&self) -> Held {
        let columns = self.inputs.iter().map(|input| input.column(0)).collect();
        Held { columns, left: Vec::new(), random: Random::new(self.seed) }
    }

    fn step(&self, held: &mut Held, step: Step) -> Result<()> {
        for row in step.rows {
            held.columns.iter_mut().zip(step.inputs).for_each(|(held, input)| held.extend_from(input, row..row + 1));
            held.left.push(held.left.len());
            if held.left.len() == self.buffer {
                held.draw(self.buffer, step.outputs);
                held.columns = self.start().columns;
            }
        }
        Ok(())
    }

    fn finish(&self, held: &mut Held, step: Step) -> Result<()> {
        held.draw(step.rows.len(), step.outputs);
        Ok(())
    }
}
