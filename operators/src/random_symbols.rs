//! `random_symbols`: the input of the ESHT paper's experiments.

use crate::shared::draws::Draws;
use crate::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Symbols drawn independently at random.
///
/// Yields `symbol`.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The symbols, or how many: 3 means 0, 1 and 2.
    #[serde_inline_default(Alphabet::Size(2))]
    alphabet: Alphabet,
    /// How many to draw.
    #[serde_inline_default(1000)]
    rows: u64,
    /// How likely each symbol is.
    #[serde_inline_default(Distribution::Uniform)]
    distribution: Distribution,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Alphabet {
    Size(#[schemars(range(min = 1, max = 1_000_000))] usize),
    Symbols(Vec<SymbolText>),
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Distribution {
    /// All alike.
    Uniform,
    /// Of k symbols, a normal draw with mean (k − 1) / 2 and deviation k / 6, rounded and clipped.
    Bell,
}

impl Config for Keys {
    const NAME: &str = "random_symbols";
    const GROUP: Group = Group::Sources;
    const ACCEPTS: &[Type] = &[];
    const EXAMPLE: &str = r#"
[nodes.example]
type = "random_symbols"
alphabet = ["a", "b", "c", "d"]
distribution = "bell"
rows = 500
"#;
}

pub(crate) struct RandomSymbols {
    alphabet: Vec<Symbol>,
    distribution: Distribution,
    draws: Draws,
}

impl Source for RandomSymbols {
    type Config = Keys;
    type Position = Draws;

    fn open(keys: &Keys, context: &Context) -> Result<(Self, Shape)> {
        let alphabet: Vec<Symbol> = match &keys.alphabet {
            Alphabet::Size(size) => (0..*size).map(|symbol| symbol.to_string().into()).collect(),
            Alphabet::Symbols(symbols) => symbols.iter().map(SymbolText::symbol).collect(),
        };
        let shape = Shape::new([Field { alphabet: Some(alphabet.clone()), ..Field::new("symbol", Type::Symbol) }]);
        Ok((Self { alphabet, distribution: keys.distribution, draws: Draws::new(context, keys.rows) }, shape))
    }

    fn pull(&mut self, pull: Pull) -> Result<Option<usize>> {
        let (symbols, size) = (pull.outputs[0].symbols_mut(), self.alphabet.len() as f64);
        Ok(self.draws.take(pull.limit, |_, random| {
            let index = match self.distribution {
                Distribution::Uniform => random.below(self.alphabet.len()),
                Distribution::Bell => (size / 2.0 + random.normal() * size / 6.0).clamp(0.0, size - 1.0) as usize,
            };
            symbols.push(self.alphabet[index].clone());
            pull.meter.row(1);
        }))
    }

    fn position(&self) -> Draws {
        self.draws.clone()
    }

    fn seek(&mut self, position: Draws) -> Result<()> {
        self.draws = position;
        Ok(())
    }

    fn progress(&self) -> Option<f64> {
        self.draws.progress()
    }
}
