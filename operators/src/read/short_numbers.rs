//! Decimal numbers of up to 24 characters, read side by side and without a branch.

use std::ops::Range;

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// The cells that are turned into numbers side by side.
pub(super) const LANES: usize = 32;

/// The last `length` of eight characters, taken as digits with at most one decimal `mark`. Returns the digits as a
/// whole number, the bytes up to the mark as a mask, and some bits if anything else is there.
#[inline(always)]
fn digits(word: u64, length: u64, mark: u8) -> [u64; 3] {
    // The digits as values, the last in the top byte, and zeros before the first.
    let word = (word ^ (u64::from(b'0') * ONES)) & !(u64::MAX >> (4 * length) >> (4 * length));
    let other = word ^ (u64::from(mark ^ b'0') * ONES);
    let marks = !(((other & (0x7F * ONES)) + 0x7F * ONES) | other) & (0x80 * ONES);
    // The digits before the mark move up into its place.
    let moved = if marks == 0 { 0 } else { marks ^ (marks - 1) };
    let word = (word & !moved) | ((word << 8) & moved);
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    [(fours & 0xFFFF) * 10_000 + (fours >> 32), moved, (word | word.wrapping_add(6 * ONES)) & (0xF0 * ONES)]
}

/// Each of up to [`LANES`] cells as the nearest number, if it is a minus sign or none, and then up to 24 characters that
/// are digits but for one decimal `mark`. Any other is NaN, and so are a few that are hard to round.
#[inline(always)]
pub(super) fn short_numbers(bytes: &[u8], cells: impl Iterator<Item = Range<usize>>, mark: u8) -> [f64; LANES] {
    let [mut ends, mut lengths, mut signs] = [[0; LANES]; 3];
    for (lane, cell) in (0..LANES).zip(cells) {
        (ends[lane], signs[lane]) = (cell.end as u64, u64::from(bytes.get(cell.start) == Some(&b'-')));
        lengths[lane] = (cell.len() as u64).wrapping_sub(signs[lane]);
    }
    let any_over = |most| lengths.iter().fold(false, |any, &length| any | (length > most));
    match (any_over(8), any_over(15)) {
        (false, _) => from_words::<1>(bytes, &[ends, lengths, signs], mark),
        (_, false) => from_words::<2>(bytes, &[ends, lengths, signs], mark),
        _ => from_words::<3>(bytes, &[ends, lengths, signs], mark),
    }
}

/// Reads the last `WORDS` times eight characters of each cell.
#[inline(always)]
fn from_words<const WORDS: usize>(bytes: &[u8], [ends, lengths, signs]: &[[u64; LANES]; 3], mark: u8) -> [f64; LANES] {
    // Where the text has too few bytes before a cell's end, the zeros are no digits.
    let mut words = [[0; LANES]; WORDS];
    for lane in 0..LANES {
        if let Some(window) = bytes[..ends[lane] as usize].as_rchunks().1.last_chunk::<WORDS>() {
            (0..WORDS).for_each(|word| words[word][lane] = u64::from_le_bytes(window[word]));
        }
    }
    let mut numbers = [0.0; LANES];
    for lane in 0..LANES {
        // The digits as a whole number are `high` × `scale` + `low`.
        let (length, [mut high, mut scale, mut low], [mut decimals, mut marks, mut junk]) =
            (lengths[lane], [0.0; 3], [0; 3]);
        for (word, later) in words.iter().zip((0..WORDS as u64).rev().map(|words| 8 * words)) {
            let [value, moved, own_junk] = digits(word[lane], length.clamp(later, later + 8) - later, mark);
            (high, scale, low) = (high * scale + low, if moved != 0 { 1e7 } else { 1e8 }, f64::from(value as i32));
            decimals = if moved != 0 { later + ((!moved & ONES).wrapping_mul(ONES) >> 56) } else { decimals };
            (marks, junk) = (marks + u64::from(moved != 0), junk | own_junk);
        }
        let factor = |bit: u64, power: f64| if decimals & bit != 0 && bit < 8 * WORDS as u64 { power } else { 1.0 };
        let power = (factor(1, 1e1) * factor(2, 1e2)) * (factor(4, 1e4) * factor(8, 1e8)) * factor(16, 1e16);
        // Up to 15 digits are exact, as is the power of ten, so their quotient is correctly rounded.
        let size = if WORDS < 3 { (high * scale + low) / power } else { long_quotient([high, scale, low], power) };
        let is_exact = WORDS < 3 || (length <= 24) & (high < 9e15) & (decimals <= 22);
        let is_plain = is_exact & (length > marks) & (marks <= 1) & (junk == 0);
        numbers[lane] = if is_plain { f64::from_bits(size.to_bits() | signs[lane] << 63) } else { f64::NAN };
    }
    numbers
}

/// (`high` × `scale` + `low`) / `power`, for whole numbers. Fused multiply-adds recover what the dividend and the quotient
/// lose to rounding. That correction is itself a little off, so it gives NaN where that could matter.
#[inline(always)]
fn long_quotient([high, scale, low]: [f64; 3], power: f64) -> f64 {
    let whole = high.mul_add(scale, low);
    let (quotient, lost) = (whole / power, high.mul_add(scale, -whole) + low);
    let correction = (quotient.mul_add(-power, whole) + lost) / power;
    let [less, more] = [1.0 - 1e-9, 1.0 + 1e-9].map(|share| correction.mul_add(share, quotient));
    if less == more { less } else { f64::NAN }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn read(cell: &str) -> Option<u64> {
        let (text, cells) = (format!("1.5,22,-3.25,44,555,666,{cell}"), std::iter::once(24..24 + cell.len()));
        Some(short_numbers(text.as_bytes(), cells, b'.')[0]).filter(|number| !number.is_nan()).map(f64::to_bits)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

                #[test]
        fn a_short_number_has_the_bits_that_the_standard_library_gives(cell in r"-?[0-9]{0,16}\.?[0-9]{0,12}|-?0\.0{0,6}[0-9]{14,18}|[-+./:e 0-9é]{0,6}") {
            let digits = cell.strip_prefix('-').unwrap_or(&cell);
            let expected = cell.parse().ok().filter(|_| digits.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit()));
            let may_pass = digits.len() > 23 || expected.is_some_and(|number: f64| number.abs() > 1e13 && digits.len() > 15);
            prop_assert!(read(&cell) == expected.map(f64::to_bits) || may_pass && read(&cell).is_none());
        }

        #[test]
        fn a_number_next_to_a_tie_is_rounded_the_right_way_or_not_at_all(whole in 1_u64 << 52..1 << 53, tail in r"5|50{1,5}1|49{1,6}") {
            let cell = format!("{whole}.{tail}");
            prop_assert!(read(&cell).is_none_or(|bits| bits == cell.parse::<f64>().unwrap().to_bits()));
            prop_assert!(read(&cell).is_some() || tail == "5" || tail.len() > 6);
        }
    }
}
