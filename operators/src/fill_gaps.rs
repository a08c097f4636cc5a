//! `fill_gaps`: a row for every step of time.

use crate::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Adds a row of missing values for each step of time that has none, so that lags, seasons and horizons count time.
///
/// It starts a new stream, and yields the time and each input under their names. A time that jitters counts as the
/// nearest step. A row is never dropped: one whose time is missing, repeated or up to an hour early, as when the clocks
/// change, is counted and passed on. An earlier one stops the run. A gap is shortened to 10,000 steps.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The column of times.
    time: String,
    /// Where `time` has only the dates: the column with the time of day, as hours or as a text such as `18:30`.
    clock: Option<String>,
    /// Such as `30s`, `15m`, `1h`, `1d`, `1w` or `1mo`; `weekday` leaves out Saturday and Sunday.
    step: String,
}

/// A longer gap than this many steps is shortened to it, and counted.
const LONGEST: i64 = 10_000;

impl Config for Keys {
    const NAME: &str = "fill_gaps";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = Type::ALL;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "read"
path = "pipelines/data/load.csv"

[nodes.example]
type = "fill_gaps"
input = "data.*"
time = "data.time"
step = "1h"
"#;

    fn references(&self) -> Result<Vec<Reference>> {
        let clock = self.clock.iter().map(|clock| Reference::whole("clock", clock));
        Ok(clock.chain([Reference::whole("time", &self.time)]).collect())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FillGaps {
    step: TimeStep,
    /// The inputs that it yields, the time first.
    carried: Vec<usize>,
    clock: Option<usize>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Clock {
    latest: Option<i64>,
    added: u64,
    shortened: u64,
    untimely: u64,
}

impl Operator for FillGaps {
    type Config = Keys;
    type State = Clock;

    fn plan(keys: &Keys, context: &Context) -> Result<Shape> {
        let carried = Self::build(keys, context)?.carried;
        if context.inputs[carried[0]].kind != Type::Time {
            return Err(Error::new(format!("this is a {}, not a time", context.inputs[carried[0]].kind)).at("time"));
        }
        let outputs = carried.into_iter().map(|input| context.inputs[input].derived(Origin::Carried(input)));
        Ok(Shape { new_stream: true, ..Shape::new(outputs) })
    }

    fn build(keys: &Keys, context: &Context) -> Result<Self> {
        let (step, time) =
            (keys.step.parse().map_err(|message| Error::new(message).at("step"))?, context.inputs.len() - 1);
        let clock = keys.clock.as_ref().map(|_| time - 1);
        let others =
            (0..clock.unwrap_or(time)).filter(|&input| context.inputs[input].name != context.inputs[time].name);
        Ok(Self { step, carried: [time].into_iter().chain(others).collect(), clock })
    }

    fn start(&self) -> Clock {
        Clock::default()
    }

    fn step(&self, clock: &mut Clock, step: Step) -> Result<()> {
        let times = &*step.inputs[self.carried[0]];
        for row in step.rows {
            let time =
                self.clock.map_or(times.times()[row], |clock| at_clock(times.times()[row], &step.inputs[clock], row));
            let latest = clock.latest.filter(|_| time != MISSING_TIME).unwrap_or(time);
            if latest - time > 3_600_000_000 {
                let both = Column::Times(vec![latest, time]);
                let message = format!("the time goes back from {} to {}", both.symbol(0), both.symbol(1));
                return Err(Error::new(message).help(
                    "sort the rows by time; if they are of several series, name their key with `by`".to_owned(),
                ));
            }
            let steps = if time == MISSING_TIME { 0 } else { self.step.count(latest, time) };
            for back in (1..steps.min(LONGEST + 1)).rev() {
                step.outputs[0].times_mut().push(self.step.after([latest, time], steps - back));
                step.outputs[1..].iter_mut().for_each(|output| output.push_missing(1));
                clock.added += 1;
            }
            clock.shortened += u64::from(steps > LONGEST + 1);
            clock.untimely += u64::from(steps < 1 && (clock.latest.is_some() || time == MISSING_TIME));
            clock.latest = clock.latest.max((time != MISSING_TIME).then_some(time));
            step.outputs[0].times_mut().push(time);
            for (output, &input) in step.outputs.iter_mut().zip(&self.carried).skip(1) {
                output.extend_from(&step.inputs[input], row..row + 1);
            }
            step.meter.row(self.carried.len());
        }
        Ok(())
    }

    fn facts(&self, clock: &Clock) -> Vec<Fact> {
        let counts =
            [("added_rows", clock.added), ("shortened_gaps", clock.shortened), ("rows_out_of_step", clock.untimely)];
        counts.map(|(name, count)| Fact::count(name, count)).into()
    }
}
