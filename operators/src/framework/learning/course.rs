//! One row through a learner: from columns to features, from answers to columns, and from labels to lessons.

use crate::framework::encoder::{Encoded, Inputs, LARGEST_LABEL};
use crate::*;
use resflow_models::interval::Interval;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A learner with all that never changes round it.
pub(in crate::framework) struct Course<L> {
    pub(super) learner: L,
    pub(super) layout: Layout,
    pub(super) context: Context,
    pub(super) fields: Vec<Field>,
    /// One for each horizon and target.
    pub(super) predictions: Vec<Prediction>,
    /// Each horizon with its index, the longest first. A model for all of them then meets the rows in their order.
    pub(super) oldest_first: Vec<(usize, usize)>,
    models: usize,
    /// The input columns: the same for all horizons, or with `known` a list for each.
    views: Vec<Vec<usize>>,
}

/// What belongs in a model.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Learned<M> {
    pub(super) encoder: Encoder,
    pub(super) models: Vec<M>,
    /// For each prediction, if intervals are asked for.
    intervals: Vec<Interval>,
}

/// One target's value. The half that is not in use is missing.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Label {
    pub(super) number: f64,
    class: Symbol,
}

impl Label {
    pub(super) const MISSING: Self = Self { number: f64::NAN, class: Symbol::const_new("") };

    /// In place, because building a symbol anew stalls the CPU until all earlier stores are done.
    #[inline]
    pub(super) fn read(&mut self, column: &Column, row: usize) {
        match column {
            Column::Numbers(values) => {
                self.number = if values[row].abs() <= LARGEST_LABEL { values[row] } else { f64::NAN }
            }
            _ => self.class.clone_from(&column.symbols()[row]),
        }
    }

    pub(super) fn is_missing(&self) -> bool {
        self.number.is_nan() && self.class.is_empty()
    }
}

/// A row from its prediction until its labels have come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) number: u64,
    pub(super) trains: bool,
    pub(super) scored: bool,
    views: Vec<Encoded>,
    /// [`Learner::note`], for each model.
    notes: Vec<Vec<f64>>,
    /// With `change`, what each prediction is measured from, and its unit.
    pub(super) bases: Vec<[f64; 2]>,
    /// With `interval`, each prediction and its half-width.
    guesses: Vec<[f64; 2]>,
}

/// Buffers that all keys share.
pub(super) struct Desk<L: Learner> {
    pub(super) scratch: L::Scratch,
    answers: Vec<Vec<f64>>,
    lessons: Vec<f64>,
    /// The row that `scratch` is ready for.
    ready_for: Option<u64>,
    coming: Option<Encoded>,
    /// For each prediction, whether the label that was just released lay outside its interval.
    pub(super) anomalies: Vec<f64>,
    pub(super) work: usize,
}

impl<L: Learner> Course<L> {
    /// The layout of a model, and how many models a key has.
    pub(in crate::framework) fn layout(Context { inputs, targets, protocol, .. }: &Context) -> (Layout, usize) {
        let horizons = protocol.horizons.len();
        let models = if L::ALL_HORIZONS && protocol.known == 0 { 1 } else { horizons };
        let targets: Vec<_> = (0..horizons / models).flat_map(|_| targets.clone()).collect();
        (Layout::new(&inputs[..inputs.len() - protocol.known * (horizons - 1)], &targets), models)
    }

    pub(super) fn new(learner: L, context: &Context) -> Self {
        let (Protocol { horizons, known, .. }, (layout, models)) = (&context.protocol, Self::layout(context));
        let common = context.inputs.len() - known * horizons.len();
        let view = |horizon: usize| (0..common).chain((common + horizon * known..).take(*known)).collect();
        let fields = context.protocol.outputs(&context.targets);
        let mut oldest_first: Vec<_> = horizons.iter().copied().enumerate().collect();
        oldest_first.sort_by_key(|&(_, horizon)| std::cmp::Reverse(horizon));
        Self {
            oldest_first,
            views: (0..if *known == 0 { 1 } else { models }).map(view).collect(),
            predictions: fields.iter().filter_map(|field| field.prediction).collect(),
            context: context.clone(),
            learner,
            layout,
            fields,
            models,
        }
    }

    pub(super) fn learns(&self) -> bool {
        self.context.labelled && !self.context.frozen
    }

    pub(super) fn start(&self) -> Learned<L::Model> {
        let (encoder, intervals) = (Encoder::new(&self.layout, self.context.targets.len()), Vec::new());
        Learned { encoder, models: (0..self.models).map(|_| self.learner.start()).collect(), intervals }
    }

    pub(super) fn desk(&self) -> Desk<L> {
        let (answers, anomalies) =
            (vec![Vec::new(); self.layout.targets().len()], vec![f64::NAN; self.predictions.len()]);
        Desk {
            scratch: Default::default(),
            lessons: vec![f64::NAN; answers.len()],
            answers,
            ready_for: None,
            coming: None,
            anomalies,
            work: 0,
        }
    }

    pub(super) fn record(&self) -> Record {
        let views = vec![Encoded::new(&self.layout); self.views.len()];
        Record { views, notes: vec![Vec::new(); self.models], ..Record::default() }
    }

    pub(super) fn outputs(&self, rows: usize) -> Vec<Column> {
        self.fields.iter().map(|field| field.column(rows)).collect()
    }

    pub(super) fn inputs<'a>(&self, columns: &'a [Arc<Column>]) -> Vec<Inputs<'a>> {
        self.views.iter().map(|view| Inputs::new(&self.layout, columns, view)).collect()
    }

    /// None without labels.
    pub(super) fn targets<'a>(&self, columns: &'a [Arc<Column>]) -> &'a [Arc<Column>] {
        &columns[self.context.inputs.len()..][..if self.context.labelled { self.context.targets.len() } else { 0 }]
    }

    #[inline]
    pub(super) fn encode(&self, learned: &mut Learned<L::Model>, inputs: &[Inputs], row: usize, record: &mut Record) {
        for (inputs, view) in inputs.iter().zip(&mut record.views) {
            learned.encoder.encode(inputs, row, !record.trains, view);
        }
    }

    /// Appends each prediction with its class scores or its interval.
    #[inline]
    pub(super) fn predict(
        &self,
        learned: &mut Learned<L::Model>,
        desk: &mut Desk<L>,
        record: &mut Record,
        outputs: &mut [Column],
    ) {
        let Learned { encoder, models, intervals } = learned;
        record.guesses.clear();
        for (index, model) in models.iter_mut().enumerate() {
            let row = record.views[index.min(record.views.len() - 1)].row(record.number, record.scored);
            desk.answers.iter_mut().for_each(Vec::clear);
            desk.work += self.learner.predict(model, row, &mut desk.scratch, &mut desk.answers);
            self.learner.note(&desk.scratch, &mut record.notes[index]);
            for (place, answer) in (index * desk.answers.len()..).zip(&desk.answers) {
                let Prediction { target, class_scores, interval, .. } = self.predictions[place];
                if let Some(scores) = class_scores {
                    let classes = || encoder.classes(target).iter().zip(answer);
                    let best = classes().reduce(|best, next| if next.1 > best.1 { next } else { best });
                    outputs[place].symbols_mut().push(best.map(|best| best.0.clone()).unwrap_or_default());
                    outputs[scores]
                        .class_scores_mut()
                        .push(classes().map(|(class, &score)| (class.clone(), score as f32)));
                    continue;
                }
                let guess = answer.first().map_or(f64::NAN, |answer| {
                    record.bases.get(place).map_or(*answer, |[base, unit]| base + unit * answer)
                });
                outputs[place].numbers_mut().push(guess);
                if let Some(lower) = interval {
                    let half_width = intervals.get(place).map_or(f64::NAN, Interval::half_width);
                    outputs[lower].numbers_mut().push(guess - half_width);
                    outputs[lower + 1].numbers_mut().push(guess + half_width);
                    record.guesses.resize(place, [f64::NAN; 2]);
                    record.guesses.push([guess, half_width]);
                }
            }
        }
        desk.ready_for = (self.models == 1).then_some(record.number);
    }

    /// Hands over the labels for the horizon of this `index`. They are learned only if `learns`.
    #[inline]
    pub(super) fn release(
        &self,
        learned: &mut Learned<L::Model>,
        desk: &mut Desk<L>,
        (record, index): (&Record, usize),
        labels: &[Label],
        learns: bool,
    ) -> Result<()> {
        let first = index * labels.len();
        if let Some(coverage) = self.context.protocol.interval {
            learned.intervals.resize(self.predictions.len(), Interval::default());
            for (place, (label, [guess, half_width])) in
                (first..).zip(labels.iter().zip(record.guesses.iter().skip(first)))
            {
                let error = (label.number - guess).abs();
                desk.anomalies[place] =
                    if (error + half_width).is_nan() { f64::NAN } else { f64::from(error > *half_width) };
                if !error.is_nan() && !self.context.frozen {
                    learned.intervals[place].add(error, *half_width, coverage);
                }
            }
        }
        if !learns || !record.trains || labels.iter().all(Label::is_missing) {
            return Ok(());
        }
        let (model, first) = if self.models == 1 { (0, first) } else { (index, 0) };
        for (target, label) in labels.iter().enumerate() {
            desk.lessons[first + target] = match label.class.is_empty() {
                true if label.number.is_nan() => f64::NAN,
                true => match record.bases.get(index * labels.len() + target) {
                    Some(&[base, 0.0]) => {
                        if label.number == base {
                            0.0
                        } else {
                            f64::NAN
                        }
                    }
                    Some([base, unit]) => learned.encoder.plausible(target, (label.number - base) / unit),
                    None => learned.encoder.plausible(target, label.number),
                },
                false => learned.encoder.class(target, &label.class)?,
            };
        }
        let (row, note) =
            (record.views[model.min(record.views.len() - 1)].row(record.number, false), &record.notes[model]);
        let model = &mut learned.models[model];
        if desk.ready_for.take() != Some(record.number) {
            desk.answers.iter_mut().for_each(Vec::clear);
            desk.work += self.learner.recall(model, row, note, &mut desk.scratch, &mut desk.answers);
        }
        desk.work += self.learner.learn(model, row, &mut desk.scratch, &desk.lessons);
        if desk.lessons.len() > labels.len() {
            desk.lessons[first..][..labels.len()].fill(f64::NAN);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn preview(&self, learned: &mut Learned<L::Model>, desk: &mut Desk<L>, inputs: &[Inputs], next: usize) {
        if self.learner.looks_ahead(&learned.models[0]) {
            let encoded = desk.coming.get_or_insert_with(|| Encoded::new(&self.layout));
            learned.encoder.encode(&inputs[0], next, true, encoded);
            self.learner.preview(&learned.models[0], encoded.row(0, false), &mut desk.scratch);
        }
    }

    pub(super) fn merge(
        &self,
        own: &mut Learned<L::Model>,
        desk: &mut Desk<L>,
        other: Learned<L::Model>,
    ) -> Result<()> {
        let renaming = own.encoder.merge(&self.layout, &other.encoder)?;
        let mut models = own.models.iter_mut().zip(other.models);
        models.try_for_each(|(own, other)| self.learner.merge(own, other, &renaming, &mut desk.scratch))
    }

    pub(super) fn settle(&self, learned: &mut Learned<L::Model>, desk: &mut Desk<L>) {
        learned.models.iter_mut().for_each(|model| self.learner.settle(model, &mut desk.scratch));
    }
}
