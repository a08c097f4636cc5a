//! The keys that all operators of a kind, and all modules, have in common.

use resflow_operators::{Entry, InputPath, OneOrMany, OutputPath, Registry, Role};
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
    /// What to predict: a number means regression, a symbol classification, and a list several. The node's main column
    /// is scored against it.
    target: Option<OneOrMany<String>>,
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

pub(crate) static SCHEMA: LazyLock<Json> = LazyLock::new(|| Registry::schema_of::<Common>().to_value());

/// The common keys that an operator takes. Modules take them all.
pub(crate) fn keys_of(entry: Option<&Entry>) -> impl Iterator<Item = &'static str> + Clone {
    let role = entry.map(|entry| entry.role);
    let reads = entry.is_none_or(|entry| !entry.accepts.is_empty());
    let learns = entry.is_none_or(|entry| entry.learns);
    super::schema::properties(&SCHEMA).map(|(key, _)| key.as_str()).filter(move |&key| match (key, role) {
        ("input" | "exclude", _) => reads,
        ("by", role) => role != Some(Role::Sink),
        ("learn", _) => learns,
        (_, role) => !matches!(role, Some(Role::Source | Role::Sink)),
    })
}

/// Whether a node inside a module takes this key from the node that uses the module, unless it sets it itself.
pub(crate) fn is_inherited(key: &str, value: &Json, entry: Option<&Entry>) -> bool {
    match key {
        // Pooling a reservoir or a lag would mix the keys' rows, so a pooled module pools only what it learns.
        "by" if *value == false => entry.is_none_or(|entry| entry.learns),
        "by" | "exclude" => true,
        _ => false,
    }
}
