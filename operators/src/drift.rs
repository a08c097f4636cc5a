//! `drift`: an alarm when a signal's mean moves.

use crate::*;
use resflow_models::moments::Moments;
use resflow_models::page_hinkley::PageHinkley;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// The rows after a start or an alarm from which the mean and the deviation are first taken.
const SETTLING: f64 = 30.0;

/// Watches a number, such as a prediction's error, for a lasting change of its mean, by the Page-Hinkley test.
///
/// Yields `alarm`: 1 where a rise is found, -1 where a fall is, and otherwise 0. After an alarm it starts afresh. One
/// wild value is no drift.
#[serde_inline_default]
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Drift {
    /// The change to put up with, in standard deviations.
    #[serde_inline_default(0.25)]
    #[schemars(range(min = 0, max = 3))]
    slack: f64,
    /// The evidence that an alarm needs, in standard deviations. More gives fewer false alarms and later true ones.
    #[serde_inline_default(40.0)]
    #[schemars(extend("exclusiveMinimum" = 0))]
    threshold: f64,
}

impl Config for Drift {
    const NAME: &str = "drift";
    const GROUP: Group = Group::Sinks;
    const ACCEPTS: &[Type] = &[Type::Number];
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"
drift = "abrupt"

[nodes.example]
type = "drift"
input = "data.y"
"#;
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Watch {
    moments: Moments,
    /// For a rise and for a fall.
    tests: [PageHinkley; 2],
    alarms: u64,
}

impl Drift {
    fn alarm(&self, watch: &mut Watch, value: f64) -> f64 {
        if watch.moments.count() < SETTLING {
            watch.moments.add(value);
            return 0.0;
        }
        let (mean, spread) = (watch.moments.mean(), watch.moments.variance().sqrt());
        // Any departure from a constant is a large one.
        let deviation = if value == mean { 0.0 } else { ((value - mean) / spread).clamp(-10.0, 10.0) };
        watch.moments.add(if spread > 0.0 { mean + deviation * spread } else { value });
        for (test, side) in watch.tests.iter_mut().zip([1.0, -1.0]) {
            if test.alarms((side * deviation).max(-4.0) as f32, 1.0, self.slack as f32, self.threshold as f32) {
                *watch = Watch { alarms: watch.alarms + 1, ..Watch::default() };
                return side;
            }
        }
        0.0
    }
}

impl Operator for Drift {
    type Config = Self;
    type State = Watch;

    fn plan(_: &Self, context: &Context) -> Result<Shape> {
        context.single_input().map(|_| Shape::new([Field::new("alarm", Type::Number)]))
    }

    fn build(keys: &Self, _: &Context) -> Result<Self> {
        Ok(keys.clone())
    }

    fn start(&self) -> Watch {
        Watch::default()
    }

    fn step(&self, watch: &mut Watch, step: Step) -> Result<()> {
        for row in step.rows {
            let value = step.inputs[0].numbers()[row];
            let alarm = if value.abs() <= 1e100 { self.alarm(watch, value) } else { 0.0 };
            step.outputs[0].numbers_mut().push(alarm);
            if alarm != 0.0 {
                step.meter.alarm(row);
            }
            step.meter.row(10);
        }
        Ok(())
    }

    fn facts(&self, watch: &Watch) -> Vec<Fact> {
        vec![Fact::count("alarms", watch.alarms)]
    }
}
