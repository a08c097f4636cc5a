//! `map_symbols`: a smaller alphabet, as in Table 1 of the ESHT paper.

use crate::*;
use indexmap::IndexMap;
use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Replaces each symbol of its first input by the first symbol in `map` whose pattern fits it.
///
/// Patterns are regular expressions in which `\w` and `\d` are ASCII only.
///
/// Yields `symbol`. With `collapse` it starts a new stream, and also yields its further inputs under their names.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// Each new symbol, with a regular expression for the whole of the symbols that it replaces.
    map: IndexMap<String, String>,
    /// What any other symbol becomes. By default it stays as it is.
    other: Option<SymbolText>,
    /// New symbols of which a run counts as one: only its first row is kept.
    collapse: Option<OneOrMany<SymbolText>>,
}

impl Config for Keys {
    const NAME: &str = "map_symbols";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = Type::ALL;
    const EXAMPLE: &str = r#"
[nodes.letter]
type = "characters"
text = "Write to  ann@example.org... "
repeat = 5

[nodes.example]
type = "map_symbols"
input = "letter"
map = { x = "[a-zA-Z0-9]", "@" = "@", "." = '\.' }
other = " "
collapse = [" ", "."]
"#;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MapSymbols {
    map: Vec<(Symbol, String)>,
    other: Option<Symbol>,
    collapse: Vec<Symbol>,
}

/// The compiled patterns, and what they made of recent symbols.
#[derive(Default)]
struct Matcher {
    patterns: Vec<Regex>,
    known: foldhash::HashMap<Symbol, Symbol>,
}

impl MapSymbols {
    const REMEMBERED: usize = 1 << 16;

    fn patterns(&self) -> Result<Vec<Regex>> {
        let compile = |(symbol, pattern): &(Symbol, String)| {
            let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?s:{pattern})$")));
            whole.map_err(|error| {
                Error::new(format!("the pattern for {symbol:?} is no regular expression: {error}")).at("map")
            })
        };
        self.map.iter().map(compile).collect()
    }

    #[inline]
    fn mapped(&self, symbol: &Symbol, Matcher { patterns, known }: &mut Matcher) -> Symbol {
        if let Some(mapped) = known.get(symbol) {
            return mapped.clone();
        } else if known.len() == Self::REMEMBERED {
            known.clear();
        }
        let mapped = match patterns.iter().position(|pattern| pattern.is_match(symbol)) {
            Some(index) if !symbol.is_empty() => &self.map[index].0,
            _ => self.other.as_ref().filter(|_| !symbol.is_empty()).unwrap_or(symbol),
        };
        known.entry(symbol.clone()).or_insert(mapped.clone()).clone()
    }
}

impl Operator for MapSymbols {
    type Config = Keys;
    /// The last new symbol.
    type State = Symbol;

    fn plan(keys: &Keys, context: &Context) -> Result<Shape> {
        let own = Self::build(keys, context)?;
        own.patterns()?;
        let first = if own.collapse.is_empty() { context.single_input()? } else { &context.inputs[0] };
        if ![Type::Symbol, Type::Text, Type::Number].contains(&first.kind) {
            return Err(
                Error::new(format!("the first input is a {}, which has no symbols to map", first.kind)).at("input")
            );
        }
        let new_symbols = own.map.iter().map(|entry| &entry.0).chain(&own.other).cloned();
        let alphabet =
            own.other.is_some().then(|| new_symbols.collect::<indexmap::IndexSet<_>>().into_iter().collect());
        let mut shape = Shape { new_stream: !own.collapse.is_empty(), ..Shape::carrying(&context.inputs) };
        shape.outputs.iter_mut().for_each(|field| field.listing = Listing::Listed);
        shape.outputs[0] = Field { alphabet, origin: Origin::Input(0), ..Field::new("symbol", Type::Symbol) };
        Ok(shape)
    }

    fn build(keys: &Keys, _: &Context) -> Result<Self> {
        Ok(Self {
            map: keys.map.iter().map(|(symbol, pattern)| (symbol.into(), pattern.clone())).collect(),
            other: keys.other.as_ref().map(SymbolText::symbol),
            collapse: keys.collapse.as_deref().unwrap_or_default().iter().map(SymbolText::symbol).collect(),
        })
    }

    fn start(&self) -> Symbol {
        Symbol::default()
    }

    fn step(&self, last: &mut Symbol, step: Step) -> Result<()> {
        let matcher: &mut Matcher = step.scratch.get();
        if matcher.patterns.len() < self.map.len() {
            matcher.patterns = self.patterns()?;
        }
        for row in step.rows {
            let symbol = match &*step.inputs[0] {
                Column::Symbols(symbols) => self.mapped(&symbols[row], matcher),
                numbers => self.mapped(&numbers.symbol(row), matcher),
            };
            if self.collapse.is_empty()
                || std::mem::replace(last, symbol.clone()) != symbol
                || !self.collapse.contains(&symbol)
            {
                step.outputs[0].symbols_mut().push(symbol);
                step.outputs[1..]
                    .iter_mut()
                    .zip(&step.inputs[1..])
                    .for_each(|(output, input)| output.extend_from(input, row..row + 1));
            }
            step.meter.row(1);
        }
        Ok(())
    }
}
