//! `series`: the classic test series of reservoir computing.

use crate::shared::draws::Draws;
use crate::*;
use resflow_models::series::System;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// A standard test series, from a random start and past its transient.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// Which one.
    kind: Kind,
    /// How many rows.
    #[serde_inline_default(1000)]
    rows: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// Yields `x`, with a delay of 17 and a row for each unit of time.
    MackeyGlass,
    /// Yields `x`, `y` and `z`, with a row for each 0.02 of time. A Lyapunov time is 55.2 rows.
    Lorenz,
    /// NARMA-10. Yields the input `u`, and `y`, which follows from the inputs up to this row's.
    Narma,
}

impl Config for Keys {
    const NAME: &str = "series";
    const GROUP: Group = Group::Sources;
    const ACCEPTS: &[Type] = &[];
    const EXAMPLE: &str = r#"
[nodes.example]
type = "series"
kind = "lorenz"
"#;
}

pub(crate) struct Series((Draws, System));

impl Source for Series {
    type Config = Keys;
    type Position = (Draws, System);

    fn open(keys: &Keys, context: &Context) -> Result<(Self, Shape)> {
        let seed = !context.seed;
        let (system, names) = match keys.kind {
            Kind::MackeyGlass => (System::mackey_glass(seed), &["x"][..]),
            Kind::Lorenz => (System::lorenz(seed), &["x", "y", "z"][..]),
            Kind::Narma => (System::narma(seed), &["u", "y"][..]),
        };
        let listing = if names.len() == 1 { Listing::Main } else { Listing::Listed };
        let fields = names.iter().map(|&name| Field { listing, ..Field::new(name, Type::Number) });
        Ok((Self((Draws::new(context, keys.rows), system)), Shape { cost: 200.0, ..Shape::new(fields) }))
    }

    fn pull(&mut self, pull: Pull) -> Result<Option<usize>> {
        let (draws, system) = &mut self.0;
        Ok(draws.take(pull.limit, |_, random| {
            pull.outputs
                .iter_mut()
                .zip(system.next(random))
                .for_each(|(output, value)| output.numbers_mut().push(value));
            pull.meter.row(100);
        }))
    }

    fn position(&self) -> Self::Position {
        self.0.clone()
    }

    fn seek(&mut self, position: Self::Position) -> Result<()> {
        self.0 = position;
        Ok(())
    }

    fn progress(&self) -> Option<f64> {
        self.0.0.progress()
    }
}
