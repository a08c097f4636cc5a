//! The keys that all operators of a kind, and all modules, have in common.

use resflow_operators::{Change, Entry, InputPath, OneOrMany, OutputPath, Protocol, Registry, Role, Train};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;
use std::sync::LazyLock;

/// The keys that are common to operators and modules.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "references are taken from the file's own values, which know their places")]
pub(crate) struct Common {
    /// The columns to read: `node`, `node.column` or `node.*`, or a list of them.
    input: Option<OneOrMany<String>>,
    /// Columns to take out of `input`.
    exclude: Option<OneOrMany<String>>,
    /// The column of keys: on a source one of its own, elsewhere a reference. This node and all downstream keep a
    /// separate state for each key. `false` gives this node one state for all keys.
    pub(crate) by: Option<By>,
    /// Beside `by`: a key that has been absent for this many rows is forgotten, and starts afresh if it returns.
    #[schemars(range(min = 1))]
    pub(crate) expire: Option<u64>,
    /// Beside `by`: more keys than this stop the run. The default is 1000000.
    #[schemars(range(min = 1))]
    pub(crate) max_keys: Option<usize>,
    /// On a source, its column of ids. A row that repeats a waiting id is that row's label, and advances no state.
    id: Option<String>,
    /// Beside `id`: for how many rows a row waits for its label. The default is 100000.
    #[schemars(range(min = 1))]
    pub(crate) wait: Option<u64>,
    /// What to predict: a number means regression, a symbol classification, and a list several. The node's main column
    /// is scored against it.
    target: Option<OneOrMany<String>>,
    /// How many rows ahead to predict. The default is 0, this row. With a list, names end in `@` and the horizon.
    horizon: Option<OneOrMany<Rows>>,
    /// Further inputs that are taken from the predicted row, such as a weather forecast. The output waits for that row.
    known: Option<OneOrMany<String>>,
    /// The column of times, which makes `for` a time in place of a row number.
    time: Option<String>,
    /// Learn a number's difference from its last released value. Output and scores stay in the target's own terms.
    change: Option<ChangeKey>,
    /// How many rows late the target is released. The prediction that was made without it is the one that is scored.
    delay: Option<Rows>,
    /// How many first rows are not scored.
    warmup: Option<u64>,
    /// A hold-out: a count of first rows, or a formula, picks the rows to learn from. Only the others are scored.
    train: Option<TrainKey>,
    /// Stratified cross-validation of a finite input, with scores averaged over the folds. `save` learns all rows.
    #[schemars(range(min = 2, max = 1000))]
    folds: Option<usize>,
    /// The coverage of a prediction interval, such as 0.9. It adds `lower`, `upper` and `anomaly`.
    #[schemars(extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))]
    interval: Option<f64>,
    /// An ensemble: this many differently seeded copies, with their outputs averaged.
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) copies: Option<usize>,
    /// After the last row, feed the predictions for horizon 1 back as the targets' values, for this many further rows.
    #[schemars(range(min = 1))]
    pub(crate) rollout: Option<u64>,
    /// A predicted number that is off by this much or more counts as an error. The default is 0.5.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub(crate) tolerance: Option<f64>,
    /// How many of the latest rows the windowed score covers. The default is 1000.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub(crate) window: Option<usize>,
    /// Where to store what was learned, when the run ends.
    pub(crate) save: Option<OutputPath>,
    /// A stored model to start from. It brings its settings with it, and then `target` may be left out.
    pub(crate) load: Option<InputPath>,
    /// `false` freezes what was loaded, scalers included.
    pub(crate) learn: Option<bool>,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum By {
    Column(String),
    Pooled(#[schemars(extend("const" = false))] bool),
}

#[derive(Clone, Deserialize, JsonSchema)]
struct Rows(#[schemars(range(max = 10_000_000))] usize);

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
enum TrainKey {
    Rows(u64),
    Formula(#[expect(dead_code, reason = "it is taken from the file's own value, which knows its place")] String),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
enum ChangeKey {
    Plain(bool),
    Scaled(Scaled),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Scaled {
    /// The difference in units of the recent differences, so that calm and wild times teach the same.
    Scaled,
}

impl Common {
    /// All of the protocol that does not depend on the wiring.
    pub(crate) fn protocol(&self) -> Protocol {
        let horizons = self.horizon.iter().flat_map(|horizons| horizons.iter().map(|horizon| horizon.0));
        let horizons = Vec::from_iter(horizons.collect::<indexmap::IndexSet<_>>());
        Protocol {
            horizons: if horizons.is_empty() { vec![0] } else { horizons },
            listed: matches!(self.horizon, Some(OneOrMany::Many(_))),
            known: 0,
            change: match self.change {
                Some(ChangeKey::Plain(true)) => Some(Change::Plain),
                Some(ChangeKey::Scaled(_)) => Some(Change::Scaled),
                _ => None,
            },
            delay: self.delay.as_ref().map_or(0, |delay| delay.0),
            warmup: self.warmup.unwrap_or(0),
            train: self
                .train
                .as_ref()
                .map(|train| if let TrainKey::Rows(rows) = train { Train::First(*rows) } else { Train::Marked }),
            folds: self.folds,
            interval: self.interval,
            timed: self.time.is_some(),
            split: Default::default(),
        }
    }
}

pub(crate) static SCHEMA: LazyLock<Json> = LazyLock::new(|| Registry::schema_of::<Common>().to_value());

/// The keys that only a learner acts on.
pub(crate) const LEARNING: [&str; 5] = ["known", "time", "change", "folds", "interval"];
/// The keys that also hold for any other node that is scored.
pub(crate) const SCORING: [&str; 4] = ["horizon", "delay", "warmup", "train"];
/// The keys that a model stores, because what it has learned means nothing without them.
pub(crate) const STORED: [&str; 4] = ["horizon", "change", "interval", "copies"];

/// The common keys that an operator takes. Modules take all but a source's.
pub(crate) fn keys_of(entry: Option<&Entry>) -> impl Iterator<Item = &'static str> + Clone {
    let role = entry.map(|entry| entry.role);
    let reads = entry.is_none_or(|entry| !entry.accepts.is_empty());
    let learns = entry.is_none_or(|entry| entry.learns);
    super::schema::properties(&SCHEMA).map(|(key, _)| key.as_str()).filter(move |&key| match (key, role) {
        ("input" | "exclude", _) => reads,
        ("by" | "expire" | "max_keys", role) => role != Some(Role::Sink),
        ("id" | "wait", role) => role == Some(Role::Source),
        ("learn", _) => learns,
        (key, Some(Role::Operator)) => !LEARNING.contains(&key),
        (_, role) => !matches!(role, Some(Role::Source | Role::Sink)),
    })
}

/// Whether a node inside a module takes this key from the node that uses the module, unless it sets it itself.
pub(crate) fn is_inherited(key: &str, value: &Json, entry: Option<&Entry>) -> bool {
    match key {
        // Pooling a reservoir or a lag would mix the keys' rows, so a pooled module pools only what it learns.
        "by" if *value == false => entry.is_none_or(|entry| entry.learns),
        "by" | "expire" | "max_keys" | "exclude" => true,
        _ => {
            (LEARNING.contains(&key) || SCORING.contains(&key)) && entry.is_none_or(|entry| entry.role == Role::Learner)
        }
    }
}
