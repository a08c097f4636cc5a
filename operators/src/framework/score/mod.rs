//! Prequential scoring: each prediction against its label, beside what naive baselines would have said.

mod auc;
mod curve;
mod ledger;
mod scorer;
mod tally;

pub use curve::CurvePoint;
pub use scorer::{Scorer, Scoring};

use super::{Symbol, SymbolText};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Measures by name, such as `mae`.
pub type Metrics = IndexMap<String, f64>;

/// How a prediction and its baselines did on some rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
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
#[non_exhaustive]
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
    /// For classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confusion: Option<Confusion>,
    /// With `folds`, each fold's measures. Those of the whole run are their means, but for the sums `errors` and `loss`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<Metrics>,
    /// With `by`, how each key did.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub keys: IndexMap<Symbol, KeyScore>,
    /// With a horizon, what was predicted in each key's last row that had a label.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forecasts: Vec<Forecast>,
    /// For a number, the latest predictions.
    #[serde(skip)]
    #[doc(hidden)]
    pub trace: Trace,
    /// For two classes, the rates of false and of true positives, with the first class as the positive one.
    #[serde(skip)]
    #[doc(hidden)]
    pub roc: Vec<[f64; 2]>,
    /// Whether a number target only ever had two values.
    #[serde(skip)]
    #[doc(hidden)]
    pub probable_class: bool,
}

/// The latest predictions of a number, beside the truth.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The oldest first.
    pub points: Vec<TracePoint>,
    /// The forecast beyond the last row, which has no truth yet.
    pub ahead: Option<TracePoint>,
    /// Whether the points are at times, and not at rows.
    pub timed: bool,
    /// Whether the points are one series, and not those of several keys or folds.
    pub in_order: bool,
}

/// One prediction of a number.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TracePoint {
    /// The row that it is for, or that row's time in microseconds.
    pub at: f64,
    /// The label.
    pub truth: f64,
    /// What was predicted.
    pub prediction: f64,
    /// The lower and the upper end of its interval, or NaN.
    pub interval: [f64; 2],
}

/// How often each class was taken for each.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Confusion {
    /// In the order of their first occurrence.
    pub classes: Vec<Symbol>,
    /// By the true class, and then by the predicted one.
    pub counts: Vec<Vec<u64>>,
}

/// How one key's rows were predicted. An error is the mean absolute one, or the share of wrong classes.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct KeyScore {
    /// The rows that were scored.
    pub count: u64,
    /// The prediction's error.
    pub error: f64,
    /// The error of repeating the last label.
    pub last: f64,
}

/// A prediction for a row that is still to come.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// Empty without `by`.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub key: Symbol,
    /// The name of the predicted column.
    pub target: String,
    /// How many rows ahead it is.
    pub horizon: usize,
    /// The time or the row, as text.
    #[serde(rename = "for")]
    pub due: Symbol,
    /// A number or a class.
    pub prediction: SymbolText,
    /// The lower and the upper end of its interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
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
