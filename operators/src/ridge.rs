//! `ridge`: regularised least squares, solved now and then.

use crate::*;
use resflow_models::example::Task;
use resflow_models::linear::{self, RidgeSettings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Ridge regression, for numbers and for classes, with an intercept that is not penalised.
///
/// It keeps the distinct rows while they are fewer than the features, and their sums of products after that. It fits
/// before a hold-out or a fold, before it is saved, and on a stream whenever the rows have grown by a quarter. A missing
/// value counts as its column's mean.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The penalty on the squared weights. From a list, each target gets the one with the least leave-one-out error on
    /// the training rows; the default list runs from 1e-6 to 1e5 in half decades. With `auto`, the numbers, each vector
    /// and the symbols get a penalty of their own, the one that makes the training labels most probable.
    lambda: Option<Penalty>,
    /// The most rows to learn between two fits. By default ten for each feature, and at least 1000.
    #[schemars(range(min = 1))]
    refit: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Penalty {
    Given(OneOrMany<Lambda>),
    Probable(Auto),
}

#[derive(Deserialize, JsonSchema)]
struct Lambda(#[schemars(range(min = 0))] f64);

impl Config for Keys {
    const NAME: &str = "ridge";
    const GROUP: Group = Group::Learners;
    const ACCEPTS: &[Type] = Type::FEATURES;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"

[nodes.example]
type = "ridge"
input = "data.*"
target = "data.y"
"#;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ridge {
    settings: RidgeSettings,
}

impl Learner for Ridge {
    type Config = Keys;
    type Model = linear::Ridge;
    type Scratch = linear::Scratch;

    fn plan(_: &Keys, layout: &Layout) -> Result<Shape> {
        let squared = (layout.values() as f64).powi(2);
        Ok(Shape {
            cost: 50.0 + squared / 100.0,
            memory_for_a_key: 8.0 * squared + 3000.0 * layout.values() as f64,
            ..Shape::default()
        })
    }

    fn build(keys: &Keys, layout: &Layout, _: u64) -> Result<Self> {
        let (lambdas, parts) = match &keys.lambda {
            Some(Penalty::Given(lambdas)) => (lambdas.iter().map(|lambda| lambda.0).collect(), Vec::new()),
            Some(Penalty::Probable(_)) => (Vec::new(), layout.starts()),
            None => (
                (-6..=5)
                    .flat_map(|power| [1, 3].map(|digit| format!("{digit}e{power}")))
                    .flat_map(|text| text.parse())
                    .take(23)
                    .collect(),
                Vec::new(),
            ),
        };
        let refit = keys.refit.unwrap_or((10 * layout.values() as u64).max(1000));
        Ok(Self { settings: RidgeSettings { tasks: layout.tasks().collect(), lambdas, parts, refit } })
    }

    fn start(&self) -> linear::Ridge {
        linear::Ridge::new(&self.settings)
    }

    fn predict(
        &self,
        model: &mut linear::Ridge,
        row: Row,
        scratch: &mut linear::Scratch,
        answers: &mut [Vec<f64>],
    ) -> usize {
        if row.scored {
            model.refit(&self.settings, false, scratch);
        }
        model.predict(row.into(), scratch, answers);
        let classes = answers.iter_mut().zip(&self.settings.tasks).filter(|pair| *pair.1 == Task::Classification);
        classes.for_each(|(scores, _)| as_shares(scores));
        model.terms() * answers.iter().map(Vec::len).sum::<usize>()
    }

    fn recall(&self, _: &mut linear::Ridge, _: Row, _: &[f64], _: &mut linear::Scratch, _: &mut [Vec<f64>]) -> usize {
        0
    }

    fn learn(&self, model: &mut linear::Ridge, row: Row, scratch: &mut linear::Scratch, labels: &[f64]) -> usize {
        model.learn(&self.settings, row.into(), labels, scratch);
        model.terms() * model.terms() / 2
    }

    fn settle(&self, model: &mut linear::Ridge, scratch: &mut linear::Scratch) {
        model.refit(&self.settings, true, scratch);
    }

    fn merge(
        &self,
        model: &mut linear::Ridge,
        other: linear::Ridge,
        renaming: &Renaming,
        scratch: &mut linear::Scratch,
    ) -> Result<()> {
        model.merge(other, renaming, scratch);
        Ok(())
    }

    fn facts(&self, model: &linear::Ridge) -> Vec<Fact> {
        ["lambda", "second_lambda", "third_lambda"]
            .into_iter()
            .zip(model.lambdas(0))
            .map(|(name, &lambda)| Fact::level(name, lambda))
            .collect()
    }

    fn describe(&self, model: &linear::Ridge, layout: &Layout, encoder: &Encoder) -> Vec<String> {
        model.equations().flat_map(|equation| encoder.describe(layout, &equation)).collect()
    }
}
