//! The words of a formula.

use super::error;
use crate::Result;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    /// In single or double quotes.
    Text(&'a str),
    /// A reference, a function or a keyword.
    Name(&'a str),
    /// A reference in backticks, which may hold any character.
    Quoted(&'a str),
    Sign(&'static str),
    End,
}

/// Each spelling with the sign that it stands for. Longer ones come first.
const SIGNS: &[(&str, &str)] = &[
    ("==", "=="),
    ("!=", "!="),
    ("<=", "<="),
    (">=", ">="),
    ("..", ".."),
    ("**", "^"),
    ("&&", "and"),
    ("||", "or"),
    ("<", "<"),
    (">", ">"),
    ("+", "+"),
    ("-", "-"),
    ("*", "*"),
    ("/", "/"),
    ("%", "%"),
    ("^", "^"),
    ("!", "not"),
    ("(", "("),
    (")", ")"),
    ("[", "["),
    ("]", "]"),
    (",", ","),
];

/// All tokens with their places, and [`Token::End`] last.
pub(super) fn tokens(formula: &str) -> Result<Vec<(Token<'_>, Range<usize>)>> {
    let (mut tokens, mut rest) = (Vec::new(), formula.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = formula.len() - rest.len();
        let here = start..start + first.len_utf8();
        let (token, length) = if ['\'', '"', '`'].contains(&first) {
            let inner = rest[1..].split_once(first).ok_or_else(|| error(&here, "this quote is never closed"))?.0;
            (if first == '`' { Token::Quoted(inner) } else { Token::Text(inner) }, inner.len() + 2)
        } else if let Some((spelling, sign)) = SIGNS.iter().find(|sign| rest.starts_with(sign.0)) {
            (Token::Sign(sign), spelling.len())
        } else if first.is_alphabetic() || first == '_' {
            let name =
                rest.split(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter)).next().unwrap_or(rest);
            (
                ["and", "or", "not", "in"]
                    .into_iter()
                    .find(|&word| word == name)
                    .map_or(Token::Name(name), Token::Sign),
                name.len(),
            )
        } else if let Ok((number, length)) = fast_float2::parse_partial(rest) {
            // In `1..3` the first dot is not a part of the number.
            (Token::Number(number), length - usize::from(rest[length - 1..].starts_with("..")))
        } else {
            let help = match first {
                '=' => Some("compare with `==`"),
                ':' if formula[..start].matches('[').count() > formula[..start].matches(']').count() => {
                    Some("write a range of rows as `[-3..0]`")
                }
                '?' | ':' => Some("write `if(condition, then, else)`"),
                '&' | '|' => Some("write `and` or `or`"),
                _ => None,
            };
            return Err(error(&here, format!("`{first}` has no meaning in a formula")).help(help.map(str::to_owned)));
        };
        tokens.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, formula.trim_end().len()..formula.trim_end().len()));
    Ok(tokens)
}
