//! `recent`: a target's own past, as features.

use crate::*;
use resflow_models::seasons::{Past, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;
use std::collections::VecDeque;

/// Describes the released past of some targets, at any level and scale, for a learner with the same `horizon` and
/// `delay`.
///
/// For a number it yields, under its name, a vector of its standardised level and its latest step; and, ending in
/// `_terms`, a vector of earlier steps, of distances from moving averages, and of what it did in earlier seasons. They
/// start with a forecast from the seasons alone, which a learner with `change` takes as its first guess. For a symbol it
/// yields the last released one.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// How many rows ahead the learner predicts.
    #[serde_inline_default(OneOrMany::One(0))]
    horizon: OneOrMany<usize>,
    /// How many rows late the target is released.
    #[serde_inline_default(0)]
    delay: usize,
    /// The lengths of the seasons that the data is known to have, in rows.
    seasons: Option<OneOrMany<Length>>,
    /// Up to two further seasons are looked for as the rows come, of at most this length.
    #[serde_inline_default(400)]
    #[schemars(range(max = 100_000))]
    search: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Length(#[schemars(range(min = 2, max = 10_000_000))] usize);

impl Keys {
    fn horizons(&self) -> Vec<usize> {
        Vec::from_iter(self.horizon.iter().copied().collect::<indexmap::IndexSet<_>>())
    }
}

impl Config for Keys {
    const NAME: &str = "recent";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Number, Type::Symbol];
    const EXAMPLE: &str = r#"
[nodes.data]
type = "series"
kind = "mackey_glass"

[nodes.example]
type = "recent"
input = "data.x"
horizon = [1, 10]
seasons = 50
"#;

    fn age(&self) -> usize {
        Protocol { horizons: self.horizon.to_vec(), delay: self.delay, ..Protocol::default() }.unreleased()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Recent {
    settings: Settings,
    age: usize,
    kinds: Vec<Type>,
}

/// One input.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Memory {
    Number { unreleased: VecDeque<f64>, past: Box<Past> },
    Symbol { unreleased: VecDeque<Symbol>, last: Symbol },
}

/// Takes in a row's value, and returns the one that is released now.
fn release<T>(unreleased: &mut VecDeque<T>, value: T, age: usize) -> Option<T> {
    unreleased.push_back(value);
    (unreleased.len() > age).then(|| unreleased.pop_front()).flatten()
}

impl Operator for Recent {
    type Config = Keys;
    type State = Vec<Memory>;
    const LEARNS: bool = true;

    fn plan(keys: &Keys, context: &Context) -> Result<Shape> {
        let (Self { settings, age, .. }, mut outputs) = (Self::build(keys, context)?, Vec::new());
        for (index, input) in context.inputs.iter().enumerate() {
            let vector = |name: String, width| Field { origin: Origin::Input(index), ..Field::vector(name, width) };
            if input.kind == Type::Symbol {
                outputs.push(input.derived(Origin::Input(index)));
            } else {
                outputs.push(vector(input.name.clone(), 2));
                outputs.push(Field {
                    listing: Listing::Listed,
                    guesses: Some((input.name.clone(), keys.horizons())),
                    ..vector(format!("{}_terms", input.name), settings.terms())
                });
            }
        }
        let (rows, inputs) = (age + keys.search + settings.seasons.iter().sum::<usize>(), context.inputs.len() as f64);
        Ok(Shape {
            cost: 300.0 * inputs,
            memory_for_a_key: (300.0 + 56.0 * rows as f64 + 60.0 * settings.terms() as f64) * inputs,
            ..Shape::new(outputs)
        })
    }

    fn build(keys: &Keys, context: &Context) -> Result<Self> {
        let distances = keys.horizons().iter().map(|horizon| horizon + keys.age()).collect();
        let seasons = keys.seasons.iter().flat_map(|seasons| seasons.iter().map(|length| length.0)).collect();
        let kinds = context.inputs.iter().map(|input| input.kind).collect();
        Ok(Self { settings: Settings { distances, seasons, search: keys.search }, age: keys.age(), kinds })
    }

    fn start(&self) -> Vec<Memory> {
        let start = |kind: &Type| match kind {
            Type::Symbol => Memory::Symbol { unreleased: VecDeque::new(), last: Symbol::default() },
            _ => Memory::Number { unreleased: VecDeque::new(), past: Box::new(Past::new(&self.settings)) },
        };
        self.kinds.iter().map(start).collect()
    }

    fn step(&self, memories: &mut Vec<Memory>, step: Step) -> Result<()> {
        for row in step.rows {
            let mut outputs = &mut *step.outputs;
            for (memory, input) in memories.iter_mut().zip(step.inputs) {
                match memory {
                    Memory::Symbol { unreleased, last } => {
                        let released = release(unreleased, input.symbol(row), self.age);
                        released.into_iter().filter(|symbol| !symbol.is_empty()).for_each(|symbol| *last = symbol);
                        outputs[0].symbols_mut().push(last.clone());
                        outputs = &mut outputs[1..];
                    }
                    Memory::Number { unreleased, past } => {
                        let value = Some(input.numbers()[row]).filter(|value| value.abs() <= 1e100).unwrap_or(f64::NAN);
                        release(unreleased, value, self.age)
                            .into_iter()
                            .for_each(|value| past.add(&self.settings, value, step.frozen));
                        outputs[0].vectors_mut().values.extend(past.drive());
                        past.terms(&self.settings, &mut outputs[1].vectors_mut().values);
                        outputs = &mut outputs[2..];
                    }
                }
            }
            step.meter.row(self.settings.search + self.settings.terms());
        }
        Ok(())
    }

    fn restart(&self, memories: &mut Vec<Memory>) {
        for (memory, fresh) in memories.iter_mut().zip(self.start()) {
            match memory {
                Memory::Number { unreleased, past } => (unreleased.clear(), past.restart(&self.settings)).1,
                Memory::Symbol { .. } => *memory = fresh,
            }
        }
    }

    fn facts(&self, memories: &Vec<Memory>) -> Vec<Fact> {
        let Some(Memory::Number { past, .. }) = memories.first() else { return Vec::new() };
        ["found_season", "found_second_season"]
            .into_iter()
            .zip(past.found(&self.settings))
            .map(|(name, length)| Fact::level(name, length as f64))
            .collect()
    }
}
