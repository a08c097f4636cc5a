//! S-expressions, with an optional class in front, as in the lines of SVM-light-TK: `1 |BT| (a (b ($ -))) |ET|`.

use super::{Fault, Found, Parsed, Text, malformed, number, quoted, truncated};
use crate::{Symbol, TreeBuilder};

pub(super) fn parse(text: Text, inner_labels: bool, attributes: bool, builder: &mut TreeBuilder) -> Parsed {
    let mut at = text.skip(0, |byte| !b"()\n\r".contains(&byte));
    match text.byte(at) {
        None if !text.ended => return truncated("a line"),
        Some(b'(') => {}
        _ => return malformed(if text.byte(at) == Some(b')') { at } else { 0 }, "a tree must start with `(`"),
    }
    let head = &text.rest[..at];
    let mut class = Symbol::new(head.split("|BT|").next().unwrap_or("").trim());
    loop {
        at = text.skip_spaces(at);
        match text.byte(at) {
            None => return truncated("a tree"),
            Some(b'(') if builder.depth() > 0 && text.rest[at..].starts_with("($ -)") => at += 5,
            Some(b'(') => {
                let (label, end) = word(text, text.skip_spaces(at + 1))?;
                if !inner_labels && builder.depth() == 0 && class.is_empty() {
                    class.clone_from(&label);
                }
                let has_children = text.byte(text.skip_spaces(end)) != Some(b')');
                let is_blank = label.is_empty() || !inner_labels && (has_children || builder.depth() == 0);
                builder.open(if is_blank { TreeBuilder::BLANK.into() } else { label });
                at = end;
            }
            Some(b')') => {
                builder.close();
                at += 1;
            }
            Some(first) => {
                let (label, end) = word(text, at)?;
                let named = if first == b':' { attribute(text, at + 1)? } else { None };
                at = named.as_ref().map_or(end, |named| named.2);
                match named {
                    Some((name, value, _)) if attributes => builder.attribute(name, value),
                    Some(_) => {}
                    None => builder.leaf(label),
                }
            }
        }
        if builder.depth() == 0 {
            break;
        }
    }
    if head.contains("|BT|") {
        let rest = text.line(at)?;
        if !rest.trim_start().starts_with("|ET|") {
            return malformed(
                text.skip(at, |byte| b" \t".contains(&byte)),
                "`|ET|` is needed here; a line may hold one tree",
            );
        }
        at += rest.len();
    }
    Ok(Found::Tree(at, class))
}

/// The word at `start` and its end. A word is bare, or a JSON string.
fn word(text: Text, start: usize) -> Result<(Symbol, usize), Fault> {
    let is_inside = |byte: u8| !byte.is_ascii_whitespace() && !b"()".contains(&byte);
    let end = text.skip(start, is_inside);
    // A quotation mark alone is a word of its own in parsed sentences.
    if text.byte(start) == Some(b'"') && !text.rest[start..].starts_with("\")") {
        match quoted(&text.rest[start..]) {
            Ok((word, length)) if !text.byte(start + length).is_some_and(is_inside) => {
                return Ok((word, start + length));
            }
            Err(error) if error.is_eof() && !text.ended => return truncated("a tree"),
            _ => {}
        }
    }
    Ok((text.rest[start..end].into(), end))
}

/// `:name 1.5`, from after its colon, with its end.
fn attribute(text: Text, start: usize) -> Result<Option<(Symbol, f64, usize)>, Fault> {
    let (name, name_end) = word(text, start)?;
    let (value, end) = word(text, text.skip_spaces(name_end))?;
    Ok(number(&value).filter(|_| name_end > start).map(|value| (name, value, end)))
}
