//! A typed formula, and its evaluation.

use super::functions::Function;
use crate::shared::history::History;
use crate::{Column, Field, Meter, Symbol, SymbolText, Type};
use resflow_models::random::Random;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

/// Each instruction fills the register of its own number, from earlier registers.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Instruction {
    Number(f64),
    Text(Symbol),
    Missing,
    Previous,
    Row,
    Random,
    Normal,
    Column {
        input: usize,
        age: usize,
    },
    ToNumber(usize),
    ToSymbol(usize),
    Join(Vec<usize>),
    Coalesce(Vec<usize>),
    /// There is one more value than conditions.
    If {
        conditions: Vec<usize>,
        values: Vec<usize>,
    },
    IsMissing {
        value: usize,
        answer: bool,
    },
    SameSymbol {
        values: [usize; 2],
        answer: bool,
    },
    Call(Function, Vec<usize>),
}

/// A number or a symbol. The half that is not in use is missing, as both are in a missing value.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Value {
    pub(crate) number: f64,
    pub(crate) symbol: Symbol,
}

impl Value {
    const MISSING: Self = Self { number: f64::NAN, symbol: Symbol::new_inline("") };

    fn is_missing(&self) -> bool {
        self.number.is_nan() && self.symbol.is_empty()
    }

    fn symbol(symbol: Symbol) -> Self {
        Self { symbol, ..Self::MISSING }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Program {
    instructions: Vec<Instruction>,
    field: Field,
    /// Each input, and how far back it is read.
    inputs: Vec<(Field, usize)>,
    initial: Value,
    seed: u64,
}

/// What a formula remembers of one key's rows.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Memory {
    /// For each input that is read in earlier rows.
    histories: Vec<Option<History>>,
    previous: Value,
    rows: u64,
    random: Random,
}

#[derive(Default)]
pub(crate) struct Registers {
    values: Vec<Value>,
    /// For each input, where the first row of the step lies.
    starts: Vec<usize>,
}

impl Program {
    pub(super) fn new(
        instructions: Vec<Instruction>,
        field: Field,
        inputs: &[Field],
        depths: Vec<usize>,
        initial: &SymbolText,
        seed: u64,
    ) -> Self {
        let initial = match *initial {
            SymbolText::Number(number) => Value { number, ..Value::MISSING },
            SymbolText::Text(_) => Value::symbol(initial.symbol()),
        };
        Self {
            instructions,
            field,
            inputs: inputs.iter().map(|input| Field::new("", input.kind)).zip(depths).collect(),
            initial,
            seed,
        }
    }

    /// The column that it yields.
    pub(crate) fn field(&self) -> &Field {
        &self.field
    }

    pub(crate) fn is_number(&self) -> bool {
        self.field.kind == Type::Number
    }

    pub(crate) fn draws(&self) -> bool {
        self.instructions.iter().any(|instruction| matches!(instruction, Instruction::Random | Instruction::Normal))
    }

    /// Roughly the nanoseconds for a row.
    pub(crate) fn cost(&self) -> f64 {
        10.0 + 5.0 * self.instructions.len() as f64
    }

    pub(crate) fn start(&self) -> Memory {
        let histories = self.inputs.iter().map(|(field, depth)| (*depth > 0).then(|| History::new(field))).collect();
        Memory { histories, previous: self.initial.clone(), rows: 0, random: Random::new(self.seed) }
    }

    /// Calls `emit` with each row and its value.
    pub(crate) fn run(
        &self,
        memory: &mut Memory,
        inputs: &[Arc<Column>],
        rows: Range<usize>,
        (registers, meter): (&mut Registers, &mut Meter),
        mut emit: impl FnMut(usize, &Value),
    ) {
        let Registers { values, starts } = registers;
        values.resize(self.instructions.len(), Value::MISSING);
        starts.clear();
        for ((history, input), (_, depth)) in memory.histories.iter_mut().zip(inputs).zip(&self.inputs) {
            starts
                .push(history.as_mut().map_or(rows.start, |history| history.extend(input, rows.clone(), *depth).start));
        }
        for (offset, row) in rows.enumerate() {
            for (index, instruction) in self.instructions.iter().enumerate() {
                let (known, own) = values.split_at_mut(index);
                if let &Instruction::Column { input, age } = instruction {
                    let column = memory.histories[input].as_ref().map_or(&*inputs[input], History::rows);
                    read(column, (starts[input] + offset).checked_sub(age), &mut own[0]);
                } else {
                    execute(instruction, known, memory, &mut own[0]);
                }
            }
            let result = &values[self.instructions.len() - 1];
            // A gap in the input must not wipe out a running count for good.
            if !result.is_missing() {
                memory.previous.clone_from(result);
            }
            memory.rows += 1;
            emit(row, result);
            meter.row(self.instructions.len());
        }
    }
}

#[inline]
fn read(column: &Column, row: Option<usize>, value: &mut Value) {
    match (column, row.filter(|&row| !column.is_missing(row))) {
        (Column::Numbers(numbers), Some(row)) => value.number = numbers[row],
        (Column::Times(times), Some(row)) => value.number = times[row] as f64 / 1e6,
        (Column::Symbols(symbols), Some(row)) => value.symbol.clone_from(&symbols[row]),
        _ => *value = Value::MISSING,
    }
}

#[inline]
fn execute(instruction: &Instruction, known: &[Value], memory: &mut Memory, own: &mut Value) {
    let number = match instruction {
        Instruction::Number(number) => *number,
        Instruction::Missing | Instruction::Column { .. } => f64::NAN,
        Instruction::Row => memory.rows as f64,
        Instruction::Random => memory.random.uniform(),
        Instruction::Normal => memory.random.normal(),
        Instruction::ToNumber(value) => fast_float2::parse(known[*value].symbol.as_str()).unwrap_or(f64::NAN),
        Instruction::IsMissing { value, answer } => f64::from(known[*value].is_missing() == *answer),
        Instruction::SameSymbol { values, answer } => match values.map(|value| &known[value].symbol) {
            [a, b] if a.is_empty() || b.is_empty() => f64::NAN,
            [a, b] => f64::from((a == b) == *answer),
        },
        Instruction::Call(function, values) => function.apply(values.iter().map(|&value| known[value].number)),
        Instruction::Text(text) => return own.symbol.clone_from(text),
        Instruction::Previous => return own.clone_from(&memory.previous),
        Instruction::ToSymbol(value) => return own.symbol = crate::framework::number_symbol(known[*value].number),
        Instruction::Join(values) => {
            let parts = values.iter().map(|&value| known[value].symbol.as_str());
            return own.symbol = if parts.clone().any(str::is_empty) { Symbol::default() } else { parts.collect() };
        }
        Instruction::Coalesce(values) => {
            return own.clone_from(
                values.iter().map(|&value| &known[value]).find(|value| !value.is_missing()).unwrap_or(&Value::MISSING),
            );
        }
        Instruction::If { conditions, values } => {
            let first =
                conditions.iter().position(|&condition| known[condition].number != 0.0).unwrap_or(conditions.len());
            let unknown = conditions.get(first).is_some_and(|&condition| known[condition].number.is_nan());
            return *own = if unknown { Value::MISSING } else { known[values[first]].clone() };
        }
    };
    // A division by zero or an overflow has no value that a model could use.
    own.number = if number.is_finite() { number } else { f64::NAN };
}
