//! Test, then train: the one place that decides when a learner meets its labels.

use super::course::{Course, Desk, Label, Learned, Record};
use super::ids::Unlabelled;
use crate::framework::encoder::Inputs;
use crate::framework::time_step::UsualStep;
use crate::*;
use resflow_models::movement::Movement;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::sync::Arc;

/// After so many training rows in a row, a hold-out is taken to have begun.
const TRAINING_SPAN: u64 = 64;

/// Where one key is in its stream. Keys that pool what they learn still each have their own.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Track {
    rows: u64,
    /// The training rows since the last scored one.
    trained: u64,
    /// With `change`, how each target has moved.
    last: Vec<Movement>,
    waiting: VecDeque<Record>,
    /// The labels that are not released yet, each with whether its row is one to learn from.
    delayed: VecDeque<(Label, bool)>,
    step: UsualStep,
}

impl Track {
    pub(super) fn new(context: &Context) -> Self {
        let followed = if context.protocol.change.is_some() && context.labelled { context.targets.len() } else { 0 };
        Self { last: vec![Movement::default(); followed], ..Self::default() }
    }

    fn remember(&mut self, labels: &[Label]) {
        self.last.iter_mut().zip(labels).for_each(|(last, label)| _ = last.add(label.number));
    }
}

/// One batch on its way through a learner.
pub(super) struct Turn<'a, L: Learner> {
    course: &'a Course<L>,
    pub(super) desk: &'a mut Desk<L>,
    unlabelled: &'a mut Unlabelled<Record>,
    inputs: Vec<Inputs<'a>>,
    targets: &'a [Arc<Column>],
    /// For each target: the input that has [first guesses](crate::Field::guesses) at it.
    guesses: Vec<Option<&'a Column>>,
    marks: Option<&'a Column>,
    times: Option<&'a [i64]>,
    /// Each `for` that anything reads, with its horizon.
    dues: Vec<(usize, usize)>,
    /// Whether labels come later than their rows.
    waits: bool,
    /// The number of the batch's first row in this stream, and among all that the model has seen.
    first: [u64; 2],
    record: &'a mut Record,
    labels: Vec<Label>,
    outputs: Vec<Column>,
}

impl<'a, L: Learner> Turn<'a, L> {
    pub(super) fn new(
        course: &'a Course<L>,
        (desk, record): &'a mut (Desk<L>, Record),
        unlabelled: &'a mut Unlabelled<Record>,
        input: &'a Batch,
        first: [u64; 2],
    ) -> Self {
        let (context @ Context { protocol, .. }, targets) = (&course.context, course.targets(&input.columns));
        let mut extras = input.columns[context.inputs.len() + targets.len()..].iter().map(|column| &**column);
        let dues = course.predictions.iter().filter(|prediction| prediction.target == 0);
        let guesses = |target: &crate::Field| {
            let is_for_it =
                |(name, horizons): &(String, Vec<usize>)| *name == target.name && *horizons == protocol.horizons;
            let place = context.inputs.iter().position(|field| field.guesses.as_ref().is_some_and(is_for_it))?;
            Some(&*input.columns[place])
        };
        Self {
            inputs: course.inputs(&input.columns),
            guesses: context.targets.iter().filter(|_| protocol.change.is_some()).map(guesses).collect(),
            marks: if protocol.train == Some(Train::Marked) { extras.next() } else { None },
            times: if protocol.timed { extras.next().map(Column::times) } else { None },
            dues: dues.filter_map(|own| Some((own.due.filter(|&due| context.used[due])?, own.horizon))).collect(),
            waits: context.labelled && protocol.longest_wait() > 0,
            labels: vec![Label::MISSING; targets.len()],
            outputs: course.outputs(input.rows),
            course,
            desk,
            unlabelled,
            targets,
            first,
            record,
        }
    }

    /// Whether anything depends on a key's earlier rows. If not, one [`Track`] serves all keys.
    pub(super) fn needs_tracks(&self) -> bool {
        let protocol = &self.course.context.protocol;
        self.waits || protocol.change.is_some() || protocol.train.is_some() || !self.dues.is_empty()
    }

    #[inline]
    fn read_labels(&mut self, row: usize) {
        self.labels.iter_mut().zip(self.targets).for_each(|(label, column)| label.read(column, row));
    }

    /// A row that only brings the labels of the row `number`.
    pub(super) fn label_row(
        &mut self,
        learned: &mut Learned<L::Model>,
        track: &mut Track,
        row: usize,
        number: u64,
    ) -> Result<()> {
        self.read_labels(row);
        if let Some(record) = self.unlabelled.take(number) {
            self.course.release(learned, self.desk, (&record, 0), &self.labels, self.course.learns())?;
        }
        track.remember(&self.labels);
        let others = self.outputs.iter_mut().zip(&self.course.fields).filter(|pair| pair.1.origin != Origin::Label);
        others.for_each(|(output, _)| output.push_missing(1));
        self.flag_anomalies();
        Ok(())
    }

    #[inline]
    pub(super) fn row(&mut self, learned: &mut Learned<L::Model>, track: &mut Track, row: usize) -> Result<()> {
        let (course, context @ Context { protocol, .. }) = (self.course, &self.course.context);
        let (trains, scored) = protocol.roles([track.rows, self.first[0] + row as u64], self.marks, row);
        (self.record.number, self.record.scored) = (self.first[1] + row as u64, scored);
        self.record.trains = trains && course.learns();
        self.read_labels(row);
        if self.waits {
            track.delayed.extend(self.labels.iter().map(|label| (label.clone(), self.record.trains)));
            if protocol.releases_first() {
                self.release(learned, track)?;
            }
        }
        self.predict(learned, track, row);
        if self.waits {
            if track.step.runs_backwards() {
                return Err(
                    crate::Error::new("the times run from the newest to the oldest").help("sort the rows".to_owned())
                );
            }
            let done = (track.waiting.len() > protocol.longest_wait()).then(|| track.waiting.pop_front()).flatten();
            track.waiting.push_back(std::mem::replace(self.record, done.unwrap_or_else(|| course.record())));
            if !protocol.releases_first() {
                self.release(learned, track)?;
            }
        } else if let Some(within) =
            context.label_rows.filter(|_| context.labelled && self.labels.iter().all(Label::is_missing))
        {
            self.unlabelled.add(self.first[0] + row as u64, within, self.record.clone());
        } else {
            if self.record.trains && row + 1 < self.targets[0].len() {
                course.preview(learned, self.desk, &self.inputs, row + 1);
            }
            course.release(learned, self.desk, (self.record, 0), &self.labels, true)?;
            track.remember(&self.labels);
        }
        self.flag_anomalies();
        Ok(())
    }

    #[inline]
    fn predict(&mut self, learned: &mut Learned<L::Model>, track: &mut Track, row: usize) {
        let Self { course, desk, record, outputs, .. } = self;
        if !record.scored {
            track.trained += 1;
        } else if std::mem::take(&mut track.trained) >= TRAINING_SPAN {
            course.settle(learned, desk);
        }
        if let Some(change) = course.context.protocol.change {
            record.bases.clear();
            for horizon in 0..course.context.protocol.horizons.len() {
                record.bases.extend(track.last.iter().zip(&self.guesses).map(|(own, guesses)| {
                    let steps = guesses.map_or(0.0, |terms| f64::from(terms.vectors().row(row)[horizon]));
                    [own.last() + steps * own.unit(), if change == Change::Scaled { own.unit() } else { 1.0 }]
                }));
            }
        }
        course.encode(learned, &self.inputs, row, record);
        course.predict(learned, desk, record, outputs);
        let before = track.step.latest.unwrap_or(crate::MISSING_TIME);
        let step = self.times.and_then(|times| track.step.add(times[row]));
        for &(column, horizon) in &self.dues {
            match (self.times, step) {
                (None, _) => outputs[column].numbers_mut().push((track.rows + horizon as u64) as f64),
                (Some(times), _) if horizon == 0 => outputs[column].times_mut().push(times[row]),
                (Some(times), Some(step)) => {
                    outputs[column].times_mut().push(step.after([times[row], before], horizon as i64))
                }
                (Some(_), None) => outputs[column].push_missing(1),
            }
        }
        track.rows += 1;
    }

    /// Releases the oldest delayed labels, if their time has come, to each prediction that waits for them.
    fn release(&mut self, learned: &mut Learned<L::Model>, track: &mut Track) -> Result<()> {
        let protocol = &self.course.context.protocol;
        if track.delayed.len() <= protocol.delay * self.labels.len() {
            return Ok(());
        }
        let (learns, due) = (track.delayed[0].1, track.delayed.drain(..self.labels.len()));
        self.labels.iter_mut().zip(due).for_each(|(label, due)| *label = due.0);
        for &(index, horizon) in &self.course.oldest_first {
            if let Some(place) = protocol.due(track.waiting.len(), horizon) {
                self.course.release(learned, self.desk, (&track.waiting[place], index), &self.labels, learns)?;
            }
        }
        track.remember(&self.labels);
        Ok(())
    }

    #[inline]
    fn flag_anomalies(&mut self) {
        if self.course.context.protocol.interval.is_some() {
            for (prediction, anomaly) in self.course.predictions.iter().zip(&mut self.desk.anomalies) {
                let flag = std::mem::replace(anomaly, f64::NAN);
                prediction.interval.iter().for_each(|lower| self.outputs[lower + 2].numbers_mut().push(flag));
            }
        }
    }

    /// A column that had nothing to say, such as `fold` in a loaded model, is all missing.
    pub(super) fn finish(mut self, rows: usize) -> Batch {
        let used = self.outputs.iter_mut().zip(&self.course.context.used).filter(|pair| *pair.1);
        used.for_each(|(output, _)| output.push_missing(rows - output.len()));
        Batch { rows, ..Batch::new(self.outputs) }
    }
}
