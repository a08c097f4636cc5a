//! Test, then train: the one place where a learner meets its labels.

use super::encoder::{Encoded, Inputs};
use super::node::{decode, encode};
use super::states::{States, runs};
use super::*;
use serde::{Deserialize, Serialize};

/// A learner's columns: a prediction for each target, and then the scores of each class target.
pub(super) fn outputs(targets: &[Field]) -> Vec<Field> {
    let mut predictions = Vec::new();
    let mut scores = Vec::new();
    for target in targets {
        let (name, suffix) = match targets {
            [_] => ("prediction".to_owned(), String::new()),
            _ => (target.name.clone(), format!("_{}", target.name)),
        };
        let mut prediction = Field { name, ..target.derived(Origin::All) };
        if target.kind != Type::Number {
            prediction.class_scores = Some(targets.len() + scores.len());
            scores.push(Field {
                listing: Listing::Listed,
                ..Field::new(format!("class_scores{suffix}"), Type::ClassScores)
            });
        }
        predictions.push(prediction);
    }
    predictions.into_iter().chain(scores).collect()
}

#[derive(Clone, Serialize, Deserialize)]
struct Learned<M> {
    encoder: Encoder,
    model: M,
}

pub(super) struct Supervised<L: Learner> {
    learner: L,
    learned: States<Learned<L::Model>>,
    layout: Layout,
    context: Context,
    fields: Vec<Field>,
    scratch: L::Scratch,
    encoded: Encoded,
    answers: Vec<Vec<f64>>,
    labels: Vec<f64>,
}

impl<L: Learner> Supervised<L> {
    pub(super) fn new(learner: L, context: &Context) -> Self {
        let layout = Layout::new(&context.inputs, &context.targets);
        Self {
            learner,
            learned: States::new(context.keyed && !context.pooled),
            context: context.clone(),
            fields: outputs(&context.targets),
            scratch: L::Scratch::default(),
            encoded: Encoded::new(&layout),
            answers: vec![Vec::new(); context.targets.len()],
            labels: vec![f64::NAN; context.targets.len()],
            layout,
        }
    }
}

impl<L: Learner> Node for Supervised<L> {
    fn step(&mut self, input: &Batch, meter: &mut Meter) -> Result<Batch> {
        let Self { learner, learned, layout, context, fields, scratch, encoded, answers, labels } = self;
        let mut outputs: Vec<_> = fields.iter().map(|field| field.column(input.rows)).collect();
        let (inputs, learns) = (Inputs::new(layout, &input.columns), context.labelled && !context.frozen);
        let targets = &input.columns[context.inputs.len()..];
        for (key, rows) in runs(input, context.keyed && !context.pooled) {
            let Learned { encoder, model } =
                learned.of(&key, || Learned { encoder: Encoder::new(layout), model: learner.start() });
            for row in rows {
                encoder.encode(&inputs, row, !learns, encoded);
                answers.iter_mut().for_each(Vec::clear);
                let mut work = learner.predict(model, encoded.row(), scratch, answers);
                for (target, answer) in answers.iter().enumerate() {
                    let Some(scores) = fields[target].class_scores else {
                        outputs[target].numbers_mut().push(answer[0]);
                        continue;
                    };
                    let classes = || encoder.classes(target).iter().zip(answer);
                    let best = classes().reduce(|best, next| if next.1 > best.1 { next } else { best });
                    outputs[target].symbols_mut().push(best.map(|best| best.0.clone()).unwrap_or_default());
                    outputs[scores]
                        .class_scores_mut()
                        .push(classes().map(|(class, &score)| (class.clone(), score as f32)));
                }
                if learns {
                    for (target, (label, column)) in labels.iter_mut().zip(targets).enumerate() {
                        *label = encoder.label(target, column, row)?;
                    }
                    work += learner.learn(model, encoded.row(), scratch, labels);
                }
                meter.row(work);
            }
        }
        Ok(Batch::new(outputs))
    }

    fn weights(&self) -> Result<Option<Vec<u8>>> {
        encode(&self.learner).map(Some)
    }

    fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (key, Learned { encoder, model }) in self.learned.iter() {
            lines.extend((!key.is_empty()).then(|| format!("key {key:?}:")));
            lines.extend(self.learner.describe(model, &self.layout, encoder));
        }
        lines
    }
}

impl<L: Learner> Stateful for Supervised<L> {
    fn save(&self, _: Extent) -> Result<Vec<u8>> {
        encode(&self.learned)
    }

    fn restore(&mut self, _: Extent, bytes: &[u8]) -> Result<()> {
        self.learned.adopt(decode(bytes)?)
    }

    fn report(&self) -> Report {
        let facts = self.learned.facts(|Learned { encoder, model }| {
            let full =
                Some(("inputs_with_too_many_symbols", encoder.full_columns() as f64)).filter(|fact| fact.1 > 0.0);
            self.learner.facts(model).into_iter().chain(full).collect()
        });
        Report { facts, score: None }
    }
}
