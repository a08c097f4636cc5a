//! Records of cells between separators.

use super::record::{Found, Parsed, Record, line};
use csv_core::ReadFieldResult;

pub(super) struct Splitter {
    /// A space stands for any run of spaces.
    pub(super) separator: u8,
    quoted: csv_core::Reader,
    field: Vec<u8>,
}

/// A separator for tables of one column: no text has it.
pub(super) const NO_SEPARATOR: u8 = 0xFF;

impl Splitter {
    pub(super) fn new(separator: u8) -> Self {
        Self { separator, quoted: csv_core::ReaderBuilder::new().delimiter(separator).build(), field: Vec::new() }
    }

    /// Padding round cells is dropped, and a row of empty cells is blank.
    #[inline]
    pub(super) fn parse(&mut self, text: &str, ended: bool, record: &mut Record) -> Parsed {
        let Some((line, length)) = line(text, ended) else { return Ok(Found::Incomplete) };
        record.clear();
        if memchr::memchr(b'"', line.as_bytes()).is_some() {
            return self.parse_quoted(text, ended, record);
        }
        if self.separator == b' ' {
            line.split_ascii_whitespace().for_each(|cell| record.push_part(text, cell, false));
        } else {
            let mut start = 0;
            for end in memchr::memchr_iter(self.separator, line.as_bytes()).chain([line.len()]) {
                record.push_part(text, line[start..end].trim_ascii(), false);
                start = end + 1;
            }
        }
        Ok(if record.is_blank_from(0) { Found::Blank(length) } else { Found::Record(length) })
    }

    /// A quoted cell may hold separators and line ends.
    fn parse_quoted(&mut self, text: &str, ended: bool, record: &mut Record) -> Parsed {
        let (bytes, mut done) = (text.as_bytes(), 0);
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
