//! Values as cells of a table or as JSON, written so that they are read back as they were.

use crate::{Column, Field};
use std::sync::Arc;

/// In a symbol column only these mean that the value is missing, since `None` or `null` may well be a category.
pub(crate) fn is_missing_symbol(cell: &str) -> bool {
    matches!(cell, "" | "NA" | "?" | "N/A" | "#N/A")
}

/// Whether a spreadsheet would run this text, or it is such a text with apostrophes in front.
pub(crate) fn looks_like_formula(cell: &str) -> bool {
    let bare = cell.trim_start_matches('\'');
    bare.starts_with(['=', '+', '-', '@', '\t', '\r']) && !fast_float2::parse(bare).is_ok_and(f64::is_finite)
}

/// Takes off the apostrophe with which `write` guards a text.
#[inline]
pub(crate) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| looks_like_formula(rest)).unwrap_or(cell)
}

/// Quotes a text wherever `read` would otherwise take it for something else.
pub(crate) fn write_cell(cell: &str, text: &mut String) {
    let special = cell.contains([',', '\t', ';', '|', '"', '\n', '\r']) || cell.trim().len() != cell.len();
    let quoted = special || (!cell.is_empty() && is_missing_symbol(cell));
    let guard = if looks_like_formula(cell) { "'" } else { "" };
    if quoted {
        text.extend(["\"", guard, &cell.replace('"', "\"\""), "\""]);
    } else {
        text.extend([guard, cell]);
    }
}

/// Appends a line of CSV.
pub fn write_row<'a>(cells: impl IntoIterator<Item = &'a str>, text: &mut String) {
    for (index, cell) in cells.into_iter().enumerate() {
        text.extend((index > 0).then_some(','));
        write_cell(cell, text);
    }
    text.push('\n');
}

/// Writes rows as JSON objects. It holds what stands before each value.
pub(crate) struct JsonRow(Vec<String>);

impl JsonRow {
    pub(crate) fn new(fields: &[Field]) -> Self {
        Self(fields.iter().map(|field| format!("{}:", serde_json::Value::from(&*field.name))).collect())
    }

    pub(crate) fn write(&self, inputs: &[Arc<Column>], row: usize, text: &mut String) {
        for (index, (input, prefix)) in inputs.iter().zip(&self.0).enumerate() {
            text.push(if index == 0 { '{' } else { ',' });
            text.push_str(prefix);
            match &**input {
                Column::Numbers(values) if !values[row].is_finite() => text.push_str("null"),
                _ if input.is_missing(row) => text.push_str("null"),
                Column::Symbols(_) | Column::Times(_) | Column::Trees(_) => {
                    text.push_str(&serde_json::to_string(&input.symbol(row)).unwrap_or_default());
                }
                _ => input.write_text(row, text),
            }
        }
        text.push('}');
    }
}
