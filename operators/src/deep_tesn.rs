//! `deep_tesn`: a tree as a vector.

use crate::*;
use indexmap::IndexSet;
use resflow_models::deep_tesn::{self as model, Settings};
use resflow_models::forest::{Packed, Packer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// The first trees, from which the degree and the gain are probed. Live input does not wait for more than one.
const PROBE: usize = 200;
/// The states of one layer are held for about this many values at a time.
const STATE_VALUES: usize = 1 << 24;
/// A further thread pays for so many multiply-adds.
const WORK_FOR_A_THREAD: usize = 20_000_000;

/// Encodes each tree with a stack of fixed random recursive layers (DeepTESN). One layer is a TESN.
///
/// Yields `state`: tanh of a random projection of the pooled states of all layers. A label's weights follow from its
/// text, so there is no limit on labels. The summary has σ_T and ρ_T for the degrees that were met.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The units in each layer.
    #[serde_inline_default(50)]
    #[schemars(range(min = 1))]
    units: usize,
    /// The units of all layers together, in place of `units`, for comparing depths at one size.
    #[schemars(range(min = 1))]
    total_units: Option<usize>,
    /// Stacked layers.
    #[serde_inline_default(10)]
    #[schemars(range(min = 1, max = 1000))]
    layers: usize,
    /// Of each layer's recursive weights. By default it is `stability` divided by `degree`.
    #[schemars(range(min = 0, max = 1000))]
    spectral_radius: Option<f64>,
    /// The ρ_T to scale to, in place of `spectral_radius`. The default is 0.9.
    #[schemars(range(min = 0, max = 1000))]
    stability: Option<f64>,
    /// The degree for `stability`. By default, the mean degree of the inner nodes of the first 200 trees.
    #[schemars(range(min = 1))]
    degree: Option<f64>,
    /// The 2-norm of the input weights, with their bias.
    #[serde_inline_default(3.0)]
    #[schemars(range(min = 0, max = 1000))]
    input_scaling: f64,
    /// The number of labels over which `input_scaling` is the 2-norm. It is no limit.
    #[serde_inline_default(64)]
    #[schemars(range(min = 1, max = 1_000_000_000))]
    vocabulary: usize,
    /// The 2-norm of the weights from one layer to the next, with their bias.
    #[serde_inline_default(3.0)]
    #[schemars(range(min = 0, max = 1000))]
    layer_scaling: f64,
    /// Whether the order of children counts.
    #[serde_inline_default(false)]
    ordered: bool,
    /// How the states of a tree's nodes become one vector.
    #[serde_inline_default(Pooling::Sum)]
    pooling: Pooling,
    /// The length of the result; by default twice all units. With 0, the result is the pooled states themselves.
    projection: Option<usize>,
    /// The 2-norm of the projection. `auto` suits it to the size of the first 200 trees.
    #[serde_inline_default(Gain::Fixed(1.0))]
    projection_scaling: Gain,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Pooling {
    /// Their sum, as in the paper.
    Sum,
    /// Their mean.
    Mean,
    /// The root's state.
    Root,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Gain {
    Fixed(#[schemars(range(min = 0, max = 1_000_000))] f64),
    Probed(Auto),
}

impl Config for Keys {
    const NAME: &str = "deep_tesn";
    const GROUP: Group = Group::Reservoirs;
    const ACCEPTS: &[Type] = &[Type::Tree];
    const EXAMPLE: &str = r#"
[nodes.trees]
type = "random_trees"
rows = 300

[nodes.example]
type = "deep_tesn"
input = "trees"
units = 10
layers = 3
degree = 2
"#;
}

impl Keys {
    fn units(&self) -> usize {
        self.total_units.map_or(self.units, |total| total.div_ceil(self.layers))
    }

    fn projection(&self) -> usize {
        self.projection.unwrap_or(self.units().saturating_mul(2 * self.layers))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DeepTesn {
    model: model::DeepTesn,
    stability: f64,
    /// What the keys settle.
    given: Scales,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Scales {
    radius: Option<f64>,
    gain: Option<f32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Seen {
    scales: Scales,
    /// The rows that wait for the probe.
    held: Vec<Option<Tree>>,
    degrees: Degrees,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Degrees {
    largest: usize,
    inner_nodes: u64,
    children: u64,
}

impl Degrees {
    fn add(&mut self, Packed { forest, .. }: &Packed, roots: &[u32]) {
        let mut occurrences = vec![0; forest.len()];
        roots.iter().for_each(|&root| occurrences[root as usize] += 1);
        for node in (0..forest.len()).rev() {
            let (children, times) = (forest.children(node as u32), occurrences[node]);
            children.iter().for_each(|&child| occurrences[child as usize] += times);
            self.largest = self.largest.max(children.len());
            self.inner_nodes += times * u64::from(!children.is_empty());
            self.children += times * children.len() as u64;
        }
    }

    fn mean(&self) -> f64 {
        (self.children as f64 / self.inner_nodes as f64).max(1.0)
    }
}

impl DeepTesn {
    fn pack<'a>(&self, trees: impl Iterator<Item = (&'a Forest, u32)>, most: usize) -> (Packed, Vec<u32>) {
        let (mut packer, mut roots) = (Packer::new(self.model.settings().ordered), Vec::new());
        for (forest, root) in trees {
            roots.push(packer.add(forest, root));
            if packer.nodes() >= most {
                break;
            }
        }
        (packer.finish(&mut roots), roots)
    }

    fn most_nodes(&self) -> usize {
        STATE_VALUES / self.model.settings().units
    }

    fn probe(&self, trees: &[Option<Tree>], scales: &mut Scales) {
        let (packed, roots) =
            self.pack(trees.iter().flatten().map(|tree| (&*tree.forest, tree.root)), self.most_nodes());
        let mut degrees = Degrees::default();
        degrees.add(&packed, &roots);
        let radius = *scales.radius.get_or_insert(self.stability / degrees.mean());
        scales.gain.get_or_insert_with(|| {
            self.model.fitting_gain(&self.model.pool(&packed, &roots, radius as f32, &mut model::Scratch::default()))
        });
    }

    /// Encodes the held rows. Equal trees share one vector.
    fn encode(&self, seen: &mut Seen, step: Step) {
        let Seen { scales, held, degrees } = seen;
        let (radius, gain) = (scales.radius.unwrap_or(0.0) as f32, scales.gain.unwrap_or(1.0));
        let (settings, scratches) = (self.model.settings(), step.scratch.get::<Vec<model::Scratch>>());
        let (output, mut rest) = (step.outputs[0].vectors_mut(), &held[..]);
        scratches.resize_with(step.threads, model::Scratch::default);
        while !rest.is_empty() {
            let (packed, roots) =
                self.pack(rest.iter().flatten().map(|tree| (&*tree.forest, tree.root)), self.most_nodes());
            degrees.add(&packed, &roots);
            let distinct = Vec::from_iter(IndexSet::<u32>::from_iter(roots.iter().copied()));
            let work = packed.forest.len() * settings.units * (2 * settings.layers - 1) * settings.units
                + distinct.len() * settings.projection * self.model.state_width();
            let threads = step.threads.min(work / WORK_FOR_A_THREAD).max(1);
            let parts = distinct.chunks(distinct.len().div_ceil(threads).max(1)).zip(&mut *scratches).collect();
            let vectors = spread(threads, parts, |(part, scratch)| {
                let own = (threads > 1).then(|| self.pack(part.iter().map(|&root| (&packed.forest, root)), usize::MAX));
                let (packed, roots) = own.as_ref().map_or((&packed, part), |own| (&own.0, &own.1));
                self.model.project(self.model.pool(packed, roots, radius, scratch), gain)
            });
            let (first, mut places) = (output.distinct(), vec![0; packed.forest.len()]);
            distinct.iter().zip(first..).for_each(|(&root, place)| places[root as usize] = place);
            vectors.into_iter().for_each(|vectors| output.add_distinct(vectors));
            let mut roots = roots.into_iter();
            while let Some((tree, later)) = rest.split_first().filter(|(tree, _)| tree.is_none() || roots.len() > 0) {
                output.push_shared(tree.as_ref().and_then(|_| roots.next()).map(|root| places[root as usize]));
                rest = later;
            }
            step.meter.batch(work);
        }
        held.clear();
    }
}

impl Operator for DeepTesn {
    type Config = Keys;
    type State = Seen;
    const LEARNS: bool = true;

    fn plan(keys: &Keys, context: &Context) -> Result<Shape> {
        context.single_input()?;
        if keys.spectral_radius.is_some() && (keys.stability.is_some() || keys.degree.is_some()) {
            return Err(Error::new("set either `spectral_radius`, or `stability` and `degree`").at("spectral_radius"));
        }
        let probes =
            keys.spectral_radius.or(keys.degree).is_none() || matches!(keys.projection_scaling, Gain::Probed(_));
        if probes && context.per_key() {
            let help = "set `degree` and `projection_scaling`, or `by = false` to probe the trees of all keys together"
                .to_owned();
            return Err(Error::new("a probe of the first trees would make each key depend on the others").help(help));
        }
        let states = keys.units() as f64 * keys.layers as f64;
        let (recursive, projection) = (2.0 * states * keys.units() as f64, states * keys.projection() as f64);
        Shape::check_memory(4.0 * (recursive + projection), "units")?;
        let state = Field::vector("state", if keys.projection() == 0 { states as usize } else { keys.projection() });
        let (cost, memory) = (2000.0 + (10.0 * recursive + projection) / 50.0, 4.0 * (recursive + projection));
        Ok(Shape { cost, memory, seeded: true, ignores_keys: true, ..Shape::new([state]) })
    }

    fn build(keys: &Keys, context: &Context) -> Result<Self> {
        let (&Keys { layers, input_scaling, vocabulary, layer_scaling, ordered, .. }, units) = (keys, keys.units());
        let pooling = match keys.pooling {
            Pooling::Sum => model::Pooling::Sum,
            Pooling::Mean => model::Pooling::Mean,
            Pooling::Root => model::Pooling::Root,
        };
        let (projection, seed, stability) = (keys.projection(), context.seed, keys.stability.unwrap_or(0.9));
        let settings =
            Settings { units, layers, input_scaling, vocabulary, layer_scaling, ordered, pooling, projection, seed };
        let given = Scales {
            radius: keys.spectral_radius.or(keys.degree.map(|degree| stability / degree)),
            gain: if let Gain::Fixed(gain) = keys.projection_scaling { Some(gain as f32) } else { None },
        };
        Ok(Self { model: settings.into(), stability, given })
    }

    fn start(&self) -> Seen {
        Seen { scales: self.given, held: Vec::new(), degrees: Degrees::default() }
    }

    fn step(&self, seen: &mut Seen, step: Step) -> Result<()> {
        seen.held.extend_from_slice(&step.inputs[0].trees()[step.rows.clone()]);
        if seen.scales.radius.is_none() || seen.scales.gain.is_none() {
            let mut present = seen.held.iter().enumerate().filter(|row| row.1.is_some());
            match present.nth(if step.live { 0 } else { PROBE - 1 }) {
                Some((last, _)) => self.probe(&seen.held[..=last], &mut seen.scales),
                None if !step.live => return Ok(()),
                None => {}
            }
        }
        self.encode(seen, step);
        Ok(())
    }

    fn finish(&self, seen: &mut Seen, step: Step) -> Result<()> {
        if seen.held.iter().any(Option::is_some) {
            self.probe(&seen.held, &mut seen.scales);
        }
        self.encode(seen, step);
        Ok(())
    }

    fn restart(&self, seen: &mut Seen) {
        seen.degrees = Degrees::default();
    }

    fn facts(&self, Seen { scales, degrees, .. }: &Seen) -> Vec<Fact> {
        let radius = scales.radius.unwrap_or(0.0);
        [
            ("spectral_radius", radius),
            ("largest_degree", degrees.largest as f64),
            ("mean_inner_degree", degrees.mean()),
            ("sigma_T", self.model.contraction(radius, degrees.largest)),
            ("rho_T", radius * degrees.largest as f64),
            ("rho_T_mean", radius * degrees.mean()),
        ]
        .map(|(name, value)| Fact::level(name, value))
        .into()
    }
}
