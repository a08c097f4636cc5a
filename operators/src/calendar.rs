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

/// What the rows of one day have in common.
#[derive(Clone, Copy)]
struct Day {
    start: i64,
    date: jiff::civil::Date,
    weekday: i8,
    /// The days of its year before it, and all of them.
    year: [f64; 2],
}

impl Day {
    fn of(time: i64) -> Option<Self> {
        let date = civil(time)?.date();
        let year = [date.day_of_year() - 1, date.days_in_year()].map(f64::from);
        Some(Self { start: time - time.rem_euclid(DAY), date, weekday: date.weekday().to_monday_one_offset(), year })
    }
}

impl Config for Calendar {
    const NAME: &str = "calendar";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Time];
    const EXAMPLE: &str = r#"
[nodes.data]
type = "read"
path = "pipelines/data/load.csv"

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
        let mut latest: Option<Day> = None;
        for &time in &step.inputs[0].times()[step.rows] {
            latest = latest.filter(|day| (day.start..day.start + DAY).contains(&time)).or_else(|| Day::of(time));
            let Some(Day { start, date, weekday, year }) = latest else {
                step.outputs.iter_mut().for_each(|output| output.push_missing(1));
                continue;
            };
            let day = (time - start) as f64 / DAY as f64;
            let hour = ((time - start) / (DAY / 24)) as i8;
            for cycle in &*self.cycles {
                let share = match cycle {
                    Cycle::Hour => 24.0 * day - f64::from(hour),
                    Cycle::Day => day,
                    Cycle::Week => (f64::from(weekday - 1) + day) / 7.0,
                    Cycle::Year => (year[0] + day) / year[1],
                };
                let (sine, cosine) = libm::sincosf((std::f64::consts::TAU * share) as f32);
                step.outputs[0].vectors_mut().values.extend([sine, cosine]);
            }
            for (output, value) in step.outputs[1..4].iter_mut().zip([hour, weekday, date.month()]) {
                output.symbols_mut().push(itoa::Buffer::new().format(value).into());
            }
            step.outputs[4].numbers_mut().push(date.day().into());
            step.outputs[5].numbers_mut().push((weekday > 5).into());
            step.meter.row(20 * self.cycles.len());
        }
        Ok(())
    }
}
