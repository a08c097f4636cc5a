//! `reservoir`: the echo state layer.

mod matrix_market;

use crate::*;
use indexmap::IndexSet;
use resflow_models::random::derive;
use resflow_models::reservoir::{self as model, Hot, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// A fixed random recurrent layer, whose state is a fading memory of its inputs.
///
/// Yields `state`, a vector of `units` values for each layer. Numbers should be of the order of 1, as `scale` makes
/// them. A missing value counts as 0, and a missing symbol as no symbol.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The units in each layer.
    #[serde_inline_default(100)]
    #[schemars(range(min = 1))]
    units: usize,
    /// The share of the units that each unit reads; it reads at least one.
    #[serde_inline_default(0.1)]
    #[schemars(extend("exclusiveMinimum" = 0, "maximum" = 1))]
    density: f64,
    /// How much of the state is renewed in each row: the α of the ESHT paper.
    #[serde_inline_default(1.0)]
    #[schemars(extend("exclusiveMinimum" = 0, "maximum" = 1))]
    leak: f64,
    /// Of the recurrent weights. Nearer to 1 means a longer memory.
    #[serde_inline_default(0.9)]
    #[schemars(range(min = 0, max = 1000))]
    spectral_radius: f64,
    /// Input weights are uniform within ± this.
    #[serde_inline_default(1.0)]
    #[schemars(range(min = 0, max = 1e9))]
    input_scaling: f64,
    /// Divides `input_scaling` by the root of the number of inputs, so that many drive the units no harder than one.
    #[serde_inline_default(false)]
    balanced: bool,
    /// Biases are uniform within ± this.
    #[serde_inline_default(0.0)]
    #[schemars(range(min = 0, max = 1000))]
    bias: f64,
    /// Stacked layers (DeepESN), each driven by the one below.
    #[serde_inline_default(1)]
    #[schemars(range(min = 1, max = 1000))]
    layers: usize,
    /// The gain from one layer to the next.
    #[serde_inline_default(1.0)]
    #[schemars(range(min = 0, max = 1000))]
    layer_scaling: f64,
    /// Divides the units into unconnected sub-reservoirs: with `true`, one for each input, as far as the units go; with
    /// a number, that many, to which the inputs are dealt in turn. Each symbol of a known alphabet is an input.
    #[serde_inline_default(Groups::EachInput(false))]
    groups: Groups,
    /// How symbols enter.
    #[serde_inline_default(Encoding::OneHot)]
    symbols: Encoding,
    /// The symbols of the symbol inputs, where their source does not declare them.
    alphabet: Option<Vec<SymbolText>>,
    /// A folder from which to read the weights, in place of drawing them: `W.mtx`, `Win.mtx` and, if it is there,
    /// `bias.mtx`, in Matrix Market's coordinate format. The second layer's are `W2.mtx` and so on. `Win.mtx` has a column
    /// for each number and then for each symbol of each alphabet.
    import: Option<InputPath>,
    /// A folder to which to write the weights, in the same form.
    export: Option<OutputPath>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Groups {
    EachInput(bool),
    Count(#[schemars(range(min = 1))] usize),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Encoding {
    /// Each symbol has input weights of its own, which follow from its text.
    OneHot,
    /// As one number: the symbol's place in the alphabet, from 0.
    Scalar,
}

impl Config for Keys {
    const NAME: &str = "reservoir";
    const GROUP: Group = Group::Reservoirs;
    const ACCEPTS: &[Type] = Type::FEATURES;
    const EXAMPLE: &str = r#"
[nodes.symbol]
type = "random_symbols"
alphabet = 3

[nodes.example]
type = "reservoir"
input = "symbol"
units = 50
layers = 2
leak = 0.5
"#;
}

/// How the input columns become the model's numbers and one-hot inputs.
#[derive(Serialize, Deserialize)]
struct Wiring {
    /// For each input that holds symbols.
    symbols: Vec<SymbolInput>,
    encoding: Encoding,
    imported: bool,
    numbers: usize,
    /// The numbers, and then the one-hot inputs.
    inputs: usize,
}

#[derive(Serialize, Deserialize)]
struct SymbolInput {
    seed: u64,
    /// Empty if it is not known.
    alphabet: IndexSet<Symbol, foldhash::fast::RandomState>,
    /// The place of its first symbol among all inputs.
    first: usize,
}

impl Wiring {
    fn new(keys: &Keys, context: &Context) -> Result<Self> {
        let (scalar, imported) = (keys.symbols == Encoding::Scalar, keys.import.is_some());
        let numbers =
            context.inputs.iter().filter(|input| scalar || input.kind != Type::Symbol).map(|input| input.width).sum();
        let mut wiring = Self { symbols: Vec::new(), encoding: keys.symbols, imported, numbers, inputs: numbers };
        for input in context.inputs.iter().filter(|input| input.kind == Type::Symbol) {
            let declared = keys.alphabet.as_ref().map(|symbols| symbols.iter().map(SymbolText::symbol).collect());
            let alphabet: IndexSet<_, _> = declared.or(input.alphabet.clone()).into_iter().flatten().collect();
            if alphabet.is_empty() && (scalar || imported || keys.export.is_some()) {
                let need = if scalar { "to number them" } else { "to give each a column of `Win.mtx`" };
                let error = Error::new(format!("the symbols of `{}` must be known beforehand, {need}", input.name));
                return Err(error.at("input").help("list them, as in `alphabet = [\"a\", \"b\"]`".to_owned()));
            }
            let (seed, first) = (derive(context.seed, &format!("symbols {}", wiring.symbols.len())), wiring.inputs);
            wiring.inputs += if scalar { 0 } else { alphabet.len().max(1) };
            wiring.symbols.push(SymbolInput { seed, alphabet, first });
        }
        Ok(wiring)
    }

    /// `None` for a symbol that has no weights.
    #[inline]
    fn hot(&self, input: &SymbolInput, symbol: &Symbol, grouped: bool) -> Option<Hot> {
        if self.imported {
            return input.alphabet.get_index_of(symbol).map(|place| Hot::Column(input.first + place));
        }
        let place = if grouped { input.alphabet.get_index_of(symbol).unwrap_or(0) } else { 0 };
        (!symbol.is_empty()).then(|| Hot::Hashed { key: derive(input.seed, symbol), group: input.first + place })
    }

    fn settings(&self, keys: &Keys) -> Result<Settings> {
        let Keys { units, layers, density, spectral_radius, layer_scaling, .. } = *keys;
        let groups = match keys.groups {
            Groups::EachInput(each) => {
                if each {
                    self.inputs.min(units)
                } else {
                    1
                }
            }
            Groups::Count(count) if count <= self.inputs.min(units) => count,
            Groups::Count(count) => {
                let message =
                    format!("{count} groups need as many inputs and units; there are {} and {units}", self.inputs);
                return Err(Error::new(message).at("groups"));
            }
        };
        let one_hot = if self.encoding == Encoding::OneHot { self.symbols.len() } else { 0 };
        let inputs = if keys.balanced { ((self.numbers + one_hot) as f64 / groups as f64).max(1.0) } else { 1.0 };
        let (leak, input_scaling, bias) =
            (keys.leak as f32, (keys.input_scaling / inputs.sqrt()) as f32, keys.bias as f32);
        Ok(Settings { units, layers, groups, density, leak, spectral_radius, input_scaling, layer_scaling, bias })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reservoir {
    model: model::Reservoir,
    wiring: Wiring,
    grouped: bool,
    work: usize,
}

#[derive(Default)]
struct Buffers {
    numbers: Vec<f32>,
    hot: Vec<Hot>,
    model: model::Scratch,
}

impl Operator for Reservoir {
    type Config = Keys;
    type State = Vec<f32>;

    fn plan(keys: &Keys, context: &Context) -> Result<Shape> {
        let wiring = Wiring::new(keys, context)?;
        let (units, groups) = (keys.units as f64, wiring.settings(keys)?.groups as f64);
        let connections = (2.0 * keys.layers as f64 - 1.0) * units * (keys.density * units / groups).max(1.0);
        let input_weights = units * wiring.numbers as f64 / groups;
        Shape::check_memory(connections + 4.0 * input_weights + 1200.0 * units, "units")?;
        let reads = match &keys.import {
            Some(folder) => matrix_market::check(&folder.0, keys.layers, keys.units, wiring.inputs)?,
            None => Vec::new(),
        };
        let cost = 50.0
            + units * keys.layers as f64
            + (connections + input_weights) / if wiring.imported { 3.0 } else { 25.0 };
        let (memory, memory_for_a_key) = (connections + 4.0 * input_weights, 4.0 * units * keys.layers as f64);
        Ok(Shape {
            cost,
            memory,
            memory_for_a_key,
            seeded: true,
            reads,
            ..Shape::new([Field::vector("state", keys.units * keys.layers)])
        })
    }

    fn build(keys: &Keys, context: &Context) -> Result<Self> {
        let wiring = Wiring::new(keys, context)?;
        let settings = wiring.settings(keys)?;
        let model = match &keys.import {
            Some(folder) => model::Reservoir::import(&matrix_market::read(&folder.0, keys.layers)?, settings.leak),
            None => model::Reservoir::new(&settings, wiring.numbers, context.seed),
        };
        if let Some(folder) = &keys.export {
            let one_hot = wiring.symbols.iter().filter(|_| wiring.encoding == Encoding::OneHot);
            let hot =
                one_hot.flat_map(|input| input.alphabet.iter().filter_map(|symbol| wiring.hot(input, symbol, true)));
            matrix_market::write(&folder.0, &model.export(wiring.numbers, &hot.collect::<Vec<_>>()))?;
        }
        Ok(Self { work: model.work(), model, wiring, grouped: settings.groups > 1 })
    }

    fn start(&self) -> Vec<f32> {
        vec![0.0; self.model.width()]
    }

    fn touch(&self, state: &Vec<f32>) -> f32 {
        resflow_models::touch(state)
    }

    fn step(&self, state: &mut Vec<f32>, step: Step) -> Result<()> {
        // Beyond this bound tanh has long been flat, and within it no sum can overflow.
        let sound = |value: f32| if value.is_nan() { 0.0 } else { value.clamp(-1e15, 1e15) };
        let (Buffers { numbers, hot, model }, states) = (step.scratch.get(), step.outputs[0].vectors_mut());
        for row in step.rows {
            numbers.clear();
            hot.clear();
            let mut symbol_inputs = self.wiring.symbols.iter();
            for column in step.inputs {
                match &**column {
                    Column::Numbers(values) => numbers.push(sound(values[row] as f32)),
                    Column::Vectors(vectors) => numbers.extend(vectors.row(row).iter().map(|&value| sound(value))),
                    _ => {
                        let (input, symbol) =
                            (symbol_inputs.next().expect("one for each symbol column"), &column.symbols()[row]);
                        match self.wiring.encoding {
                            Encoding::OneHot => hot.extend(self.wiring.hot(input, symbol, self.grouped)),
                            Encoding::Scalar => numbers.push(input.alphabet.get_index_of(symbol).unwrap_or(0) as f32),
                        }
                    }
                }
            }
            self.model.step(state, numbers, hot, model);
            states.values.extend_from_slice(state);
            step.meter.row(self.work);
        }
        Ok(())
    }
}
