//! From columns to the features and labels that learners take.

use super::{Column, Error, Field, Result, Symbol, Type};
use indexmap::{IndexMap, IndexSet};
use resflow_models::example::{Features, LARGEST_VALUE, NO_SYMBOL, Task, padded};
use resflow_models::linear::{Equation, Renaming};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A learner tells this many symbols of a column apart. Later ones count as missing.
const MAX_SYMBOLS: usize = 1024;
/// More classes than this mean that the target is an identifier or a number that was read as text.
pub(super) const MAX_CLASSES: usize = 1000;
/// The square of a larger label would overflow, so it counts as missing.
pub(super) const LARGEST_LABEL: f64 = 1e100;

type Hasher = foldhash::fast::RandomState;

/// The features and targets of a learner. Its values are the number inputs and then the vector inputs.
#[derive(Clone, Debug)]
pub struct Layout {
    inputs: Vec<Field>,
    targets: Vec<Field>,
    numbers: Vec<usize>,
    vectors: Vec<usize>,
    symbols: Vec<usize>,
    values: usize,
}

impl Layout {
    pub(super) fn new(inputs: &[Field], targets: &[Field]) -> Self {
        let of = |kind| (0..inputs.len()).filter(|&index| inputs[index].kind == kind).collect::<Vec<_>>();
        let (numbers, vectors, symbols) = (of(Type::Number), of(Type::Vector), of(Type::Symbol));
        let values = numbers.iter().chain(&vectors).map(|&index| inputs[index].width).sum();
        Self { inputs: inputs.to_vec(), targets: targets.to_vec(), numbers, vectors, symbols, values }
    }

    /// How many values a row has, before padding.
    pub fn values(&self) -> usize {
        self.values
    }

    /// How many symbols a row has.
    pub fn symbols(&self) -> usize {
        self.symbols.len()
    }

    /// The columns to predict.
    pub fn targets(&self) -> &[Field] {
        &self.targets
    }

    /// The task for each target.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        self.targets
            .iter()
            .map(|target| if target.kind == Type::Number { Task::Regression } else { Task::Classification })
    }

    /// Where the numbers, each vector and the symbols start, but for the first of them.
    pub(crate) fn starts(&self) -> Vec<usize> {
        let widths = [self.numbers.len()].into_iter().chain(self.vectors.iter().map(|&index| self.inputs[index].width));
        let ends = widths.filter(|&width| width > 0).scan(0, |end, width| Some((*end += width, *end).1));
        ends.filter(|&end| end < self.values || !self.symbols.is_empty()).collect()
    }

    /// The name of a value, such as `price` or `state[12]`.
    pub fn value_name(&self, mut place: usize) -> String {
        for input in self.numbers.iter().chain(&self.vectors).map(|&index| &self.inputs[index]) {
            match place.checked_sub(input.width) {
                Some(rest) => place = rest,
                None if input.kind == Type::Number => return input.name.clone(),
                None => return format!("{}[{place}]", input.name),
            }
        }
        String::new()
    }

    /// The name of a symbol column.
    pub fn symbol_name(&self, column: usize) -> &str {
        &self.inputs[self.symbols[column]].name
    }
}

/// One row as a learner sees it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Row<'a> {
    /// In single precision, with large numbers measured from their origin.
    pub features: Features<'a>,
    /// The values that come from number columns, in double precision.
    pub numbers: &'a [f64],
    /// Its place in the stream, which tells it from every other row.
    pub number: u64,
    /// Whether its prediction is scored. It is not for the training rows of a hold-out.
    pub scored: bool,
}

impl<'a> From<Row<'a>> for resflow_models::linear::Inputs<'a> {
    fn from(Row { features, numbers, number, .. }: Row<'a>) -> Self {
        Self { features, numbers, number }
    }
}

/// The buffers behind a [`Row`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Encoded {
    numbers: Vec<f64>,
    values: Vec<f32>,
    symbols: Vec<u32>,
}

impl Encoded {
    pub(super) fn new(layout: &Layout) -> Self {
        Self {
            numbers: vec![0.0; layout.numbers.len()],
            values: vec![0.0; padded(layout.values)],
            symbols: vec![NO_SYMBOL; layout.symbols()],
        }
    }

    #[inline]
    pub(super) fn row(&self, number: u64, scored: bool) -> Row<'_> {
        Row {
            features: Features { values: &self.values, symbols: &self.symbols },
            numbers: &self.numbers,
            number,
            scored,
        }
    }
}

/// The input columns of one batch, sorted by type.
pub(super) struct Inputs<'a> {
    numbers: Vec<&'a [f64]>,
    vectors: Vec<&'a super::Vectors>,
    symbols: Vec<&'a [Symbol]>,
}

impl<'a> Inputs<'a> {
    /// `columns` has the layout's inputs at `places`.
    pub(super) fn new(layout: &Layout, columns: &'a [Arc<Column>], places: &[usize]) -> Self {
        Self {
            numbers: layout.numbers.iter().map(|&index| columns[places[index]].numbers()).collect(),
            vectors: layout.vectors.iter().map(|&index| columns[places[index]].vectors()).collect(),
            symbols: layout.symbols.iter().map(|&index| columns[places[index]].symbols()).collect(),
        }
    }
}

/// The tables that give a model's numbers their meaning. They are stored with it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Encoder {
    /// Single precision cannot tell 1e9 from 1e9 + 1, so a column that starts far from zero is measured from there.
    origins: Vec<f64>,
    /// How many more values each origin may still move for. The smallest of the first few is taken, not an outlier.
    /// Empty once all are settled.
    unsettled: Vec<u8>,
    symbols: Vec<IndexMap<Symbol, u32, Hasher>>,
    classes: Vec<IndexSet<Symbol, Hasher>>,
    /// For each target, the size beyond which a label is taken for a fault; 0 before the first.
    label_limits: Vec<f64>,
}

impl Encoder {
    const SETTLING: u8 = 3;
    const FAR: f64 = 4096.0;

    pub(super) fn new(layout: &Layout, targets: usize) -> Self {
        Self {
            origins: vec![0.0; layout.numbers.len()],
            unsettled: vec![Self::SETTLING; layout.numbers.len()],
            symbols: vec![IndexMap::default(); layout.symbols()],
            classes: vec![IndexSet::default(); targets],
            label_limits: vec![0.0; targets],
        }
    }

    /// Fills in one row. An absurdly large value counts as missing. Unless `frozen`, new symbols get ids.
    #[inline]
    pub(super) fn encode(&mut self, inputs: &Inputs, row: usize, frozen: bool, encoded: &mut Encoded) {
        if !self.unsettled.is_empty() && !frozen {
            self.settle(inputs, row);
        }
        let bounded = |value: f32| if value.abs() <= LARGEST_VALUE { value } else { f32::NAN };
        let (numbers, mut rest) = encoded.values.split_at_mut(inputs.numbers.len());
        let numbers = numbers.iter_mut().zip(&mut encoded.numbers);
        for (((value, precise), column), origin) in numbers.zip(&inputs.numbers).zip(&self.origins) {
            let number = column[row] - origin;
            *precise = if number.abs() <= LARGEST_VALUE.into() { number } else { f64::NAN };
            *value = *precise as f32;
        }
        for column in &inputs.vectors {
            rest.iter_mut().zip(column.row(row)).for_each(|(value, &x)| *value = bounded(x));
            rest = &mut rest[column.width..];
        }
        for (place, column) in inputs.symbols.iter().enumerate() {
            encoded.symbols[place] = match self.symbols[place].get(&column[row]) {
                Some(&id) => id,
                None if frozen || column[row].is_empty() || self.symbols[place].len() >= MAX_SYMBOLS => NO_SYMBOL,
                None => {
                    let id = self.symbols.iter().map(IndexMap::len).sum::<usize>() as u32;
                    *self.symbols[place].entry(column[row].clone()).or_insert(id)
                }
            };
        }
    }

    #[cold]
    fn settle(&mut self, inputs: &Inputs, row: usize) {
        for ((origin, unsettled), column) in self.origins.iter_mut().zip(&mut self.unsettled).zip(&inputs.numbers) {
            if *unsettled > 0 && column[row].abs() <= LARGEST_LABEL {
                let candidate = if column[row].abs() < Self::FAR { 0.0 } else { column[row] };
                if *unsettled == Self::SETTLING || 2.0 * candidate.abs() < origin.abs() {
                    *origin = candidate;
                }
                *unsettled -= 1;
            }
        }
        if self.unsettled.iter().all(|&left| left == 0) {
            self.unsettled = Vec::new();
        }
    }

    /// The number of a class, or NaN for a missing one.
    #[inline]
    pub(super) fn class(&mut self, target: usize, class: &Symbol) -> Result<f64> {
        class_number(&mut self.classes[target], class)
    }

    /// A label that is a million times larger than any before is not learned, unless such labels keep coming.
    #[inline]
    pub(super) fn plausible(&mut self, target: usize, label: f64) -> f64 {
        let (limit, size) = (&mut self.label_limits[target], label.abs());
        if *limit > 0.0 && size > *limit {
            *limit *= 1e3;
            return f64::NAN;
        }
        if 1e6 * size > *limit {
            *limit = 1e6 * size.max(1.0);
        }
        label
    }

    /// Adds the symbols and classes of another, and says how that one's numbers become its own.
    pub(super) fn merge(&mut self, layout: &Layout, other: &Self) -> Result<Renaming> {
        if self.unsettled.iter().all(|&left| left == Self::SETTLING) && !self.unsettled.is_empty() {
            self.origins.clone_from(&other.origins);
        }
        // Rows that were measured from an origin fix it.
        self.unsettled.clear();
        let mut symbols = vec![0; other.symbols.iter().map(IndexMap::len).sum()];
        for (column, ids) in other.symbols.iter().enumerate() {
            for (symbol, &id) in ids {
                let next = self.symbols.iter().map(IndexMap::len).sum::<usize>() as u32;
                symbols[id as usize] = *self.symbols[column].entry(symbol.clone()).or_insert(next);
            }
        }
        self.label_limits.iter_mut().zip(&other.label_limits).for_each(|(own, other)| *own = own.max(*other));
        let numbers = |(own, other): (&mut IndexSet<_, _>, &IndexSet<_, _>)| {
            other.iter().map(|class| class_number(own, class).map(|number| number as usize)).collect()
        };
        Ok(Renaming {
            shifts: other.origins.iter().zip(&self.origins).map(|(other, own)| other - own).collect(),
            values: padded(layout.values) as u32,
            symbols,
            classes: self.classes.iter_mut().zip(&other.classes).map(numbers).collect::<Result<_>>()?,
        })
    }

    pub(super) fn touch(&self) -> f32 {
        self.label_limits.first().map_or(0.0, |&limit| limit as f32) + self.origin(0) as f32
    }

    /// The classes of a target, in the order of their numbers.
    pub fn classes(&self, target: usize) -> &indexmap::set::Slice<Symbol> {
        // A model for all horizons has each target once for each.
        self.classes[target % self.classes.len()].as_slice()
    }

    /// The symbol behind an id of a symbol column.
    pub fn symbol(&self, column: usize, id: u32) -> Option<&Symbol> {
        self.symbols[column].iter().find(|entry| *entry.1 == id).map(|entry| entry.0)
    }

    /// What was subtracted from a value.
    pub fn origin(&self, place: usize) -> f64 {
        self.origins.get(place).copied().unwrap_or(0.0)
    }

    /// A linear model's weights, the largest first.
    pub(crate) fn describe(&self, layout: &Layout, equation: &Equation) -> Vec<String> {
        let Equation { target, class, intercept, .. } = *equation;
        let lambda = equation.lambdas.iter().map(f64::to_string).collect::<Vec<_>>().join(", ");
        let mut weights = equation.weights.clone();
        weights.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let intercept = intercept - weights.iter().map(|&(place, weight)| weight * self.origin(place)).sum::<f64>();
        let name = |place: usize| {
            let Some(id) = place.checked_sub(padded(layout.values)) else { return layout.value_name(place) };
            let found = (0..layout.symbols()).find_map(|column| Some((column, self.symbol(column, id as u32)?)));
            found.map_or(String::new(), |(column, symbol)| format!("({} == {symbol:?})", layout.symbol_name(column)))
        };
        let class = self.classes(target).get_index(class).map_or(String::new(), |class| format!(" is {class:?}"));
        let head = format!("{}{class}, with lambda {lambda}: {}", layout.targets[target].name, intercept as f32);
        [head]
            .into_iter()
            .chain(weights.iter().map(|&(place, weight)| format!("  {:+} × {}", weight as f32, name(place))))
            .collect()
    }

    /// How many symbol columns have had more symbols than can be told apart.
    pub(super) fn full_columns(&self) -> usize {
        self.symbols.iter().filter(|ids| ids.len() >= MAX_SYMBOLS).count()
    }
}

/// Numbers classes in the order of their arrival. A missing class is NaN.
#[inline]
pub(super) fn class_number(classes: &mut IndexSet<Symbol, Hasher>, class: &Symbol) -> Result<f64> {
    match classes.get_index_of(class) {
        Some(number) => Ok(number as f64),
        None if class.is_empty() => Ok(f64::NAN),
        None if classes.len() < MAX_CLASSES => Ok(classes.insert_full(class.clone()).0 as f64),
        None => Err(Error::new(format!("the target has more than {MAX_CLASSES} classes; `{class}` is one too many"))
            .help("if it is a quantity, read it as a number with `types`".to_owned())),
    }
}
