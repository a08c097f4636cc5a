//! Newick: `((c:0.5)b,'d e')a;`. A branch's length and an inner node's support become attributes.

use super::{Fault, Found, Parsed, Text, malformed, number, truncated};
use crate::{Symbol, TreeBuilder};

pub(super) fn parse(text: Text, attributes: bool, builder: &mut TreeBuilder) -> Parsed {
    let mut at = skip_comments(text, 0)?;
    if at > 0 {
        return Ok(Found::Blank(at));
    }
    // Trees that were cut out of a NEXUS file often keep its last word.
    if text.rest.get(..4).is_some_and(|word| word.eq_ignore_ascii_case("end;")) {
        return Ok(Found::Blank(4));
    }
    let mut has_children = false;
    builder.open(TreeBuilder::BLANK);
    loop {
        let (name, end) = name(text, at)?;
        at = skip_comments(text, end)?;
        match number(&name).filter(|_| has_children || text.byte(at) == Some(b'(')) {
            Some(support) if attributes => builder.attribute("support", support),
            None if !name.is_empty() => _ = builder.relabel(name),
            _ => {}
        }
        if text.byte(at) == Some(b':') {
            let start = skip_comments(text, at + 1)?;
            let end = text.skip(start, |byte| !b"(),;[".contains(&byte));
            match number(&unwrapped(text.rest[start..end].trim_end())) {
                Some(length) if attributes => builder.attribute("length", length),
                None if end < text.rest.len() => return malformed(start, "a branch's length is needed here"),
                _ => {}
            }
            at = skip_comments(text, end)?;
        }
        let (next, is_root) = (text.byte(at), builder.depth() == 1);
        match next {
            Some(b'(') if !has_children => builder.open(TreeBuilder::BLANK),
            Some(b',') if !is_root => {
                builder.close();
                builder.open(TreeBuilder::BLANK);
            }
            Some(b')') if !is_root => builder.close(),
            Some(b';') | None if is_root && (next.is_some() || text.ended) => {
                builder.close();
                return Ok(Found::Tree(text.rest.len().min(at + 1), Symbol::default()));
            }
            None => return truncated("a tree"),
            Some(b';') => return malformed(at, "the tree ends here, but a `(` is not closed"),
            Some(_) if is_root => return malformed(at, "`;` is needed here"),
            Some(_) => return malformed(at, "`,` or `)` is needed here"),
        }
        (has_children, at) = (next == Some(b')'), skip_comments(text, at + 1)?);
    }
}

/// Passes over spaces and comments in square brackets.
fn skip_comments(text: Text, start: usize) -> Result<usize, Fault> {
    let mut at = text.skip_spaces(start);
    while text.byte(at) == Some(b'[') {
        at = text.skip(at, |byte| byte != b']');
        if at == text.rest.len() {
            return truncated("a comment");
        }
        at = text.skip_spaces(at + 1);
    }
    Ok(at)
}

/// The name at `start` and its end. In quotes, both `''` and `\'` stand for an apostrophe.
fn name(text: Text, start: usize) -> Result<(Symbol, usize), Fault> {
    if text.byte(start) != Some(b'\'') {
        let end = text.skip(start, |byte| !b"(),:;[".contains(&byte));
        return Ok((unwrapped(text.rest[start..end].trim_end()), end));
    }
    let mut at = start + 1;
    loop {
        match text.rest.as_bytes()[at..] {
            [b'\'' | b'\\', b'\'', ..] => at += 2,
            [b'\'', ..] => break,
            [] => return truncated("a quoted name"),
            _ => at += 1,
        }
    }
    Ok((
        unwrapped(&text.rest[start + 1..at]).replace("\\'", "\0").replace("''", "\0").replace('\0', "'").into(),
        at + 1,
    ))
}

/// Some programs break their lines anywhere, also within a name or a number.
fn unwrapped(word: &str) -> Symbol {
    if word.bytes().any(|byte| byte == b'\n' || byte == b'\r') {
        word.split(['\n', '\r']).collect()
    } else {
        word.into()
    }
}
