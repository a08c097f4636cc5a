//! `read`: tables from files or standard input.

mod arff;
mod cells;
mod delimited;
mod dialect;
mod json_lines;
mod numbers;
mod record;
mod table;
mod times;

pub(crate) use cells::{is_missing_symbol, looks_like_formula};
pub(crate) use times::iso_time;

use crate::input::{self, Input};
use crate::*;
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
/// `column2` and so on. A later value that does not fit its column stops the run with its line.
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
    file: usize,
    table: Table,
    readers: Vec<Reader>,
    /// For each column that is used: its output, and its cell in the current file.
    wanted: Vec<(usize, usize)>,
    file_name_used: bool,
    missing: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Position {
    file: usize,
    byte: u64,
    missing: u64,
}

impl Read {
    fn open_file(&mut self, file: usize) -> Result<()> {
        let path = self.paths.get(file).ok_or_else(|| Error::new("there are fewer files than before").at("path"))?;
        (self.file, self.table) = (file, Table::open(path, &self.keys)?.0);
        for (output, cell) in &mut self.wanted {
            let name = &self.readers[*output].field.name;
            let absent =
                || Error::new(format!("`{}` lacks the first file's column `{name}`", path.display())).at("path");
            *cell = self.table.cell_of(name).ok_or_else(absent)?;
        }
        Ok(())
    }

    fn input(&self) -> &Input {
        &self.table.input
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
        let (table, sample) = Table::open(&paths[0], keys)?;
        let readers = cells::readers(&table, &sample, keys, &context.name_columns)?;
        let mut fields: Vec<_> = readers.iter().map(|reader| reader.field.clone()).collect();
        if let [only] = &mut fields[..] {
            only.listing = Listing::Main;
        }
        if fields.iter().all(|field| field.name != "file") {
            fields.push(Field { listing: Listing::Extra, ..Field::new("file", Type::Symbol) });
        }
        let (live, cost) = (paths.iter().any(|path| input::is_live(path)), 30.0 + 20.0 * readers.len() as f64);
        let shape = Shape { cost, live, reads: paths.clone(), ..Shape::new(fields) };
        let read = Self {
            keys: keys.clone(),
            paths,
            file: 0,
            table,
            readers,
            wanted: Vec::new(),
            file_name_used: false,
            missing: 0,
        };
        Ok((read, shape))
    }

    fn select(&mut self, used: &[bool]) -> Result<()> {
        self.wanted = (0..self.readers.len()).filter(|&column| used[column]).map(|column| (column, column)).collect();
        self.file_name_used = used.get(self.readers.len()) == Some(&true);
        self.wanted.iter().find_map(|&(column, _)| self.readers[column].doubt.clone()).map_or(Ok(()), Err)
    }

    fn wait(&mut self, timeout: Duration) -> Result<bool> {
        Ok(!matches!(self.table.peek(timeout)?, Next::Waiting))
    }

    fn pull(&mut self, pull: Pull) -> Result<Option<usize>> {
        let name = Symbol::new(self.paths[self.file].file_name().unwrap_or_default().to_string_lossy());
        let (mut rows, mut ended) = (0, false);
        while rows < pull.limit {
            let length = match self.table.peek(Duration::ZERO)? {
                Next::Record(length) => length,
                next => {
                    ended = matches!(next, Next::End);
                    break;
                }
            };
            let (input, record) = (&self.table.input, &self.table.record);
            for &(output, cell) in &self.wanted {
                let present = self.readers[output].push(record.cell(input.rest(), cell), &mut pull.outputs[output]);
                self.missing += u64::from(!present.map_err(|error| input.fault(0, error.message).help(error.help))?);
            }
            self.table.input.consume(length);
            rows += 1;
            pull.meter.row(self.wanted.len());
        }
        if self.file_name_used {
            pull.outputs[self.readers.len()].symbols_mut().resize(rows, name);
        }
        if ended && rows == 0 {
            if self.file + 1 == self.paths.len() {
                return Ok(None);
            }
            self.open_file(self.file + 1)?;
        }
        Ok(Some(rows))
    }

    fn position(&self) -> Position {
        Position { file: self.file, byte: self.input().position(), missing: self.missing }
    }

    fn seek(&mut self, position: Position) -> Result<()> {
        if position.file != self.file {
            self.open_file(position.file)?;
        }
        self.missing = position.missing;
        self.table.input.seek(position.byte)
    }

    fn progress(&self) -> Option<f64> {
        self.input().progress(self.file, self.paths.len())
    }

    fn facts(&self) -> Vec<(&'static str, f64)> {
        vec![("missing_values", self.missing as f64)]
    }
}
