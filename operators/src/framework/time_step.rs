//! The step from one row's time to the next.

use super::{Column, MISSING_TIME};
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

pub(crate) const DAY: i64 = 86_400_000_000;

/// A fixed time, or calendar months, which differ in length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeStep {
    /// Microseconds.
    Micros(i64),
    /// Months. From the end of a month they lead to the end of another.
    Months(i64),
    /// From each of Monday to Friday to the next.
    Weekday,
}

/// A time as a date and a time of day.
pub(crate) fn civil(time: i64) -> Option<DateTime> {
    Timestamp::from_microsecond(time).ok().map(|time| Offset::UTC.to_datetime(time))
}

/// A date with the time of day from another column: hours, or a text such as `18:30` or `18.30.00`.
pub fn at_clock(date: i64, clock: &Column, row: usize) -> i64 {
    let hours = match clock {
        Column::Numbers(hours) => hours[row],
        _ => {
            let (text, units) = (clock.symbol(row), [1.0, 60.0, 3600.0]);
            text.split([':', '.']).zip(units).map(|(part, unit)| part.parse().unwrap_or(f64::NAN) / unit).sum()
        }
    };
    if date != MISSING_TIME && (0.0..=24.0).contains(&hours) {
        date + (hours * 3600.0).round() as i64 * 1_000_000
    } else {
        MISSING_TIME
    }
}

fn is_month_end(time: DateTime) -> bool {
    time.day() == time.days_in_month()
}

fn months(time: DateTime) -> i64 {
    12 * i64::from(time.year()) + i64::from(time.month())
}

/// The days from Monday to Friday since a Monday in 1969. A weekend counts as the Friday before it.
fn weekdays(time: i64) -> i64 {
    let days = time.div_euclid(DAY) + 3;
    5 * days.div_euclid(7) + days.rem_euclid(7).min(4)
}

/// Whether a time is on a Saturday or a Sunday.
pub fn is_weekend(time: i64) -> bool {
    (time.div_euclid(DAY) + 3).rem_euclid(7) > 4
}

impl TimeStep {
    /// A step of a day is one of a weekday if hardly any of the `rows` so far were on `weekends`.
    pub fn allowing_for(self, weekends: u64, rows: u64) -> Self {
        if self == Self::Micros(DAY) && rows >= 8 && 20 * weekends < rows { Self::Weekday } else { self }
    }

    /// The nearest whole number of steps between two times.
    pub(crate) fn count(self, earlier: i64, later: i64) -> i64 {
        match self {
            Self::Weekday => weekdays(later) - weekdays(earlier),
            _ => ((later - earlier) as f64 / DAY as f64 / self.days()).round() as i64,
        }
    }

    /// The step that leads from one time to a later one.
    pub fn between(earlier: i64, later: i64) -> Option<Self> {
        let micros = (earlier != MISSING_TIME && later > earlier).then(|| later - earlier)?;
        if micros >= 28 * DAY && micros % DAY == 0 {
            let (from, to) = (civil(earlier)?, civil(later)?);
            if (from.day() == to.day() || is_month_end(from) && is_month_end(to)) && months(to) > months(from) {
                return Some(Self::Months(months(to) - months(from)));
            }
        }
        Some(Self::Micros(micros))
    }

    /// The time so many steps later, or a missing one beyond the calendar. A `neighbour` in its series tells the 28th of
    /// each month from its end.
    pub(crate) fn after(self, [time, neighbour]: [i64; 2], steps: i64) -> i64 {
        let later = || match self {
            Self::Micros(micros) => Timestamp::from_microsecond(time.checked_add(micros.checked_mul(steps)?)?).ok(),
            Self::Weekday => {
                let later = weekdays(time).checked_add(steps)?;
                let days = 7 * later.div_euclid(5) + later.rem_euclid(5) - 3;
                Timestamp::from_microsecond(days.checked_mul(DAY)? + time.rem_euclid(DAY)).ok()
            }
            Self::Months(months) => {
                let from = civil(time)?;
                let to = from.checked_add(Span::new().try_months(months.checked_mul(steps)?).ok()?).ok()?;
                let day = match civil(neighbour).filter(|&other| !is_month_end(other)) {
                    _ if !is_month_end(from) => from.day(),
                    Some(other) if other.day() >= from.day() => other.day(),
                    _ => 31,
                };
                Offset::UTC.to_timestamp(to.with().day(day.min(to.days_in_month())).build().ok()?).ok()
            }
        };
        (time != MISSING_TIME).then(later).flatten().map_or(MISSING_TIME, Timestamp::as_microsecond)
    }

    /// Its usual length.
    pub fn days(self) -> f64 {
        match self {
            Self::Micros(micros) => micros as f64 / DAY as f64,
            Self::Months(months) => months as f64 * 365.25 / 12.0,
            Self::Weekday => 1.4,
        }
    }
}

impl fmt::Display for TimeStep {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Weekday => formatter.write_str("weekday"),
            Self::Months(months) => write!(formatter, "{months}mo"),
            Self::Micros(micros) if micros % DAY == 0 => write!(formatter, "{}d", micros / DAY),
            Self::Micros(micros) => write!(formatter, "{:#}", jiff::SignedDuration::from_micros(micros)),
        }
    }
}

impl FromStr for TimeStep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let step = || {
            let span: Span = text.parse().ok().filter(|span: &Span| span.is_positive())?;
            let (months, rest) =
                (12 * i64::from(span.get_years()) + i64::from(span.get_months()), span.years(0).months(0));
            let micros = rest.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.as_micros() as i64;
            match (months, micros) {
                (0, 1..) => Some(Self::Micros(micros)),
                (1.., 0) => Some(Self::Months(months)),
                _ => None,
            }
        };
        step()
            .or((text == "weekday").then_some(Self::Weekday))
            .ok_or(format!("`{text}` is no step of time, such as `30s`, `15m`, `1h`, `1d`, `weekday`, `1w` or `1mo`"))
    }
}

/// Finds the step that most rows have, by Boyer and Moore's majority vote.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct UsualStep {
    pub(super) latest: Option<i64>,
    step: Option<TimeStep>,
    lead: u8,
    /// The rows with a time, those on weekends, and how many in a row have been earlier than the one before.
    counts: [u64; 3],
}

impl UsualStep {
    /// Takes in a row's time, and returns the step so far.
    pub(super) fn add(&mut self, time: i64) -> Option<TimeStep> {
        let before = if time == MISSING_TIME { None } else { self.latest.replace(time) };
        if let Some(before) = before {
            let [rows, weekends, falls] = self.counts;
            self.counts = [rows + 1, weekends + u64::from(is_weekend(time)), if time < before { falls + 1 } else { 0 }];
        }
        match before.and_then(|before| TimeStep::between(before, time)) {
            step @ Some(_) if step == self.step || self.lead == 0 => {
                (self.step, self.lead) = (step, self.lead.min(50) + 1)
            }
            Some(_) => self.lead -= 1,
            None => {}
        }
        self.step.map(|step| step.allowing_for(self.counts[1], self.counts[0]))
    }

    pub(super) fn runs_backwards(&self) -> bool {
        self.counts[2] >= 5
    }
}
