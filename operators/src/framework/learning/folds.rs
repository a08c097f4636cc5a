//! `folds`: stratified cross-validation of a finite input.

use super::course::{Course, Label, Learned};
use crate::framework::states::{Run, States};
use crate::*;
use indexmap::IndexMap;
use resflow_models::random::{Random, derive};
use serde::{Deserialize, Serialize};

/// The rows that wait for the end of the data.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Folds {
    held: Batch,
    /// The outputs, each row's place in them, and how many rows have been yielded.
    #[serde(skip)]
    results: (Vec<Column>, Vec<usize>, usize),
}

/// One model's rows: it learns the first and predicts the second.
struct Trial<M> {
    fold: f64,
    learned: Learned<M>,
    rows: [Vec<usize>; 2],
}

impl Folds {
    pub(super) fn hold(&mut self, input: &Batch) -> Result<()> {
        self.held.append(input.clone());
        let bytes = self.held.columns.iter().map(|column| match &**column {
            Column::Vectors(vectors) => 4 * vectors.values.len(),
            column => 16 * column.len(),
        });
        Shape::check_memory(bytes.sum::<usize>() as f64, "folds")
    }

    pub(super) fn next<L: Learner>(
        &mut self,
        course: &Course<L>,
        learned: &mut States<Learned<L::Model>>,
        limit: usize,
        meter: &mut Meter,
    ) -> Result<Batch> {
        if self.held.rows > 0 {
            let held = std::mem::take(&mut self.held);
            self.results = (course.outputs(0), vec![0; held.rows], 0);
            // For the rows that no trial predicts.
            self.results.0.iter_mut().for_each(|output| output.push_missing(1));
            let (context, mut by_key) = (&course.context, IndexMap::<_, Vec<_>>::new());
            let keys = held.columns.last().filter(|_| context.per_key());
            (0..held.rows).for_each(|row| by_key.entry(keys.map(|keys| keys.symbol(row))).or_default().push(row));
            for (key, rows) in by_key {
                let run = Run { key: key.unwrap_or_default(), rows: 0..0, label_for: None };
                self.validate(course, &held, rows, learned.of(&run, || course.start())?, meter)?;
            }
        }
        let (outputs, places, done) = &mut self.results;
        let places = &places[*done..places.len().min(done.saturating_add(limit))];
        *done += places.len();
        let mut next = course.outputs(places.len());
        next.iter_mut().zip(outputs).for_each(|(next, all)| next.gather(all, places));
        Ok(Batch::new(next))
    }

    /// Predicts one key's rows. A last trial learns all of them, for the rows without a label and for the saved model.
    fn validate<L: Learner>(
        &mut self,
        course: &Course<L>,
        held: &Batch,
        rows: Vec<usize>,
        learned: &mut Learned<L::Model>,
        meter: &mut Meter,
    ) -> Result<()> {
        let (context @ Context { protocol, .. }, targets) = (&course.context, course.targets(&held.columns));
        let marks =
            held.columns.get(context.inputs.len() + targets.len()).filter(|_| protocol.train == Some(Train::Marked));
        let trains =
            |&(row, seen): &(usize, u64)| protocol.roles([seen, row as u64], marks.map(|marks| &**marks), row).0;
        let rows = rows.into_iter().zip(0..).filter(trains).map(|pair| pair.0);
        let (unlabelled, mut shuffled): (Vec<_>, Vec<_>) = rows.partition(|&row| targets[0].is_missing(row));
        // All nodes get the same folds, so that their scores compare and their copies can be averaged.
        let count = shuffled.len();
        Random::new(derive(context.shared_seed, "folds")).choose(&mut shuffled, count);
        let (dealt, folds) = deal(&targets[0], &shuffled, protocol);
        let trial = |fold: usize| {
            let part = |tested| dealt.iter().filter(|pair| (pair.1 == fold) == tested).map(|pair| pair.0).collect();
            Trial { fold: fold as f64, learned: learned.clone(), rows: [part(false), part(true)] }
        };
        let mut trials: Vec<_> = (0..folds.min(dealt.len())).map(trial).collect();
        if (context.saved || !unlabelled.is_empty()) && !protocol.split.leaves_rows_out() {
            trials.push(Trial { fold: f64::NAN, learned: learned.clone(), rows: [shuffled, unlabelled] });
        }
        for result in spread(context.threads, trials, |trial| trial.run(course, held)) {
            let ((tested, outputs, whole, work), (all, places, _)) = (result?, &mut self.results);
            tested.iter().zip(all[0].len()..).for_each(|(&row, place)| places[row] = place);
            all.iter_mut().zip(&outputs).for_each(|(all, new)| all.extend_from(new, 0..tested.len()));
            whole.into_iter().for_each(|whole| *learned = whole);
            meter.batch(work);
        }
        Ok(())
    }
}

/// Each row that takes part with its fold, and how many of the folds are predicted.
fn deal(target: &Column, rows: &[usize], protocol: &Protocol) -> (Vec<(usize, usize)>, usize) {
    // Rows are dealt out in the order of their targets, which gives each fold its share of each class.
    let by_rank = |rows: &[usize], fold: &dyn Fn(usize) -> usize| {
        let (mut ranked, mut dealt) = (Vec::from_iter(0..rows.len()), vec![(0, 0); rows.len()]);
        ranked.sort_by(|&a, &b| match target {
            Column::Numbers(values) => values[rows[a]].total_cmp(&values[rows[b]]),
            _ => target.symbols()[rows[a]].cmp(&target.symbols()[rows[b]]),
        });
        ranked.into_iter().enumerate().for_each(|(rank, place)| dealt[place] = (rows[place], fold(rank)));
        dealt
    };
    let folds = protocol.folds.unwrap_or(1);
    match protocol.split {
        Split::Stratified(share) => {
            let taken = |rank: usize| (rank as f64 * share).round();
            (by_rank(rows, &|rank| usize::from(taken(rank + 1) == taken(rank))), 1)
        }
        Split::Inner { outer, folds: inner } => {
            let others = by_rank(rows, &|rank| rank % folds).into_iter().filter(|pair| pair.1 != outer);
            (by_rank(&others.map(|pair| pair.0).collect::<Vec<_>>(), &|rank| rank % inner), inner)
        }
        _ => (by_rank(rows, &|rank| rank % folds), folds),
    }
}

/// The predicted rows, their outputs, the model if it is of all rows, and the work.
type Outcome<M> = (Vec<usize>, Vec<Column>, Option<Learned<M>>, usize);

impl<M> Trial<M> {
    fn run<L: Learner<Model = M>>(self, course: &Course<L>, held: &Batch) -> Result<Outcome<M>> {
        let Self { fold, mut learned, rows: [training, tested] } = self;
        let (inputs, targets) = (course.inputs(&held.columns), course.targets(&held.columns));
        let (mut desk, mut record, mut outputs) = (course.desk(), course.record(), course.outputs(tested.len()));
        let mut labels = vec![Label::MISSING; targets.len()];
        for row in training {
            (record.number, record.trains) = (row as u64, true);
            course.encode(&mut learned, &inputs, row, &mut record);
            labels.iter_mut().zip(targets).for_each(|(label, column)| label.read(column, row));
            course.release(&mut learned, &mut desk, (&record, 0), &labels, true)?;
        }
        course.settle(&mut learned, &mut desk);
        for &row in &tested {
            (record.number, record.trains, record.scored) = (row as u64, false, true);
            course.encode(&mut learned, &inputs, row, &mut record);
            course.predict(&mut learned, &mut desk, &mut record, &mut outputs);
            let Prediction { due, fold: column, .. } = course.predictions[0];
            for (column, value) in [(due, row as f64), (column, fold)] {
                column.into_iter().for_each(|column| outputs[column].numbers_mut().push(value));
            }
        }
        Ok((tested, outputs, fold.is_nan().then_some(learned), desk.work))
    }
}
