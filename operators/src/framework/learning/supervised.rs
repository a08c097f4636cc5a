//! Test, then train: the one place that decides when a learner meets its labels.

use super::course::{Course, Desk, Label, Learned, Record};
use super::folds::Folds;
use super::ids::Unlabelled;
use crate::framework::node::{decode, encode};
use crate::framework::states::{States, runs};
use crate::framework::time_step::UsualStep;
use crate::*;
use resflow_models::movement::Movement;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// After so many training rows in a row, a hold-out is taken to have begun.
const TRAINING_SPAN: u64 = 64;

/// Where one key is in its stream. Keys that pool what they learn still each have their own.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Track {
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
    fn remember(&mut self, labels: &[Label]) {
        self.last.iter_mut().zip(labels).for_each(|(last, label)| _ = last.add(label.number));
    }
}

/// What a checkpoint has beyond a model.
#[derive(Serialize, Deserialize)]
struct Progress {
    tracks: States<Track>,
    unlabelled: Unlabelled<Record>,
    folds: Folds,
}

#[derive(Serialize, Deserialize)]
struct Stored<L, P> {
    learned: L,
    /// Rows are numbered on in a loaded model, so that no number comes twice.
    rows: u64,
    progress: Option<P>,
}

pub(in crate::framework) struct Supervised<L: Learner> {
    course: Course<L>,
    learned: States<Learned<L::Model>>,
    rows: u64,
    /// The rows that a loaded model had seen.
    earlier_rows: u64,
    progress: Progress,
    desk: Desk<L>,
    record: Record,
    labels: Vec<Label>,
}

impl<L: Learner> Supervised<L> {
    pub(in crate::framework) fn new(learner: L, context: &Context) -> Self {
        let (course, tracks) = (Course::new(learner, context), States::new(context.keyed, context.key_limits));
        Self {
            learned: States::new(context.keyed && !context.pooled, context.key_limits),
            rows: 0,
            earlier_rows: 0,
            progress: Progress { tracks, unlabelled: Unlabelled::default(), folds: Folds::default() },
            desk: course.desk(),
            record: course.record(),
            labels: Vec::new(),
            course,
        }
    }

    fn is_folding(&self) -> bool {
        self.course.context.protocol.folds.is_some() && self.course.learns()
    }
}

/// Releases the oldest delayed labels, if their time has come, to each prediction that waits for them.
fn release<L: Learner>(
    course: &Course<L>,
    (learned, track): (&mut Learned<L::Model>, &mut Track),
    desk: &mut Desk<L>,
    labels: &mut Vec<Label>,
) -> Result<()> {
    let (protocol, targets) = (&course.context.protocol, course.context.targets.len());
    if track.delayed.len() <= protocol.delay * targets {
        return Ok(());
    }
    let learns = track.delayed[0].1;
    labels.clear();
    labels.extend(track.delayed.drain(..targets).map(|entry| entry.0));
    for (index, &horizon) in protocol.horizons.iter().enumerate() {
        if let Some(place) = protocol.due(track.waiting.len(), horizon) {
            course.release(learned, desk, (&track.waiting[place], index), labels, learns)?;
        }
    }
    track.remember(labels);
    Ok(())
}

impl<L: Learner> Node for Supervised<L> {
    fn step(&mut self, input: &Batch, meter: &mut Meter) -> Result<Batch> {
        if self.is_folding() {
            return self.progress.folds.hold(input).map(|()| Batch::default());
        }
        let Self { course, learned, progress: Progress { tracks, unlabelled, .. }, desk, record, labels, .. } = self;
        let (context @ Context { protocol, .. }, mut outputs) = (&course.context, course.outputs(input.rows));
        let (inputs, targets) = (course.inputs(&input.columns), course.targets(&input.columns));
        let mut extras = input.columns[context.inputs.len() + targets.len()..].iter().map(|column| &**column);
        let marks = if protocol.train == Some(Train::Marked) { extras.next() } else { None };
        let times = if protocol.timed { extras.next().map(Column::times) } else { None };
        let (waits, releases_first) = (context.labelled && protocol.longest_wait() > 0, protocol.releases_first());
        let dues = course.predictions.iter().filter(|prediction| prediction.target == 0);
        let dues: Vec<_> =
            dues.filter_map(|own| Some((own.due.filter(|&due| context.used[due])?, own.horizon))).collect();
        let last = vec![Movement::default(); if protocol.change.is_some() { targets.len() } else { 0 }];
        for run in runs(input, context, true) {
            let learned = learned.of(&run, || course.start())?;
            let track = tracks.of(&run, || Track { last: last.clone(), ..Track::default() })?;
            for row in run.rows {
                labels.clear();
                labels.extend(targets.iter().map(|column| Label::read(column, row)));
                if let Some(number) = run.label_for {
                    if let Some(record) = unlabelled.take(number) {
                        course.release(learned, desk, (&record, 0), labels, course.learns())?;
                    }
                    track.remember(labels);
                    let others = outputs.iter_mut().zip(&course.fields).filter(|pair| pair.1.origin != Origin::Label);
                    others.for_each(|(output, _)| output.push_missing(1));
                } else {
                    let (trains, scored) = protocol.roles(track.rows, marks, row);
                    (record.number, record.scored) = (self.earlier_rows + self.rows + row as u64, scored);
                    record.trains = trains && course.learns();
                    if waits {
                        track.delayed.extend(labels.drain(..).map(|label| (label, record.trains)));
                    }
                    if waits && releases_first {
                        release(course, (learned, track), desk, labels)?;
                    }
                    if !scored {
                        track.trained += 1;
                    } else if std::mem::take(&mut track.trained) >= TRAINING_SPAN {
                        course.settle(learned, desk);
                    }
                    let unit = |own: &Movement| if protocol.change == Some(Change::Scaled) { own.unit() } else { 1.0 };
                    record.bases.clear();
                    record.bases.extend(track.last.iter().map(|own| [own.last(), unit(own)]));
                    course.encode(learned, &inputs, row, record);
                    course.predict(learned, desk, record, &mut outputs);
                    let step = times.and_then(|times| track.step.add(times[row]));
                    for &(column, horizon) in &dues {
                        match (times, step) {
                            (None, _) => outputs[column].numbers_mut().push((track.rows + horizon as u64) as f64),
                            (Some(times), _) if horizon == 0 => outputs[column].times_mut().push(times[row]),
                            (Some(times), Some(step)) => {
                                outputs[column].times_mut().push(step.after(times[row], horizon as i64))
                            }
                            (Some(_), None) => outputs[column].push_missing(1),
                        }
                    }
                    track.rows += 1;
                    if waits {
                        let done = (track.waiting.len() > protocol.longest_wait()).then(|| track.waiting.pop_front());
                        track
                            .waiting
                            .push_back(std::mem::replace(record, done.flatten().unwrap_or_else(|| course.record())));
                        if !releases_first {
                            release(course, (learned, track), desk, labels)?;
                        }
                    } else if let Some(within) =
                        context.label_rows.filter(|_| context.labelled && labels.iter().all(Label::is_missing))
                    {
                        unlabelled.add(self.rows + row as u64, within, record.clone());
                    } else {
                        course.release(learned, desk, (record, 0), labels, true)?;
                        track.remember(labels);
                    }
                }
                if protocol.interval.is_some() {
                    for (prediction, anomaly) in course.predictions.iter().zip(&mut desk.anomalies) {
                        prediction.interval.iter().for_each(|lower| {
                            outputs[lower + 2].numbers_mut().push(std::mem::replace(anomaly, f64::NAN))
                        });
                    }
                }
                meter.row(std::mem::take(&mut desk.work));
            }
        }
        learned.pass(input);
        tracks.pass(input);
        self.rows += input.rows as u64;
        outputs
            .iter_mut()
            .zip(&context.used)
            .filter(|pair| *pair.1)
            .for_each(|(output, _)| output.push_missing(input.rows - output.len()));
        Ok(Batch { rows: input.rows, ..Batch::new(outputs) })
    }

    fn finish(&mut self, limit: usize, meter: &mut Meter) -> Result<Batch> {
        let Self { course, learned, desk, progress, .. } = self;
        let batch = progress.folds.next(course, learned, limit, meter)?;
        if batch.rows == 0 && course.context.saved {
            learned.iter_mut().for_each(|learned| course.settle(learned, desk));
        }
        Ok(batch)
    }

    fn freeze(&mut self) {
        self.course.context.frozen = true;
    }

    fn weights(&self) -> Result<Option<Vec<u8>>> {
        encode(&self.course.learner).map(Some)
    }

    fn describe(&self) -> Vec<String> {
        let (Course { learner, layout, context, .. }, mut lines) = (&self.course, Vec::new());
        for (key, Learned { encoder, models, .. }) in self.learned.iter() {
            lines.extend((!key.is_empty()).then(|| format!("key {key:?}:")));
            for (model, horizon) in models.iter().zip(&context.protocol.horizons) {
                lines.extend((models.len() > 1).then(|| format!("horizon {horizon}:")));
                lines.extend(learner.describe(model, layout, encoder));
            }
        }
        lines
    }
}

impl<L: Learner> Stateful for Supervised<L> {
    fn save(&self, extent: Extent) -> Result<Vec<u8>> {
        let progress = (extent == Extent::Checkpoint).then_some(&self.progress);
        encode(&Stored {
            learned: &self.learned,
            rows: self.rows + if progress.is_some() { 0 } else { self.earlier_rows },
            progress,
        })
    }

    fn restore(&mut self, _: Extent, bytes: &[u8]) -> Result<()> {
        let Stored::<_, Progress> { learned, rows, progress } = decode(bytes)?;
        match progress {
            Some(Progress { tracks, unlabelled, folds }) => {
                self.progress.tracks.adopt(tracks)?;
                (self.rows, self.progress.unlabelled, self.progress.folds) = (rows, unlabelled, folds);
            }
            None => self.earlier_rows = rows,
        }
        self.learned.adopt(learned)
    }

    fn report(&self) -> Report {
        let facts = self.learned.facts(|Learned { encoder, models, .. }| {
            let full =
                Some(("inputs_with_too_many_symbols", encoder.full_columns() as f64)).filter(|fact| fact.1 > 0.0);
            models.iter().flat_map(|model| self.course.learner.facts(model)).chain(full).collect()
        });
        Report { facts, ..Report::default() }
    }
}
