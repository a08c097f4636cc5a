//! The node that keeps each prediction until its label is released.

use super::auc::Auc;
use super::ledger::{Guess, Ledger};
use crate::framework::encoder::{LARGEST_LABEL, class_number};
use crate::framework::learning::Unlabelled;
use crate::framework::node::{decode, encode};
use crate::framework::states::{GROUP, States, runs};
use crate::*;
use resflow_models::interval::Interval;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

/// The settings of a [`Scorer`]. Its inputs are the prediction, the target, and the further columns placed here.
#[derive(Clone, Debug, Default)]
pub struct Scoring {
    /// The name of the target.
    pub target: String,
    /// Whether the target is a class.
    pub classes: bool,
    /// How many rows ahead the prediction is.
    pub horizon: usize,
    /// A number that is off by this much is wrong.
    pub tolerance: f64,
    /// The rows in the window.
    pub window: usize,
    /// The place of the class scores.
    pub class_scores: Option<usize>,
    /// The place of `lower`, which `upper` follows.
    pub interval: Option<usize>,
    /// The place of `for`.
    pub due: Option<usize>,
    /// The place of `fold`.
    pub fold: Option<usize>,
    /// The place of the marks of the training rows.
    pub marks: Option<usize>,
    /// Its keys and its protocol.
    pub context: Context,
}

/// The mean, or the majority.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Usual {
    pub(super) value: f64,
    count: f64,
    /// The count of each class.
    counts: Vec<u64>,
}

impl Usual {
    pub(super) fn new(classes: bool) -> Self {
        Self { value: if classes { f64::NAN } else { 0.0 }, count: 0.0, counts: Vec::new() }
    }

    #[inline]
    pub(super) fn add(&mut self, classes: bool, label: f64) {
        if classes {
            self.counts.resize(self.counts.len().max(label as usize + 1), 0);
            self.counts[label as usize] += 1;
            if self.value.is_nan() || self.counts[label as usize] > self.counts[self.value as usize] {
                self.value = label;
            }
        } else {
            self.count += 1.0;
            self.value += (label - self.value) * (1.0 / self.count);
        }
    }
}

/// What is known of one key.
#[derive(Clone, Serialize, Deserialize)]
struct Track {
    rows: u64,
    last: f64,
    usual: Usual,
    round_last: Interval,
    waiting: VecDeque<Guess>,
    /// The labels that are not released yet, each with whether its row is one to learn from.
    delayed: VecDeque<(f64, bool)>,
    /// The rows scored, and the total errors of the prediction and of the last label.
    totals: [f64; 3],
    /// The guess of the latest row with a label, and the row of this key that it is for.
    forecast: Option<(Guess, u64)>,
}

impl Track {
    fn new(classes: bool) -> Self {
        let (usual, (rows, round_last, waiting, delayed, totals, forecast)) = (Usual::new(classes), Default::default());
        Self { rows, last: usual.value, usual, round_last, waiting, delayed, totals, forecast }
    }

    fn touch(&self) -> f32 {
        (self.rows as f64 + self.last + self.usual.value + self.totals[0] + self.totals[2]) as f32
    }

    #[inline(always)]
    fn settle(&mut self, scoring: &Scoring, ledger: &mut Ledger, guess: Option<&Guess>, (label, trains): (f64, bool)) {
        match guess {
            Some(Guess { scored: false, .. }) | None => {}
            // To name no class is a wrong answer, but a missing number has no error to add.
            Some(guess) if label.is_nan() || (guess.values[0].is_nan() && !scoring.classes) => ledger.skipped += 1,
            Some(guess) => {
                ledger.add(scoring, label, guess);
                if scoring.context.keyed {
                    let error =
                        |guess: f64| if scoring.classes { f64::from(guess != label) } else { (guess - label).abs() };
                    let own = [1.0, error(guess.values[0]), error(guess.values[1])];
                    self.totals.iter_mut().zip(own).for_each(|(total, own)| *total += own);
                }
            }
        }
        if label.is_nan() {
            return;
        }
        if let Some((guess, coverage)) =
            guess.zip(scoring.context.protocol.interval).filter(|pair| !pair.0.values[0].is_nan())
        {
            self.round_last.add((label - guess.values[1]).abs(), guess.intervals[1][1] - guess.values[1], coverage);
        }
        self.last = label;
        if trains {
            self.usual.add(scoring.classes, label);
        }
    }

    fn release(&mut self, scoring: &Scoring, ledger: &mut Ledger) {
        let protocol = &scoring.context.protocol;
        if let Some(label) = (self.delayed.len() > protocol.delay).then(|| self.delayed.pop_front()).flatten() {
            let guess = protocol.due(self.waiting.len(), scoring.horizon).and_then(|_| self.waiting.pop_front());
            self.settle(scoring, ledger, guess.as_ref(), label);
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Books {
    rows: u64,
    tracks: States<Track>,
    unlabelled: Unlabelled<(Guess, bool)>,
    ledger: Ledger,
    /// The rows of a hold-out that were scored before its latest training row.
    early: u64,
}

/// The node that scores one predicted column.
pub struct Scorer {
    scoring: Scoring,
    books: Books,
}

impl Scorer {
    /// A scorer that has seen nothing.
    pub fn new(scoring: Scoring) -> Self {
        let (tracks, ledger) = (States::new(scoring.context.keyed, scoring.context.key_limits), Ledger::new(&scoring));
        Self { scoring, books: Books { rows: 0, tracks, unlabelled: Unlabelled::default(), ledger, early: 0 } }
    }
}

impl Node for Scorer {
    fn step(&mut self, input: &Batch, _: &mut Meter) -> Result<Batch> {
        let (scoring, Books { rows, tracks, unlabelled, ledger, early }) = (&self.scoring, &mut self.books);
        let (context @ Context { protocol, .. }, column) = (&scoring.context, |place: usize| &*input.columns[place]);
        let (marks, waits, releases_first) =
            (scoring.marks.map(column), protocol.longest_wait() > 0, protocol.releases_first());
        let span = if let Split::Span(span) = &protocol.split { span.clone() } else { 0..u64::MAX };
        let runs = runs(input, context, true);
        for (index, run) in runs.iter().enumerate() {
            if index.is_multiple_of(GROUP) {
                tracks.fetch(&runs[index..runs.len().min(index + GROUP)], Track::touch);
            }
            let track = tracks.of(run, || Track::new(scoring.classes))?;
            for row in run.rows.clone() {
                let [label, value] = if scoring.classes {
                    let mut number = |place| class_number(&mut ledger.classes, &column(place).symbols()[row]);
                    [number(1)?, number(0)?]
                } else {
                    [1, 0]
                        .map(|place| column(place).numbers()[row])
                        .map(|x| if x.abs() <= LARGEST_LABEL { x } else { f64::NAN })
                };
                if let Some(number) = run.label_for {
                    let (guess, trains) = unlabelled.take(number).unzip();
                    track.settle(scoring, ledger, guess.as_ref(), (label, trains == Some(true)));
                    continue;
                }
                let number = *rows + row as u64;
                let (trains, scored) = protocol.roles([track.rows, number], marks, row);
                // With a horizon, a test row holds the label for an earlier prediction. That must not count in a choice.
                let label = if (trains || scored) && number < span.end { label } else { f64::NAN };
                if !scored && track.rows > 0 && scoring.marks.is_some() {
                    *early = ledger.count() + ledger.skipped;
                }
                if waits {
                    track.delayed.push_back((label, trains));
                }
                if waits && releases_first {
                    track.release(scoring, ledger);
                }
                let fold = scoring.fold.map(|fold| column(fold).numbers()[row]);
                let scored = match protocol.split.leaves_rows_out() {
                    true => fold.is_some_and(|fold| !fold.is_nan()),
                    false => scored && track.rows >= protocol.warmup && span.contains(&number),
                };
                let mut guess = Guess {
                    values: [value, track.last, track.usual.value],
                    margin: f32::NAN,
                    intervals: [[f64::NAN; 2]; 2],
                    scored,
                    row: number + scoring.horizon as u64,
                    time: scoring.due.map_or(MISSING_TIME, |due| column(due).times()[row]),
                };
                if let Some(scores) = scoring.class_scores.filter(|_| (1..=2).contains(&ledger.classes.len())) {
                    guess.margin = Auc::margin(column(scores).class_scores().row(row), &ledger.classes[0]);
                }
                if let Some(lower) = scoring.interval {
                    let round_last = [-1.0, 1.0].map(|side| track.last + side * track.round_last.half_width());
                    guess.intervals = [[lower, lower + 1].map(|end| column(end).numbers()[row]), round_last];
                }
                if scoring.horizon > 0 && !label.is_nan() {
                    track.forecast = Some((guess, track.rows + scoring.horizon as u64));
                }
                track.rows += 1;
                if waits {
                    track.waiting.push_back(guess);
                    if !releases_first {
                        track.release(scoring, ledger);
                    }
                } else if let Some(within) = context.label_rows.filter(|_| label.is_nan()) {
                    unlabelled.add(number, within, (guess, trains));
                } else {
                    track.settle(scoring, ledger, Some(&guess), (label, trains));
                    if let Some(fold) =
                        fold.filter(|fold| !(fold + label).is_nan() && (scoring.classes || !value.is_nan()))
                    {
                        ledger.add_to_fold(fold as usize, label, &guess);
                    }
                }
            }
        }
        tracks.pass(input);
        *rows += input.rows as u64;
        Ok(Batch { rows: input.rows, columns: Vec::new() })
    }
}

impl Stateful for Scorer {
    fn save(&mut self, _: Extent) -> Result<Vec<u8>> {
        encode(&self.books)
    }

    fn restore(&mut self, _: Extent, bytes: &[u8]) -> Result<()> {
        let Books { rows, tracks, unlabelled, ledger, early } = decode(bytes)?;
        (self.books.rows, self.books.unlabelled, self.books.ledger, self.books.early) =
            (rows, unlabelled, ledger, early);
        self.books.tracks.adopt(tracks)
    }

    fn report(&self) -> Report {
        let (Books { tracks, ledger, early, .. }, classes) = (&self.books, self.scoring.classes);
        let mut score = ledger.score(&self.scoring);
        for (key, track) in tracks.iter() {
            let [count, error, last] = track.totals;
            score
                .keys
                .extend((count > 0.0).then(|| {
                    (key.clone(), KeyScore { count: count as u64, error: error / count, last: last / count })
                }));
            let Some((guess @ Guess { values: [value, ..], intervals: [ends, _], time, .. }, row)) =
                track.forecast.filter(|own| !own.0.values[0].is_nan())
            else {
                continue;
            };
            score.trace.ahead = Some(guess.point(f64::NAN)).filter(|_| score.trace.in_order && !classes);
            score.forecasts.push(Forecast {
                key: key.clone(),
                target: self.scoring.target.clone(),
                horizon: self.scoring.horizon,
                due: self.scoring.due.map_or(row.to_string().into(), |_| Column::Times(vec![time]).symbol(0)),
                prediction: if classes {
                    SymbolText::Text(ledger.classes[value as usize].to_string())
                } else {
                    SymbolText::Number(value)
                },
                interval: Some(ends).filter(|ends| !ends[0].is_nan()),
            });
        }
        let note = format!(
            "had {early} rows scored before its last training row, and so without all of the training; put the training rows first"
        );
        Report { score: Some(score), notes: Vec::from_iter((*early > 0).then_some(note)), ..Report::default() }
    }
}
