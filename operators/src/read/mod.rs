//! `read`: tables from files or standard input.

mod arff;
mod block;
mod cells;
mod delimited;
mod dialect;
mod json_lines;
mod messages;
mod numbers;
mod record;
mod short_numbers;
mod table;
mod times;

#[cfg(feature = "kafka")]
pub(crate) use messages::Messages;
pub(crate) use times::iso_time;

use crate::shared::input::{self, Bookmark, Input};
use crate::*;
use block::Block;
use cells::Reader;
use indexmap::IndexMap;
use record::Next;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;
use table::Table;

/// Reads a table as a stream: CSV, TSV, ARFF or JSON Lines, compressed with gzip or not.
///
/// Yields the table's columns, and `file`, the file's name, which `*` leaves out. The separator, the header and the
/// types are recognised in the first megabyte; `resflow check` shows the result. Columns without a name are `column1`,
/// `column2` and so on. A later value that does not fit its column stops the run with its line, unless there
/// is a file for `rejects`.
#[derive(Clone, Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// A file, a folder, a glob, or a list of them, which are read in turn; `-` is standard input.
    path: OneOrMany<InputPath>,
    /// By default it follows from the content.
    format: Option<Format>,
    /// The types of some columns, as in `{ label = "symbol" }`.
    types: Option<IndexMap<String, Type>>,
    /// Further cells that mean a missing value, such as -200. Empty cells, `NA` and `?` always do.
    missing: Option<OneOrMany<SymbolText>>,
    /// The character between cells. A space stands for any run of spaces.
    separator: Option<char>,
    /// Whether the first row has the names.
    header: Option<bool>,
    /// The decimal mark, where the numbers leave it open.
    decimal: Option<numbers::Decimal>,
    /// The order of day and month, where the dates leave it open.
    date_order: Option<times::DateOrder>,
    /// Such as `windows-1252`. UTF-8, and UTF-16 with a byte order mark, need no naming.
    encoding: Option<String>,
    /// Skip bad rows, and keep them in this file: a line of JSON for each, with its place, its fault and its text.
    rejects: Option<OutputPath>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Csv,
    Tsv,
    Arff,
    Jsonl,
}

impl Config for Keys {
    const NAME: &str = "read";
    const GROUP: Group = Group::Sources;
    const ACCEPTS: &[Type] = &[];
    const EXAMPLE: &str = r#"
[nodes.example]
type = "read"
path = "fixtures/pumps.csv"
types = { alarm = "symbol" }
"#;
}

pub(crate) struct Read {
    keys: Keys,
    paths: Vec<PathBuf>,
    table: Table,
    readers: Vec<Reader>,
    /// For each column that is used: its output, and its cell in the current file.
    wanted: Vec<(usize, usize)>,
    file_name_used: bool,
    rejects: Option<Output>,
    block: Block,
    at: Position,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Position {
    bookmark: Bookmark,
    /// The first row of the current input. Live input that starts with it again is a replay.
    first_row: String,
    missing: u64,
    rejected: u64,
}

impl Read {
    fn open_file(&mut self, file: usize) -> Result<()> {
        let path = &self.paths[file];
        self.table = Table::open(path, &self.keys, None)?.0;
        for (output, cell) in &mut self.wanted {
            let name = &self.readers[*output].field.name;
            let absent =
                || Error::new(format!("`{}` lacks the first file's column `{name}`", path.display())).at("path");
            *cell = self.table.cell_of(name).ok_or_else(absent)?;
        }
        self.note_first_row();
        Ok(())
    }

    fn note_first_row(&mut self) {
        self.at.first_row = self.table.input.rest().lines().next().unwrap_or("").chars().take(1000).collect();
    }

    fn input(&self) -> &Input {
        &self.table.input
    }

    /// Appends the record that was just found, or leaves the outputs at their `rows`.
    #[inline]
    fn push(&mut self, outputs: &mut [Column], rows: usize) -> Result<()> {
        let (text, record, mut missing) = (self.table.input.rest(), &self.table.record, 0);
        for &(output, cell) in &self.wanted {
            match self.readers[output].push(record.cell(text, cell), &mut outputs[output]) {
                Ok(present) => missing += u64::from(!present),
                Err(error) => {
                    outputs.iter_mut().for_each(|output| output.truncate(rows));
                    return Err(error);
                }
            }
        }
        self.at.missing += missing;
        Ok(())
    }

    /// Appends up to `limit` plain rows to outputs that have `rows`, and returns how many.
    fn push_block(&mut self, outputs: &mut [Column], rows: usize, limit: usize) -> usize {
        let Some((separator, cells)) = self.table.grid().filter(|_| limit > 1) else { return 0 };
        let text = self.table.input.rest();
        self.block.find(text, separator, cells, limit);
        let read =
            |&(output, cell): &(usize, usize)| self.block.read(text, cell, &self.readers[output], &mut outputs[output]);
        let Some(missing) = (self.block.rows > 0).then(|| self.wanted.iter().map(read).sum::<Option<u64>>()).flatten()
        else {
            outputs.iter_mut().for_each(|output| output.truncate(rows));
            return 0;
        };
        self.at.missing += missing;
        self.table.input.consume(self.block.length());
        self.block.rows
    }

    /// Moves a bad row to the rejects, or says why it stops the run.
    #[cold]
    fn reject(&mut self, length: usize, fault: Error) -> Result<()> {
        let input = &mut self.table.input;
        let Some(rejects) = &mut self.rejects else {
            let help = fault
                .help
                .into_iter()
                .chain(["to skip such rows and keep them, set `rejects = \"rejects.jsonl\"`".to_owned()]);
            return Err(Error {
                place: Place::NextRow,
                ..input.fault(0, fault.message).help(help.collect::<Vec<_>>().join("; "))
            });
        };
        let ((file, line), row) = (input.place(0), input.rest()[..length].trim_end_matches(['\r', '\n']));
        rejects.text +=
            &format!("{}\n", serde_json::json!({"file": file, "line": line, "error": fault.message, "row": row}));
        input.consume(length);
        self.at.rejected += 1;
        rejects.pass_on()
    }
}

impl Source for Read {
    type Config = Keys;
    type Position = Position;

    fn open(keys: &Keys, context: &Context) -> Result<(Self, Shape)> {
        let paths = input::expand(&keys.path, false)?;
        if let Some(path) = paths.iter().skip(1).find(|path| !input::is_live(path) && !path.exists()) {
            return Err(Error::new(format!("there is no file `{}`", path.display())).at("path"));
        }
        let (table, sample) = Table::open(&paths[0], keys, context.probed)?;
        let readers = cells::readers(&table, &sample, keys, &context.name_columns)?;
        let mut fields: Vec<_> = readers.iter().map(|reader| reader.field.clone()).collect();
        if let [only] = &mut fields[..] {
            only.listing = Listing::Main;
        }
        if fields.iter().all(|field| field.name != "file") {
            fields.push(Field { listing: Listing::Extra, ..Field::new("file", Type::Symbol) });
        }
        let (live, cost) = (input::any_is_live(&keys.path), 30.0 + 20.0 * readers.len() as f64);
        let remarks: indexmap::IndexSet<_> =
            [table.format()].into_iter().chain(readers.iter().filter_map(Reader::remark)).collect();
        let (probed, remarks) = (table.probed, remarks.into_iter().collect());
        let shape = Shape { cost, live, probed, remarks, reads: paths.clone(), ..Shape::new(fields) };
        let (keys, (wanted, file_name_used, rejects, block, at)) = (keys.clone(), Default::default());
        let mut read = Self { keys, paths, table, readers, wanted, file_name_used, rejects, block, at };
        read.note_first_row();
        Ok((read, shape))
    }

    fn start(&mut self, context: &Context) -> Result<()> {
        Output::for_rejects(self.keys.rejects.as_ref(), context).map(|rejects| self.rejects = rejects)
    }

    fn select(&mut self, used: &[bool]) -> Result<()> {
        self.wanted = (0..self.readers.len()).filter(|&column| used[column]).map(|column| (column, column)).collect();
        self.file_name_used = used.get(self.readers.len()) == Some(&true);
        self.wanted.iter().find_map(|&(column, _)| self.readers[column].doubt.clone()).map_or(Ok(()), Err)
    }

    fn wait(&mut self, timeout: Duration) -> Result<bool> {
        Ok(!matches!(self.table.peek(timeout), Ok(Next::Waiting)))
    }

    fn pull(&mut self, pull: Pull) -> Result<Option<usize>> {
        let (file, mut rows, mut ended) = (self.at.bookmark.input(), 0, false);
        // Rejects count towards the limit, so that a long run of them cannot keep a signal waiting.
        let (mut rejected, mut in_blocks, mut failures) = (0, 0, 0);
        while rows + rejected < pull.limit {
            // Each piece of the file ends in a row for the general parser. More than a few mean that blocks do not pay.
            if failures < 4 {
                let added = self.push_block(pull.outputs, rows, pull.limit - rows - rejected);
                (rows, in_blocks, failures) =
                    (rows + added, in_blocks + added, if added > 1 { 0 } else { failures + 1 });
                if added > 0 {
                    continue;
                }
            }
            let (length, pushed) = match self.table.peek(Duration::ZERO) {
                Ok(Next::Record(length)) => (length, self.push(pull.outputs, rows)),
                Ok(Next::Bad(message)) => {
                    (record::line(self.input().rest(), true).map_or(0, |line| line.1), Err(Error::new(message)))
                }
                Err(error) if rows == 0 => return Err(Error { place: Place::NextRow, ..error }),
                next => {
                    ended = matches!(next, Ok(Next::End));
                    break;
                }
            };
            match pushed {
                Ok(()) => {
                    self.table.input.consume(length);
                    rows += 1;
                    // Rows that are read column by column have no time of their own, and the whole call counts.
                    if in_blocks == 0 {
                        pull.meter.row(self.wanted.len());
                    }
                }
                // The fault comes again in the next call, after the rows before it have been passed on.
                Err(_) if rows > 0 && self.rejects.is_none() => break,
                Err(fault) => self.reject(length, fault).map(|()| rejected += 1)?,
            }
        }
        if self.file_name_used {
            let name = Symbol::new(self.paths[file].file_name().unwrap_or_default().to_string_lossy());
            pull.outputs[self.readers.len()].symbols_mut().resize(rows, name);
        }
        if ended && rows == 0 {
            if file + 1 == self.paths.len() {
                return Ok(None);
            }
            self.at.bookmark.pass(&self.table.input);
            self.open_file(file + 1)?;
        }
        Ok(Some(rows))
    }

    fn position(&self) -> Position {
        Position { bookmark: self.at.bookmark.at(self.input()), ..self.at.clone() }
    }

    fn seek(&mut self, position: Position) -> Result<()> {
        let encoding = input::encoding(self.keys.encoding.as_deref())?;
        position.bookmark.check_done(self.paths.len(), |file| Input::open(&self.paths[file], encoding))?;
        if position.bookmark.input() > 0 {
            self.open_file(position.bookmark.input())?;
        }
        let is_new_feed = self.input().is_live() && position.first_row != self.at.first_row;
        self.at = Position { first_row: std::mem::take(&mut self.at.first_row), ..position };
        if is_new_feed {
            return Ok(());
        }
        self.table.input.seek(&self.at.bookmark)?;
        match self.input().is_within_a_line() {
            true => Err(self.input().changed("has grown in the middle of a line that was taken for its last row")),
            false => Ok(()),
        }
    }

    fn rejects(&mut self) -> Option<&mut Output> {
        self.rejects.as_mut()
    }

    fn progress(&self) -> Option<f64> {
        self.input().progress(self.at.bookmark.input(), self.paths.len())
    }

    fn facts(&self) -> Vec<Fact> {
        vec![Fact::count("missing_values", self.at.missing), Fact::count("rejected_rows", self.at.rejected)]
    }
}
