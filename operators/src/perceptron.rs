//! `perceptron`: normalised LMS, with an optional hidden layer.

use crate::*;
use resflow_models::example::Task;
use resflow_models::perceptron::{self as model, Settings, Visit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// A linear model learned by normalised least mean squares, with an optional hidden layer.
///
/// Alone it is a feed-forward network, and after a reservoir an echo state network. It standardises its inputs itself.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The tanh units of a hidden layer, which learns by backpropagation. The output sees them beside the inputs.
    #[serde_inline_default(0)]
    hidden: usize,
    /// The share of each error that is corrected. Larger follows changes sooner, and smaller ends up more exact.
    #[serde_inline_default(0.2)]
    #[schemars(extend("exclusiveMinimum" = 0, "maximum" = 1))]
    rate: f64,
}

impl Config for Keys {
    const NAME: &str = "perceptron";
    const GROUP: Group = Group::Learners;
    const ACCEPTS: &[Type] = Type::FEATURES;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"

[nodes.example]
type = "perceptron"
input = "data.*"
target = "data.y"
hidden = 20
"#;
}

/// The settings of each target's model.
#[derive(Serialize, Deserialize)]
pub(crate) struct Perceptron {
    models: Vec<Settings>,
}

impl Perceptron {
    fn work(&self) -> usize {
        self.models.iter().map(|settings| (1 + settings.values) * (1 + settings.hidden)).sum()
    }
}

impl Learner for Perceptron {
    type Config = Keys;
    type Model = Vec<model::Perceptron>;
    type Scratch = Vec<Visit>;

    fn plan(keys: &Keys, layout: &Layout) -> Result<Shape> {
        let weights = (1.0 + layout.values() as f64) * (1.0 + keys.hidden as f64) * layout.targets().len() as f64;
        Shape::check_memory(4.0 * weights, "hidden")?;
        let (cost, memory_for_a_key) =
            (60.0 + layout.values() as f64 + weights / 4.0, 400.0 + 8.0 * layout.values() as f64 + 5.0 * weights);
        Ok(Shape { cost, memory_for_a_key, seeded: keys.hidden > 0, ..Shape::default() })
    }

    fn build(&Keys { hidden, rate }: &Keys, layout: &Layout, seed: u64) -> Result<Self> {
        Ok(Self {
            models: layout.tasks().map(|task| Settings { task, values: layout.values(), hidden, rate, seed }).collect(),
        })
    }

    fn start(&self) -> Self::Model {
        self.models.iter().map(model::Perceptron::new).collect()
    }

    fn predict(&self, models: &mut Self::Model, row: Row, visits: &mut Vec<Visit>, answers: &mut [Vec<f64>]) -> usize {
        visits.resize_with(models.len(), Visit::default);
        for (((settings, model), visit), answer) in self.models.iter().zip(models).zip(visits).zip(answers) {
            answer.extend(model.predict(settings, row.features, visit));
            if settings.task == Task::Classification {
                as_shares(answer);
            }
        }
        self.work()
    }

    fn touch(&self, models: &Self::Model) -> f32 {
        models.iter().map(model::Perceptron::touch).sum()
    }

    fn learn(&self, models: &mut Self::Model, row: Row, visits: &mut Vec<Visit>, labels: &[f64]) -> usize {
        for (((settings, model), visit), &label) in self.models.iter().zip(models).zip(visits).zip(labels) {
            if !label.is_nan() {
                model.learn(settings, row.features, label, visit);
            }
        }
        2 * self.work()
    }
}
