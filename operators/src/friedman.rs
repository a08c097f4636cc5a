//! `friedman`: a standard regression stream, with optional drift.

use crate::shared::draws::Draws;
use crate::*;
use resflow_models::friedman;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Friedman's first problem: y = 10 sin(π x1 x2) + 20 (x3 − 0.5)² + 10 x4 + 5 x5 + noise.
///
/// Yields `x1`, `x2`, … uniform in [0, 1), and `y`. After a drift the same function reads x4, x5, x2, x1 and x3.
#[serde_inline_default]
#[derive(Clone, Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// How many features. Only the first five matter.
    #[serde_inline_default(10)]
    #[schemars(range(min = friedman::RELEVANT_FEATURES, max = 100_000))]
    features: usize,
    /// How many rows.
    #[serde_inline_default(1000)]
    rows: u64,
    /// The standard deviation of the noise.
    #[serde_inline_default(1.0)]
    #[schemars(range(min = 0))]
    noise: f64,
    /// How the function changes.
    #[serde_inline_default(Drift::None)]
    drift: Drift,
    /// The rows before the drift begins. By default, half of them.
    drift_at: Option<u64>,
    /// The rows that a gradual drift takes. By default, a tenth of them.
    #[schemars(range(min = 1))]
    drift_rows: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Drift {
    /// Never.
    None,
    /// From one row to the next.
    Abrupt,
    /// A growing share of the rows follows the new function.
    Gradual,
}

impl Config for Keys {
    const NAME: &str = "friedman";
    const GROUP: Group = Group::Sources;
    const ACCEPTS: &[Type] = &[];
    const EXAMPLE: &str = r#"
[nodes.example]
type = "friedman"
rows = 2000
drift = "gradual"
"#;
}

pub(crate) struct Friedman {
    keys: Keys,
    draws: Draws,
}

impl Source for Friedman {
    type Config = Keys;
    type Position = Draws;

    fn open(keys: &Keys, context: &Context) -> Result<(Self, Shape)> {
        if keys.drift == Drift::None && keys.drift_at.is_some() {
            return Err(Error::new("`drift_at` has no effect without `drift`")
                .at("drift_at")
                .help("set `drift = \"abrupt\"`".to_owned()));
        }
        if keys.drift != Drift::Gradual && keys.drift_rows.is_some() {
            return Err(Error::new("`drift_rows` needs `drift = \"gradual\"`").at("drift_rows"));
        }
        let names = (1..=keys.features).map(|feature| format!("x{feature}")).chain(["y".to_owned()]);
        let shape = Shape::new(names.map(|name| Field { listing: Listing::Listed, ..Field::new(name, Type::Number) }));
        Ok((Self { keys: keys.clone(), draws: Draws::new(context, keys.rows) }, shape))
    }

    fn pull(&mut self, pull: Pull) -> Result<Option<usize>> {
        let Keys { features, rows, noise, drift, drift_at, drift_rows } = self.keys;
        let (start, length) = (drift_at.unwrap_or(rows / 2), drift_rows.unwrap_or(rows / 10));
        let mut columns: Vec<_> = pull.outputs.iter_mut().map(Column::numbers_mut).collect();
        let mut values = vec![0.0; features + 1];
        Ok(self.draws.take(pull.limit, |row, random| {
            let drifted = match drift {
                Drift::None => false,
                Drift::Abrupt => row >= start,
                Drift::Gradual => row >= start && random.uniform() * (length as f64) <= (row - start) as f64,
            };
            values[features] = friedman::draw(random, &mut values[..features], drifted, noise);
            columns.iter_mut().zip(&values).for_each(|(column, &value)| column.push(value));
            pull.meter.row(features);
        }))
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
