//! One row of any format, as cells of text.

use std::ops::Range;

/// What a parser found at the start of a text. A fault is a message for that line.
pub(super) type Parsed = Result<Found, String>;

pub(super) enum Found {
    /// A record of this many bytes.
    Record(usize),
    /// This many bytes with nothing in them.
    Blank(usize),
    /// The text ends before the record does.
    Incomplete,
}

/// What comes next in a table.
pub(super) enum Next {
    /// A record of this many bytes.
    Record(usize),
    /// A line that is no record, and why.
    Bad(String),
    /// Live input has not brought a whole record yet.
    Waiting,
    End,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Cell<'a> {
    pub(super) text: &'a str,
    /// A quoted cell is text as it stands, not a marker of a missing symbol.
    pub(super) quoted: bool,
}

#[derive(Clone, Default)]
struct Span {
    bytes: Range<usize>,
    copied: bool,
    quoted: bool,
}

/// Cells point into the input's text, unless they had to be unescaped.
#[derive(Clone, Default)]
pub(super) struct Record {
    spans: Vec<Span>,
    copies: String,
}

impl Record {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.spans.clear();
        self.copies.clear();
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    /// Appends a cell that is `part` of the input's `text`.
    #[inline]
    pub(super) fn push_part(&mut self, text: &str, part: &str, quoted: bool) {
        let start = part.as_ptr() as usize - text.as_ptr() as usize;
        self.spans.push(Span { bytes: start..start + part.len(), copied: false, quoted });
    }

    pub(super) fn push_copy(&mut self, cell: &str, quoted: bool) {
        let start = self.copies.len();
        self.copies.push_str(cell);
        self.spans.push(Span { bytes: start..self.copies.len(), copied: true, quoted });
    }

    /// Moves the latest cell to `index`, in place of what is there.
    pub(super) fn place_last(&mut self, index: usize) {
        self.spans.swap_remove(index);
    }

    /// Makes it `count` empty cells.
    pub(super) fn reset(&mut self, count: usize) {
        self.clear();
        self.spans.resize(count, Span::default());
    }

    /// Whether the cells from `index` on are all empty.
    #[inline]
    pub(super) fn is_blank_from(&self, index: usize) -> bool {
        self.spans.iter().skip(index).all(|span| span.bytes.is_empty() && (index > 0 || !span.quoted))
    }

    /// A cell beyond the last is empty.
    #[inline]
    pub(super) fn cell<'a>(&'a self, text: &'a str, index: usize) -> Cell<'a> {
        let Some(span) = self.spans.get(index) else { return Cell::default() };
        Cell { text: &(if span.copied { &self.copies } else { text })[span.bytes.clone()], quoted: span.quoted }
    }
}

/// The first line of `text` without its end, and its whole length. `None` if more of it may follow.
#[inline]
pub(super) fn line(text: &str, ended: bool) -> Option<(&str, usize)> {
    match memchr::memchr2(b'\n', b'\r', text.as_bytes()) {
        Some(end) => Some((&text[..end], end + 1 + usize::from(text.as_bytes()[end..].starts_with(b"\r\n")))),
        None => (ended && !text.is_empty()).then_some((text, text.len())),
    }
}

/// The first records of a table, each with the text that it starts.
pub(super) type Sample<'a> = Vec<(&'a str, Record)>;

/// Up to `limit` records from the start of `text`. Unless it `skips` them, it stops at a fault, which reading
/// will come to and report.
pub(super) fn sample(
    mut text: &str,
    limit: usize,
    skips: bool,
    mut parse: impl FnMut(&str, &mut Record) -> Parsed,
) -> Sample<'_> {
    let (mut records, mut record) = (Vec::new(), Record::default());
    while records.len() < limit {
        match parse(text, &mut record) {
            Ok(Found::Record(length)) => {
                records.push((text, record.clone()));
                text = &text[length..];
            }
            Ok(Found::Blank(length)) => text = &text[length..],
            Err(_) if skips => text = &text[line(text, true).map_or(0, |line| line.1)..],
            Ok(Found::Incomplete) | Err(_) => break,
        }
    }
    records
}
