//! The quick way through a run of plain rows: each on one line, with the right number of cells, and with quotes only
//! round whole cells.
//!
//! Row by row, most of the time goes into branches that the CPU guesses wrong, because cells differ in length and sign.
//! Here all cell ends are found first, from bit masks, and short numbers are read side by side. Whatever is not
//! plain is left to the general parser, which has the last word.

use super::cells::Reader;
use super::record::Cell;
use super::short_numbers::{LANES, short_numbers};
use crate::Column;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use std::ops::Range;

/// Some rows at the start of a text.
#[derive(Default)]
pub(super) struct Block {
    /// Where each cell starts, and then where the next row does.
    starts: Vec<u32>,
    /// How many of them are valid.
    count: usize,
    cells: usize,
    has_quotes: bool,
    pub(super) rows: usize,
}

/// What the last byte of 64 means for the first of the next. Each is 0 or 1.
struct Quotes {
    inside: u64,
    may_open: u64,
    has_closed: u64,
}

impl Quotes {
    /// Takes masks of the quotes, the separators and line feeds, and the carriage returns. Returns that of the bytes
    /// inside quotes, if each quote stands at a cell's edge or is doubled.
    #[inline(always)]
    fn pass(&mut self, marks: u64, ends: u64, returns: u64) -> Option<u64> {
        let inside =
            [1, 2, 4, 8, 16, 32].iter().fold(marks, |odd, shift| odd ^ (odd << shift)) ^ self.inside.wrapping_neg();
        let (opening, closing) = (marks & inside, marks & !inside);
        let stray = opening & !((ends | marks) << 1 | self.may_open)
            | (closing << 1 | self.has_closed) & !(ends | marks | returns);
        (self.inside, self.has_closed) = (inside >> 63, closing >> 63);
        (stray == 0).then_some(inside)
    }
}

impl Block {
    pub(super) fn length(&self) -> usize {
        self.starts[self.rows * self.cells] as usize
    }

    /// Finds about `wanted` cells before the first quote that is not plain. Returns whether it has passed a carriage return.
    #[inline(always)]
    fn find_starts<S: Simd>(&mut self, simd: S, bytes: &[u8], separator: u8, wanted: usize) -> bool {
        let (mut count, mut returns, mut quotes) = (1, 0, Quotes { inside: 0, may_open: 1, has_closed: 0 });
        self.has_quotes = false;
        for (chunk, start) in bytes.as_chunks().0.iter().zip((1..).step_by(64)) {
            let chunk = u8x64::load_array_ref(simd, chunk);
            let (marks, lines) = (chunk.simd_eq(b'"').to_bitmask(), chunk.simd_eq(b'\n').to_bitmask());
            let (mut ends, own_returns) =
                (chunk.simd_eq(separator).to_bitmask() | lines, chunk.simd_eq(b'\r').to_bitmask());
            if marks | quotes.inside | quotes.has_closed != 0 {
                let Some(inside) = quotes.pass(marks, ends, own_returns).filter(|inside| inside & lines == 0) else {
                    break;
                };
                (ends, self.has_quotes) = (ends & !inside, true);
            }
            quotes.may_open = (ends | marks) >> 63;
            if count > wanted {
                break;
            }
            let (found, mut done) = (ends.count_ones() as usize, 0);
            if self.starts.len() < count + 64 {
                self.starts.resize(2 * count + 64, 0);
            }
            // Writing a few places too many is cheaper than guessing wrong how many there are.
            while done < found {
                for place in &mut self.starts[count + done..][..16] {
                    (*place, ends) = (start + ends.trailing_zeros(), ends & ends.wrapping_sub(1));
                }
                done += 16;
            }
            (count, returns) = (count + found, returns | own_returns);
        }
        self.count = count;
        returns != 0
    }

    /// Finds up to `limit` plain rows of so many `cells`.
    pub(super) fn find(&mut self, text: &str, separator: u8, cells: usize, limit: usize) {
        let bytes = text.as_bytes();
        self.starts.resize(self.starts.len().max(1), 0);
        let has_returns =
            dispatch!(Level::new(), simd => self.find_starts(simd, bytes, separator, limit.saturating_mul(cells)));
        let (mut returns, rows) = (0, self.starts[..self.count].iter().step_by(cells).map(|&start| start as usize));
        let is_plain = |&(start, end): &(usize, usize)| {
            let is_blank = |byte: &u8| *byte == separator || byte.is_ascii_whitespace();
            let is_plain = bytes[end - 1] == b'\n' && !bytes[start..end].iter().all(is_blank);
            returns += usize::from(is_plain && bytes[end - 2] == b'\r');
            is_plain
        };
        (self.cells, self.rows) = (cells, rows.clone().zip(rows.skip(1)).take(limit).take_while(is_plain).count());
        // A line end anywhere else means that short rows have made up the count.
        let count = |end| memchr::memchr_iter(end, &bytes[..self.length()]).count();
        if (count(b'\n'), if has_returns { count(b'\r') } else { 0 }) != (self.rows, returns) {
            self.rows = 0;
        }
    }

    /// Appends one cell of each row. Returns how many were missing, or `None` if one does not fit.
    pub(super) fn read(&self, text: &str, cell: usize, reader: &Reader, column: &mut Column) -> Option<u64> {
        let (bytes, is_last, mut missing) = (text.as_bytes(), cell + 1 == self.cells, 0);
        let place = |row| self.place(bytes, row * self.cells + cell, is_last);
        for first in (0..self.rows).step_by(LANES) {
            let (rows, mut numbers) = (first..self.rows.min(first + LANES), [f64::NAN; LANES]);
            if let Some(mark) = reader.plain_decimal_mark().filter(|_| place(first).0.len() <= 25) {
                dispatch!(Level::new(), _ => numbers = short_numbers(bytes, rows.clone().map(|row| place(row).0), mark));
                if !numbers[..rows.len()].iter().fold(false, |any, number| any | number.is_nan()) {
                    column.numbers_mut().extend_from_slice(&numbers[..rows.len()]);
                    continue;
                }
            }
            for (row, number) in rows.zip(numbers) {
                if !number.is_nan() {
                    column.numbers_mut().push(number);
                    continue;
                }
                let (bounds, quoted) = place(row);
                let (mut text, mut undoubled) = (&text[bounds], None);
                if !quoted {
                    text = text.trim_ascii();
                } else if text.bytes().fold(false, |any, byte| any | (byte == b'"')) {
                    text = undoubled.insert(text.replace("\"\"", "\"")).as_str();
                }
                missing += u64::from(!reader.push(Cell { text, quoted }, column).ok()?);
            }
        }
        Some(missing)
    }

    /// Where the cell of this number lies without its quotes, and whether it has any.
    #[inline(always)]
    fn place(&self, bytes: &[u8], cell: usize, is_last: bool) -> (Range<usize>, bool) {
        let (start, end) = (self.starts[cell] as usize, self.starts[cell + 1] as usize - 1);
        let end = end - usize::from(is_last && end > start && bytes[end - 1] == b'\r');
        let quoted = self.has_quotes && bytes[start] == b'"';
        (start + usize::from(quoted)..end - usize::from(quoted), quoted)
    }
}
