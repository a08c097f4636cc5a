//! Columns: the values of one kind for a run of rows.

use super::{Tree, Vectors};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt::{self, Write};
use std::ops::Range;
use std::sync::Arc;

/// A category or a text. Up to 24 bytes are held inline, so symbols need neither allocation nor a shared dictionary.
/// The empty string is a missing value.
pub type Symbol = compact_str::CompactString;

/// A missing time.
pub const MISSING_TIME: i64 = i64::MIN;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// A quantity.
    Number,
    /// A category.
    Symbol,
    /// Free text, which models do not take.
    Text,
    /// A date, with or without the time of day.
    Time,
    /// A fixed count of numbers.
    Vector,
    /// Labelled nodes under a root.
    #[schemars(skip)]
    Tree,
    /// A score for each class.
    #[schemars(skip)]
    ClassScores,
}

impl Type {
    /// Every type.
    pub const ALL: &[Self] =
        &[Self::Number, Self::Symbol, Self::Text, Self::Time, Self::Vector, Self::Tree, Self::ClassScores];
    /// The types that models take.
    pub const FEATURES: &[Self] = &[Self::Number, Self::Symbol, Self::Vector];
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Number => "number",
            Self::Symbol => "symbol",
            Self::Text => "text",
            Self::Time => "time",
            Self::Vector => "vector",
            Self::Tree => "tree",
            Self::ClassScores => "class scores",
        })
    }
}

/// The values of one column. The typed accessors panic on another type: the plan has checked it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Column {
    /// NaN is missing.
    Numbers(Vec<f64>),
    /// Symbols or texts.
    Symbols(Vec<Symbol>),
    /// Microseconds since 1970 in UTC, or [`MISSING_TIME`].
    Times(Vec<i64>),
    /// Vectors.
    Vectors(Vectors),
    /// `None` is missing.
    Trees(Vec<Option<Tree>>),
    /// Class scores.
    ClassScores(ClassScores),
}

/// For each row, the classes known at the time, with their scores.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClassScores {
    scores: Vec<(Symbol, f32)>,
    ends: Vec<usize>,
}

impl ClassScores {
    /// The scores of one row.
    pub fn row(&self, row: usize) -> &[(Symbol, f32)] {
        &self.scores[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    /// Appends a row.
    pub fn push(&mut self, scores: impl IntoIterator<Item = (Symbol, f32)>) {
        self.scores.extend(scores);
        self.ends.push(self.scores.len());
    }
}

macro_rules! accessors {
    ($($variant:ident: $read:ident -> $view:ty, $write:ident -> $store:ty;)*) => {$(
        #[doc = concat!("The values of a [`Column::", stringify!($variant), "`].")]
        #[inline]
        pub fn $read(&self) -> &$view {
            let Self::$variant(values) = self else { panic!(concat!("the column holds no ", stringify!($read))) };
            values
        }

        #[doc = concat!("The values of a [`Column::", stringify!($variant), "`], to append to.")]
        #[inline]
        pub fn $write(&mut self) -> &mut $store {
            let Self::$variant(values) = self else { panic!(concat!("the column holds no ", stringify!($read))) };
            values
        }
    )*};
}

impl Column {
    accessors! {
        Numbers: numbers -> [f64], numbers_mut -> Vec<f64>;
        Symbols: symbols -> [Symbol], symbols_mut -> Vec<Symbol>;
        Times: times -> [i64], times_mut -> Vec<i64>;
        Vectors: vectors -> Vectors, vectors_mut -> Vectors;
        Trees: trees -> [Option<Tree>], trees_mut -> Vec<Option<Tree>>;
        ClassScores: class_scores -> ClassScores, class_scores_mut -> ClassScores;
    }

    /// An empty column with room for `rows`. Only vectors use `width`.
    pub fn new(kind: Type, width: usize, rows: usize) -> Self {
        match kind {
            Type::Number => Self::Numbers(Vec::with_capacity(rows)),
            Type::Symbol | Type::Text => Self::Symbols(Vec::with_capacity(rows)),
            Type::Time => Self::Times(Vec::with_capacity(rows)),
            Type::Vector => Self::Vectors(Vectors::new(width, Vec::with_capacity((rows * width).min(1 << 20)))),
            Type::Tree => Self::Trees(Vec::with_capacity(rows)),
            Type::ClassScores => Self::ClassScores(ClassScores::default()),
        }
    }

    /// The type, with texts counted as symbols, and the width.
    pub fn layout(&self) -> (Type, usize) {
        match self {
            Self::Numbers(_) => (Type::Number, 1),
            Self::Symbols(_) => (Type::Symbol, 1),
            Self::Times(_) => (Type::Time, 1),
            Self::Vectors(vectors) => (Type::Vector, vectors.width),
            Self::Trees(_) => (Type::Tree, 1),
            Self::ClassScores(_) => (Type::ClassScores, 1),
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Symbols(values) => values.len(),
            Self::Times(values) => values.len(),
            Self::Vectors(vectors) => vectors.rows(),
            Self::Trees(trees) => trees.len(),
            Self::ClassScores(scores) => scores.ends.len(),
        }
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a row has no value at all.
    pub fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Numbers(values) => values[row].is_nan(),
            Self::Symbols(values) => values[row].is_empty(),
            Self::Times(values) => values[row] == MISSING_TIME,
            Self::Vectors(vectors) => vectors.row(row).iter().all(|value| value.is_nan()),
            Self::Trees(trees) => trees[row].is_none(),
            Self::ClassScores(scores) => scores.row(row).is_empty(),
        }
    }

    /// Appends `count` missing values.
    pub fn push_missing(&mut self, count: usize) {
        let rows = self.len() + count;
        match self {
            Self::Numbers(values) => values.resize(rows, f64::NAN),
            Self::Symbols(values) => values.resize(rows, Symbol::default()),
            Self::Times(values) => values.resize(rows, MISSING_TIME),
            Self::Vectors(vectors) => vectors.push_missing(count),
            Self::Trees(trees) => trees.resize(rows, None),
            Self::ClassScores(scores) => scores.ends.resize(rows, scores.scores.len()),
        }
    }

    /// Drops the rows beyond the first `rows`, from a column of a table.
    pub(crate) fn truncate(&mut self, rows: usize) {
        match self {
            Self::Numbers(values) => values.truncate(rows),
            Self::Symbols(values) => values.truncate(rows),
            Self::Times(values) => values.truncate(rows),
            Self::Vectors(vectors) => vectors.values.truncate(rows * vectors.width),
            _ => *self = self.slice(0..rows.min(self.len())),
        }
    }

    /// Appends rows of a column of the same type.
    #[inline]
    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        match self {
            // With many keys most runs are single rows, for which a call of `memcpy` does not pay.
            Self::Numbers(values) if rows.len() == 1 => values.push(other.numbers()[rows.start]),
            Self::Numbers(values) => values.extend_from_slice(&other.numbers()[rows]),
            Self::Symbols(values) => values.extend_from_slice(&other.symbols()[rows]),
            Self::Times(values) => values.extend_from_slice(&other.times()[rows]),
            Self::Vectors(vectors) => vectors.extend_from(other.vectors(), rows),
            Self::Trees(trees) => trees.extend_from_slice(&other.trees()[rows]),
            Self::ClassScores(scores) => {
                rows.for_each(|row| scores.push(other.class_scores().row(row).iter().cloned()))
            }
        }
    }

    /// A copy of some rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let (kind, width) = self.layout();
        let mut part = Self::new(kind, width, rows.len());
        part.extend_from(self, rows);
        part
    }

    /// Some rows to be read now. Unlike [`Column::slice`], it leaves borrowed values where they are.
    pub fn view(&self, rows: Range<usize>) -> Self {
        let borrowed = if let Self::Vectors(vectors) = self { vectors.view(&rows) } else { None };
        borrowed.map_or_else(|| self.slice(rows), Self::Vectors)
    }

    /// The same column, safe to keep: borrowed values are copied, for their owner may change them.
    pub fn kept(self: &Arc<Self>) -> Arc<Self> {
        let is_borrowed = matches!(&**self, Self::Vectors(vectors) if vectors.is_borrowed());
        if is_borrowed { Arc::new(self.slice(0..self.len())) } else { self.clone() }
    }

    /// Appends the given rows of a column of the same type, in that order.
    pub fn gather(&mut self, other: &Self, rows: &[usize]) {
        fn of<T: Clone>(values: &mut Vec<T>, other: &[T], rows: &[usize]) {
            values.extend(rows.iter().map(|&row| other[row].clone()));
        }
        match self {
            Self::Numbers(values) => of(values, other.numbers(), rows),
            Self::Symbols(values) => of(values, other.symbols(), rows),
            Self::Times(values) => of(values, other.times(), rows),
            _ => rows.iter().for_each(|&row| self.extend_from(other, row..row + 1)),
        }
    }

    /// Drops all but the last `rows`.
    pub(crate) fn keep_last(&mut self, rows: usize) {
        let first = self.len() - rows;
        match self {
            Self::Numbers(values) => _ = values.drain(..first),
            _ => *self = self.slice(first..self.len()),
        }
    }

    /// Any value as a symbol: its text.
    #[inline]
    pub fn symbol(&self, row: usize) -> Symbol {
        match self {
            Self::Symbols(values) => values[row].clone(),
            Self::Numbers(values) => number_symbol(values[row]),
            _ => {
                let mut text = String::new();
                self.write_text(row, &mut text);
                text.into()
            }
        }
    }

    /// Appends a value's text, which is empty if it is missing. Numbers have the fewest digits that read back exactly.
    /// Vectors and class scores are written as JSON, and trees as s-expressions.
    pub fn write_text(&self, row: usize, text: &mut String) {
        if self.is_missing(row) {
            return;
        }
        match self {
            Self::Numbers(values) => write_number(values[row], text),
            Self::Symbols(values) => text.push_str(&values[row]),
            Self::Times(values) => {
                if let Ok(time) = jiff::Timestamp::from_microsecond(values[row]) {
                    _ = write!(text, "{}", jiff::tz::Offset::UTC.to_datetime(time));
                }
            }
            Self::Vectors(vectors) => text.push_str(&serde_json::to_string(vectors.row(row)).unwrap_or_default()),
            Self::Trees(trees) => trees[row].iter().for_each(|tree| tree.write_text(text)),
            Self::ClassScores(scores) => {
                let by_class: indexmap::IndexMap<_, _> = scores.row(row).iter().cloned().collect();
                text.push_str(&serde_json::to_string(&by_class).unwrap_or_default());
            }
        }
    }
}

/// A number's text as a symbol, without allocating.
pub(crate) fn number_symbol(value: f64) -> Symbol {
    let mut text = Symbol::default();
    write_number(value, &mut text);
    text
}

/// Whole numbers get no decimal point.
pub(crate) fn write_number<F: zmij::Float + Into<f64> + Copy>(value: F, text: &mut impl Write) {
    let wide: f64 = value.into();
    if wide.abs() < 1e15 && wide == (wide as i64) as f64 {
        _ = text.write_str(itoa::Buffer::new().format(wide as i64));
    } else if !wide.is_nan() {
        _ = text.write_str(zmij::Buffer::new().format(value));
    }
}

impl From<Vec<f64>> for Column {
    fn from(values: Vec<f64>) -> Self {
        Self::Numbers(values)
    }
}

impl From<Vec<&str>> for Column {
    fn from(values: Vec<&str>) -> Self {
        Self::Symbols(values.into_iter().map(Symbol::new).collect())
    }
}

impl From<f64> for Column {
    fn from(value: f64) -> Self {
        vec![value].into()
    }
}

impl From<&str> for Column {
    fn from(value: &str) -> Self {
        vec![value].into()
    }
}
