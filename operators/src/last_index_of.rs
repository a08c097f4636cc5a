//! `last_index_of`: the second function of the ESHT paper (section 4.2).

use crate::*;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many rows ago the current symbol last occurred.
///
/// Yields `distance`, which is 0 for a symbol's first occurrence and missing for a missing input.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {}

impl Config for Keys {
    const NAME: &str = "last_index_of";
    const GROUP: Group = Group::LabelGenerators;
    const ACCEPTS: &[Type] = &[Type::Symbol, Type::Number, Type::Text];
    const EXAMPLE: &str = r#"
[nodes.symbol]
type = "random_symbols"
alphabet = 4

[nodes.example]
type = "last_index_of"
input = "symbol"
"#;
}

const MAX_SYMBOLS: usize = 10_000_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct LastIndexOf {}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Seen {
    rows: u64,
    last_row: IndexMap<Symbol, u64, foldhash::fast::RandomState>,
}

impl Operator for LastIndexOf {
    type Config = Keys;
    type State = Seen;

    fn plan(_: &Keys, context: &Context) -> Result<Shape> {
        context.single_input()?;
        Ok(Shape::new([Field::new("distance", Type::Number)]))
    }

    fn build(_: &Keys, _: &Context) -> Result<Self> {
        Ok(Self {})
    }

    fn start(&self) -> Seen {
        Seen::default()
    }

    fn step(&self, seen: &mut Seen, step: Step) -> Result<()> {
        let labels = step.outputs[0].numbers_mut();
        for row in step.rows {
            let symbol = step.inputs[0].symbol(row);
            seen.rows += 1;
            labels.push(match symbol.is_empty() {
                true => f64::NAN,
                false => seen.last_row.insert(symbol, seen.rows).map_or(0, |last| seen.rows - last) as f64,
            });
            if seen.last_row.len() > MAX_SYMBOLS {
                return Err(Error::new(format!("there are more than {MAX_SYMBOLS} distinct symbols to remember")));
            }
            step.meter.row(1);
        }
        Ok(())
    }
}
