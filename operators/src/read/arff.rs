//! ARFF, the format of Weka and MOA, with dense and sparse rows.

use super::record::{Found, Parsed, Record, line};
use super::table::Heading;
use crate::shared::input::Input;
use crate::{Result, Symbol, Type};
use std::borrow::Cow;

/// The attributes and the length of the header, or `None` if the input does not reach `@data` yet.
pub(super) fn header(input: &Input) -> Result<Option<(Vec<Heading>, usize)>> {
    let (mut headings, mut done) = (Vec::new(), 0);
    while let Some((text, length)) = line(&input.rest()[done..], input.ended()) {
        let text = text.trim();
        let (keyword, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        match keyword.to_lowercase().as_str() {
            "@data" => return Ok(Some((headings, done + length))),
            "@attribute" => headings.push(attribute(rest).map_err(|message| input.fault(done, message))?),
            "" | "@relation" => {}
            comment if comment.starts_with('%') => {}
            _ => return Err(input.fault(done, "expected `@relation`, `@attribute` or `@data`")),
        }
        done += length;
    }
    if input.ended() { Err(input.fault(done, "the ARFF header has no `@data` line")) } else { Ok(None) }
}

fn attribute(mut text: &str) -> Result<Heading, String> {
    let name = word(&mut text, &[' ', '\t', '{'])?.0;
    let mut heading = Heading { name: name.to_string(), ..Heading::default() };
    if let Some(mut values) = text.trim_start().strip_prefix('{') {
        let mut alphabet = Vec::new();
        while !values.trim_start().starts_with('}') {
            let value = word(&mut values, &[',', '}'])?.0;
            if values.is_empty() {
                return Err(format!("the values of `{name}` lack their closing brace"));
            }
            alphabet.extend(Some(Symbol::new(value)).filter(|value| !value.is_empty()));
            values = values.strip_prefix(',').unwrap_or(values);
            if values.starts_with('%') {
                return Err(format!("a comment interrupts the values of `{name}`"));
            }
        }
        (heading.kind, heading.alphabet) = (Some(Type::Symbol), Some(alphabet));
        return Ok(heading);
    }
    heading.kind = match word(&mut text, &[' ', '\t', '['])?.0.to_lowercase().as_str() {
        "numeric" | "real" | "integer" => Some(Type::Number),
        "string" => Some(Type::Text),
        // Its spelling is recognised in the rows, as in any other table.
        "date" => None,
        "relational" => return Err(format!("`{name}` is a relational attribute, and those are not supported")),
        other => return Err(format!("`{other}` is not an ARFF type")),
    };
    Ok(heading)
}

/// Takes one value, quoted or ending before one of `stops`, and the spaces after it. Also returns whether it was quoted.
fn word<'a>(text: &mut &'a str, stops: &[char]) -> Result<(Cow<'a, str>, bool), String> {
    let rest = text.trim_ascii_start();
    let Some(quote) = rest.chars().next().filter(|first| ['\'', '"'].contains(first)) else {
        let end = rest.find(|character| character == '%' || stops.contains(&character)).unwrap_or(rest.len());
        *text = rest[end..].trim_start_matches(' ');
        return Ok((rest[..end].trim_ascii_end().into(), false));
    };
    let (mut value, mut characters) = (String::new(), rest[1..].chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => value.extend(characters.next().map(|escaped| match escaped {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            })),
            _ if character == quote => {
                *text = characters.as_str().trim_start_matches(' ');
                return Ok((value.into(), true));
            }
            _ => value.push(character),
        }
    }
    Err("a quote is never closed".to_owned())
}

pub(super) struct Rows {
    /// What a sparse row leaves out: zero, or the first of the declared values.
    defaults: Record,
}

impl Rows {
    pub(super) fn new(headings: &[Heading]) -> Self {
        let mut defaults = Record::default();
        for heading in headings {
            let first = heading.alphabet.iter().flatten().next().map_or("", Symbol::as_str);
            defaults.push_copy(if heading.kind == Some(Type::Number) { "0" } else { first }, true);
        }
        Self { defaults }
    }

    pub(super) fn parse(&self, text: &str, ended: bool, record: &mut Record) -> Parsed {
        let Some((line, length)) = line(text, ended) else { return Ok(Found::Incomplete) };
        let (mut rest, columns) = (line.trim_ascii(), self.defaults.len());
        if rest.is_empty() || rest.starts_with('%') {
            return Ok(Found::Blank(length));
        }
        let push = |record: &mut Record, value: (Cow<str>, bool)| match value {
            (Cow::Borrowed(part), _) if part != "?" => record.push_part(text, part, true),
            (value, quoted) => record.push_copy(&value, quoted),
        };
        if let Some(mut entries) = rest.strip_prefix('{') {
            record.clone_from(&self.defaults);
            while !entries.trim_ascii_start().starts_with('}') {
                let index = word(&mut entries, &[' ', '\t'])?.0;
                let index = index
                    .parse()
                    .ok()
                    .filter(|&index| index < columns)
                    .ok_or(format!("`{index}` is no attribute's number"))?;
                push(record, word(&mut entries, &[',', '}'])?);
                record.place_last(index);
                entries = entries.strip_prefix(',').unwrap_or(entries);
            }
            rest = &entries.trim_ascii_start()[1..];
        } else {
            record.clear();
            while !rest.is_empty() && !rest.starts_with(['%', '{']) {
                push(record, word(&mut rest, &[',', '\t'])?);
                rest = rest.trim_ascii_start();
                rest = rest.strip_prefix(',').unwrap_or(rest).trim_ascii_start();
            }
        }
        if rest.trim_start_matches([',', ' ']).starts_with('{') {
            return Err("this row has a weight, and weights are not supported".to_owned());
        }
        if record.len() < columns || !record.is_blank_from(columns) {
            return Err(format!("there are {columns} attributes, but this row has {}", record.len()));
        }
        Ok(Found::Record(length))
    }
}
