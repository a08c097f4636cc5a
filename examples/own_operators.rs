//! Adds a source, a learner and a sink of one's own, checks them, and runs a pipeline of all three.
//!
//! Run it with `cargo run --example own_operators`.

use resflow::operators::{
    Config, Context, Error, Group, Layout, Learner, Meter, Output, OutputPath, OutputPosition, Pull, Result, Row,
    Shape, Sink, Source, Task,
};
use resflow::{Column, Field, Pipeline, Registry, Type};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const PIPELINE: &str = r#"
    nodes.data = { type = "wave", rows = 60 }
    nodes.guess = { type = "slope", input = "data.x", target = "data.y" }
    nodes.out = { type = "bars", input = "guess", path = "-" }
"#;

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let registry = Registry::default().source::<Wave>().learner::<Slope>().sink::<Bars>();
    for name in ["wave", "slope", "bars"] {
        resflow::conformance::check(&registry, name)?;
    }
    println!("{}", Pipeline::from_text(PIPELINE).registry(registry).run()?);
    Ok(())
}

/// A sine wave `x`, and `y`, which is about ten times that.
#[derive(Deserialize, JsonSchema)]
struct WaveKeys {
    /// How many rows it gives.
    rows: usize,
}

impl Config for WaveKeys {
    const NAME: &str = "wave";
    const GROUP: Group = Group::Sources;
    const ACCEPTS: &[Type] = &[];
    const EXAMPLE: &str = r#"nodes.example = { type = "wave", rows = 500 }"#;
}

struct Wave {
    rows: std::ops::Range<usize>,
}

impl Source for Wave {
    type Config = WaveKeys;
    type Position = usize;

    fn open(keys: &WaveKeys, _: &Context) -> Result<(Self, Shape)> {
        Ok((Self { rows: 0..keys.rows }, Shape::new(["x", "y"].map(|name| Field::new(name, Type::Number)))))
    }

    fn pull(&mut self, pull: Pull) -> Result<Option<usize>> {
        let count = self.rows.len().min(pull.limit);
        for row in self.rows.by_ref().take(count) {
            let x = 1.0 + (row as f64 / 4.0).sin();
            pull.outputs[0].numbers_mut().push(x);
            pull.outputs[1].numbers_mut().push((10.0 * x).round());
            pull.meter.row(1);
        }
        Ok((count > 0).then_some(count))
    }

    fn position(&self) -> usize {
        self.rows.start
    }

    fn seek(&mut self, position: usize) -> Result<()> {
        self.rows.start = position;
        Ok(())
    }
}

/// The least-squares line through the origin, on the first input.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Slope {}

impl Config for Slope {
    const NAME: &str = "slope";
    const GROUP: Group = Group::Learners;
    const ACCEPTS: &[Type] = &[Type::Number];
    const EXAMPLE: &str = r#"
        nodes.data = { type = "friedman", rows = 500 }
        nodes.example = { type = "slope", input = "data.x4", target = "data.y" }
    "#;
}

impl Learner for Slope {
    type Config = Self;
    /// The sums of x y and of x².
    type Model = (f64, f64);
    type Scratch = ();

    fn plan(_: &Self, layout: &Layout) -> Result<Shape> {
        match layout.tasks().collect::<Vec<_>>()[..] {
            [Task::Regression] => Ok(Shape::new([])),
            _ => Err(Error::new("it predicts one number").at("target")),
        }
    }

    fn build(keys: &Self, _: &Layout, _seed: u64) -> Result<Self> {
        Ok(keys.clone())
    }

    fn start(&self) -> Self::Model {
        (0.0, 0.0)
    }

    fn predict(&self, &mut (xy, xx): &mut Self::Model, row: Row, _: &mut (), answers: &mut [Vec<f64>]) -> usize {
        answers[0].push(if xx > 0.0 { xy / xx * row.numbers[0] } else { 0.0 });
        1
    }

    fn learn(&self, (xy, xx): &mut Self::Model, row: Row, _: &mut (), labels: &[f64]) -> usize {
        let (x, y) = (row.numbers[0], labels[0]);
        if !(x * y).is_nan() {
            (*xy, *xx) = (*xy + x * y, *xx + x * x);
        }
        2
    }
}

/// Draws a bar for each number.
#[derive(Deserialize, JsonSchema)]
struct BarsKeys {
    /// A file, or `-` for standard output.
    path: OutputPath,
}

impl Config for BarsKeys {
    const NAME: &str = "bars";
    const GROUP: Group = Group::Sinks;
    const ACCEPTS: &[Type] = &[Type::Number];
    const EXAMPLE: &str = r#"
        nodes.data = { type = "friedman", rows = 500 }
        nodes.example = { type = "bars", input = "data.y", path = "bars.txt" }
    "#;
}

/// `Output` resumes from a checkpoint, and replaces an earlier file only when the run has succeeded.
struct Bars(Output);

impl Sink for Bars {
    type Config = BarsKeys;
    type Position = OutputPosition;

    fn plan(_: &BarsKeys, context: &Context) -> Result<Shape> {
        context.single_input().map(|_| Shape::new([]))
    }

    fn open(keys: &BarsKeys, context: &Context) -> Result<Self> {
        Output::open(&keys.path.0, context).map(Self)
    }

    fn write(&mut self, inputs: &[Arc<Column>], rows: usize, meter: &mut Meter) -> Result<()> {
        for value in &inputs[0].numbers()[..rows] {
            self.0.text += &format!("{}\n", "#".repeat(value.clamp(0.0, 80.0) as usize));
            meter.row(1);
        }
        self.0.pass_on()
    }

    fn position(&mut self) -> Result<OutputPosition> {
        self.0.position()
    }

    fn seek(&mut self, position: OutputPosition) -> Result<()> {
        self.0.seek(position)
    }

    fn commit(&mut self) -> Result<()> {
        self.0.commit()
    }
}

#[test]
fn it_runs() {
    main().unwrap();
}
