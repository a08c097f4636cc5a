//! `filter`: the rows for which a formula holds.

use crate::shared::formula::{self, Memory, Program};
use crate::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Keeps the rows for which a formula is true.
///
/// It starts a new stream, and yields each input under its name. A row for which the formula is missing is dropped.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The condition, written as for `expr`.
    formula: String,
}

impl Config for Keys {
    const NAME: &str = "filter";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = Type::ALL;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"

[nodes.example]
type = "filter"
input = "data.*"
formula = "data.x1 > 0.5 and data.x2 > data.x2[-1]"
"#;

    fn references(&self) -> Result<Vec<Reference>> {
        formula::references(&self.formula)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Filter {
    program: Program,
}

impl Operator for Filter {
    type Config = Keys;
    type State = Memory;

    fn plan(keys: &Keys, context: &Context) -> Result<Shape> {
        let (program, carried) = (Self::build(keys, context)?.program, context.inputs.len() - keys.references()?.len());
        if carried == 0 {
            return Err(Error::new("`filter` needs `input`, the columns to keep"));
        }
        if !program.is_number() {
            return Err(Error::new("this formula gives a symbol, and a condition is needed").at("formula"));
        }
        Ok(Shape { cost: program.cost(), draws: program.draws(), ..Shape::carrying(&context.inputs[..carried]) })
    }

    fn build(keys: &Keys, context: &Context) -> Result<Self> {
        Ok(Self { program: formula::compile(&keys.formula, &SymbolText::Number(0.0), context)? })
    }

    fn start(&self) -> Memory {
        self.program.start()
    }

    fn step(&self, memory: &mut Memory, step: Step) -> Result<()> {
        let (registers, kept) = step.scratch.get::<(_, Vec<usize>)>();
        self.program.run(memory, step.inputs, step.rows, (registers, step.meter), |rows, conditions, _| {
            // Without a branch, which would be guessed wrong for every other row.
            kept.resize(rows.len(), 0);
            let mut count = 0;
            for (row, condition) in rows.zip(conditions) {
                kept[count] = row;
                count += usize::from(condition.abs() > 0.0);
            }
            step.outputs.iter_mut().zip(step.inputs).for_each(|(output, input)| output.gather(input, &kept[..count]));
        });
        Ok(())
    }
}
