//! The operators and functions of formulas.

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
    Min "min" (1, MANY); Max "max" (1, MANY); Sum "sum" (1, MANY); Mean "mean" (1, MANY); Clamp "clamp" (3, 3);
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

    /// The value of a function of numbers, where NaN is missing. `libm` gives the same bits on every platform.
    #[inline]
    pub(super) fn apply(self, values: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
        let mut first = values.clone();
        let [a, b] = [first.next(), first.next()].map(|value| value.unwrap_or(0.0));
        let has_missing = values.clone().any(f64::is_nan);
        match self {
            // What is known may settle these, whatever is missing.
            Self::And if a == 0.0 || b == 0.0 => 0.0,
            Self::Or if values.clone().any(|value| value != 0.0 && !value.is_nan()) => 1.0,
            _ if has_missing => f64::NAN,
            Self::And => 1.0,
            Self::Or => 0.0,
            Self::Not => f64::from(a == 0.0),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a - b * (a / b).floor(),
            Self::Power => libm::pow(a, b),
            Self::Negate => -a,
            Self::Equal => f64::from(a == b),
            Self::Unequal => f64::from(a != b),
            Self::Less => f64::from(a < b),
            Self::AtMost => f64::from(a <= b),
            Self::Greater => f64::from(a > b),
            Self::AtLeast => f64::from(a >= b),
            Self::Min => values.fold(a, f64::min),
            Self::Max => values.fold(a, f64::max),
            Self::Sum => values.sum(),
            Self::Mean => values.clone().sum::<f64>() / values.len() as f64,
            Self::Clamp => a.max(b).min(first.next().unwrap_or(a)),
            Self::Abs => a.abs(),
            Self::Sign => f64::from(a > 0.0) - f64::from(a < 0.0),
            Self::Floor => a.floor(),
            Self::Ceil => a.ceil(),
            Self::Round => a.round(),
            Self::Sqrt => a.sqrt(),
            Self::Exp => libm::exp(a),
            Self::Log => libm::log(a),
            Self::Log10 => libm::log10(a),
            Self::Log2 => libm::log2(a),
            Self::Sin => libm::sin(a),
            Self::Cos => libm::cos(a),
            Self::Tan => libm::tan(a),
            Self::Tanh => libm::tanh(a),
            Self::Atan2 => libm::atan2(a, b),
            Self::Pi => std::f64::consts::PI,
            Self::If
            | Self::Coalesce
            | Self::Number
            | Self::Symbol
            | Self::Join
            | Self::Row
            | Self::Random
            | Self::Normal => {
                unreachable!("typing gives these instructions of their own")
            }
        }
    }
}
