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
        let draw = |_| self.left.swap_remove(self.random.below(self.left.len()));
        let rows: Vec<_> = (0..count).map(draw).collect();
        outputs.iter_mut().zip(&self.columns).for_each(|(output, held)| output.gather(held, &rows));
        if self.left.is_empty() {
            self.columns.iter_mut().for_each(|held| held.keep_last(0));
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
        let mut rest = step.rows;
        while !rest.is_empty() {
            let rows = rest.start..rest.end.min(rest.start + self.buffer - held.left.len());
            held.columns.iter_mut().zip(step.inputs).for_each(|(held, input)| held.extend_from(input, rows.clone()));
            held.left.extend(held.left.len()..held.left.len() + rows.len());
            if held.left.len() == self.buffer {
                held.draw(self.buffer, step.outputs);
            }
            rest.start = rows.end;
        }
        Ok(())
    }

    fn finish(&self, held: &mut Held, step: Step) -> Result<()> {
        held.draw(step.rows.len().min(held.left.len()), step.outputs);
        Ok(())
    }
}
