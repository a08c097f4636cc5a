//! Adds an operator of one's own, checks it, and pushes rows through a pipeline that uses it.
//!
//! Run it with `cargo run --example own_operator`.

use resflow::operators::{Config, Context, Group, Operator, Result, Shape, Step};
use resflow::{Field, Pipeline, Registry, Type};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An exponential moving average.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Smooth {
    /// The weight of the newest value.
    #[schemars(range(min = 0, max = 1))]
    weight: f64,
}

impl Config for Smooth {
    const NAME: &str = "smooth";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Number];
    const EXAMPLE: &str = r#"
        nodes.data = { type = "friedman" }
        nodes.example = { type = "smooth", input = "data.y", weight = 0.1 }
    "#;
}

/// It has no weights, so its keys are all that it needs to run.
impl Operator for Smooth {
    type Config = Self;
    type State = Option<f64>;

    fn plan(_: &Self, context: &Context) -> Result<Shape> {
        context.single_input()?;
        Ok(Shape::new([Field::new("average", Type::Number)]))
    }

    fn build(keys: &Self, _: &Context) -> Result<Self> {
        Ok(keys.clone())
    }

    fn start(&self) -> Option<f64> {
        None
    }

    fn step(&self, average: &mut Option<f64>, step: Step) -> Result<()> {
        for &value in &step.inputs[0].numbers()[step.rows] {
            if !value.is_nan() {
                *average = Some(average.map_or(value, |old| old + self.weight * (value - old)));
            }
            step.outputs[0].numbers_mut().push(average.unwrap_or(f64::NAN));
            step.meter.row(1);
        }
        Ok(())
    }
}

const PIPELINE: &str = r#"
    nodes.slow = { type = "smooth", input = "sensor.heat", weight = 0.2 }
    nodes.guess = { type = "fimtdd", input = ["sensor.*", "slow"], target = "sensor.wear" }
"#;

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let registry = Registry::default().operator::<Smooth>();
    resflow::conformance::check(&registry, "smooth")?;

    let columns = ["heat", "wear"].map(|name| Field::new(name, Type::Number));
    let mut session =
        Pipeline::from_text(PIPELINE).registry(registry).feed("sensor", columns).collect("guess").start()?;
    let mut wear = 0.0;
    for row in 0..2000 {
        let heat = (f64::from(row) * 1.3).sin().abs();
        wear += 0.2 * (heat - wear);
        let answer = session.push("sensor", [heat.into(), wear.into()])?;
        if row % 500 == 499 {
            println!("row {row}: predicted {:.4}, and it was {wear:.4}", answer["guess"].numbers()[0]);
        }
    }
    println!("\n{}", session.finish()?);
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
