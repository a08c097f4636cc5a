//! Prequential scoring: each prediction against its label, beside what naive baselines would have said.

mod auc;
mod curve;
mod tally;

pub use curve::CurvePoint;

use super::encoder::{LARGEST_LABEL, class_number};
use super::node::{decode, encode};
use super::states::{States, runs};
use super::*;
use auc::Auc;
use curve::Curve;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use tally::Tally;

/// Measures by name, such as `mae`.
pub type Metrics = IndexMap<String, f64>;

/// How a prediction and its baselines did on some rows.
#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    /// The rows that were scored.
    pub count: u64,
    /// The prediction's measures.
    #[serde(flatten, serialize_with = "whole_errors")]
    pub metrics: Metrics,
    /// The same for `last`, and for `mean` or `majority`.
    #[serde(serialize_with = "whole_errors_of_each")]
    pub baselines: IndexMap<String, Metrics>,
}

/// The score of one predicted column.
#[derive(Clone, Debug, Serialize)]
pub struct Score {
    /// Over the whole run.
    #[serde(flatten)]
    pub overall: Standing,
    /// Rows that could not be scored, because the target or the predicted number was missing.
    pub skipped: u64,
    /// Over the latest rows.
    pub window: Standing,
    /// Over consecutive stretches of the run.
    pub curve: Vec<CurvePoint>,
    /// Whether a number target only ever had two values.
    #[serde(skip)]
    pub probable_class: bool,
}

fn as_json(metrics: &Metrics) -> serde_json::Map<String, serde_json::Value> {
    let value = |name: &str, value: f64| if name == "errors" { (value as u64).into() } else { value.into() };
    metrics.iter().map(|(name, &metric)| (name.clone(), value(name, metric))).collect()
}

fn whole_errors<S: serde::Serializer>(metrics: &Metrics, serializer: S) -> Result<S::Ok, S::Error> {
    as_json(metrics).serialize(serializer)
}

fn whole_errors_of_each<S: serde::Serializer>(
    all: &IndexMap<String, Metrics>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(all.iter().map(|(name, metrics)| (name, as_json(metrics))))
}

/// The settings of a [`Scorer`].
#[derive(Clone, Debug)]
pub struct Scoring {
    /// Whether the target is a class.
    pub classes: bool,
    /// Whether class scores arrive, after the prediction and the target.
    pub class_scores: bool,
    /// Whether a column of keys arrives, last of all.
    pub keyed: bool,
    /// A number that is off by this much is wrong.
    pub tolerance: f64,
    /// The rows in the window.
    pub window: usize,
}

/// A label, and the guesses of the prediction, of the last label, and of the mean or majority. Classes are numbered.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Outcome(f64, [f64; 3]);

/// What the baselines know of one key's labels.
#[derive(Clone, Serialize, Deserialize)]
struct Naive {
    last: f64,
    usual: f64,
    /// The count of each class, or of all numbers.
    counts: Vec<u64>,
}

impl Naive {
    fn new(classes: bool) -> Self {
        let guess = if classes { f64::NAN } else { 0.0 };
        Self { last: guess, usual: guess, counts: vec![0] }
    }

    #[inline]
    fn learn(&mut self, classes: bool, label: f64) {
        self.last = label;
        if classes {
            self.counts.resize(self.counts.len().max(label as usize + 1), 0);
            self.counts[label as usize] += 1;
            if self.usual.is_nan() || self.counts[label as usize] > self.counts[self.usual as usize] {
                self.usual = label;
            }
        } else {
            self.counts[0] += 1;
            self.usual += (label - self.usual) * (1.0 / self.counts[0] as f64);
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Ledger {
    naive: States<Naive>,
    classes: IndexSet<Symbol, foldhash::fast::RandomState>,
    tallies: [Tally; 3],
    skipped: u64,
    /// A ring, whose oldest outcome is at `next` once it is full.
    window: Vec<Outcome>,
    next: usize,
    curve: Curve,
    auc: Auc,
    /// The first three distinct labels.
    distinct: Vec<f64>,
}

/// The node that scores one predicted column. Its inputs are the prediction and the target.
pub struct Scorer {
    scoring: Scoring,
    ledger: Ledger,
}

impl Scorer {
    /// A scorer that has seen nothing.
    pub fn new(scoring: Scoring) -> Self {
        let ledger = Ledger {
            naive: States::new(scoring.keyed),
            classes: IndexSet::default(),
            tallies: std::array::from_fn(|_| Tally::new(scoring.classes)),
            skipped: 0,
            window: Vec::new(),
            next: 0,
            curve: Curve::default(),
            auc: Auc::default(),
            distinct: Vec::new(),
        };
        Self { scoring, ledger }
    }

    fn standing(&self, [model, last, usual]: &[Tally; 3]) -> Standing {
        let usual_name = if self.scoring.classes { "majority" } else { "mean" };
        let baselines = [("last".to_owned(), last.metrics(None)), (usual_name.to_owned(), usual.metrics(None))];
        Standing { count: model.count(), metrics: model.metrics(Some(last)), baselines: baselines.into() }
    }
}

impl Node for Scorer {
    fn step(&mut self, input: &Batch, _: &mut Meter) -> Result<Batch> {
        let Scoring { classes, class_scores, keyed, tolerance, window } = self.scoring;
        let (predictions, targets, ledger) = (&*input.columns[0], &*input.columns[1], &mut self.ledger);
        for (key, rows) in runs(input, keyed) {
            let naive = ledger.naive.of(&key, || Naive::new(classes));
            for row in rows {
                let [label, guess] = if classes {
                    let mut number = |column: &Column| class_number(&mut ledger.classes, &column.symbol(row));
                    [number(targets)?, number(predictions)?]
                } else {
                    let sound = |value: f64| if value.abs() <= LARGEST_LABEL { value } else { f64::NAN };
                    [sound(targets.numbers()[row]), sound(predictions.numbers()[row])]
                };
                let outcome = Outcome(label, [guess, naive.last, naive.usual]);
                if !label.is_nan() {
                    naive.learn(classes, label);
                }
                // To name no class is a wrong answer, but a missing number has no error to add.
                if label.is_nan() || (guess.is_nan() && !classes) {
                    ledger.skipped += 1;
                    continue;
                }
                tally::add(&mut ledger.tallies, outcome, tolerance);
                ledger.curve.add(&ledger.tallies);
                match ledger.window.get_mut(ledger.next) {
                    Some(oldest) => *oldest = outcome,
                    None => ledger.window.push(outcome),
                }
                ledger.next = if ledger.next + 1 == window { 0 } else { ledger.next + 1 };
                if ledger.distinct.len() < 3 && !ledger.distinct.contains(&label) {
                    ledger.distinct.push(label);
                }
                if class_scores && ledger.classes.len() <= 2 {
                    ledger.auc.add(input.columns[2].class_scores().row(row), &ledger.classes[0], label == 0.0);
                }
            }
        }
        Ok(Batch { rows: input.rows, columns: Vec::new() })
    }
}

impl Stateful for Scorer {
    fn save(&self, _: Extent) -> Result<Vec<u8>> {
        encode(&self.ledger)
    }

    fn restore(&mut self, _: Extent, bytes: &[u8]) -> Result<()> {
        decode(bytes).map(|ledger| self.ledger = ledger)
    }

    fn report(&self) -> Report {
        let Self { scoring, ledger } = self;
        let mut recent = std::array::from_fn(|_| Tally::new(scoring.classes));
        ledger.window.iter().for_each(|&outcome| tally::add(&mut recent, outcome, scoring.tolerance));
        let mut overall = self.standing(&ledger.tallies);
        overall
            .metrics
            .extend(ledger.auc.value().filter(|_| ledger.classes.len() == 2).map(|auc| ("auc".to_owned(), auc)));
        let score = Score {
            overall,
            skipped: ledger.skipped,
            window: self.standing(&recent),
            curve: ledger.curve.points(&ledger.tallies),
            probable_class: !scoring.classes && ledger.distinct.len() == 2,
        };
        Report { facts: Facts::new(), score: Some(score) }
    }
}
