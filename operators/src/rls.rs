//! `rls`: recursive least squares.

use crate::*;
use resflow_models::example::Task;
use resflow_models::linear::{self, RlsSettings, Scratch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Recursive least squares, for numbers and for classes: after every row, exactly what `ridge` would fit.
///
/// A row takes time in the square of the features. Targets and horizons share that work for as long as they have
/// labels in the same rows. A missing value counts as its column's mean.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The penalty on the squared weights. A list runs side by side, with the mean and zero as two further candidates,
    /// and those that have lately predicted best get the most weight.
    #[serde_inline_default(OneOrMany::One(Lambda(0.1)))]
    lambda: OneOrMany<Lambda>,
    /// What a row's weight is multiplied by with each later row. Flat input cannot make it blow up.
    #[serde_inline_default(1.0)]
    #[schemars(range(min = 0.9, max = 1))]
    forgetting: f64,
    /// Learn an error of a number as at most this many times the usual one, so that spikes teach little. 3 is common.
    #[schemars(range(min = 1))]
    robust: Option<f64>,
    /// In up to this share of the rows, a horizon or target without a label learns its own prediction. That is no longer
    /// exactly `ridge`, but they go on sharing their work after a gap.
    #[schemars(range(min = 0, max = 1))]
    impute: Option<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Lambda(#[schemars(extend("exclusiveMinimum" = 0))] f64);

impl Config for Keys {
    const NAME: &str = "rls";
    const GROUP: Group = Group::Learners;
    const ACCEPTS: &[Type] = Type::FEATURES;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"

[nodes.example]
type = "rls"
input = "data.*"
target = "data.y"
lambda = [0.01, 100]
forgetting = 0.999
"#;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Rls {
    settings: RlsSettings,
}

impl Learner for Rls {
    type Config = Keys;
    type Model = linear::Rls;
    type Scratch = Scratch;
    const ALL_HORIZONS: bool = true;

    fn plan(keys: &Keys, layout: &Layout) -> Result<Shape> {
        let (values, lambdas) = (layout.values() as f64, keys.lambda.len() as f64);
        let memory_for_a_key = lambdas * (4.0 * values + 300.0 + 16.0 * layout.targets().len() as f64) * (values + 8.0);
        Shape::check_memory(memory_for_a_key, "input")?;
        Ok(Shape { cost: 100.0 + lambdas * values * (values / 25.0 + 5.0), memory_for_a_key, ..Shape::default() })
    }

    fn build(&Keys { ref lambda, forgetting, robust, impute }: &Keys, layout: &Layout, _: u64) -> Result<Self> {
        let lambdas = lambda.iter().map(|lambda| lambda.0).collect();
        Ok(Self { settings: RlsSettings { tasks: layout.tasks().collect(), lambdas, forgetting, robust, impute } })
    }

    fn start(&self) -> linear::Rls {
        linear::Rls::new(&self.settings)
    }

    fn predict(&self, model: &mut linear::Rls, row: Row, scratch: &mut Scratch, answers: &mut [Vec<f64>]) -> usize {
        model.predict(&self.settings, row.into(), scratch, answers);
        let classes = answers.iter_mut().zip(&self.settings.tasks).filter(|pair| *pair.1 == Task::Classification);
        classes.for_each(|(scores, _)| as_shares(scores));
        model.terms() * scratch.guesses.len()
    }

    fn note(&self, scratch: &Scratch, note: &mut Vec<f64>) {
        note.clone_from(&scratch.guesses);
    }

    fn recall(
        &self,
        model: &mut linear::Rls,
        row: Row,
        note: &[f64],
        scratch: &mut Scratch,
        answers: &mut [Vec<f64>],
    ) -> usize {
        note.clone_into(&mut scratch.guesses);
        if note.is_empty() { self.predict(model, row, scratch, answers) } else { 0 }
    }

    fn looks_ahead(&self, model: &linear::Rls) -> bool {
        model.looks_ahead()
    }

    fn preview(&self, model: &linear::Rls, next: Row, scratch: &mut Scratch) {
        model.preview(next.into(), scratch);
    }

    fn learn(&self, model: &mut linear::Rls, row: Row, scratch: &mut Scratch, labels: &[f64]) -> usize {
        model.learn(&self.settings, row.into(), labels, scratch);
        3 * model.terms() * model.terms() / 2 * model.matrices() / labels.len()
    }

    fn describe(&self, model: &linear::Rls, layout: &Layout, encoder: &Encoder) -> Vec<String> {
        model.equations(&self.settings).iter().flat_map(|equation| encoder.describe(layout, equation)).collect()
    }
}
