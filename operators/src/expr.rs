//! `expr`: a column from a formula.

use crate::shared::formula::{self, Memory, Program};
use crate::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Computes a number or a symbol from a formula: a function to be learned, or a feature.
///
/// Yields `value`. Names in the formula are references; `x[-1]` is the row before, and `previous` the formula's own last
/// value. Only a formula that names no column needs `input`, to say whose rows it is for.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// Such as `(previous + bit) % 2` or `if(data.load > 2 * data.load[-24], 'high', 'usual')`.
    formula: String,
    /// What `previous` is until the formula has had a value.
    #[serde_inline_default(SymbolText::Number(0.0))]
    initial: SymbolText,
}

impl Config for Keys {
    const NAME: &str = "expr";
    const GROUP: Group = Group::LabelGenerators;
    const ACCEPTS: &[Type] = Type::ALL;
    const EXAMPLE: &str = r#"
[nodes.bit]
type = "random_symbols"

[nodes.example]
type = "expr"
formula = "sum(bit[-4..0]) % 2 + 0.1 * normal()"
"#;

    fn references(&self) -> Result<Vec<Reference>> {
        formula::references(&self.formula)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Expr {
    program: Program,
}

impl Operator for Expr {
    type Config = Keys;
    type State = Memory;

    fn plan(keys: &Keys, context: &Context) -> Result<Shape> {
        let program = Self::build(keys, context)?.program;
        Ok(Shape { cost: program.cost(), draws: program.draws(), ..Shape::new([program.field().clone()]) })
    }

    fn build(keys: &Keys, context: &Context) -> Result<Self> {
        Ok(Self { program: formula::compile(&keys.formula, &keys.initial, context)? })
    }

    fn start(&self) -> Memory {
        self.program.start()
    }

    fn step(&self, memory: &mut Memory, step: Step) -> Result<()> {
        self.program.run(memory, step.inputs, step.rows, (step.scratch.get(), step.meter), |_, numbers, symbols| {
            match &mut step.outputs[0] {
                Column::Numbers(output) => output.extend_from_slice(numbers),
                output => output.symbols_mut().extend_from_slice(symbols),
            }
        });
        Ok(())
    }
}
