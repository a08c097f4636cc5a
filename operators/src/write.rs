//! `write`: rows to a file or to standard output.

use crate::framework::write_number;
use crate::shared::cells::{JsonRow, write_cell};
use crate::shared::input;
use crate::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;
use std::sync::Arc;

/// Writes its inputs as a table.
///
/// The file replaces an earlier one only when the run has succeeded; with live input it is written as rows arrive, and
/// an earlier one is kept as `NAME.earlier1` until then. In
/// CSV and TSV a vector takes a column for each value, and a text that a spreadsheet would run as a formula gets an
/// apostrophe in front, which `read` removes again.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The file, compressed if it ends in `.gz`, or `-` for standard output.
    #[serde_inline_default(OutputPath("-".into()))]
    path: OutputPath,
    /// By default it follows from the file's ending, and is otherwise `csv`.
    format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Csv,
    Tsv,
    Jsonl,
}

impl Config for Keys {
    const NAME: &str = "write";
    const GROUP: Group = Group::Sinks;
    const ACCEPTS: &[Type] = Type::ALL;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"
rows = 100

[nodes.example]
type = "write"
input = ["data.x1", "data.y"]
path = "friedman.csv"
"#;
}

pub(crate) struct Write {
    output: Output,
    format: Format,
    json: JsonRow,
}

impl Sink for Write {
    type Config = Keys;
    type Position = OutputPosition;

    fn plan(keys: &Keys, context: &Context) -> Result<Shape> {
        if keys.format.is_none() && input::ending(&keys.path.0) == "arff" {
            return Err(Error::new("ARFF can be read but not written")
                .at("path")
                .help("write CSV, TSV or JSON Lines".to_owned()));
        }
        Ok(Shape { cost: context.inputs.iter().map(|input| 40.0 * input.width as f64).sum(), ..Shape::default() })
    }

    fn open(keys: &Keys, context: &Context) -> Result<Self> {
        let path = keys.path.0.clone();
        let format = keys.format.unwrap_or(match input::ending(&path).as_str() {
            "tsv" | "tab" => Format::Tsv,
            "jsonl" | "ndjson" | "json" => Format::Jsonl,
            _ => Format::Csv,
        });
        let mut sink = Self { output: Output::open(&path, context)?, format, json: JsonRow::new(&context.inputs) };
        let separator = sink.separator();
        if format != Format::Jsonl {
            for input in &context.inputs {
                for index in 0..input.width {
                    let name =
                        if input.kind == Type::Vector { format!("{}_{index}", input.name) } else { input.name.clone() };
                    write_cell(&name, &mut sink.output.text);
                    sink.output.text.push(separator);
                }
            }
            sink.end_line(0);
        }
        Ok(sink)
    }

    fn write(&mut self, inputs: &[Arc<Column>], rows: usize, meter: &mut Meter) -> Result<()> {
        for row in 0..rows {
            if self.format == Format::Jsonl {
                self.json.write(inputs, row, &mut self.output.text);
                self.output.text.push('\n');
            } else {
                self.table_line(inputs, row);
            }
            meter.row(inputs.len());
        }
        self.output.pass_on()
    }

    fn position(&mut self) -> Result<OutputPosition> {
        self.output.position()
    }

    fn seek(&mut self, position: OutputPosition) -> Result<()> {
        self.output.seek(position)
    }

    fn commit(&mut self) -> Result<()> {
        self.output.commit()
    }
}

impl Write {
    fn separator(&self) -> char {
        if self.format == Format::Tsv { '\t' } else { ',' }
    }

    fn table_line(&mut self, inputs: &[Arc<Column>], row: usize) {
        let (start, separator) = (self.output.text.len(), self.separator());
        for input in inputs {
            match &**input {
                Column::Vectors(vectors) => {
                    for &value in vectors.row(row) {
                        write_number(value, &mut self.output.text);
                        self.output.text.push(separator);
                    }
                    continue;
                }
                Column::Numbers(_) | Column::Times(_) => input.write_text(row, &mut self.output.text),
                _ => write_cell(&input.symbol(row), &mut self.output.text),
            }
            self.output.text.push(separator);
        }
        self.end_line(start);
    }

    /// Turns the last separator into the line's end.
    fn end_line(&mut self, start: usize) {
        self.output.text.pop();
        if self.output.text[start..].chars().all(|character| character == self.separator()) {
            // Readers pass over empty rows.
            self.output.text.insert_str(start, "\"\"");
        }
        self.output.text.push('\n');
    }
}
