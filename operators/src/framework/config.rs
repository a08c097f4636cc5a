//! An operator's keys in a pipeline file.

use super::{Result, Symbol, Type};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::PathBuf;

/// The keys of an operator. The struct's doc comments, defaults and `schemars` ranges become the checks on a pipeline
/// file, the JSON Schema and the reference.
pub trait Config: DeserializeOwned + JsonSchema + Send + 'static {
    /// The `type` that selects it.
    const NAME: &'static str;
    /// Where the reference lists it.
    const GROUP: Group;
    /// The types that it takes as `input`. `node.*` passes over the others. With none, it has no `input` key.
    const ACCEPTS: &'static [Type];
    /// A whole pipeline with this operator as the node `example`. The reference shows it, and the conformance suite
    /// runs it.
    const EXAMPLE: &'static str;

    /// Columns that its keys name, as a formula does. They arrive after the inputs.
    fn references(&self) -> Result<Vec<Reference>> {
        Ok(Vec::new())
    }

    /// By how many rows its outputs trail its inputs at the least. This is what lets a lagged label be an input.
    fn age(&self) -> usize {
        0
    }
}

/// A part of the operator reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names are the headings")]
pub enum Group {
    Sources,
    LabelGenerators,
    Transforms,
    Reservoirs,
    Learners,
    Sinks,
}

/// A column that is named inside the text of a key.
#[derive(Clone, Debug)]
pub struct Reference {
    /// As it would be written in `input`.
    pub name: String,
    /// The key.
    pub key: &'static str,
    /// Where in the key's text.
    pub span: Range<usize>,
    /// How many rows back it is read.
    pub age: usize,
}

impl Reference {
    /// For a key whose whole text is a reference.
    pub fn whole(key: &'static str, name: &str) -> Self {
        Self { name: name.to_owned(), key, span: 0..name.len(), age: 0 }
    }
}

/// The word `auto`, for a key that can follow from the data.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "doc comments would show up in each key's schema")]
pub enum Auto {
    Auto,
}

/// A key that takes one value or a list.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(missing_docs, reason = "doc comments would show up in each key's schema")]
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> std::ops::Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}

/// A file to read. It is resolved against the folder of the pipeline file in which it was written.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("format" = "input-path"))]
pub struct InputPath(pub PathBuf);

/// A file to write. It is resolved as an [`InputPath`] is, may not be one of the inputs, and is redirected by tests.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("format" = "output-path"))]
pub struct OutputPath(pub PathBuf);

/// A symbol in a pipeline file, where a number needs no quotes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(missing_docs, reason = "doc comments would show up in each key's schema")]
pub enum SymbolText {
    Text(String),
    Number(f64),
}

impl SymbolText {
    /// The symbol that it stands for.
    pub fn symbol(&self) -> Symbol {
        match self {
            Self::Text(text) => text.into(),
            Self::Number(number) => super::number_symbol(*number),
        }
    }
}
