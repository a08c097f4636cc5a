//! From terms to a typed program.

use super::error;
use super::functions::Function;
use super::parse::Term;
use super::program::{Instruction, Program};
use crate::{Field, Result, Symbol, SymbolText, Type};
use std::ops::Range;

/// What is known of a term's value, which is in the register `at`.
#[derive(Clone)]
struct Typed {
    at: usize,
    kind: Kind,
    span: Range<usize>,
}

#[derive(Clone, PartialEq)]
enum Kind {
    Number,
    /// A number of seconds since 1970.
    Time,
    /// With all the symbols that it can be, where those are known.
    Symbol(Option<Vec<Symbol>>),
    /// The word `missing`, which fits anywhere.
    Missing,
}

impl Typed {
    fn is_symbol(&self) -> bool {
        matches!(self.kind, Kind::Symbol(_))
    }
}

struct Compiler {
    instructions: Vec<Instruction>,
}

/// The formula's references are `inputs[first..]`.
pub(super) fn compile(
    terms: &[(Term, Range<usize>)],
    inputs: &[Field],
    first: usize,
    initial: &SymbolText,
    seed: u64,
) -> Result<Program> {
    let (mut compiler, mut typed, mut depths) =
        (Compiler { instructions: Vec::new() }, Vec::<Typed>::new(), vec![0; inputs.len()]);
    let starts_as_symbol = matches!(initial, SymbolText::Text(_));
    for (term, span) in terms {
        let (instruction, kind) = match term {
            Term::Number(number) => (Instruction::Number(*number), Kind::Number),
            Term::Text(text) => (Instruction::Text(text.clone()), Kind::Symbol(Some(vec![text.clone()]))),
            Term::Missing => (Instruction::Missing, Kind::Missing),
            Term::Previous => (Instruction::Previous, if starts_as_symbol { Kind::Symbol(None) } else { Kind::Number }),
            &Term::Column { reference, age } => {
                let (input, field) = (first + reference, &inputs[first + reference]);
                depths[input] = age.max(depths[input]);
                let kind = match field.kind {
                    Type::Number => Kind::Number,
                    Type::Time => Kind::Time,
                    Type::Symbol | Type::Text => {
                        Kind::Symbol(field.alphabet.clone().filter(|alphabet| alphabet.len() <= 1000))
                    }
                    other => {
                        return Err(error(
                            span,
                            format!("this is a {other}; a formula takes numbers, symbols, texts and times"),
                        ));
                    }
                };
                (Instruction::Column { input, age }, kind)
            }
            Term::Call(function, arguments) => {
                compiler.call(*function, &arguments.iter().map(|&term| typed[term].clone()).collect::<Vec<_>>())?
            }
        };
        typed.push(Typed { at: compiler.add(instruction), kind, span: span.clone() });
    }
    let result = typed.pop().expect("a formula has a term");
    if let Some((_, span)) =
        terms.iter().find(|term| matches!(term.0, Term::Previous)).filter(|_| result.is_symbol() != starts_as_symbol)
    {
        let (is, starts, example) =
            if starts_as_symbol { ("number", "symbol", "0") } else { ("symbol", "number", "\"start\"") };
        return Err(error(span, format!("the formula gives a {is}, but `previous` starts as a {starts}"))
            .help(format!("set `initial = {example}`")));
    }
    let field = match result.kind {
        Kind::Symbol(alphabet) => Field { alphabet, ..Field::new("value", Type::Symbol) },
        _ => Field::new("value", Type::Number),
    };
    Ok(Program::new(compiler.instructions, field, inputs, depths, initial, seed))
}

impl Compiler {
    fn add(&mut self, instruction: Instruction) -> usize {
        self.instructions.push(instruction);
        self.instructions.len() - 1
    }

    /// Symbols serve as numbers only where all of them are known to be numbers, as bits and digits are.
    fn number(&mut self, value: &Typed) -> Result<usize> {
        match &value.kind {
            Kind::Symbol(Some(alphabet)) if alphabet.iter().all(|symbol| symbol.parse::<f64>().is_ok()) => {
                Ok(self.add(Instruction::ToNumber(value.at)))
            }
            Kind::Symbol(_) => {
                let help = "compare it with `==`; or use `number(…)`, which is missing for a symbol that is no number"
                    .to_owned();
                Err(error(&value.span, "this is a symbol, and a number is needed here").help(help))
            }
            _ => Ok(value.at),
        }
    }

    fn symbol(&mut self, value: &Typed) -> usize {
        if matches!(value.kind, Kind::Number | Kind::Time) {
            self.add(Instruction::ToSymbol(value.at))
        } else {
            value.at
        }
    }

    /// Values of which one is picked are all numbers, or else all made symbols.
    fn alike(&mut self, values: &[&Typed]) -> (Vec<usize>, Kind) {
        if !values.iter().any(|value| value.is_symbol()) {
            return (values.iter().map(|value| value.at).collect(), Kind::Number);
        }
        let alphabets = values
            .iter()
            .filter(|value| value.kind != Kind::Missing)
            .map(|value| if let Kind::Symbol(alphabet) = &value.kind { alphabet.clone() } else { None });
        let alphabet = alphabets
            .collect::<Option<Vec<_>>>()
            .map(|all| all.into_iter().flatten().collect::<indexmap::IndexSet<_>>().into_iter().collect());
        (values.iter().map(|value| self.symbol(value)).collect(), Kind::Symbol(alphabet))
    }

    fn is_bit(&self, value: &Typed) -> bool {
        use Function::*;
        match (&value.kind, &self.instructions[value.at]) {
            (Kind::Symbol(Some(alphabet)), _) => alphabet.iter().all(|symbol| symbol == "0" || symbol == "1"),
            (_, Instruction::Call(function, _)) => {
                matches!(function, Equal | Unequal | Less | AtMost | Greater | AtLeast | And | Or | Not)
            }
            (_, other) => matches!(other, Instruction::SameSymbol { .. }),
        }
    }

    fn call(&mut self, function: Function, arguments: &[Typed]) -> Result<(Instruction, Kind)> {
        Ok(match (function, arguments) {
            (Function::Power, [a, b]) if self.is_bit(a) && self.is_bit(b) => {
                return Err(error(&b.span, "`^` is a power, and both sides are 0 or 1")
                    .help("for exclusive or, write `!=`".to_owned()));
            }
            (Function::Row, _) => (Instruction::Row, Kind::Number),
            (Function::Random, _) => (Instruction::Random, Kind::Number),
            (Function::Normal, _) => (Instruction::Normal, Kind::Number),
            (Function::Number, [value]) if value.is_symbol() => (Instruction::ToNumber(value.at), Kind::Number),
            (Function::Number, [value]) => (Instruction::Coalesce(vec![value.at]), Kind::Number),
            (Function::Symbol | Function::Join, _) => {
                (Instruction::Join(arguments.iter().map(|value| self.symbol(value)).collect()), Kind::Symbol(None))
            }
            (Function::Coalesce, _) => {
                let (values, kind) = self.alike(&arguments.iter().collect::<Vec<_>>());
                (Instruction::Coalesce(values), kind)
            }
            (Function::If, [pairs @ .., otherwise]) => {
                let conditions =
                    pairs.iter().step_by(2).map(|condition| self.number(condition)).collect::<Result<_>>()?;
                let (values, kind) =
                    self.alike(&pairs.iter().skip(1).step_by(2).chain([otherwise]).collect::<Vec<_>>());
                (Instruction::If { conditions, values }, kind)
            }
            (Function::Equal | Function::Unequal, [a, b]) if a.kind == Kind::Missing || b.kind == Kind::Missing => {
                let value = if a.kind == Kind::Missing { b.at } else { a.at };
                (Instruction::IsMissing { value, answer: function == Function::Equal }, Kind::Number)
            }
            (Function::Equal | Function::Unequal, [a, b])
                if (a.is_symbol() || b.is_symbol()) && a.kind != Kind::Time && b.kind != Kind::Time =>
            {
                self.check_can_match(a, b)?;
                (
                    Instruction::SameSymbol {
                        values: [self.symbol(a), self.symbol(b)],
                        answer: function == Function::Equal,
                    },
                    Kind::Number,
                )
            }
            _ => {
                let has_time = arguments.iter().any(|value| value.kind == Kind::Time);
                let values = arguments.iter().map(|value| if has_time { self.time(value) } else { self.number(value) });
                (Instruction::Call(function, values.collect::<Result<_>>()?), Kind::Number)
            }
        })
    }

    /// Beside a time, a text is a date.
    fn time(&mut self, value: &Typed) -> Result<usize> {
        let Instruction::Text(text) = &self.instructions[value.at] else { return self.number(value) };
        let micros = crate::read::iso_time(text)
            .ok_or_else(|| error(&value.span, "expected a time such as '2024-03-01' or '2024-03-01 12:30'"))?;
        Ok(self.add(Instruction::Number(micros as f64 / 1e6)))
    }

    /// A comparison with a symbol that can never occur is a typing slip.
    fn check_can_match(&self, a: &Typed, b: &Typed) -> Result<()> {
        for (column, literal) in [(a, b), (b, a)] {
            if let (Instruction::Column { .. }, Kind::Symbol(Some(alphabet)), Instruction::Text(text)) =
                (&self.instructions[column.at], &column.kind, &self.instructions[literal.at])
                && !alphabet.contains(text)
            {
                return Err(error(&literal.span, format!("the column never has the symbol {text:?}"))
                    .help(crate::suggest(text, alphabet)));
            }
        }
        Ok(())
    }
}
