//! `scale`: running standardisation.

use crate::*;
use resflow_models::moments::Moments;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Standardises numbers and vectors by their mean and standard deviation up to and including the current row.
///
/// Yields a column for each input, under its name. Symbols pass through, and missing values stay missing.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// Results are clipped to this many standard deviations.
    #[serde_inline_default(5.0)]
    #[schemars(extend("exclusiveMinimum" = 0))]
    limit: f64,
    /// Use a moving mean and deviation over about this many rows. They keep moving when the node is frozen.
    #[schemars(range(min = 2))]
    memory: Option<u64>,
}

impl Config for Keys {
    const NAME: &str = "scale";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = Type::FEATURES;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"

[nodes.example]
type = "scale"
input = "data.*"
"#;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Scale {
    limit: f64,
    memory: Option<u64>,
    values: usize,
}

impl Scale {
    /// The square of a larger value would overflow the variance for good.
    const ABSURD: f64 = 1e100;
    /// A value counts as at most so many deviations away, or one fault would flatten all later values.
    const WILD: f64 = 300.0;

    #[inline(always)]
    fn scaled(&self, value: f64, moments: &mut Moments, frozen: bool) -> f64 {
        if (!frozen || self.memory.is_some()) && value.abs() < Self::ABSURD {
            self.memory.into_iter().for_each(|memory| moments.fade(memory as f64 - 1.0));
            let (deviation, reach) = (value - moments.mean(), Self::WILD * Self::WILD * moments.squares());
            let is_wild = deviation * deviation * moments.count() > reach && reach > 0.0 && moments.count() > 10.0;
            moments.add(if is_wild {
                moments.mean() + (reach / moments.count()).sqrt().copysign(deviation)
            } else {
                value
            });
        }
        let deviation = value - moments.mean();
        let scaled = (deviation * (moments.count().max(1.0) / moments.squares()).sqrt()).clamp(-self.limit, self.limit);
        if deviation == 0.0 { 0.0 } else { scaled }
    }
}

impl Operator for Scale {
    type Config = Keys;
    type State = Vec<Moments>;
    const LEARNS: bool = true;

    fn plan(_: &Keys, context: &Context) -> Result<Shape> {
        let outputs = context.inputs.iter().enumerate().map(|(index, input)| input.derived(Origin::Input(index)));
        let values: f64 = context.inputs.iter().map(|input| input.width as f64).sum();
        Ok(Shape { cost: 6.0 * values, memory_for_a_key: 24.0 * values, ..Shape::new(outputs) })
    }

    fn build(keys: &Keys, context: &Context) -> Result<Self> {
        let scaled = context.inputs.iter().filter(|input| input.kind != Type::Symbol);
        Ok(Self { limit: keys.limit, memory: keys.memory, values: scaled.map(|input| input.width).sum() })
    }

    fn start(&self) -> Vec<Moments> {
        vec![Moments::default(); self.values]
    }

    fn touch(&self, all: &Vec<Moments>) -> f32 {
        all.first().map_or(0.0, |moments| moments.mean() as f32)
    }

    fn step(&self, all: &mut Vec<Moments>, step: Step) -> Result<()> {
        let mut rest = &mut all[..];
        for (input, output) in step.inputs.iter().zip(step.outputs) {
            match &**input {
                Column::Numbers(values) => {
                    let stored = rest.split_off_first_mut().expect("there is one for each value");
                    // A copy stays in registers.
                    let (mut moments, values) = (*stored, values[step.rows.clone()].iter());
                    output.numbers_mut().extend(values.map(|&value| self.scaled(value, &mut moments, step.frozen)));
                    *stored = moments;
                }
                Column::Vectors(vectors) => {
                    let moments = rest.split_off_mut(..vectors.width).expect("there is one for each value");
                    for row in step.rows.clone() {
                        let pairs = vectors.row(row).iter().zip(&mut *moments);
                        output.vectors_mut().values.extend(
                            pairs.map(|(&value, moments)| self.scaled(value.into(), moments, step.frozen) as f32),
                        );
                    }
                }
                _ => output.extend_from(input, step.rows.clone()),
            }
        }
        step.meter.batch(self.values.saturating_sub(1) * step.rows.len());
        Ok(())
    }
}
