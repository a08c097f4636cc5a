//! The node round a learner: its keys, and its storage.

use super::course::{Course, Desk, Learned, Record};
use super::folds::Folds;
use super::ids::Unlabelled;
use super::turn::{Track, Turn};
use crate::Fact;
use crate::framework::node::{decode, encode};
use crate::framework::states::{GROUP, Run, States, runs};
use crate::*;
use serde::{Deserialize, Serialize};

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
    /// The classes that a loaded model had.
    loaded_classes: Option<usize>,
    planned_frozen: bool,
    progress: Progress,
    buffers: (Desk<L>, Record),
}

impl<L: Learner> Supervised<L> {
    pub(in crate::framework) fn new(learner: L, context: &Context) -> Self {
        let (course, tracks) = (Course::new(learner, context), States::new(context.keyed, context.key_limits));
        Self {
            learned: States::new(context.per_key(), context.key_limits),
            rows: 0,
            earlier_rows: 0,
            loaded_classes: None,
            planned_frozen: context.frozen,
            progress: Progress { tracks, unlabelled: Unlabelled::default(), folds: Folds::default() },
            buffers: (course.desk(), course.record()),
            course,
        }
    }

    fn classes(&self) -> usize {
        let targets = 0..self.course.context.targets.len();
        let all =
            self.learned.iter().flat_map(|(_, own)| targets.clone().flat_map(|target| own.encoder.classes(target)));
        foldhash::HashSet::from_iter(all).len()
    }

    fn is_folding(&self) -> bool {
        self.course.context.protocol.folds.is_some() && self.course.learns()
    }
}

impl<L: Learner> Node for Supervised<L> {
    fn step(&mut self, input: &Batch, meter: &mut Meter) -> Result<Batch> {
        if self.is_folding() {
            return self.progress.folds.hold(input).map(|()| Batch::default());
        }
        let Self { course, learned, progress: Progress { tracks, unlabelled, .. }, buffers, .. } = self;
        let mut turn = Turn::new(course, buffers, unlabelled, input, [self.rows, self.earlier_rows + self.rows]);
        let (context, needs_tracks, mut shared) = (&course.context, turn.needs_tracks(), Track::default());
        for group in runs(input, context, true).chunks(GROUP) {
            learned.fetch(group, |own| {
                own.encoder.touch() + own.models.iter().map(|model| course.learner.touch(model)).sum::<f32>()
            });
            tracks.fetch(group, |_| 0.0);
            for run in group {
                let learned = learned.of(run, || course.start())?;
                let track = if needs_tracks { tracks.of(run, || Track::new(context))? } else { &mut shared };
                for row in run.rows.clone() {
                    match run.label_for {
                        Some(number) => turn.label_row(learned, track, row, number)?,
                        None => turn.row(learned, track, row)?,
                    }
                    if course.learner.has_alarm(&mut turn.desk.scratch) {
                        meter.alarm(row);
                    }
                    meter.row(std::mem::take(&mut turn.desk.work));
                }
            }
        }
        learned.pass(input);
        tracks.pass(input);
        self.rows += input.rows as u64;
        Ok(turn.finish(input.rows))
    }

    fn finish(&mut self, limit: usize, meter: &mut Meter) -> Result<Batch> {
        let Self { course, learned, buffers: (desk, _), progress, .. } = self;
        let batch = progress.folds.next(course, learned, limit, meter)?;
        if batch.rows == 0 && course.context.saved {
            learned.iter_mut().for_each(|learned| course.settle(learned, desk));
        }
        Ok(batch)
    }

    fn freeze(&mut self, frozen: bool) {
        let Self { course, learned, buffers: (desk, _), .. } = self;
        course.context.frozen = frozen || self.planned_frozen;
        // A hold-out may still be in its training rows.
        if frozen && course.context.protocol.train.is_some() {
            learned.iter_mut().for_each(|learned| course.settle(learned, desk));
        }
    }

    fn merge(&mut self, bytes: &[u8]) -> Result<()> {
        let Self { course, learned, buffers: (desk, _), planned_frozen: false, .. } = self else { return Ok(()) };
        let Stored::<States<Learned<L::Model>>, Progress> { learned: others, rows, .. } = decode(bytes)?;
        for (key, other) in others.into_entries() {
            let own = learned.of(&Run { key, rows: 0..0, label_for: None }, || course.start())?;
            course.merge(own, desk, other)?;
        }
        self.earlier_rows += rows;
        Ok(())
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
    fn save(&mut self, extent: Extent) -> Result<Vec<u8>> {
        let progress = (extent == Extent::Checkpoint).then_some(&self.progress);
        encode(&Stored {
            learned: &self.learned,
            rows: self.rows + if progress.is_some() { 0 } else { self.earlier_rows },
            progress,
        })
    }

    fn restore(&mut self, extent: Extent, bytes: &[u8]) -> Result<()> {
        let Stored::<_, Progress> { learned, rows, progress } = decode(bytes)?;
        match progress {
            Some(Progress { tracks, unlabelled, folds }) => {
                self.progress.tracks.adopt(tracks)?;
                (self.rows, self.progress.unlabelled, self.progress.folds) = (rows, unlabelled, folds);
            }
            None => self.earlier_rows = rows,
        }
        self.learned.adopt(learned)?;
        if extent == Extent::Model && self.learned.iter().next().is_some() {
            self.loaded_classes = Some(self.classes());
        }
        Ok(())
    }

    fn report(&self) -> Report {
        let facts = self.learned.facts(|Learned { encoder, models, .. }| {
            let full = Some(Fact::count("inputs_with_too_many_symbols", encoder.full_columns() as u64))
                .filter(|fact| fact.value > 0.0);
            models.iter().flat_map(|model| self.course.learner.facts(model)).chain(full).collect()
        });
        let new = self.loaded_classes.map(|loaded| self.classes().saturating_sub(loaded)).filter(|&new| new > 0);
        let note = new.map(|new| {
            format!(
                "has learned classes that its model did not have, {new} in all; to only predict, leave out `target`"
            )
        });
        Report { facts, keys: self.learned.keys(), notes: Vec::from_iter(note), score: None }
    }
}
