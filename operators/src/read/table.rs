//! One open file: its format, its headings and its next record.

use super::delimited::Splitter;
use super::record::{Found, Next, Parsed, Record, sample};
use super::{Format, Keys, arff, dialect, json_lines};
use crate::shared::input::{self, Input};
use crate::{Error, Result, Symbol, Type};
use std::path::Path;
use std::time::{Duration, Instant};

/// How much of a file decides its dialect and types.
const PROBE_BYTES: usize = 1 << 20;
const PROBE_ROWS: usize = 10_000;
/// How long live input gets, after its first row, to show more. A piped file is then typed as the file itself is.
const PROBE_TIME: Duration = Duration::from_millis(200);
const MAX_COLUMNS: usize = 100_000;

/// What a file says of a column.
#[derive(Clone, Default)]
pub(super) struct Heading {
    pub(super) name: String,
    pub(super) kind: Option<Type>,
    pub(super) alphabet: Option<Vec<Symbol>>,
    /// A nameless first column holds the row names of R or the index of pandas, which are no features.
    pub(super) is_index: bool,
}

impl Heading {
    pub(super) fn new(name: &str) -> Self {
        Self { name: crate::shared::cells::unguarded(name).to_owned(), ..Self::default() }
    }
}

enum Syntax {
    Delimited { splitter: Box<Splitter>, cells: usize },
    Arff(arff::Rows),
    JsonLines(json_lines::Fields),
}

impl Syntax {
    #[inline]
    fn parse(&mut self, text: &str, ended: bool, record: &mut Record) -> Parsed {
        match self {
            Self::Delimited { splitter, cells } => match splitter.parse(text, ended, record)? {
                Found::Record(_) if record.len() < *cells || !record.is_blank_from(*cells) => {
                    Err(format!("the table has {cells} columns, but this row has {}", record.len()))
                }
                found => Ok(found),
            },
            Self::Arff(rows) => rows.parse(text, ended, record),
            Self::JsonLines(fields) => fields.parse(text, ended, record),
        }
    }
}

pub(super) struct Table {
    pub(super) input: Input,
    pub(super) headings: Vec<Heading>,
    /// The record that [`Table::peek`] found.
    pub(super) record: Record,
    /// The length of the file, if all of it went into recognising it.
    pub(super) probed: Option<usize>,
    syntax: Syntax,
}

/// The first rows of a table, each with its offset in the input's rest.
pub(super) type Probed = Vec<(usize, Record)>;

impl Table {
    /// `probed` is [`Table::probed`] of an earlier run.
    pub(super) fn open(path: &Path, keys: &Keys, probed: Option<usize>) -> Result<(Self, Probed)> {
        let mut input = Input::open(path, input::encoding(keys.encoding.as_deref())?)?;
        let mut deadline = None;
        loop {
            input.fill(
                deadline.map_or(Duration::MAX, |deadline: Instant| deadline.saturating_duration_since(Instant::now())),
            )?;
            let enough =
                input.ended() || input.rest().len() >= PROBE_BYTES || deadline.is_some_and(|end| Instant::now() >= end);
            if !enough && (deadline.is_some() || !input.is_live()) {
                continue;
            }
            let look = |input: &Input| -> Result<_> {
                let Some((mut syntax, headings, skipped)) = Self::recognise(input, path, keys)? else {
                    return Ok(None);
                };
                let (text, ended) = (&input.rest()[skipped..], input.ended());
                let rows =
                    sample(text, PROBE_ROWS, keys.rejects.is_some(), |text, record| syntax.parse(text, ended, record));
                let rows: Probed = rows.into_iter().map(|(rest, record)| (text.len() - rest.len(), record)).collect();
                let has_row =
                    !rows.is_empty() || syntax.parse(text.trim_start(), ended, &mut Record::default()).is_err();
                Ok(Some((syntax, headings, skipped, rows, has_row, ended.then_some(input.rest().len()))))
            };
            let Some((syntax, headings, skipped, rows, has_row, whole)) =
                input.as_if_ending_at(probed.unwrap_or(usize::MAX), look)?
            else {
                continue;
            };
            if whole.is_some() || has_row && enough {
                input.consume(skipped);
                // Numbers are read side by side, down a column, which takes enough rows in a piece.
                input.piece_bytes = rows.get(1).map_or(0, |second| 62 * second.0).clamp(input.piece_bytes, 1 << 22);
                return Ok((
                    Self { probed: whole.filter(|_| !input.is_live()), ..Self::new(input, syntax, headings)? },
                    rows,
                ));
            }
            deadline = has_row.then(|| Instant::now() + PROBE_TIME);
        }
    }

    /// The syntax, the headings and the bytes before the rows, or `None` if more input is needed to tell.
    fn recognise(input: &Input, path: &Path, keys: &Keys) -> Result<Option<(Syntax, Vec<Heading>, usize)>> {
        let (text, ended) = (input.rest(), input.ended());
        if let Some(offset) = memchr::memchr(0, text.as_bytes()) {
            let help = "if it is UTF-16 without a byte order mark, set `encoding = \"utf-16le\"`".to_owned();
            return Err(input.fault(offset, "this is not a text file").help(help));
        }
        let start = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('%')).unwrap_or("");
        let format = keys.format.unwrap_or(match input::ending(path).as_str() {
            _ if start.starts_with('{') => Format::Jsonl,
            _ if start.get(..9).is_some_and(|word| word.eq_ignore_ascii_case("@relation")) => Format::Arff,
            "arff" => Format::Arff,
            "jsonl" | "ndjson" | "json" => Format::Jsonl,
            _ => Format::Csv,
        });
        Ok(match format {
            Format::Arff => arff::header(input)?
                .map(|(headings, skipped)| (Syntax::Arff(arff::Rows::new(&headings)), headings, skipped)),
            Format::Jsonl => {
                let fields = json_lines::Fields::probe(input, keys.types.iter().flatten().map(|declared| declared.0))?;
                let headings =
                    fields.names().map(|name| Heading { name: name.clone(), ..Heading::default() }).collect();
                Some((Syntax::JsonLines(fields), headings, 0))
            }
            Format::Csv | Format::Tsv => {
                let dialect::Dialect { separator, headings, cells, skipped } = dialect::recognise(text, ended, keys)?;
                Some((Syntax::Delimited { splitter: Box::new(Splitter::new(separator)), cells }, headings, skipped))
            }
        })
    }

    fn new(input: Input, syntax: Syntax, mut headings: Vec<Heading>) -> Result<Self> {
        if headings.len() > MAX_COLUMNS {
            return Err(input.fault(0, format!("there are {} columns, and the limit is {MAX_COLUMNS}", headings.len())));
        }
        let mut taken = foldhash::HashSet::default();
        for (index, heading) in headings.iter_mut().enumerate() {
            if heading.name.is_empty() {
                heading.name = format!("column{}", index + 1);
            }
            while !taken.insert(heading.name.clone()) {
                heading.name = format!("{}_{}", heading.name, index + 1);
            }
        }
        let mut table = Self { input, headings, record: Record::default(), probed: None, syntax };
        if table.headings.is_empty() {
            if let Next::Bad(message) = table.peek(Duration::ZERO)? {
                return Err(table.input.fault(0, message));
            }
            return Err(Error::new(format!(
                "{}; it has no columns",
                table.input.fault(0, "the file ends here").message
            ))
            .at("path"));
        }
        Ok(table)
    }

    /// The format in words.
    pub(super) fn format(&self) -> String {
        match &self.syntax {
            Syntax::Arff(_) => "ARFF".to_owned(),
            Syntax::JsonLines(_) => "JSON Lines".to_owned(),
            Syntax::Delimited { splitter, .. } => match splitter.separator {
                b' ' => "cells between spaces".to_owned(),
                b'\t' => "cells between tabs".to_owned(),
                super::delimited::NO_SEPARATOR => "a single column".to_owned(),
                separator => format!("cells between `{}`", char::from(separator)),
            },
        }
    }

    /// The separator and the cells of a row, where rows can be read in blocks.
    pub(super) fn grid(&self) -> Option<(u8, usize)> {
        let Syntax::Delimited { splitter, cells } = &self.syntax else { return None };
        (splitter.separator != b' ').then_some((splitter.separator, *cells))
    }

    pub(super) fn separator(&self) -> Option<u8> {
        if let Syntax::Delimited { splitter, .. } = &self.syntax { Some(splitter.separator) } else { None }
    }

    /// The cell of the column with this name, in any letter case.
    pub(super) fn cell_of(&mut self, name: &str) -> Option<usize> {
        match &mut self.syntax {
            // An absent field is a missing value, also when a whole file lacks it.
            Syntax::JsonLines(fields) => Some(fields.include(name)),
            _ => find(&self.headings, name),
        }
    }

    /// Parses the next record into `self.record` without consuming it.
    #[inline]
    pub(super) fn peek(&mut self, timeout: Duration) -> Result<Next> {
        loop {
            match self.syntax.parse(self.input.rest(), self.input.ended(), &mut self.record) {
                Ok(Found::Record(length)) => return Ok(Next::Record(length)),
                Ok(Found::Blank(length)) => self.input.consume(length),
                Ok(Found::Incomplete) if self.input.ended() => return Ok(Next::End),
                Ok(Found::Incomplete) if self.input.fill(timeout)? => {}
                Ok(Found::Incomplete) => return Ok(Next::Waiting),
                Err(message) => return Ok(Next::Bad(message)),
            }
        }
    }
}

/// The column with this name, or else with this name in another letter case.
pub(super) fn find(headings: &[Heading], name: &str) -> Option<usize> {
    let exact = headings.iter().position(|heading| heading.name == name);
    exact.or_else(|| headings.iter().position(|heading| heading.name.to_lowercase() == name.to_lowercase()))
}
