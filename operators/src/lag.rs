//! `lag`: values from earlier rows.

use crate::shared::history::History;
use crate::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;
use std::num::NonZeroUsize;

/// The inputs as they were some rows earlier. This is how a past target becomes an input.
///
/// Yields a column for each input, under its name, and missing until there is such a row. With several steps the
/// names end in the step, as in `load_24`.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// How many rows earlier.
    #[serde_inline_default(OneOrMany::One(NonZeroUsize::MIN))]
    steps: OneOrMany<NonZeroUsize>,
}

impl Keys {
    fn steps(&self) -> Vec<usize> {
        self.steps.iter().map(|steps| steps.get()).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

impl Config for Keys {
    const NAME: &str = "lag";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = Type::ALL;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"

[nodes.example]
type = "lag"
input = ["data.y", "data.x1"]
steps = [1, 24]
"#;

    fn age(&self) -> usize {
        self.steps().into_iter().min().unwrap_or(0)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Lag {
    steps: Vec<usize>,
    inputs: Vec<Field>,
}

impl Operator for Lag {
    type Config = Keys;
    type State = Vec<History>;

    fn plan(keys: &Keys, context: &Context) -> Result<Shape> {
        let (steps, mut outputs) = (keys.steps(), Vec::new());
        for (index, input) in context.inputs.iter().enumerate() {
            for step in &steps {
                Shape::check_memory(*step as f64 * 16.0 * input.width as f64, "steps")?;
                let name = if steps.len() == 1 { input.name.clone() } else { format!("{}_{step}", input.name) };
                outputs.push(Field { name, ..input.derived(Origin::Input(index)) });
            }
        }
        let bytes = context.inputs.iter().map(|input| 20.0 + 4.0 * input.width as f64).sum::<f64>();
        Ok(Shape { memory_for_a_key: bytes * (8 + 2 * steps.iter().max().unwrap_or(&0)) as f64, ..Shape::new(outputs) })
    }

    fn build(keys: &Keys, context: &Context) -> Result<Self> {
        Ok(Self { steps: keys.steps(), inputs: context.inputs.clone() })
    }

    fn start(&self) -> Vec<History> {
        self.inputs.iter().map(History::new).collect()
    }

    fn touch(&self, histories: &Vec<History>) -> f32 {
        histories.iter().map(History::touch).sum()
    }

    fn step(&self, histories: &mut Vec<History>, step: Step) -> Result<()> {
        let longest = self.steps.iter().copied().max().unwrap_or(0);
        let mut outputs = step.outputs.iter_mut();
        for (history, input) in histories.iter_mut().zip(step.inputs) {
            let new = history.extend(input, step.rows.clone(), longest);
            for (&steps, output) in self.steps.iter().zip(&mut outputs) {
                let earlier = new.start.saturating_sub(steps)..new.end.saturating_sub(steps);
                if earlier.len() < new.len() {
                    output.push_missing(new.len() - earlier.len());
                }
                output.extend_from(history.rows(), earlier);
            }
        }
        Ok(())
    }
}
