//! `calendar`: a time as features.

use crate::framework::civil;
use crate::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Where a time lies in its day, week and year.
///
/// Yields `cycles`, a vector with a sine and a cosine for each cycle; and, by name or with `*`, the symbols `hour`,
/// `weekday` (1 is Monday) and `month`, and the numbers `day` and `weekend`. A time with an offset counts in UTC.
#[serde_inline_default]
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Calendar {
    /// Which cycles.
    #[serde_inline_default(OneOrMany::Many(vec![Cycle::Day, Cycle::Week, Cycle::Year]))]
    cycles: OneOrMany<Cycle>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Cycle {
    Hour,
    Day,
    Week,
    Year,
}

impl Config for Calendar {
    const NAME: &str = "calendar";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Time];
    const EXAMPLE: &str = r#"
[nodes.data]
type = "read"
path = "fixtures/load.csv"

[nodes.example]
type = "calendar"
input = "data.time"
"#;
}

impl Operator for Calendar {
    type Config = Self;
    type State = ();

    fn plan(keys: &Self, context: &Context) -> Result<Shape> {
        context.single_input()?;
        let parts = [
            ("hour", Type::Symbol),
            ("weekday", Type::Symbol),
            ("month", Type::Symbol),
            ("day", Type::Number),
            ("weekend", Type::Number),
        ];
        let parts = parts.map(|(name, kind)| Field { listing: Listing::Listed, ..Field::new(name, kind) });
        let outputs = [Field::vector("cycles", 2 * keys.cycles.len())].into_iter().chain(parts);
        Ok(Shape { cost: 150.0, ignores_keys: true, ..Shape::new(outputs) })
    }

    fn build(keys: &Self, _: &Context) -> Result<Self> {
        Ok(keys.clone())
    }

    fn start(&self) {}

    fn step(&self, _: &mut (), step: Step) -> Result<()> {
        for &time in &step.inputs[0].times()[step.rows] {
            let Some(time) = civil(time) else {
                step.outputs.iter_mut().for_each(|output| output.push_missing(1));
                continue;
            };
            let (weekday, day) = (
                time.weekday().to_monday_one_offset(),
                time.duration_since(time.start_of_day()).as_secs_f64() / 86_400.0,
            );
            for cycle in &*self.cycles {
                let share = match cycle {
                    Cycle::Hour => 24.0 * day,
                    Cycle::Day => day,
                    Cycle::Week => (f64::from(weekday - 1) + day) / 7.0,
                    Cycle::Year => (f64::from(time.day_of_year() - 1) + day) / f64::from(time.days_in_year()),
                };
                let (sine, cosine) = libm::sincos(std::f64::consts::TAU * share.fract());
                step.outputs[0].vectors_mut().values.extend([sine as f32, cosine as f32]);
            }
            for (output, value) in step.outputs[1..].iter_mut().zip([
                time.hour(),
                weekday,
                time.month(),
                time.day(),
                i8::from(weekday > 5),
            ]) {
                match output {
                    Column::Numbers(numbers) => numbers.push(value.into()),
                    symbols => symbols.symbols_mut().push(itoa::Buffer::new().format(value).into()),
                }
            }
            step.meter.row(20 * self.cycles.len());
        }
        Ok(())
    }
}
