//! Finding a table's time, its step, and the seasons that such a step has.

use super::probe::Probe;
use crate::Column;
use crate::{Error, ErrorKind, Result, Type};
use resflow_operators::is_weekend;
use resflow_operators::{MISSING_TIME, TimeStep, at_clock};
use std::fmt::{self, Display};

#[derive(Clone, Copy, Default)]
pub(super) struct Timing<'a> {
    pub(super) time: Option<&'a str>,
    /// The column with the time of day, where `time` has only dates.
    pub(super) clock: Option<&'a str>,
    /// `None` if the rows come at irregular times.
    pub(super) step: Option<TimeStep>,
}

/// Each time with the one before it in the same series.
struct Pairs(Vec<(i64, i64)>);

impl Pairs {
    fn of(probe: &Probe, series: &[Vec<usize>], Timing { time, clock, .. }: Timing) -> Self {
        let dates = time.map_or(&[][..], |time| probe.columns[time].times());
        let at = |&row: &usize| clock.map_or(dates[row], |clock| at_clock(dates[row], &probe.columns[clock], row));
        let pairs = |rows: &Vec<usize>| {
            let times = rows.iter().map(at).filter(|&time| time != MISSING_TIME);
            times.clone().zip(times.skip(1)).collect::<Vec<_>>()
        };
        Self(series.iter().flat_map(pairs).collect())
    }

    fn share(&self, holds: impl Fn(i64) -> bool) -> f64 {
        self.0.iter().filter(|pair| holds(pair.1 - pair.0)).count() as f64 / self.0.len().max(1) as f64
    }

    /// The step that most rows have, exactly or with some jitter.
    fn step(&self) -> Option<TimeStep> {
        let mut steps: Vec<_> = self.0.iter().filter_map(|pair| TimeStep::between(pair.0, pair.1)).collect();
        steps.sort_by(|a, b| a.days().total_cmp(&b.days()));
        let median = *steps.get(steps.len() / 2)?;
        let near = steps.iter().filter(|step| (step.days() / median.days() - 1.0).abs() < 0.2).count();
        let step = match median {
            TimeStep::Micros(micros) if 2 * steps.iter().filter(|&&step| step == median).count() <= steps.len() => {
                let unit = [3_600_000_000, 60_000_000, 1_000_000, 1000, 1]
                    .into_iter()
                    .find(|unit| micros >= unit * 9 / 10 && (micros + unit / 20) % unit <= unit / 10);
                TimeStep::Micros(unit.map_or(micros, |unit| (micros + unit / 2) / unit * unit))
            }
            _ => median,
        };
        let weekends = self.0.iter().filter(|pair| is_weekend(pair.1)).count();
        (10 * near >= 6 * self.0.len()).then(|| step.allowing_for(weekends as u64, self.0.len() as u64))
    }
}

impl<'a> Timing<'a> {
    /// The first column of times that rise, alone or with a column of the time of day.
    pub(super) fn find(probe: &'a Probe, keys: &[&str], left_out: &[&str]) -> Result<Self> {
        let series = &Vec::from_iter(probe.series(keys).into_values());
        let names = || probe.columns.keys().map(String::as_str).filter(|name| !left_out.contains(name));
        let times = || names().filter(|name| probe.kind(name) == Type::Time);
        for time in times() {
            let clocks = names().filter(|name| matches!(probe.kind(name), Type::Number | Type::Symbol)).map(Some);
            for clock in [None].into_iter().chain(clocks) {
                let timing = Self { time: Some(time), clock, step: None };
                let pairs = Pairs::of(probe, series, timing);
                // A clock must do more than break ties, as the number of a series would.
                let is_clock =
                    |step: TimeStep| pairs.share(|micros| micros as f64 <= 1.2 * 86_400e6 * step.days()) > 0.9;
                let has_all = 2 * pairs.0.len() >= Pairs::of(probe, series, Self { clock: None, ..timing }).0.len();
                if pairs.share(|micros| micros > 0) > 0.9
                    && has_all
                    && clock.is_none_or(|_| pairs.step().is_some_and(is_clock))
                {
                    return match pairs.0.iter().find(|pair| pair.1 - pair.0 < -3_600_000_000) {
                        Some(&(from, to)) => {
                            let both = Column::Times(vec![from, to]);
                            Err(unordered(time, &format!("go back from {} to {}", both.symbol(0), both.symbol(1))))
                        }
                        None => Ok(Self { step: pairs.step(), ..timing }),
                    };
                }
            }
        }
        let Some(time) = times().next() else { return Ok(Self::default()) };
        match Pairs::of(probe, series, Self { time: Some(time), ..Self::default() }) {
            pairs if pairs.0.is_empty() => Ok(Self::default()),
            pairs if pairs.share(|micros| micros < 0) > 0.9 => {
                Err(unordered(time, "run from the newest to the oldest"))
            }
            _ => Err(unordered(time, "repeat or go back")),
        }
    }

    /// The cycles of the calendar that have at least four steps.
    pub(super) fn cycles(&self) -> Vec<&'static str> {
        let days = self.time.map_or(f64::INFINITY, |_| self.step.map_or(0.0, TimeStep::days));
        [("day", 1.0), ("week", 7.0), ("year", 366.0)]
            .into_iter()
            .filter(|cycle| 4.0 * days <= cycle.1)
            .map(|cycle| cycle.0)
            .collect()
    }

    /// The two shortest of hour, day, week and year that are a whole number of steps, in steps.
    pub(super) fn seasons(&self) -> Vec<u32> {
        let lengths = match self.step {
            Some(TimeStep::Months(_)) => &[365.25][..],
            Some(step) if step.days() < 1.0 / 1440.0 => &[1.0 / 24.0, 1.0][..],
            // 52 weeks keep the weekday.
            _ => &[1.0, 7.0, 364.0][..],
        };
        let steps = self.step.iter().flat_map(|step| lengths.iter().map(|days| days / step.days()));
        steps
            .filter(|steps| (steps - steps.round()).abs() < 1e-6 && (1.5..1e5).contains(steps))
            .map(|steps| steps.round() as u32)
            .take(2)
            .collect()
    }
}

fn unordered(time: &str, how: &str) -> Error {
    let help = format!(
        "sort the rows from the oldest on; for several series, name their column with `--by`; to take the rows as they come, add `--exclude {time}`"
    );
    Error::new(ErrorKind::Invalid, format!("the times in `{time}` {how}"), Some(help))
}

impl Display for Timing<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clock = self.clock.map_or(String::new(), |clock| format!(" with {clock}"));
        match (self.time, self.step) {
            (Some(time), Some(step)) => write!(
                formatter,
                "{time}{clock}, in steps of {}{step}",
                if step == TimeStep::Weekday { "a " } else { "" }
            ),
            (Some(time), None) => write!(formatter, "{time} is irregular, so a step is a row"),
            (None, _) => write!(formatter, "there is no column of times, so a step is a row"),
        }
    }
}
