//! The language of `expr` and `filter`.
//!
//! A formula is parsed into a flat list of terms, each after those that it uses. Typing and evaluating are then plain
//! loops, however long the formula is.

mod functions;
mod parse;
mod program;
mod registers;
#[cfg(test)]
mod tests;
mod tokens;
mod typing;

pub(crate) use program::{Memory, Program};

use crate::{Context, Error, Place, Reference, Result, SymbolText};
use std::ops::Range;

/// The key that holds a formula.
const KEY: &str = "formula";

fn error(span: &Range<usize>, message: impl std::fmt::Display) -> Error {
    Error { place: Place::Within(KEY, span.clone()), ..Error::new(message) }
}

/// The columns that a formula names.
pub(crate) fn references(formula: &str) -> Result<Vec<Reference>> {
    Ok(parse::parse(formula)?.references)
}

/// `initial` is what `previous` means in the first row.
pub(crate) fn compile(formula: &str, initial: &SymbolText, context: &Context) -> Result<Program> {
    let parsed = parse::parse(formula)?;
    let first = context.inputs.len() - parsed.references.len();
    typing::compile(&parsed.terms, &context.inputs, first, initial, context.seed)
}
