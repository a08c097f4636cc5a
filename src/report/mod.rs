//! What people and scripts are told: of a plan, of a run, and of the operators.

pub(crate) mod graph;
pub(crate) mod metrics;
pub(crate) mod model;
mod page;
mod ranking;
pub(crate) mod reference;
mod summary;
mod table;

pub(crate) use summary::Outline;
pub use summary::{Latency, Summary};

/// A count with commas between the thousands.
pub(crate) fn count(value: u64) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Joins items with commas, and counts those that are too many to read.
pub(crate) fn some_of(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    if items.len() > most {
        let more = items.split_off(most - 1).len();
        items.push(format!("and {} more", count(more as u64)));
    }
    items.join(", ")
}

/// Breaks a text into lines of at most 80 columns. All but the first are indented by `indent`.
pub(crate) fn wrapped(text: &str, indent: usize) -> String {
    textwrap::fill(
        text,
        textwrap::Options::new(80)
            .subsequent_indent(&" ".repeat(indent))
            .word_splitter(textwrap::WordSplitter::NoHyphenation),
    )
}

/// Lines up rows of cells: the first column to the left, the others to the right.
pub(crate) fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let cell = |(column, cell): (usize, &String)| {
        if column == 0 { format!("{cell:<0$}", widths[0]) } else { format!("{cell:>0$}", widths[column] + 2) }
    };
    rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<String>().trim_end().to_owned() + "\n").collect()
}

/// Four significant digits, as far as that reads well.
fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        1e-3..1.0 => format!("{value:.4}"),
        size @ 1.0..1e7 => format!("{value:.0$}", 3_usize.saturating_sub(size.log10() as usize)),
        _ => format!("{value:.2e}"),
    }
}

fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..1e-6 => (seconds * 1e9, "ns"),
        ..1e-3 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    format!("{value:.0$} {unit}", usize::from(value < 10.0 && unit != "ns"))
}

fn shortened(text: &str, most: usize) -> String {
    let letters = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    if text.chars().count() > most { letters.take(most - 1).chain(['…']).collect() } else { letters.collect() }
}

/// A value as it would be typed on the command line.
pub(crate) fn plain(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// What an error's report says in its first line.
pub(crate) fn headline(report: &str) -> &str {
    report.lines().next().unwrap_or_default().trim_start_matches("error: ")
}
