//! Decimal numbers of up to 16 characters, read side by side and without a branch.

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

/// Each of up to [`LANES`] cells as a number, if it is a minus sign or none, and then up to 16 characters that are
/// digits but for one decimal `mark`; otherwise NaN. Both the digits and the power of ten are exact, so their quotient
/// is correctly rounded.
#[inline(always)]
pub(super) fn short_numbers(bytes: &[u8], cells: impl Iterator<Item = Range<usize>>, mark: u8) -> [f64; LANES] {
    let [mut firsts, mut lasts, mut lengths, mut signs] = [[0; LANES]; 4];
    for (lane, cell) in (0..LANES).zip(cells) {
        if let Some(window) = bytes[..cell.end].last_chunk() {
            let (window, negative) = (u128::from_le_bytes(*window), bytes.get(cell.start) == Some(&b'-'));
            (firsts[lane], lasts[lane], signs[lane]) = (window as u64, (window >> 64) as u64, u64::from(negative));
            lengths[lane] = (cell.len() as u64).wrapping_sub(signs[lane]);
        }
    }
    match lengths.iter().fold(false, |any, &length| any | (length > 8)) {
        true => from_words::<true>(&[firsts, lasts, lengths, signs], mark),
        false => from_words::<false>(&[firsts, lasts, lengths, signs], mark),
    }
}

/// Unless some are `LONG`, the last eight characters are all there is, which halves the work.
#[inline(always)]
fn from_words<const LONG: bool>([firsts, lasts, lengths, signs]: &[[u64; LANES]; 4], mark: u8) -> [f64; LANES] {
    let mut numbers = [0.0; LANES];
    for lane in 0..LANES {
        let length = lengths[lane];
        let [high, high_mark, high_junk] =
            if LONG { digits(firsts[lane], length.clamp(8, 16) - 8, mark) } else { [0; 3] };
        let [low, low_mark, low_junk] = digits(lasts[lane], length.min(8), mark);
        let after = |moved: u64| (!moved & ONES).wrapping_mul(ONES) >> 56;
        let decimals = if low_mark != 0 {
            after(low_mark)
        } else if high_mark != 0 {
            8 + after(high_mark)
        } else {
            0
        };
        let factor = |bit: u64, power: f64| if decimals & bit != 0 { power } else { 1.0 };
        let whole = f64::from(high as i32) * if low_mark != 0 { 1e7 } else { 1e8 } + f64::from(low as i32);
        let size = whole / ((factor(1, 1e1) * factor(2, 1e2)) * (factor(4, 1e4) * factor(8, 1e8)));
        let is_short = (length > u64::from(low_mark != 0)) & (length <= 16) & (whole < 9e15);
        let is_plain = is_short & (high_junk | low_junk == 0) & ((high_mark == 0) | (low_mark == 0));
        numbers[lane] = if is_plain { f64::from_bits(size.to_bits() | signs[lane] << 63) } else { f64::NAN };
    }
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_short_number_has_the_bits_that_the_standard_library_gives(cell in r"-?[0-9]{0,16}\.?[0-9]{0,9}|[-+./:e 0-9é]{0,6}") {
            let (text, cells) = (format!("1.5,22,-3.25,44,{cell}"), std::iter::once(16..16 + cell.len()));
            let found = Some(short_numbers(text.as_bytes(), cells, b'.')[0]).filter(|number| !number.is_nan()).map(f64::to_bits);
            let digits = cell.strip_prefix('-').unwrap_or(&cell);
            let is_short = digits.len() <= 16 && digits.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit());
            prop_assert_eq!(found, cell.parse().ok().filter(|number: &f64| is_short && number.abs() < 9e15).map(f64::to_bits));
        }
    }
}
