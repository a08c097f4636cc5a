//! Numbers as people write them: with a decimal point or comma, and with marks between the thousands.

use crate::Symbol;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

/// With no known mark, only plain numbers are read, so that a late `1,234` is refused and not guessed at.
#[inline]
pub(super) fn parse(text: &str, decimal: Option<Decimal>) -> Option<f64> {
    if (decimal != Some(Decimal::Comma) || !text.contains('.'))
        && let Ok(number) = fast_float2::parse(text)
    {
        return Some(number);
    }
    parse_marked(text, decimal?)
}

#[cold]
fn parse_marked(text: &str, decimal: Decimal) -> Option<f64> {
    let (mark, thousands) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let text = text.trim();
    if text.bytes().any(|byte| byte == b':' || byte.is_ascii_alphabetic() && !byte.eq_ignore_ascii_case(&b'e')) {
        return None;
    }
    let (negative, digits) = text.strip_prefix(['-', '−']).map_or((false, text), |digits| (true, digits));
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let mut plain = Symbol::default();
    for (index, group) in whole.split([thousands, ' ', '\u{A0}', '\u{202F}', '\'']).enumerate() {
        let leads =
            index == 0 && (group.len() == whole.len() || (1..=3).contains(&group.len()) && !group.starts_with('0'));
        if !leads && (index == 0 || group.len() != 3) || !group.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        plain.push_str(group);
    }
    plain.push('.');
    plain.push_str(fraction);
    let number: f64 = fast_float2::parse(plain.as_str()).ok()?;
    Some(if negative { -number } else { number })
}

/// A number is read as it stands beside one of these: `5%` is 5.
const UNITS: [char; 6] = ['%', '$', '€', '£', '¥', '₹'];

pub(super) fn without(unit: char, cell: &str) -> Symbol {
    match cell.split_once(unit).map(|(before, after)| (before.trim(), after.trim())) {
        Some((sign @ ("" | "-"), number) | (number, sign @ "")) => [sign, number].into_iter().collect(),
        _ => cell.into(),
    }
}

/// What some cells say of the decimal mark.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence<'a> {
    points: usize,
    commas: usize,
    /// A cell such as `1,234`, which is a number either way, but not the same one.
    pub(super) open: Option<&'a str>,
    /// One such as `1.234`, which is in doubt only where decimal commas are likely.
    pub(super) open_point: Option<&'a str>,
    /// The cells that are numbers either way.
    pub(super) numbers: usize,
    spaced: bool,
    /// The sign that most of the numbers have.
    pub(super) unit: Option<char>,
}

impl<'a> Evidence<'a> {
    pub(super) fn of(cells: &[&'a str]) -> Self {
        let has = |cell: &str, unit| cell.ends_with(unit) || cell.trim_start_matches('-').starts_with(unit);
        // A zero is often written without its sign.
        let sized = || cells.iter().filter(|cell| **cell != "0");
        let is_usual = |&unit: &char| {
            sized().take(16).any(|cell| has(cell, unit))
                && 2 * sized().filter(|cell| has(cell, unit)).count() > sized().count()
        };
        let mut evidence = Self { unit: UNITS.into_iter().find(is_usual), ..Self::default() };
        for cell in cells {
            match evidence.unit {
                Some(unit) => evidence.add(&without(unit, cell), cell),
                None => evidence.add(cell, cell),
            }
        }
        Self { unit: evidence.unit.filter(|_| evidence.numbers > 0), ..evidence }
    }

    /// The mark of the columns that show one, if it is the same in all.
    pub(super) fn agreed(columns: &[Self]) -> Option<Decimal> {
        let mut marks = columns.iter().filter_map(Self::decimal);
        marks.next().filter(|&first| marks.all(|mark| mark == first))
    }

    fn add(&mut self, cell: &str, written: &'a str) {
        // Only three digits after a point could be thousands.
        let is_plain = parse(cell, None).is_some();
        let point = cell.bytes().rposition(|byte| byte == b'.');
        if is_plain && point.is_none_or(|point| cell.len() - point != 4 && !cell.contains(['e', 'E'])) {
            (self.numbers, self.points) = (self.numbers + 1, self.points + usize::from(point.is_some()));
            return;
        }
        match (parse(cell, Some(Decimal::Point)), parse(cell, Some(Decimal::Comma))) {
            (None, None) => return,
            (Some(_), None) => self.points += 1,
            (None, Some(_)) => self.commas += 1,
            (point, comma) if point != comma && cell.contains(',') => self.open = self.open.or(Some(written)),
            (point, comma) if point != comma && is_plain => self.open_point = self.open_point.or(Some(written)),
            _ => self.spaced |= parse(cell, None).is_none(),
        }
        self.numbers += 1;
    }

    pub(super) fn decimal(&self) -> Option<Decimal> {
        match (self.points, self.commas) {
            (0, 0) => None,
            (points, commas) => Some(if commas > points { Decimal::Comma } else { Decimal::Point }),
        }
    }

    /// Whether some cell is no plain number, although it has no decimal mark.
    pub(super) fn needs_marks(&self) -> bool {
        self.spaced
    }
}
