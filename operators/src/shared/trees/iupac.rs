//! Glycans in IUPAC-condensed form. The root is the last residue, and each label is a residue with its linkage.

use super::{Found, Parsed, Text, malformed};
use crate::{Symbol, TreeBuilder};

pub(super) fn parse(line: &str, builder: &mut TreeBuilder) -> Parsed {
    let text = Text { rest: line.trim_end(), ended: true };
    // The finished subtrees that wait for the next residue, here and outside each open bracket.
    let (mut waiting, mut outside, mut at) = (0, Vec::new(), 0);
    while let Some(byte) = text.byte(at) {
        match byte {
            b'[' => outside.push((at, std::mem::take(&mut waiting))),
            b']' => match outside.pop() {
                Some((_, before)) if waiting == 1 => waiting += before,
                Some(_) => return malformed(at, "a branch must end in one residue"),
                None => return malformed(at, "this `]` closes no branch"),
            },
            _ => {
                let end = residue_end(text, at)?;
                builder.above(&line[at..end], std::mem::replace(&mut waiting, 1));
                at = end - 1;
            }
        }
        at += 1;
    }
    match outside.pop() {
        Some((start, _)) => malformed(start, "this branch is never closed"),
        None if waiting != 1 || text.rest.ends_with(']') => malformed(at, "a branch needs a residue after it"),
        None => Ok(Found::Tree(line.len(), Symbol::default())),
    }
}

/// A group in parentheses is the linkage if it has a dash, and otherwise a part of the name, as in `Gal(6S)`.
fn residue_end(text: Text, start: usize) -> Result<usize, super::Fault> {
    let (is_plain, mut at) = (|byte| !b"()[]".contains(&byte), start);
    loop {
        let open = text.skip(at, is_plain);
        match text.byte(open) {
            Some(b'(' | b')') if open == start => return malformed(open, "a residue is needed here"),
            Some(b')') => return malformed(open, "this `)` closes nothing"),
            Some(b'(') => at = text.skip(open + 1, is_plain),
            _ => return Ok(open),
        }
        match text.byte(at) {
            Some(b')') if text.rest[open..at].contains('-') => return Ok(at + 1),
            Some(b')') => at += 1,
            // The reducing end may be left open, as in `GlcNAc(b1-`.
            None if text.rest.ends_with('-') => return Ok(at),
            _ => return malformed(open, "this linkage is never closed"),
        }
    }
}
