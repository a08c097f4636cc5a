//! Dates and times in their usual spellings. Those without an offset are taken as they stand, as if in UTC.

use jiff::civil::Date;
use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// How the date of a cell is written, as a `strptime` pattern.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Spelling(&'static str, Option<DateOrder>);

const ISO: &str = "%Y-%m-%d";
/// `strptime` has no pattern for these.
const QUARTER: &str = "year and quarter";
const DIGITS: [&str; 6] = ["YYYY", "YYYYMM", "YYYYMMDD", "YYYYMMDDhh", "YYYYMMDDhhmm", "YYYYMMDDhhmmss"];
/// Each with its origin and its unit in microseconds, and the sizes that suggest it.
const COUNTED: [(&str, [f64; 2], std::ops::Range<f64>); 5] = [
    ("a spreadsheet's days since 1900", [-25_569.0 * 86_400e6, 86_400e6], 2e4..6e4),
    ("seconds since 1970", [0.0, 1e6], 0.0..1e11),
    ("milliseconds since 1970", [0.0, 1e3], 1e11..1e14),
    ("microseconds since 1970", [0.0, 1.0], 1e14..1e17),
    ("nanoseconds since 1970", [0.0, 1e-3], 1e17..1e20),
];

const SPELLINGS: &[Spelling] = {
    const DAY: Option<DateOrder> = Some(DateOrder::DayFirst);
    const MONTH: Option<DateOrder> = Some(DateOrder::MonthFirst);
    &[
        Spelling(ISO, None),
        Spelling("%Y/%m/%d", None),
        Spelling("%Y.%m.%d", None),
        Spelling("%d.%m.%Y", None),
        Spelling("%d.%m.%y", None),
        Spelling("%d/%m/%Y", DAY),
        Spelling("%m/%d/%Y", MONTH),
        Spelling("%d/%m/%y", DAY),
        Spelling("%m/%d/%y", MONTH),
        Spelling("%d-%m-%Y", DAY),
        Spelling("%m-%d-%Y", MONTH),
        Spelling("%d %b %Y", None),
        Spelling("%d %B %Y", None),
        Spelling("%d-%b-%Y", None),
        Spelling("%d-%b-%y", None),
        Spelling("%b %d, %Y", None),
        Spelling("%B %d, %Y", None),
        Spelling("%b %d %Y", None),
        Spelling("%Y-%m", None),
        Spelling("%Y/%m", None),
        Spelling("%b %Y", None),
        Spelling("%B %Y", None),
        Spelling(QUARTER, None),
    ]
};

const TIMES_OF_DAY: &[&str] = &["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H.%M.%S"];

impl Spelling {
    pub(super) const DEFAULT: Self = SPELLINGS[0];

    /// Such as `day/month/year`.
    pub(super) fn in_words(self) -> String {
        let words = [("%Y", "year"), ("%y", "year"), ("%m", "month"), ("%b", "month"), ("%B", "month"), ("%d", "day")];
        words.iter().fold(self.0.to_owned(), |text, (code, word)| text.replace(code, word))
    }

    /// Microseconds since 1970.
    #[inline(always)]
    pub(super) fn parse(self, text: &str) -> Option<i64> {
        (self.0 == ISO).then(|| plain_iso(text.as_bytes())).flatten().or_else(|| self.parse_any(text))
    }

    #[inline(never)]
    fn parse_any(self, text: &str) -> Option<i64> {
        if let Some(&(_, [origin, unit], _)) = COUNTED.iter().find(|unit| unit.0 == self.0) {
            // A spreadsheet's fractions of a day are exact to less than a second.
            let grain = if unit > 1e6 { 1e6 } else { 1.0 };
            let time = origin + (fast_float2::parse::<f64, _>(text).ok()? * unit / grain).round() * grain;
            return (time.abs() < 2e17).then_some(time as i64);
        } else if let Some(pairs) = DIGITS.iter().position(|&name| name == self.0) {
            return from_digits(text, pairs as u32);
        } else if self.0 == QUARTER {
            let (year, quarter) = text.split_once(['Q', 'q'])?;
            let month = 3 * quarter.parse::<i8>().ok().filter(|quarter| (1..=4).contains(quarter))? - 2;
            let year = year.trim_end_matches(['-', ' ']).parse().ok().filter(|&year| year >= 1000)?;
            return micros(Date::new(year, month, 1).ok()?.into(), Offset::UTC);
        }
        if self.0 == ISO
            && text.as_bytes().get(4) == Some(&b'-')
            && let Ok(pieces) = jiff::fmt::temporal::Pieces::parse(text)
        {
            let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
            return micros(pieces.date().to_datetime(pieces.time().unwrap_or_default()), offset);
        }
        let (mut date, length) = BrokenDownTime::parse_prefix(self.0, text).ok()?;
        date.set_day(date.day().or(Some(1))).ok()?;
        let date = date.to_date().ok().filter(|date| date.year() >= 1000)?;
        let time = match text.get(length..)? {
            "" => Time::midnight(),
            rest => {
                let time = rest.strip_prefix([' ', 'T', ','])?.trim_start().trim_end_matches(" UTC");
                TIMES_OF_DAY.iter().find_map(|pattern| Time::strptime(pattern, time).ok())?
            }
        };
        micros(date.to_datetime(time), Offset::UTC)
    }
}

/// Microseconds since 1970, from a date or time in the order of ISO 8601.
pub(crate) fn iso_time(text: &str) -> Option<i64> {
    Spelling::DEFAULT.parse(text)
}

/// The most common spelling, `2024-01-31 23:59:00`, is read directly, for speed.
#[inline]
fn plain_iso(text: &[u8]) -> Option<i64> {
    let &[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2, b' ' | b'T', h1, h2, b':', i1, i2, b':', s1, s2] = text else {
        return None;
    };
    let pairs = [[c1, c2], [y1, y2], [m1, m2], [d1, d2], [h1, h2], [i1, i2], [s1, s2]];
    pairs.as_flattened().iter().all(u8::is_ascii_digit).then_some(())?;
    let pair = |index: usize| (10 * (pairs[index][0] - b'0') + (pairs[index][1] - b'0')) as i8;
    let year = 100 * i16::from(pair(0)) + i16::from(pair(1));
    let (date, [hour, minute, second]) =
        (Date::new(year, pair(2), pair(3)).ok()?, [4, 5, 6].map(|index| i64::from(pair(index))));
    // Years that start in March end with their leap day.
    let (years, months) = (i64::from(year) + 400 - i64::from(date.month() < 3), (i64::from(date.month()) + 9) % 12);
    let days =
        365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + i64::from(date.day()) - 865_566;
    let seconds = 86_400 * days + 3600 * hour + 60 * minute + second;
    (hour < 24 && minute < 60 && second < 60 && year < 9999).then_some(1_000_000 * seconds)
}

#[inline]
fn micros(time: DateTime, offset: Offset) -> Option<i64> {
    offset.to_timestamp(time).ok().map(|time| time.as_microsecond())
}

fn could_be_time(cell: &str) -> bool {
    (6..50).contains(&cell.len()) && cell.bytes().any(|byte| byte.is_ascii_digit())
}

pub(super) fn is_time(cell: &str) -> bool {
    could_be_time(cell) && SPELLINGS.iter().any(|spelling| spelling.parse(cell).is_some())
}

/// The spelling that fits most of `cells`, if it fits over half, and whether the other order of day and month would
/// fit as well.
pub(super) fn recognise(cells: &[&str], order: Option<DateOrder>) -> Option<(Spelling, bool)> {
    let allowed = SPELLINGS.iter().filter(|spelling| spelling.1.zip(order).is_none_or(|(own, order)| own == order));
    let first = &cells[..cells.len().min(8)];
    let likely =
        allowed.filter(|spelling| first.iter().any(|cell| could_be_time(cell) && spelling.parse(cell).is_some()));
    let fits: Vec<_> =
        likely.map(|&spelling| (cells.iter().filter_map(|cell| spelling.parse(cell)).count(), spelling)).collect();
    let &(most, best) = fits.iter().rev().max_by_key(|fit| fit.0).filter(|fit| 2 * fit.0 > cells.len())?;
    Some((best, fits.iter().any(|&(count, other)| count == most && other.1 != best.1)))
}

/// For numbers that are declared to be times: the digits of a date, a spreadsheet's days, or Unix times in the unit that
/// suits them.
pub(super) fn of_numbers(cells: &[&str]) -> Option<(Spelling, bool)> {
    let fits = |spelling: &Spelling| 2 * cells.iter().filter_map(|cell| spelling.parse(cell)).count() > cells.len();
    let size = cells.iter().find_map(|cell| fast_float2::parse::<f64, _>(cell).ok())?.abs();
    let counted = COUNTED.iter().find(|unit| unit.2.contains(&size)).map(|unit| Spelling(unit.0, None));
    Some((DIGITS.into_iter().map(|name| Spelling(name, None)).find(fits).or(counted)?, false))
}

/// A year, and `pairs` further pairs of digits: the month, the day, the hour and so on.
fn from_digits(text: &str, pairs: u32) -> Option<i64> {
    let digits: u64 = text.trim_end_matches(".0").parse().ok()?;
    // Unix times of ten digits would pass for the years before 1900.
    let year =
        Some(digits / 100_u64.pow(pairs)).filter(|year| (if pairs < 3 { 1000 } else { 1900 }..3000).contains(year))?;
    let pair = |place: u32| {
        pairs.checked_sub(place).map_or(i8::from(place < 3), |right| (digits / 100_u64.pow(right) % 100) as i8)
    };
    micros(DateTime::new(year as i16, pair(1), pair(2), pair(3), pair(4), pair(5), 0).ok()?, Offset::UTC)
}

#[test]
fn the_quick_way_agrees_with_the_library() {
    for date in Date::constant(1, 1, 1).series(jiff::ToSpan::days(97)).take(30_000) {
        let text = format!("{date} 23:59:07");
        assert_eq!(plain_iso(text.as_bytes()), Spelling::DEFAULT.parse_any(&text), "{text}");
    }
}
