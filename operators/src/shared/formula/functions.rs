//! The operators and functions of formulas.

use super::registers::finite;
use serde::{Deserialize, Serialize};

macro_rules! functions {
    ($($variant:ident $name:literal $counts:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(super) enum Function { $($variant),* }

        /// Each function with its name and the least and most arguments that it takes.
        const ALL: &[(Function, &str, (usize, usize))] = &[$((Function::$variant, $name, $counts)),*];
    };
}

const MANY: usize = usize::MAX;

functions! {
    Add "+" (2, 2); Subtract "-" (2, 2); Multiply "*" (2, 2); Divide "/" (2, 2); Remainder "%" (2, 2); Power "^" (2, 2);
    Equal "==" (2, 2); Unequal "!=" (2, 2); Less "<" (2, 2); AtMost "<=" (2, 2); Greater ">" (2, 2); AtLeast ">=" (2, 2);
    And "and" (2, 2); Or "or" (2, 2); Not "not" (1, 1); Negate "" (1, 1);
    If "if" (3, MANY); Coalesce "coalesce" (2, MANY); Number "number" (1, 1); Symbol "symbol" (1, 1); Join "join" (1, MANY);
    Min "min" (1, MANY); Max "max" (1, MANY); Sum "sum" (1, MANY); Mean "mean" (1, MANY); Std "std" (2, MANY);
    Clamp "clamp" (3, 3);
    Abs "abs" (1, 1); Sign "sign" (1, 1); Floor "floor" (1, 1); Ceil "ceil" (1, 1); Round "round" (1, 1);
    Sqrt "sqrt" (1, 1); Exp "exp" (1, 1); Log "log" (1, 1); Log10 "log10" (1, 1); Log2 "log2" (1, 1);
    Sin "sin" (1, 1); Cos "cos" (1, 1); Tan "tan" (1, 1); Tanh "tanh" (1, 1); Atan2 "atan2" (2, 2); Pi "pi" (0, 0);
    Row "row" (0, 0); Random "random" (0, 0); Normal "normal" (0, 0);
}

impl Function {
    pub(super) fn named(name: &str) -> Option<Self> {
        ALL.iter().find(|function| function.1 == name).map(|function| function.0)
    }

    /// Those that are called by name.
    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        ALL.iter().skip_while(|function| function.0 != Self::If).map(|function| function.1)
    }

    /// The error says what it takes.
    pub(super) fn check_count(self, count: usize) -> Result<(), String> {
        match ALL[self as usize].2 {
            _ if self == Self::If && (count < 3 || count.is_multiple_of(2)) => {
                Err("pairs of a condition and a value, and a last value".to_owned())
            }
            (least, most) if (least..=most).contains(&count) => Ok(()),
            (least, most) => Err(format!(
                "{}{least} value{}",
                if most == MANY { "at least " } else { "" },
                if least == 1 { "" } else { "s" }
            )),
        }
    }

    /// A function of numbers for each row, where NaN is missing. `libm` gives the same bits on every platform.
    #[inline(always)]
    pub(super) fn apply<'a>(self, mut values: impl ExactSizeIterator<Item = &'a [f64]> + Clone, own: &mut [f64]) {
        let (all, count) = (values.clone(), values.len() as f64);
        match values.next() {
            Some(first) => own.iter_mut().zip(first).for_each(|(own, first)| *own = *first),
            None => own.fill(if self == Self::Pi { std::f64::consts::PI } else { 0.0 }),
        }
        match self {
            // What is known may settle these two, whatever is missing.
            Self::And => combine(own, values, |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { known(a, b, 1.0) }),
            Self::Or => {
                combine(own, values, |a, b| if a.abs() > 0.0 || b.abs() > 0.0 { 1.0 } else { known(a, b, 0.0) })
            }
            Self::Not => map(own, |a| known(a, a, f64::from(a == 0.0))),
            Self::Add | Self::Sum | Self::Mean | Self::Std => combine(own, values, |a, b| a + b),
            Self::Subtract => combine(own, values, |a, b| a - b),
            Self::Multiply => combine(own, values, |a, b| a * b),
            Self::Divide => combine(own, values, |a, b| a / b),
            Self::Remainder => combine(own, values, |a, b| a - b * (a / b).floor()),
            Self::Power => combine(own, values, |a, b| known(a, b, libm::pow(a, b))),
            Self::Negate => map(own, |a| -a),
            Self::Equal => combine(own, values, |a, b| known(a, b, f64::from(a == b))),
            Self::Unequal => combine(own, values, |a, b| known(a, b, f64::from(a != b))),
            Self::Less => combine(own, values, |a, b| known(a, b, f64::from(a < b))),
            Self::AtMost => combine(own, values, |a, b| known(a, b, f64::from(a <= b))),
            Self::Greater => combine(own, values, |a, b| known(a, b, f64::from(a > b))),
            Self::AtLeast => combine(own, values, |a, b| known(a, b, f64::from(a >= b))),
            Self::Min => combine(own, values, |a, b| known(a, b, a.min(b))),
            Self::Max => combine(own, values, |a, b| known(a, b, a.max(b))),
            Self::Clamp => {
                combine(own, values.next().into_iter(), |a, b| known(a, b, a.max(b)));
                combine(own, values, |a, b| known(a, b, a.min(b)));
            }
            Self::Abs => map(own, f64::abs),
            Self::Sign => map(own, |a| known(a, a, f64::from(a > 0.0) - f64::from(a < 0.0))),
            Self::Floor => map(own, f64::floor),
            Self::Ceil => map(own, f64::ceil),
            Self::Round => map(own, f64::round),
            Self::Sqrt => map(own, f64::sqrt),
            Self::Exp => map(own, libm::exp),
            Self::Log => map(own, libm::log),
            Self::Log10 => map(own, libm::log10),
            Self::Log2 => map(own, libm::log2),
            Self::Sin => map(own, libm::sin),
            Self::Cos => map(own, libm::cos),
            Self::Tan => map(own, libm::tan),
            Self::Tanh => map(own, libm::tanh),
            Self::Atan2 => combine(own, values, libm::atan2),
            // Typing gives all but the first of these instructions of their own.
            Self::Pi
            | Self::If
            | Self::Coalesce
            | Self::Number
            | Self::Symbol
            | Self::Join
            | Self::Row
            | Self::Random
            | Self::Normal => {}
        }
        if matches!(self, Self::Mean | Self::Std) {
            map(own, |sum| sum / count);
        }
        for (row, mean) in own.iter_mut().enumerate().take_while(|_| self == Self::Std) {
            *mean = (all.clone().map(|values| (values[row] - *mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
        }
        map(own, finite);
    }
}

#[inline(always)]
fn known(a: f64, b: f64, value: f64) -> f64 {
    if a.is_nan() | b.is_nan() { f64::NAN } else { value }
}

#[inline(always)]
fn map(own: &mut [f64], function: impl Fn(f64) -> f64) {
    own.iter_mut().for_each(|own| *own = function(*own));
}

#[inline(always)]
fn combine<'a>(own: &mut [f64], others: impl Iterator<Item = &'a [f64]>, function: impl Fn(f64, f64) -> f64) {
    for other in others {
        own.iter_mut().zip(other).for_each(|(own, &other)| *own = function(*own, other));
    }
}
