//! From tokens to terms, by precedence climbing.

use super::functions::Function;
use super::tokens::{Token, tokens};
use super::{KEY, error};
use crate::{Reference, Result, Symbol, suggest};
use std::ops::Range;

const MAX_DEPTH: usize = 100;
const MAX_TERMS: usize = 100_000;
const MAX_AGE: usize = 1_000_000;

#[derive(Clone, Debug)]
pub(super) enum Term {
    Number(f64),
    Text(Symbol),
    Missing,
    Previous,
    Column {
        reference: usize,
        age: usize,
    },
    /// The arguments are earlier terms.
    Call(Function, Vec<usize>),
}

#[derive(Default)]
pub(super) struct Parsed {
    /// The last is the whole formula.
    pub(super) terms: Vec<(Term, Range<usize>)>,
    pub(super) references: Vec<Reference>,
}

pub(super) fn parse(formula: &str) -> Result<Parsed> {
    let mut parser = Parser { tokens: tokens(formula)?, next: 0, depth: 0, parsed: Parsed::default() };
    parser.expression(0)?;
    match parser.peek() {
        (Token::End, _) => Ok(parser.parsed),
        (_, span) => Err(error(&span, "expected an operator or the end of the formula")),
    }
}

const COMPARISON: u8 = 4;
const NEGATION: u8 = 7;

/// How tightly a sign between two values binds.
fn precedence(sign: &str) -> Option<u8> {
    Some(match sign {
        "or" => 1,
        "and" => 2,
        "==" | "!=" | "<" | "<=" | ">" | ">=" | "in" => COMPARISON,
        "+" | "-" => 5,
        "*" | "/" | "%" => 6,
        "^" => 8,
        _ => return None,
    })
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, Range<usize>)>,
    next: usize,
    depth: usize,
    parsed: Parsed,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> (Token<'a>, Range<usize>) {
        self.tokens[self.next.min(self.tokens.len() - 1)].clone()
    }

    fn take(&mut self, sign: &'static str) -> bool {
        let found = self.peek().0 == Token::Sign(sign);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, sign: &'static str) -> Result<()> {
        if self.take(sign) { Ok(()) } else { Err(error(&self.peek().1, format!("expected `{sign}`"))) }
    }

    /// Adds a term that was written from `start` to the latest token.
    fn add(&mut self, term: Term, start: usize) -> Result<usize> {
        let span = start..self.tokens[self.next - 1].1.end;
        if self.parsed.terms.len() == MAX_TERMS {
            return Err(error(&span, format!("a formula may have at most {MAX_TERMS} terms")));
        }
        self.parsed.terms.push((term, span));
        Ok(self.parsed.terms.len() - 1)
    }

    /// Takes signs that bind more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Result<usize> {
        let start = self.peek().1.start;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(error(&self.peek().1, format!("a formula may be nested at most {MAX_DEPTH} deep")));
        }
        let (mut left, mut compared) = (self.value()?, false);
        while let (Token::Sign(sign), span) = self.peek()
            && let Some(binding) = precedence(sign).filter(|&binding| binding > floor)
        {
            self.next += 1;
            if std::mem::replace(&mut compared, binding == COMPARISON) && compared {
                return Err(error(&span, "comparisons cannot be chained").help("write `a < b and b < c`".to_owned()));
            }
            let term = if sign == "in" {
                self.expect("[")?;
                let tests = self
                    .list("]")?
                    .into_iter()
                    .map(|choice| self.add(Term::Call(Function::Equal, vec![left, choice]), start));
                Term::Call(Function::Or, tests.collect::<Result<_>>()?)
            } else {
                // Powers group to the right.
                Term::Call(
                    Function::named(sign).expect("each sign is a function"),
                    vec![left, self.expression(binding - u8::from(sign == "^"))?],
                )
            };
            left = self.add(term, start)?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn value(&mut self) -> Result<usize> {
        let (token, span) = self.peek();
        self.next += 1;
        let term = match token {
            Token::Sign("(") => {
                let inner = self.expression(0)?;
                return self.expect(")").map(|()| inner);
            }
            Token::Sign("-") => Term::Call(Function::Negate, vec![self.expression(NEGATION)?]),
            Token::Sign("not") => Term::Call(Function::Not, vec![self.expression(COMPARISON - 1)?]),
            Token::Number(number) => Term::Number(number),
            Token::Text(text) => Term::Text(text.into()),
            Token::Name(name) if self.take("(") => self.call(name, &span)?,
            Token::Name("missing") => Term::Missing,
            Token::Name("previous") => Term::Previous,
            Token::Name(word @ ("true" | "false")) => Term::Number(f64::from(word == "true")),
            Token::Name(_) | Token::Quoted(_) => {
                self.next -= 1;
                return match self.column()?[..] {
                    [only] => Ok(only),
                    _ => Err(error(&span, "a range of rows is several values")
                        .help("use it in a function such as `sum` or `max`".to_owned())),
                };
            }
            Token::Sign(_) | Token::End => return Err(error(&span, "expected a value")),
        };
        self.add(term, span.start)
    }

    fn call(&mut self, name: &str, span: &Range<usize>) -> Result<Term> {
        let help = || {
            if name == "lag" {
                Some("write `x[-1]` for the row before".to_owned())
            } else {
                suggest(name, Function::names())
            }
        };
        let function =
            Function::named(name).ok_or_else(|| error(span, format!("there is no function `{name}`")).help(help()))?;
        let arguments = self.list(")")?;
        function
            .check_count(arguments.len())
            .map_err(|wanted| error(span, format!("`{name}` takes {wanted}, not {}", arguments.len())))?;
        Ok(Term::Call(function, arguments))
    }

    /// Values between commas. A range of rows counts as one value for each row.
    fn list(&mut self, close: &'static str) -> Result<Vec<usize>> {
        let mut items = Vec::new();
        while !self.take(close) {
            let ahead = self.tokens[self.next..].iter().map(|token| token.0).take(5);
            if ahead.clone().nth(1) == Some(Token::Sign("[")) && ahead.clone().any(|token| token == Token::Sign("..")) {
                items.extend(self.column()?);
            } else {
                items.push(self.expression(0)?);
            }
            if !self.take(",") {
                return self.expect(close).map(|()| items);
            }
        }
        Ok(items)
    }

    /// `x`, `x[-2]` or `x[-2..0]`, from the oldest row on.
    fn column(&mut self) -> Result<Vec<usize>> {
        let (token, mut span) = self.peek();
        let (Token::Name(name) | Token::Quoted(name)) = token else { return Err(error(&span, "expected a column")) };
        self.next += 1;
        let (start, mut ages) = (span.start, [0, 0]);
        if self.take("[") {
            ages[0] = self.age()?;
            ages[1] = if self.take("..") { self.age()? } else { ages[0] };
            self.expect("]")?;
            ages.sort_unstable();
        }
        if matches!(token, Token::Quoted(_)) {
            span = span.start + 1..span.end - 1;
        }
        let reference = self.parsed.references.len();
        self.parsed.references.push(Reference { name: name.to_owned(), key: KEY, span, age: ages[0] });
        (ages[0]..=ages[1]).rev().map(|age| self.add(Term::Column { reference, age }, start)).collect()
    }

    fn age(&mut self) -> Result<usize> {
        let back = self.take("-");
        let (token, span) = self.peek();
        self.next += 1;
        match token {
            Token::Number(rows) if rows > 0.0 && !back => {
                Err(error(&span, "later rows are not known yet").help(format!("an earlier row is `[-{rows}]`")))
            }
            Token::Number(rows) if rows.fract() == 0.0 && rows <= MAX_AGE as f64 => Ok(rows as usize),
            _ => Err(error(&span, format!("expected a whole number of rows, from -{MAX_AGE} to 0"))),
        }
    }
}
