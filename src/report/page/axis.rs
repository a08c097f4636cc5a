//! An axis of a chart: its range, and ticks at round values.

use crate::Column;
use crate::report::{count, duration, shortened};

const MINUTE: f64 = 60e6;
const DAY: f64 = 1440.0 * MINUTE;

/// What the values along an axis are.
#[derive(Clone, Default)]
pub(super) enum Scale {
    #[default]
    Linear,
    /// Linear, and reaching to 0.
    FromZero,
    /// The values are logarithms to the base 10.
    Log,
    /// The values are logarithms of seconds.
    Duration,
    /// Microseconds since 1970.
    Time,
    /// 0 for the first name, and so on.
    Names(Vec<String>),
}

pub(super) struct Axis {
    low: f64,
    high: f64,
    pub(super) ticks: Vec<(f64, String)>,
}

impl Axis {
    /// `margin` is the share of the range that is left free at each end.
    pub(super) fn new(scale: &Scale, values: impl Iterator<Item = f64>, margin: f64) -> Self {
        let finite = values.filter(|value| value.is_finite()).chain(matches!(scale, Scale::FromZero).then_some(0.0));
        let (least, most) = finite.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (least, most) = if least > most { (0.0, 1.0) } else { (least, most) };
        let room =
            if most - least > 1e-9 * most.abs() { margin * (most - least) } else { (0.05 * most.abs()).max(0.01) };
        let (low, high) = match scale {
            Scale::Names(names) => (-0.5, names.len() as f64 - 0.5),
            Scale::FromZero if least == 0.0 => (0.0, most + room),
            _ => (least - room, most + room),
        };
        let multiples = |step: f64| {
            ((low / step).ceil() as i64..=(high / step).floor() as i64).map(move |times| times as f64 * step)
        };
        let ticks = match scale {
            Scale::Linear | Scale::FromZero => {
                let step = round_step((high - low) / 6.0);
                multiples(step).map(|value| (value, number(value, step))).collect()
            }
            Scale::Log | Scale::Duration => {
                let digits: &[f64] = if high - low < 1.7 { &[1.0, 2.0, 5.0] } else { &[1.0] };
                let powers =
                    (low.floor() as i32..=high as i32).filter(|power| power % ((high - low) / 5.0).ceil() as i32 == 0);
                let values = powers.flat_map(|power| digits.iter().map(move |digit| digit * 10_f64.powi(power)));
                let label = |value: f64| {
                    if let Scale::Log = scale { number(value, value) } else { duration(value).replace(".0 ", " ") }
                };
                values
                    .map(|value| (value.log10(), label(value)))
                    .filter(|tick| (low..=high).contains(&tick.0))
                    .collect()
            }
            Scale::Time => {
                let steps = [1.0, 5.0, 15.0, 30.0].map(|seconds| seconds * 1e6).into_iter();
                let steps =
                    steps.chain([1.0, 5.0, 15.0, 30.0, 60.0, 180.0, 360.0, 720.0].map(|minutes| minutes * MINUTE));
                let step = steps
                    .into_iter()
                    .find(|step| 4.0 * step >= high - low)
                    .unwrap_or(((high - low) / 4.0 / DAY).ceil() * DAY);
                let part = if step >= DAY {
                    0..10
                } else if step >= MINUTE {
                    5..16
                } else {
                    11..19
                };
                let label = |time: f64| {
                    Column::Times(vec![time as i64]).symbol(0).get(part.clone()).unwrap_or_default().replace('T', " ")
                };
                multiples(step).map(|time| (time, label(time))).collect()
            }
            Scale::Names(names) => names
                .iter()
                .zip(0..)
                .map(|(name, place)| (f64::from(place), shortened(name, (40 / names.len()).max(3))))
                .collect(),
        };
        Self { low, high, ticks }
    }

    /// Where a value lies, from 0 to 1.
    pub(super) fn share(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }
}

/// The first of 1, 2, 5, 10 and so on that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

/// A tick's label, with the digits that tell it from one `step` away.
fn number(value: f64, step: f64) -> String {
    let decimals = |step: f64| (-(step.log10() + 1e-9).floor()).max(0.0) as usize;
    let (unit, letter) = [(1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|unit| value.abs() >= unit.0 && step >= unit.0 / 10.0)
        .unwrap_or((1.0, ""));
    match value.abs() {
        0.0 => "0".to_owned(),
        size if !(1e-3..1e12).contains(&size) => {
            format!("{value:.0$e}", decimals(step / 10_f64.powf((size.log10() + 1e-9).floor())))
        }
        size if size >= 1e3 && (unit == 1.0 || size < 1e4) && step >= 1.0 => {
            format!("{}{}", if value < 0.0 { "-" } else { "" }, count(size.round() as u64))
        }
        _ => format!("{:.1$}{letter}", value / unit, decimals(step / unit)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale, values: [f64; 2]) -> String {
        Axis::new(&scale, values.into_iter(), 0.0).ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn ticks_are_round_and_tell_each_other_apart() {
        assert_eq!(labels(Scale::Linear, [0.951, 0.992]), "0.96|0.97|0.98|0.99");
        assert_eq!(labels(Scale::FromZero, [5.0, 1e8]), "0|20M|40M|60M|80M|100M");
        assert_eq!(labels(Scale::Log, [-5.0, 5.0]), "1e-4|0.01|1|100|10k");
        assert_eq!(labels(Scale::Duration, [-7.1, -4.9]), "100 ns|1 µs|10 µs");
        assert_eq!(labels(Scale::Time, [0.0, 3.0 * DAY]), "1970-01-01|1970-01-02|1970-01-03|1970-01-04");
    }

    #[test]
    fn any_values_give_a_few_ticks() {
        for values in [[0.0; 2], [f64::NAN; 2], [1e9, 1e9 + 1e-6], [-1e150, 1e150], [1e-300, 2e-300]] {
            assert!((1..=8).contains(&labels(Scale::Linear, values).split('|').count()), "{values:?}");
        }
    }
}
