//! The modules and examples that are part of the binary.

use crate::Registry;

macro_rules! embedded {
    ($folder:literal, $ending:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../pipelines/", $folder, $name, $ending)))),*]
    };
}

/// Each built-in module's name and text.
pub(crate) const MODULES: &[(&str, &str)] = embedded!("modules/", ".toml": "esht", "forecaster", "tree_classifier");

/// Each example's name and text.
pub(crate) const EXAMPLES: &[(&str, &str)] = embedded!("", ".toml":
    "forecast", "counter", "own-function", "last-index-of", "composed-last-index-of", "counter-train", "counter-reuse",
    "email-filter", "friedman", "electricity", "bike-sharing", "electricity-forecaster", "lorenz", "classify-trees",
    "inex2006", "cystic", "leukemia", "devices", "devices-send"
);

/// The other files that examples name, by their paths.
pub(crate) const COMPANIONS: &[(&str, &str)] =
    embedded!("", "": "modules/since.toml", "data/emails.txt", "data/load.csv");

/// What a module or example says that it does.
pub(crate) fn description(text: &str) -> String {
    let table: toml::Table = text.parse().unwrap_or_default();
    table.get("description").and_then(toml::Value::as_str).unwrap_or("").to_owned()
}

/// The text that `name` has in `files`.
pub(crate) fn find(files: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    files.iter().find(|file| file.0 == name).map(|file| file.1)
}

/// All that `type` can name, but for files.
pub(crate) fn types(registry: &Registry) -> impl Iterator<Item = &'static str> {
    registry.entries().iter().map(|entry| entry.name).chain(MODULES.iter().map(|module| module.0))
}
