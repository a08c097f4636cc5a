//! The values of a formula's instructions for some rows. Each instruction works through all of them in one loop.

use super::program::Instruction;
use crate::{Column, MISSING_TIME, Symbol};
use std::hint::select_unpredictable;
use std::ops::Range;

/// Each register has `length` numbers and, if the formula has any symbols, as many symbols. The half that is not in use
/// is missing, as both are in a missing value.
#[derive(Default)]
pub(crate) struct Registers {
    pub(super) numbers: Vec<f64>,
    pub(super) symbols: Vec<Symbol>,
    pub(super) length: usize,
}

/// The registers before one instruction's.
#[derive(Clone, Copy)]
pub(super) struct Known<'a> {
    numbers: &'a [f64],
    symbols: &'a [Symbol],
    length: usize,
    rows: usize,
}

/// The register of one instruction.
pub(super) struct Own<'a> {
    pub(super) numbers: &'a mut [f64],
    pub(super) symbols: &'a mut [Symbol],
}

impl Registers {
    #[inline(always)]
    pub(super) fn split(&mut self, register: usize, rows: usize) -> (Known<'_>, Own<'_>) {
        let (start, has_symbols) = (register * self.length, usize::from(!self.symbols.is_empty()));
        let (numbers, symbols) = (self.numbers.split_at_mut(start), self.symbols.split_at_mut(start * has_symbols));
        let own = Own { numbers: &mut numbers.1[..rows], symbols: &mut symbols.1[..rows * has_symbols] };
        (Known { numbers: numbers.0, symbols: symbols.0, length: self.length, rows }, own)
    }
}

impl<'a> Known<'a> {
    #[inline(always)]
    fn numbers(self, register: usize) -> &'a [f64] {
        &self.numbers[register * self.length..][..self.rows]
    }

    #[inline(always)]
    fn symbol(self, register: usize, row: usize) -> &'a str {
        self.symbols.get(register * self.length + row).map_or("", Symbol::as_str)
    }

    #[inline(always)]
    fn is_missing(self, register: usize, row: usize) -> bool {
        self.numbers(register)[row].is_nan() && self.symbol(register, row).is_empty()
    }
}

impl Own<'_> {
    /// Takes these rows of a column. Those before its first are missing.
    #[inline(always)]
    pub(super) fn read(self, column: &Column, rows: Range<usize>) {
        let absent = self.numbers.len() - rows.len();
        match column {
            Column::Symbols(symbols) => {
                self.symbols[..absent].fill(Symbol::default());
                self.symbols[absent..].clone_from_slice(&symbols[rows]);
            }
            Column::Times(times) => {
                let seconds = |&time: &i64| if time == MISSING_TIME { f64::NAN } else { time as f64 / 1e6 };
                self.numbers[..absent].fill(f64::NAN);
                self.numbers[absent..].iter_mut().zip(&times[rows]).for_each(|(own, time)| *own = seconds(time));
            }
            _ => {
                self.numbers[..absent].fill(f64::NAN);
                self.numbers[absent..].copy_from_slice(&column.numbers()[rows]);
            }
        }
    }

    /// A division by zero or an overflow has no value that a model could use.
    #[inline(always)]
    pub(super) fn set_numbers(self, mut number: impl FnMut(usize) -> f64) {
        for (row, own) in self.numbers.iter_mut().enumerate() {
            *own = finite(number(row));
        }
    }

    #[inline(always)]
    fn set_symbols(self, symbol: impl Fn(usize) -> Symbol) {
        self.symbols.iter_mut().enumerate().for_each(|(row, own)| *own = symbol(row));
    }

    /// Takes the value of a register, or a missing one, in each row for which `holds` says so.
    #[inline(always)]
    fn take_where(&mut self, known: Known, register: Option<usize>, holds: impl Iterator<Item = bool> + Clone) {
        let numbers = self.numbers.iter_mut().zip(holds.clone());
        match register.map(|register| known.numbers(register)) {
            Some(others) => {
                numbers.zip(others).for_each(|((own, holds), &other)| *own = select_unpredictable(holds, other, *own))
            }
            None => numbers.for_each(|(own, holds)| *own = select_unpredictable(holds, f64::NAN, *own)),
        }
        for (row, (own, _)) in self.symbols.iter_mut().zip(holds).enumerate().filter(|(_, pair)| pair.1) {
            *own = register.map_or("", |register| known.symbol(register, row)).into();
        }
    }

    /// For an instruction that needs only earlier registers.
    #[inline(always)]
    pub(super) fn compute(mut self, instruction: &Instruction, known: Known) {
        match instruction {
            Instruction::ToNumber(value) => {
                self.set_numbers(|row| fast_float2::parse(known.symbol(*value, row)).unwrap_or(f64::NAN))
            }
            Instruction::ToSymbol(value) => self.set_symbols(|row| crate::number_symbol(known.numbers(*value)[row])),
            Instruction::IsMissing { value, answer } => {
                self.set_numbers(|row| f64::from(known.is_missing(*value, row) == *answer))
            }
            Instruction::SameSymbol { values, answer } => {
                self.set_numbers(|row| match values.map(|value| known.symbol(value, row)) {
                    ["", _] | [_, ""] => f64::NAN,
                    [a, b] => f64::from((a == b) == *answer),
                })
            }
            Instruction::Call(function, values) => {
                function.apply(values.iter().map(|&value| known.numbers(value)), self.numbers)
            }
            Instruction::Join(values) => self.set_symbols(|row| {
                let parts = values.iter().map(|&value| known.symbol(value, row));
                if parts.clone().any(str::is_empty) { Symbol::default() } else { parts.collect() }
            }),
            // These two go from the last choice to the first, so that the first that holds has the last word.
            Instruction::Coalesce(values) => {
                self.take_where(known, None, (0..known.rows).map(|_| true));
                for &value in values.iter().rev() {
                    self.take_where(known, Some(value), (0..known.rows).map(|row| !known.is_missing(value, row)));
                }
            }
            Instruction::If { conditions, values } => {
                self.take_where(known, values.last().copied(), (0..known.rows).map(|_| true));
                for (&condition, &value) in conditions.iter().zip(values).rev() {
                    let condition = known.numbers(condition);
                    self.take_where(known, Some(value), condition.iter().map(|&condition| condition != 0.0));
                    self.take_where(known, None, condition.iter().map(|condition| condition.is_nan()));
                }
            }
            _ => {}
        }
    }
}

#[inline(always)]
pub(super) fn finite(number: f64) -> f64 {
    if number.abs() < f64::INFINITY { number } else { f64::NAN }
}
