//! A typed formula, and its evaluation.

use super::functions::Function;
use super::registers::{Own, Registers};
use crate::shared::history::History;
use crate::{Column, Field, Meter, Symbol, SymbolText, Type};
use fearless_simd::{Level, dispatch};
use resflow_models::random::Random;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

/// All registers together stay in the second-level cache.
const REGISTER_VALUES: usize = 1 << 13;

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

/// A number or a symbol. The half that is not in use is missing.
#[derive(Clone, Serialize, Deserialize)]
struct Value {
    number: f64,
    symbol: Symbol,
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
            SymbolText::Number(number) => Value { number, symbol: Symbol::default() },
            SymbolText::Text(_) => Value { number: f64::NAN, symbol: initial.symbol() },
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

    fn count_draws(&self) -> usize {
        self.instructions
            .iter()
            .filter(|instruction| matches!(instruction, Instruction::Random | Instruction::Normal))
            .count()
    }

    pub(crate) fn draws(&self) -> bool {
        self.count_draws() > 0
    }

    /// Several draws take turns in one sequence, whose order must not depend on the batch.
    fn goes_row_by_row(&self) -> bool {
        self.count_draws() > 1
            || self.instructions.iter().any(|instruction| matches!(instruction, Instruction::Previous))
    }

    /// With the constants filled in.
    fn registers(&self) -> Registers {
        let count = self.instructions.len();
        let length = if self.goes_row_by_row() { 1 } else { (REGISTER_VALUES / count).clamp(1, 256) };
        let is_symbol = |instruction: &Instruction| match instruction {
            Instruction::Column { input, .. } => matches!(self.inputs[*input].0.kind, Type::Symbol | Type::Text),
            other => matches!(other, Instruction::Text(_) | Instruction::ToSymbol(_)),
        };
        let symbols = if !self.is_number() || self.instructions.iter().any(is_symbol) { count * length } else { 0 };
        let mut registers =
            Registers { numbers: vec![f64::NAN; count * length], symbols: vec![Symbol::default(); symbols], length };
        for (index, instruction) in self.instructions.iter().enumerate() {
            match (instruction, registers.split(index, length).1) {
                (Instruction::Number(number), own) => own.set_numbers(|_| *number),
                (Instruction::Text(text), own) => own.symbols.fill(text.clone()),
                _ => {}
            }
        }
        registers
    }

    /// Roughly the nanoseconds for a row.
    pub(crate) fn cost(&self) -> f64 {
        5.0 + self.instructions.len() as f64 * if self.goes_row_by_row() { 5.0 } else { 1.0 }
    }

    pub(crate) fn start(&self) -> Memory {
        let histories = self.inputs.iter().map(|(field, depth)| (*depth > 0).then(|| History::new(field))).collect();
        Memory { histories, previous: self.initial.clone(), rows: 0, random: Random::new(self.seed) }
    }

    /// Calls `emit` with some of the rows at a time, and their values as numbers and as symbols.
    pub(crate) fn run(
        &self,
        memory: &mut Memory,
        inputs: &[Arc<Column>],
        rows: Range<usize>,
        (registers, meter): (&mut Registers, &mut Meter),
        mut emit: impl FnMut(Range<usize>, &[f64], &[Symbol]),
    ) {
        if registers.length == 0 {
            *registers = self.registers();
        }
        for ((history, input), (_, depth)) in memory.histories.iter_mut().zip(inputs).zip(&self.inputs) {
            history.iter_mut().for_each(|history| _ = history.extend(input, rows.clone(), *depth));
        }
        let is_single = registers.length == 1;
        for start in rows.clone().step_by(registers.length) {
            let part = start..rows.end.min(start + registers.length);
            dispatch!(Level::new(), _ => self.evaluate(memory, inputs, part.clone(), rows.end, registers));
            let Own { numbers, symbols } = registers.split(self.instructions.len() - 1, part.len()).1;
            let (number, symbol) = (numbers[part.len() - 1], symbols.last().cloned().unwrap_or_default());
            // A gap in the input must not wipe out a running count for good.
            if is_single && !(number.is_nan() && symbol.is_empty()) {
                memory.previous = Value { number, symbol };
            }
            memory.rows += part.len() as u64;
            emit(part, numbers, symbols);
        }
        meter.batch((self.instructions.len() - 1) * rows.len());
    }

    /// The histories reach up to the row `end` of the inputs.
    #[inline(always)]
    fn evaluate(
        &self,
        memory: &mut Memory,
        inputs: &[Arc<Column>],
        rows: Range<usize>,
        end: usize,
        registers: &mut Registers,
    ) {
        for (index, instruction) in self.instructions.iter().enumerate() {
            let (known, own) = registers.split(index, rows.len());
            match instruction {
                &Instruction::Column { input, age } => match memory.histories[input].as_ref().map(History::rows) {
                    Some(kept) => {
                        let place = |row: usize| (kept.len() + row).saturating_sub(end + age);
                        own.read(kept, place(rows.start)..place(rows.end))
                    }
                    None => own.read(&inputs[input], rows.clone()),
                },
                Instruction::Previous => {
                    own.numbers[0] = memory.previous.number;
                    own.symbols.iter_mut().for_each(|own| own.clone_from(&memory.previous.symbol));
                }
                Instruction::Row => own.set_numbers(|row| (memory.rows + row as u64) as f64),
                Instruction::Random => own.set_numbers(|_| memory.random.uniform()),
                Instruction::Normal => own.set_numbers(|_| memory.random.normal()),
                _ => own.compute(instruction, known),
            }
        }
    }
}
