//! The Deep Tree Echo State Network of Gallicchio and Micheli (2019), equations 3 to 5:
//!
//! ```text
//! x⁽¹⁾(n) = tanh(W⁽¹⁾ u(n)      + b⁽¹⁾ + Ŵ⁽¹⁾ Σᵢ x⁽¹⁾(childᵢ(n)))
//! x⁽ˡ⁾(n) = tanh(W⁽ˡ⁾ x⁽ˡ⁻¹⁾(n) + b⁽ˡ⁾ + Ŵ⁽ˡ⁾ Σᵢ x⁽ˡ⁾(childᵢ(n)))
//! φ(t)    = tanh(Wφ Σₙ x(n))
//! ```
//!
//! It is fast because equal subtrees have equal states and are computed once, because children are summed before the
//! product, and because all nodes of one height go through one matrix product. Where order counts, each child's state
//! is first multiplied by a fixed vector of signs for its position.

#[cfg(test)]
mod tests;

use crate::forest::{Forest, Packed};
use crate::matrix::{Columns, Strided};
use crate::random::{add_hashed, derive};
use crate::simd::*;
use serde::{Deserialize, Serialize};

/// What the weights follow from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// Units in each layer.
    pub units: usize,
    /// Stacked layers. One is a TESN.
    pub layers: usize,
    /// The 2-norm that W⁽¹⁾ and its bias have over `vocabulary` labels.
    pub input_scaling: f64,
    /// Labels arrive without end, so the scaling has to assume a number of them.
    pub vocabulary: usize,
    /// The 2-norm of each further W⁽ˡ⁾ with its bias.
    pub layer_scaling: f64,
    /// Whether the order of children counts.
    pub ordered: bool,
    /// How a tree's states become one vector.
    pub pooling: Pooling,
    /// The rows of Wφ. With none, the pooled states are the result.
    pub projection: usize,
    /// Of all weights.
    pub seed: u64,
}

/// How a tree's states become one vector.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pooling {
    /// Their sum, as in the paper.
    Sum,
    /// Their mean.
    Mean,
    /// The root's state.
    Root,
}

/// The fixed weights. They are stored as their settings, and drawn again when they are loaded.
#[derive(Deserialize)]
#[serde(from = "Settings")]
pub struct DeepTesn {
    settings: Settings,
    layers: Vec<Layer>,
    /// With a 2-norm of 1.
    projection: Columns,
    /// The weights of a label are uniform within ± this.
    label_scale: f32,
}

struct Layer {
    /// W⁽ˡ⁾ with its 2-norm. The first layer has hashed label weights instead.
    feed: Option<(Columns, f64)>,
    bias: Vec<f32>,
    /// Ŵ⁽ˡ⁾ at a spectral radius of 1, so that the radius can be chosen after a look at the data.
    recursive: Columns,
    recursive_norm: f64,
}

impl Serialize for DeepTesn {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.settings.serialize(serializer)
    }
}

impl From<Settings> for DeepTesn {
    fn from(settings: Settings) -> Self {
        let Settings { units, seed, .. } = settings;
        let label_scale = (settings.input_scaling / Columns::usual_norm(units, settings.vocabulary + 1)) as f32;
        let layer = |depth: usize| {
            let key = |part: &str| derive(seed, &format!("{part} {depth}"));
            let (mut bias, recursive) = (vec![0.0; padded(units)], Columns::uniform(units, units, key("recursive")));
            let recursive = recursive.with_spectral_radius(1.0);
            let feed = if depth == 0 {
                vectorized!(simd => add_hashed(simd, &mut bias, label_scale, key("bias")));
                None
            } else {
                let with_bias = Columns::uniform(units, units + 1, key("feed")).with_norm(settings.layer_scaling);
                with_bias.add_column(units, &mut bias);
                let feed = with_bias.without_last_column();
                let norm = feed.norm();
                Some((feed, norm))
            };
            Layer { feed, bias, recursive_norm: recursive.norm(), recursive }
        };
        let projection = Columns::uniform(settings.projection, units * settings.layers, derive(seed, "projection"));
        Self {
            layers: (0..settings.layers).map(layer).collect(),
            projection: projection.with_norm(1.0),
            label_scale,
            settings,
        }
    }
}

fn padded(length: usize) -> usize {
    length.next_multiple_of(LANES)
}

/// Buffers that carry nothing from one call to the next.
#[derive(Default)]
pub struct Scratch {
    states: Vec<f32>,
    below: Vec<f32>,
    operands: Vec<f32>,
    signs: Vec<f32>,
}

impl DeepTesn {
    /// What the weights follow from.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The length of a tree's pooled states.
    pub fn state_width(&self) -> usize {
        self.settings.units * self.settings.layers
    }

    /// σ_T of equation 10, which is below 1 if the initial state is sure to wash out.
    pub fn contraction(&self, radius: f64, largest_degree: usize) -> f64 {
        let sums = self.layers.iter().scan(0.0, |sum, layer| {
            *sum = *sum * layer.feed.as_ref().map_or(0.0, |feed| feed.1) + radius * layer.recursive_norm;
            Some(*sum)
        });
        largest_degree as f64 * sums.fold(0.0, f64::max)
    }

    /// The pooled states of each of `roots`, with recursive weights of the given spectral radius.
    pub fn pool(&self, packed: &Packed, roots: &[u32], radius: f32, scratch: &mut Scratch) -> Vec<f32> {
        let (Packed { forest, .. }, units, stride) = (packed, self.settings.units, padded(self.settings.units));
        let (mut pooled, mut sizes) = (vec![0.0; roots.len() * self.state_width()], Vec::<f64>::new());
        for node in 0..forest.len() as u32 {
            sizes.push(1.0 + forest.children(node).iter().map(|&child| sizes[child as usize]).sum::<f64>());
        }
        for (depth, layer) in self.layers.iter().enumerate() {
            std::mem::swap(&mut scratch.states, &mut scratch.below);
            self.drive(layer, forest, scratch);
            vectorized!(simd => self.climb(simd, layer, packed, radius, scratch));
            // The layer below has served, so its buffer takes the sum over each subtree.
            let totals = if self.settings.pooling == Pooling::Root {
                &scratch.states
            } else {
                scratch.below.clone_from(&scratch.states);
                vectorized!(simd => add_up_subtrees(simd, forest, stride, &mut scratch.below));
                &scratch.below
            };
            for (&root, pooled) in roots.iter().zip(pooled.chunks_exact_mut(self.state_width())) {
                let share =
                    if self.settings.pooling == Pooling::Mean { 1.0 / sizes[root as usize] as f32 } else { 1.0 };
                let pairs = pooled[depth * units..][..units].iter_mut().zip(&totals[root as usize * stride..]);
                pairs.for_each(|(pooled, total)| *pooled = share * total);
            }
        }
        pooled
    }

    /// Sets each node's state to the terms that do not depend on its children.
    fn drive(&self, layer: &Layer, forest: &Forest, Scratch { states, below, .. }: &mut Scratch) {
        states.clear();
        (0..forest.len()).for_each(|_| states.extend_from_slice(&layer.bias));
        match &layer.feed {
            Some((feed, _)) => feed.add_products(Strided { values: below, stride: layer.bias.len() }, states),
            None => vectorized!(simd => {
                for (node, state) in (0..).zip(states.chunks_exact_mut(layer.bias.len())) {
                    add_hashed(simd, state, self.label_scale, self.label_key(forest.label(node)));
                    // A length or a duration can be of any size, so it counts as itself near 0 and by its logarithm beyond.
                    for (name, value) in forest.attributes(node) {
                        add_hashed(simd, state, self.label_scale * libm::asinhf(*value), self.attribute_key(name));
                    }
                }
            }),
        }
    }

    fn label_key(&self, label: &str) -> u64 {
        derive(self.settings.seed ^ 1, label)
    }

    fn attribute_key(&self, name: &str) -> u64 {
        derive(self.settings.seed ^ 2, name)
    }

    /// The first child keeps its signs, so that a chain is a sequence with or without order.
    #[inline(always)]
    fn draw_signs<S: Simd>(&self, simd: S, position: usize, signs: &mut [f32]) {
        signs.fill(0.0);
        if position > 0 {
            let key = xxhash_rust::xxh3::xxh3_64_with_seed(&(position as u64).to_le_bytes(), self.settings.seed ^ 3);
            add_hashed(simd, signs, 1.0, key);
        }
    }

    /// Finishes the states, one height after the other.
    #[inline(always)]
    fn climb<S: Simd>(&self, simd: S, layer: &Layer, packed: &Packed, radius: f32, scratch: &mut Scratch) {
        let (Scratch { states, operands, signs, .. }, stride) = (scratch, layer.bias.len());
        let signs = fit(signs, stride);
        for level in &packed.levels {
            let (done, own) = states[..level.end * stride].split_at_mut(level.start * stride);
            if level.start > 0 {
                operands.clear();
                operands.resize(own.len(), 0.0);
                for (node, sum) in level.clone().zip(operands.chunks_exact_mut(stride)) {
                    for (position, &child) in packed.forest.children(node as u32).iter().enumerate() {
                        let mut state = &done[child as usize * stride..][..stride];
                        if self.settings.ordered {
                            self.draw_signs(simd, position, signs);
                            signs.iter_mut().zip(state).for_each(|(sign, &x)| *sign = if *sign < 0.0 { -x } else { x });
                            state = signs;
                        }
                        add_scaled(simd, sum, radius, state);
                    }
                }
                layer.recursive.add_products(Strided { values: operands, stride }, own);
            }
            for state in lanes_mut(own) {
                tanh(simd, load(simd, state)).store_array(state);
            }
        }
    }

    /// φ for each tree's pooled states, which are first multiplied by `gain`.
    pub fn project(&self, pooled: Vec<f32>, gain: f32) -> Vec<f32> {
        let (width, stride) = (self.settings.projection, padded(self.settings.projection));
        if width == 0 {
            return pooled;
        }
        let count = pooled.len() / self.state_width();
        let mut features = vec![0.0; count * stride];
        self.projection.add_products(Strided { values: &pooled, stride: self.state_width() }, &mut features);
        vectorized!(simd => {
            for sums in lanes_mut(&mut features) {
                tanh(simd, load(simd, sums) * gain).store_array(sums);
            }
        });
        if stride > width {
            (1..count).for_each(|tree| features.copy_within(tree * stride..tree * stride + width, tree * width));
            features.truncate(count * width);
        }
        features
    }

    /// The gain at which the median of these trees enters the last tanh with a root mean square of 1.
    pub fn fitting_gain(&self, pooled: &[f32]) -> f32 {
        let length = |states: &[f32]| states.iter().map(|&x| f64::from(x) * f64::from(x)).sum::<f64>().sqrt();
        let mut lengths: Vec<f64> = pooled.chunks(self.state_width()).map(length).filter(|&x| x > 0.0).collect();
        lengths.sort_by(f64::total_cmp);
        let spread = 1.0 / 3_f64.sqrt() / Columns::usual_norm(self.settings.projection, self.state_width());
        lengths.get(lengths.len() / 2).map_or(1.0, |length| (1.0 / (length * spread)) as f32)
    }
}

#[inline(always)]
fn add_up_subtrees<S: Simd>(simd: S, forest: &Forest, stride: usize, totals: &mut [f32]) {
    for node in 0..forest.len() {
        let (done, own) = totals.split_at_mut(node * stride);
        for &child in forest.children(node as u32) {
            add_scaled(simd, &mut own[..stride], 1.0, &done[child as usize * stride..]);
        }
    }
}
