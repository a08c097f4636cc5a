//! The lines of the INEX corpora: `10:1(31(65($)) 4($))`, where `$` stands under each leaf.

use super::{Found, Parsed, Text, malformed};
use crate::TreeBuilder;

pub(super) fn parse(line: &str, builder: &mut TreeBuilder) -> Parsed {
    let text = Text { rest: line, ended: true };
    let class = line.split_once(':').map(|parts| parts.0).filter(|class| !class.contains('('));
    let mut at = class.map_or(0, |class| class.len() + 1);
    loop {
        at = text.skip_spaces(at);
        let end = text.skip(at, |byte| !byte.is_ascii_whitespace() && !b"()".contains(&byte));
        match (&line[at..end], text.byte(end)) {
            ("", None) => return malformed(at, "the line ends inside a tree"),
            ("", Some(b')')) if builder.depth() > 0 => builder.close(),
            ("", _) => return malformed(at, "a label is needed here"),
            (label, Some(b'(')) => builder.open(label),
            ("$", _) if builder.depth() > 0 => {}
            (label, _) => builder.leaf(label),
        }
        at = end + usize::from(end == at || text.byte(end) == Some(b'('));
        if builder.depth() == 0 {
            return match text.skip_spaces(at) {
                end if end == line.len() => Ok(Found::Tree(end, class.unwrap_or("").trim().into())),
                more => malformed(more, "the tree has ended, but the line goes on"),
            };
        }
    }
}
