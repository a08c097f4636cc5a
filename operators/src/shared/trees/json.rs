//! JSON. A node is labelled by its key, an array's item by `[]` and the root by `{}`. A number becomes an attribute of
//! its node, and any other value a leaf under it. serde_json reads the values but not the nesting, for it recurses.

use super::{Fault, Found, Options, Parsed, Text, malformed, number, quoted, truncated};
use crate::{Symbol, TreeBuilder};

pub(crate) const ITEM: &str = "[]";

pub(super) fn parse(
    text: Text,
    options: &Options,
    attributes: bool,
    enclosing: &mut Vec<Symbol>,
    builder: &mut TreeBuilder,
) -> Parsed {
    match (text.byte(0), enclosing.is_empty()) {
        _ if options.record.is_none() => return document(text, options, attributes, builder),
        (Some(b'['), true) => enclosing.push("[".into()),
        (Some(b']'), false) => enclosing.clear(),
        (Some(b','), false) => {}
        (_, false) => return document(text, options, attributes, builder),
        (_, true) => return malformed(0, "an array of records is needed here"),
    }
    Ok(Found::Blank(1))
}

fn document(text: Text, options: &Options, attributes: bool, builder: &mut TreeBuilder) -> Parsed {
    let (mut closers, mut label, mut class, mut at) = (Vec::new(), Symbol::new("{}"), Symbol::default(), 0);
    loop {
        let is_class = closers == b"}" && options.class.as_deref() == Some(&label);
        let mut is_first = false;
        match text.byte(at) {
            Some(b'{' | b'[') if is_class => return malformed(at, "a class must be a text or a number"),
            Some(opener @ (b'{' | b'[')) => {
                builder.open(label);
                closers.push(if opener == b'{' { b'}' } else { b']' });
                (at, is_first) = (at + 1, true);
            }
            first => {
                let (value, end) = scalar(text, at)?;
                let is_string = first == Some(b'"');
                if is_class {
                    class = if is_string || value != "null" { value } else { Symbol::default() };
                } else {
                    builder.open(label.clone());
                    match number(&value).filter(|_| !is_string) {
                        _ if !attributes => {}
                        Some(number) => builder.attribute(label, number),
                        None => builder.leaf(value),
                    }
                    builder.close();
                }
                at = end;
            }
        }
        while closers.last().is_some_and(|&closer| text.byte(text.skip_spaces(at)) == Some(closer)) {
            (at, is_first, _) = (text.skip_spaces(at) + 1, false, closers.pop());
            builder.close();
        }
        let Some(&closer) = closers.last() else { return Ok(Found::Tree(at, class)) };
        at = if is_first { text.skip_spaces(at) } else { after(text, at, b',')? };
        label = ITEM.into();
        if closer == b'}' {
            if text.byte(at).is_some_and(|first| first != b'"') {
                return malformed(at, "a key in quotes is needed here");
            }
            let (key, end) = scalar(text, at)?;
            (label, at) = (key, after(text, end, b':')?);
        }
    }
}

/// Passes over a mark and the spaces round it.
fn after(text: Text, start: usize, mark: u8) -> Result<usize, Fault> {
    let at = text.skip_spaces(start);
    match text.byte(at) {
        None => truncated("a document"),
        Some(found) if found == mark => Ok(text.skip_spaces(at + 1)),
        Some(_) => malformed(at, format!("`{}` is needed here", char::from(mark))),
    }
}

/// The text of the string, number or word at `start`, and its end.
fn scalar(text: Text, start: usize) -> Result<(Symbol, usize), Fault> {
    if text.byte(start) == Some(b'"') {
        return match quoted(&text.rest[start..]) {
            Ok((value, length)) => Ok((value, start + length)),
            Err(error) if error.is_eof() => truncated("a string"),
            Err(_) => malformed(start, "this string is not valid"),
        };
    }
    let end = text.skip(start, |byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    match &text.rest[start..end] {
        word if end == text.rest.len() && (word.is_empty() || !text.ended) => truncated("a document"),
        // Python writes the last three.
        word @ ("true" | "false" | "null" | "NaN" | "Infinity" | "-Infinity") => Ok((word.into(), end)),
        word if number(word).is_some() => Ok((word.into(), end)),
        _ => malformed(start, "a value is needed here"),
    }
}
