//! Records of cells between separators.

use super::record::{Found, Parsed, Record};
use csv_core::ReadFieldResult;
use std::ops::Range;

pub(super) struct Splitter {
    /// A space stands for any run of spaces.
    pub(super) separator: u8,
    quoted: csv_core::Reader,
    field: Vec<u8>,
}

/// A separator for tables of one column: no text has it.
pub(super) const NO_SEPARATOR: u8 = 0xFF;

/// The top bit of each of the first eight bytes that is the separator, or no greater than a quote, as line ends are.
#[inline]
fn marks(bytes: &[u8], separator: u8) -> u64 {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let padded = || std::array::from_fn(|place| bytes.get(place).copied().unwrap_or(b'x'));
    let word = u64::from_le_bytes(bytes.first_chunk().copied().unwrap_or_else(padded));
    let below =
        |word: u64, limit: u8| !(((word & (0x7F * ONES)) + u64::from(0x80 - limit) * ONES) | word) & (0x80 * ONES);
    let found = below(word, b'"' + 1) | below(word ^ (u64::from(separator) * ONES), 1);
    found & (u64::MAX >> (64 - 8 * bytes.len().min(8)))
}

impl Splitter {
    pub(super) fn new(separator: u8) -> Self {
        Self { separator, quoted: csv_core::ReaderBuilder::new().delimiter(separator).build(), field: Vec::new() }
    }

    /// Padding round cells is dropped, and a row of empty cells is blank.
    #[inline]
    pub(super) fn parse(&mut self, text: &str, ended: bool, record: &mut Record) -> Parsed {
        record.clear();
        let (bytes, mut start) = (text.as_bytes(), 0);
        // Cells are short, so one pass over words finds their ends sooner than a search for each would.
        let length = 'line: {
            for word in (0..bytes.len()).step_by(8) {
                let mut marks = marks(&bytes[word..], self.separator);
                while marks != 0 {
                    let end = word + marks.trailing_zeros() as usize / 8;
                    marks &= marks - 1;
                    match bytes[end] {
                        b'"' => return self.parse_quoted(text, ended, record),
                        b'\n' => break 'line (end, end + 1),
                        b'\r' => break 'line (end, end + 1 + usize::from(bytes.get(end + 1) == Some(&b'\n'))),
                        byte if byte == self.separator || byte == b'\t' && self.separator == b' ' => {
                            self.push(bytes, std::mem::replace(&mut start, end + 1)..end, record)
                        }
                        _ => {}
                    }
                }
            }
            if !ended || bytes.is_empty() {
                return Ok(Found::Incomplete);
            }
            (bytes.len(), bytes.len())
        };
        self.push(bytes, start..length.0, record);
        Ok(if record.is_blank_from(0) { Found::Blank(length.1) } else { Found::Record(length.1) })
    }

    #[inline]
    fn push(&self, bytes: &[u8], mut cell: Range<usize>, record: &mut Record) {
        while !cell.is_empty() && bytes[cell.start].is_ascii_whitespace() {
            cell.start += 1;
        }
        while !cell.is_empty() && bytes[cell.end - 1].is_ascii_whitespace() {
            cell.end -= 1;
        }
        if !cell.is_empty() || self.separator != b' ' {
            record.push_bytes(cell);
        }
    }

    /// A quoted cell may hold separators and line ends.
    fn parse_quoted(&mut self, text: &str, ended: bool, record: &mut Record) -> Parsed {
        let (bytes, mut done) = (text.as_bytes(), 0);
        record.clear();
        self.quoted.reset();
        self.field.resize(self.field.len().max(text.len() + 1), 0);
        loop {
            done += bytes[done..].iter().take_while(|&&byte| byte == b' ').count();
            let is_quoted = bytes.get(done) == Some(&b'"');
            let (mut result, read, written) = match &bytes[done..] {
                [] => (ReadFieldResult::InputEmpty, 0, 0),
                rest => self.quoted.read_field(rest, &mut self.field),
            };
            done += read;
            if result == ReadFieldResult::InputEmpty {
                if !ended {
                    return Ok(Found::Incomplete);
                }
                // Only inside quotes does a line end not finish the last record.
                result = self.quoted.read_field(b"\n", &mut self.field[written..]).0;
            }
            let ReadFieldResult::Field { record_end } = result else {
                return Err("a quote is never closed".to_owned());
            };
            let cell = String::from_utf8_lossy(&self.field[..written]);
            // Padding after the closing quote comes out as part of the cell.
            let padding = text[done - read..done].trim_end_matches([char::from(self.separator), '\n', '\r']);
            let padding = padding.len() - padding.trim_end_matches(' ').len();
            match is_quoted {
                true => record.push_copy(cell.get(..written.saturating_sub(padding)).unwrap_or(&cell), true),
                false if cell.is_empty() && self.separator == b' ' => {}
                false => record.push_copy(cell.trim_ascii(), false),
            }
            if record_end {
                return Ok(Found::Record(done));
            }
        }
    }
}
