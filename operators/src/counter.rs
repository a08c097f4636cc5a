//! `counter`: the first function of the ESHT paper (section 4.1).

use crate::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Counts the symbols since the last zero.
///
/// Yields `count`. A missing input has a missing count, and is not counted.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// With 1, each symbol has the count so far and a zero has 0. With 2, a zero has the count of the symbols that it
    /// ends, and all others have 0.
    #[serde_inline_default(1)]
    #[schemars(range(min = 1, max = 2))]
    option: u8,
    /// The symbol that counts as zero.
    #[serde_inline_default(SymbolText::Text("0".into()))]
    zero: SymbolText,
}

impl Config for Keys {
    const NAME: &str = "counter";
    const GROUP: Group = Group::LabelGenerators;
    const ACCEPTS: &[Type] = &[Type::Symbol, Type::Number];
    const EXAMPLE: &str = r#"
[nodes.symbol]
type = "random_symbols"

[nodes.example]
type = "counter"
input = "symbol"
option = 2
"#;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Counter {
    zero: Symbol,
    only_at_zero: bool,
}

impl Operator for Counter {
    type Config = Keys;
    type State = u64;

    fn plan(_: &Keys, context: &Context) -> Result<Shape> {
        context.single_input()?;
        Ok(Shape::new([Field::new("count", Type::Number)]))
    }

    fn build(keys: &Keys, _: &Context) -> Result<Self> {
        Ok(Self { zero: keys.zero.symbol(), only_at_zero: keys.option == 2 })
    }

    fn start(&self) -> u64 {
        0
    }

    fn step(&self, count: &mut u64, step: Step) -> Result<()> {
        let labels = step.outputs[0].numbers_mut();
        for row in step.rows {
            let symbol = step.inputs[0].symbol(row);
            if symbol.is_empty() {
                labels.push(f64::NAN);
            } else {
                let is_zero = symbol == self.zero;
                let before = std::mem::replace(count, if is_zero { 0 } else { *count + 1 });
                labels.push(if self.only_at_zero { before * u64::from(is_zero) } else { *count } as f64);
            }
            step.meter.row(1);
        }
        Ok(())
    }
}
