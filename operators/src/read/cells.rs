//! From cells of text to typed columns.

use super::Keys;
use super::numbers::{self, Decimal, Evidence};
use super::record::Cell;
use super::table::{Heading, Probed, Table, find};
use super::times::{self, Spelling};
use crate::shared::cells::{is_missing_symbol, unguarded};
use crate::*;

fn is_missing_value(cell: &str) -> bool {
    let cell = cell.trim();
    let words = ["na", "n/a", "nan", "nat", "null", "none", "-", "<na>", "\\N", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"];
    is_missing_symbol(cell)
        || !cell.ends_with(|last: char| last.is_ascii_digit())
            && words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether a cell is a number or a time, and so no heading.
pub(super) fn is_value(cell: &str) -> bool {
    let is_number = |decimal| numbers::parse(cell, Some(decimal)).is_some_and(f64::is_finite);
    is_number(Decimal::Point)
        || is_number(Decimal::Comma)
        || times::is_time(cell)
        || Evidence::of(&[cell]).unit.is_some()
}

/// How one column is read.
pub(super) struct Reader {
    pub(super) field: Field,
    /// What the file leaves open. It is an error only if the column is used.
    pub(super) doubt: Option<Error>,
    decimal: Option<Decimal>,
    /// The sign that its numbers have, such as `%`.
    unit: Option<char>,
    spelling: Spelling,
    markers: Vec<Symbol>,
    marker_numbers: Vec<f64>,
    guarded: bool,
}

impl Reader {
    /// For a column of JSON whose type is declared.
    pub(super) fn declared(field: Field) -> Self {
        let (markers, marker_numbers) = Default::default();
        Self {
            field,
            doubt: None,
            decimal: None,
            unit: None,
            spelling: Spelling::DEFAULT,
            markers,
            marker_numbers,
            guarded: false,
        }
    }

    /// Appends a cell, and returns whether it had a value.
    #[inline(always)]
    pub(super) fn push(&self, cell: Cell, column: &mut Column) -> Result<bool> {
        let pushed = match column {
            Column::Numbers(values) => {
                let number = self.number(cell.text).filter(|number| number.is_finite());
                number.filter(|number| !self.marker_numbers.contains(number)).map(|number| values.push(number))
            }
            Column::Times(values) if self.markers.is_empty() => {
                self.spelling.parse(cell.text).map(|time| values.push(time))
            }
            _ if self.is_missing(cell) => None,
            Column::Symbols(values) => {
                let symbol = Symbol::new(if self.guarded { unguarded(cell.text) } else { cell.text });
                self.field
                    .alphabet
                    .as_ref()
                    .is_none_or(|alphabet| alphabet.contains(&symbol))
                    .then(|| values.push(symbol))
            }
            Column::Times(values) => self.spelling.parse(cell.text).map(|time| values.push(time)),
            _ => {
                let vector = vector(cell.text).filter(|vector| vector.len() == self.field.width);
                vector.map(|vector| column.vectors_mut().values.extend(vector))
            }
        };
        if pushed.is_none() {
            self.push_missing(cell, column)?;
        }
        Ok(pushed.is_some())
    }

    #[inline(always)]
    fn number(&self, text: &str) -> Option<f64> {
        match self.unit {
            None => numbers::parse(text, self.decimal),
            Some(unit) => numbers::parse(&numbers::without(unit, text), self.decimal),
        }
    }

    /// For a column of numbers in which every plain number means itself.
    pub(super) fn plain_decimal_mark(&self) -> Option<u8> {
        let mark = if self.decimal == Some(Decimal::Comma) { b',' } else { b'.' };
        (self.field.kind == Type::Number && self.marker_numbers.is_empty()).then_some(mark)
    }

    /// What there is to know beyond its type.
    pub(super) fn remark(&self) -> Option<String> {
        match self.field.kind {
            _ if self.doubt.is_some() => self.doubt.as_ref().map(ToString::to_string),
            Type::Time => Some(format!("{} as {}", self.field.name, self.spelling.in_words())),
            Type::Number if self.unit.is_some() => self.unit.map(|unit| format!("{} in {unit}", self.field.name)),
            Type::Number if self.decimal == Some(Decimal::Comma) => Some("numbers with decimal commas".to_owned()),
            _ => None,
        }
    }

    #[inline(never)]
    fn push_missing(&self, cell: Cell, column: &mut Column) -> Result<()> {
        if self.is_missing(cell) {
            column.push_missing(1);
            return Ok(());
        }
        let (Field { name, kind, .. }, shown) = (&self.field, cell.text.chars().take(60).collect::<String>());
        if *kind == Type::Symbol {
            return Err(Error::new(format!("{shown:?} is not among the declared values of `{name}`")));
        }
        let help = format!(
            "if it means a missing value, set `missing = {shown:?}`; if the column holds categories, `types = {{ {name:?} = \"symbol\" }}`"
        );
        Err(Error::new(format!("{shown:?} in column `{name}` is not a {}", self.field.type_name())).help(help))
    }

    #[inline(always)]
    fn is_missing(&self, cell: Cell) -> bool {
        self.markers.iter().any(|marker| marker == cell.text)
            || match self.field.kind {
                Type::Symbol | Type::Text => cell.text.is_empty() || !cell.quoted && is_missing_symbol(cell.text),
                _ => {
                    is_missing_value(cell.text)
                        || self.number(cell.text).is_some_and(|number| self.marker_numbers.contains(&number))
                }
            }
    }
}

fn vector(cell: &str) -> Option<Vec<f32>> {
    let values: Vec<Option<f32>> = serde_json::from_str(cell.starts_with('[').then_some(cell)?).ok()?;
    (!values.is_empty()).then(|| values.into_iter().map(|value| value.unwrap_or(f32::NAN)).collect())
}

/// Settles each column's type: as `types` says, or as the file declares, or as most of its first cells suggest.
pub(super) fn readers(table: &Table, probed: &Probed, keys: &Keys, name_columns: &[String]) -> Result<Vec<Reader>> {
    let mut headings = table.headings.clone();
    // Keys are names: `007` is not `7`, and long ids do not fit in a number.
    for index in name_columns.iter().filter_map(|name| find(&table.headings, name)) {
        headings[index].kind = Some(Type::Symbol);
    }
    for (name, &kind) in keys.types.iter().flatten() {
        let absent = || {
            Error::new(format!("there is no column `{name}`"))
                .at("types")
                .help(suggest(name, headings.iter().map(|heading| &heading.name)))
        };
        let index = find(&headings, name).ok_or_else(absent)?;
        headings[index].kind = Some(kind);
    }
    let markers: Vec<Symbol> = keys.missing.iter().flat_map(|markers| markers.iter()).map(SymbolText::symbol).collect();
    let column = |index| -> Vec<&str> {
        let cells = probed.iter().map(|(offset, record)| record.cell(&table.input.rest()[*offset..], index).text);
        cells.filter(|cell| !is_missing_value(cell) && !markers.iter().any(|marker| marker == cell)).collect()
    };
    let columns: Vec<_> = (0..headings.len()).map(column).collect();
    let evidence: Vec<_> = columns.iter().map(|cells| Evidence::of(cells)).collect();
    let of_file = Evidence::agreed(&evidence);
    let reader = |((heading, cells), evidence): ((Heading, &Vec<&str>), &Evidence)| {
        let decimal = keys.decimal.or(evidence.decimal()).or(of_file);
        let time = match 2 * evidence.numbers > cells.len() {
            true => (heading.kind == Some(Type::Time)).then(|| times::of_numbers(cells)).flatten(),
            false => times::recognise(cells, keys.date_order),
        };
        let width = cells.first().and_then(|cell| vector(cell)).map(|vector| vector.len());
        let kind = heading.kind.unwrap_or(match (time, width) {
            // Among many numbers a word is a bad cell. Among a few it is as likely a category.
            _ if evidence.numbers == cells.len() || 2 * evidence.numbers > cells.len().max(16) => Type::Number,
            (Some(_), _) => Type::Time,
            (_, Some(_)) => Type::Vector,
            _ if is_free_text(cells) => Type::Text,
            _ => Type::Symbol,
        });
        let name = &heading.name;
        let open = evidence
            .open
            .or(evidence.open_point.filter(|_| evidence.unit == Some('€') || table.separator() == Some(b';')));
        let doubt = match (kind, open.filter(|_| decimal.is_none()), time) {
            (Type::Number, Some(cell), _) => Some(
                Error::new(format!("the mark in {cell:?} in column `{name}` could mark decimals or thousands"))
                    .help("set `decimal = \",\"` or `decimal = \".\"`".to_owned()),
            ),
            (Type::Time, _, Some((_, true))) => Some(
                Error::new(format!("{:?} in column `{name}` could have the day or the month first", cells[0]))
                    .help("set `date_order = \"day_first\"` or `\"month_first\"`".to_owned()),
            ),
            (Type::Vector, ..) if width.is_none() => {
                Some(Error::new(format!("column `{name}` does not start with a vector such as [1, 2]")))
            }
            _ => None,
        };
        let field = Field {
            width: width.filter(|_| kind == Type::Vector).unwrap_or(1),
            alphabet: heading.alphabet.filter(|_| kind == Type::Symbol),
            listing: if heading.is_index && kind != Type::Time { Listing::Extra } else { Listing::Listed },
            ..Field::new(name, kind)
        };
        Reader {
            field,
            doubt: doubt.map(|doubt| doubt.at("path")),
            decimal: decimal.or(evidence.needs_marks().then_some(Decimal::Point)),
            unit: evidence.unit,
            spelling: time.map_or(Spelling::DEFAULT, |time| time.0),
            marker_numbers: markers.iter().filter_map(|marker| numbers::parse(marker, None)).collect(),
            markers: markers.clone(),
            guarded: table.separator().is_some(),
        }
    };
    Ok(headings.iter().cloned().zip(&columns).zip(&evidence).map(reader).collect())
}

/// Identifiers and prose hardly ever repeat, and would be useless as categories.
fn is_free_text(cells: &[&str]) -> bool {
    let distinct = cells.iter().collect::<foldhash::HashSet<_>>().len();
    let long = cells.iter().map(|cell| cell.len()).sum::<usize>() > 60 * cells.len();
    10 * distinct > 9 * cells.len() && (cells.len() >= 200 || long)
}
