//! Recognising the separator and the header of a delimited file.

use super::cells::is_value;
use super::delimited::{NO_SEPARATOR, Splitter};
use super::record::{Record, Sample, sample};
use super::table::Heading;
use super::{Format, Keys};
use crate::shared::cells::is_missing_symbol;
use crate::{Error, Result};

/// Earlier ones win ties: a comma may be a decimal mark, and a space a part of a cell.
const SEPARATORS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];
const ROWS: usize = 200;

pub(super) struct Dialect {
    pub(super) separator: u8,
    pub(super) headings: Vec<Heading>,
    /// The cells that a row must have. Trailing separators may be left out or added.
    pub(super) cells: usize,
    /// The bytes before the first row.
    pub(super) skipped: usize,
}

pub(super) fn recognise(text: &str, ended: bool, keys: &Keys) -> Result<Dialect> {
    let rows = |separator| {
        let mut splitter = Splitter::new(separator);
        sample(text, ROWS, false, |text, record| splitter.parse(text, ended, record))
    };
    let given = keys.separator.or((keys.format == Some(Format::Tsv)).then_some('\t'));
    let separator = match given {
        Some(separator) if separator.is_ascii() && !"\"\r\n".contains(separator) => separator as u8,
        Some(_) => {
            return Err(Error::new("the separator must be an ASCII character other than a quote").at("separator"));
        }
        None => {
            let fits =
                SEPARATORS.into_iter().filter_map(|separator| Some((fit(&rows(separator), separator)?, separator)));
            fits.rev().max_by_key(|fit| fit.0).map_or(NO_SEPARATOR, |fit| fit.1)
        }
    };
    let rows = rows(separator);
    let first = first_row(&rows);
    let Some((start, top)) = rows.get(first) else {
        return Ok(Dialect { separator, headings: Vec::new(), cells: 0, skipped: 0 });
    };
    let has_header = keys.header.unwrap_or_else(|| is_header(&rows[first..]));
    let body = &rows[first + usize::from(has_header)..];
    let mut names: Vec<String> = match has_header {
        true => (0..filled(start, top).1).map(|index| top.cell(start, index).text.to_owned()).collect(),
        false => Vec::new(),
    };
    let used = usual(body.iter().map(|(text, row)| filled(text, row).1));
    if has_header && used == top.len() + 1 && body.iter().all(|(text, row)| filled(text, row).1 >= top.len()) {
        // R writes no heading for its row names.
        names.insert(0, String::new());
    }
    if !has_header || top.len() > names.len() {
        let widest = body.iter().map(|(text, row)| filled(text, row).1).max().unwrap_or(0);
        names.resize(widest.min(top.len()).max(names.len()), String::new());
    }
    let heading = |(index, name): (usize, &String)| Heading {
        is_index: has_header && index == 0 && name.is_empty(),
        ..Heading::new(name)
    };
    let skipped = if has_header { header_end(text, start, separator, ended) } else { text.len() - start.len() };
    Ok(Dialect { separator, cells: names.len(), headings: names.iter().enumerate().map(heading).collect(), skipped })
}

fn header_end(text: &str, header: &str, separator: u8, ended: bool) -> usize {
    let length = match Splitter::new(separator).parse(header, ended, &mut Record::default()) {
        Ok(super::record::Found::Record(length)) => length,
        _ => 0,
    };
    text.len() - header.len() + length
}

/// How many cells are not empty, and how many there are up to the last such.
fn filled(text: &str, row: &Record) -> (usize, usize) {
    let full = (0..row.len()).filter(|&index| !row.cell(text, index).text.is_empty());
    full.fold((0, 0), |(count, _), index| (count + 1, index + 1))
}

/// The most frequent count, and the later one among equals, because titles come first.
fn usual(counts: impl Iterator<Item = usize>) -> usize {
    let counts: Vec<_> = counts.collect();
    counts.iter().copied().max_by_key(|count| counts.iter().filter(|other| *other == count).count()).unwrap_or(0)
}

/// How many rows agree on their number of cells, or `None` if this separator makes no table.
fn fit(rows: &Sample, separator: u8) -> Option<usize> {
    let (cells, first) = (usual(rows.iter().map(|row| row.1.len())), first_row(rows));
    let (table, titles) = (&rows[first..], &rows[..first]);
    let agreeing = table.iter().filter(|row| row.1.len() == cells).count();
    // With no header after it, a supposed title is the header of a single column, as in `price`, `1,5`, `2,5`.
    let titles_fit = titles.iter().all(|row| row.0.starts_with('#')) || is_header(table);
    let has_values =
        || table.iter().all(|row| row.1.len() + 1 >= cells) && table.last().is_some_and(|row| values(row) > 0);
    let lenient = separator != b' ' || has_values();
    // Spaces count only where nothing else fits.
    (cells > 1 && titles_fit && lenient).then_some(if separator == b' ' { 0 } else { agreeing })
}

fn values((text, row): &(&str, Record)) -> usize {
    (0..row.len()).filter(|&index| is_value(row.cell(text, index).text)).count()
}

/// The row after the titles and comments above a table.
fn first_row(rows: &[(&str, Record)]) -> usize {
    let cells = usual(rows.iter().map(|(text, row)| filled(text, row).1));
    if cells <= 1 && rows.iter().all(|row| row.1.len() <= 1) {
        // Above a single column of values, the last line of words is the header.
        let first_value = rows
            .iter()
            .position(|row| values(row) > 0)
            .filter(|&first| first <= 4 && 2 * rows.iter().map(values).sum::<usize>() > rows.len());
        let is_word = |row: &(&str, Record)| !is_missing_symbol(row.1.cell(row.0, 0).text);
        return first_value.and_then(|first| rows[..first].iter().rposition(is_word)).unwrap_or(0);
    }
    let is_title = |row: &(&str, Record)| {
        let (count, extent) = filled(row.0, &row.1);
        let sparse = count == 1 && extent == 1 && cells > 1 || 2 * count < cells && extent + 1 < cells;
        let short = row.1.len() + 1 < cells;
        // A row of data can be sparse too, but it does not start with words alone.
        short || sparse && !is_value(row.1.cell(row.0, 0).text)
    };
    rows.iter().position(|row| !is_title(row)).unwrap_or(0)
}

/// A header has no values, or has words above a column of values.
fn is_header(rows: &[(&str, Record)]) -> bool {
    let [first @ (text, top), body @ ..] = rows else { return false };
    let is_word = |index| !is_value(top.cell(text, index).text) && !is_missing_symbol(top.cell(text, index).text);
    let holds_values =
        |index| 2 * body.iter().filter(|(text, row)| is_value(row.cell(text, index).text)).count() > body.len();
    (0..top.len()).any(|index| is_word(index) && (values(first) == 0 || holds_values(index)))
}
