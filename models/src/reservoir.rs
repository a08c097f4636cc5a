//! The echo state layer of Marrón et al., "Echo State Hoeffding Tree Learning" (2016), equations 1 to 3:
//!
//! ```text
//! x̃(n) = tanh(Wⁱⁿ u(n) + b + W x(n−1))
//! x(n) = (1 − α) x(n−1) + α x̃(n)
//! ```
//!
//! The output is the state x(n). In a stack (DeepESN), each further layer takes the new state of the layer below as
//! its u(n), and the output is all layers in order. With groups, each layer is cut into sub-reservoirs that are not
//! connected to each other, and each input drives one of them.

use crate::matrix::{Columns, RUN, Runs, Sparse, Square, assemble};
use crate::random::{Random, add_hashed, derive};
use crate::simd::*;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// What a reservoir is generated from.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Units in each layer; at least one for each group.
    pub units: usize,
    /// Stacked layers.
    pub layers: usize,
    /// Sub-reservoirs in each layer.
    pub groups: usize,
    /// The share of a sub-reservoir's units that each of its units reads.
    pub density: f64,
    /// α.
    pub leak: f32,
    /// Of each sub-reservoir's W.
    pub spectral_radius: f64,
    /// Wⁱⁿ is uniform within ± this.
    pub input_scaling: f32,
    /// The gain from one layer to the next.
    pub layer_scaling: f64,
    /// b is uniform within ± this.
    pub bias: f32,
}

/// A one-hot input that is on.
#[derive(Clone, Copy, Debug)]
pub enum Hot {
    /// Its weights follow from the key, and drive the given group.
    Hashed {
        /// Stands for the symbol.
        key: u64,
        /// Taken modulo the number of groups.
        group: usize,
    },
    /// Its weights are this column of an imported Wⁱⁿ.
    Column(usize),
}

/// The weights of one layer, as they are imported and exported.
pub struct LayerWeights {
    /// Wⁱⁿ: a row for each unit, and a column for each input or each unit of the layer below.
    pub input: Sparse,
    /// W.
    pub recurrent: Sparse,
    /// b.
    pub bias: Vec<f32>,
}

/// The fixed weights of a reservoir. Its state is a slice of [`Reservoir::width`] values that starts as zeros.
#[derive(Serialize, Deserialize)]
pub struct Reservoir {
    /// Layer by layer, and within a layer group by group.
    cells: Vec<Cell>,
    groups: usize,
    leak: f32,
    input_scaling: f32,
}

/// One group of one layer.
#[derive(Serialize, Deserialize)]
struct Cell {
    units: Range<usize>,
    feed: Feed,
    recurrent: Square,
    /// Padded to a multiple of [`RUN`].
    bias: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Feed {
    /// Reads every `groups`-th number, starting from the cell's own group.
    Inputs(Columns),
    Below(Square),
}

/// Buffers that a step works in. They carry nothing from one step to the next.
#[derive(Default)]
pub struct Scratch {
    sum: Vec<f32>,
    operand: Vec<f32>,
}

/// Smaller states are rounded to zero before they decay into subnormal numbers, which are very slow on some CPUs.
const FLOOR: f32 = 1e-22;

impl Reservoir {
    /// Draws the weights for `numbers` numeric inputs.
    pub fn new(settings: &Settings, numbers: usize, seed: u64) -> Self {
        let Settings { units, groups, density, .. } = *settings;
        let cell = |index: usize| {
            let (layer, group) = (index / groups, index % groups);
            let boundary = |group: usize| layer * units + units * group / groups;
            let size = boundary(group + 1) - boundary(group);
            let random = |part: &str| Random::new(derive(seed, &format!("{part} {layer} {group}")));
            let (mut for_feed, mut for_bias) = (random("input"), random("bias"));
            let feed = if layer == 0 {
                let columns = (group..numbers).step_by(groups).len();
                Feed::Inputs(Columns::from_fn(size, columns, |_, _| settings.input_scaling * for_feed.signed()))
            } else {
                Feed::Below(Square::Runs(Runs::random(size, density, &mut for_feed).with_gain(settings.layer_scaling)))
            };
            let recurrent = Runs::random(size, density, &mut random("recurrent"));
            let recurrent = Square::Runs(recurrent.with_spectral_radius(settings.spectral_radius));
            let bias = padded((0..size).map(|_| settings.bias * for_bias.signed()).collect());
            Cell { units: boundary(group)..boundary(group + 1), feed, recurrent, bias }
        };
        let cells = (0..settings.layers * groups).map(cell).collect();
        Self { cells, groups, leak: settings.leak, input_scaling: settings.input_scaling }
    }

    /// A reservoir with the given weights. All layers must have the same number of units. The first layer's input
    /// matrix has a column for each number, and then one for each [`Hot::Column`].
    pub fn import(layers: &[LayerWeights], leak: f32) -> Self {
        let cells = layers.iter().enumerate().map(|(index, layer)| {
            let size = layer.recurrent.rows();
            let feed = match index {
                0 => Feed::Inputs(Columns::import(&layer.input)),
                _ => Feed::Below(Square::import(&layer.input)),
            };
            let (recurrent, bias) = (Square::import(&layer.recurrent), padded(layer.bias.clone()));
            Cell { units: index * size..(index + 1) * size, feed, recurrent, bias }
        });
        Self { cells: cells.collect(), groups: 1, leak, input_scaling: 0.0 }
    }

    /// The weights of each layer. The first input matrix has a column for each of `numbers`, then for each of `hot`.
    pub fn export(&self, numbers: usize, hot: &[Hot]) -> Vec<LayerWeights> {
        let units = self.cells[self.groups - 1].units.end;
        let layer = |(depth, cells): (usize, &[Cell])| {
            let (mut input, mut recurrent, mut bias) = (Vec::new(), Vec::new(), Vec::new());
            for (group, cell) in cells.iter().enumerate() {
                let start = cell.units.start % units;
                let placed = |(row, column, weight)| (start + row, start + column, weight);
                recurrent.extend(cell.recurrent.entries().into_iter().map(placed));
                bias.extend(&cell.bias[..cell.units.len()]);
                match &cell.feed {
                    Feed::Below(matrix) => input.extend(matrix.entries().into_iter().map(placed)),
                    Feed::Inputs(matrix) => {
                        let entries = matrix.entries().into_iter();
                        let entries = entries.map(|(row, column, w)| (start + row, group + column * self.groups, w));
                        input.extend(entries.filter(|entry| entry.1 < numbers));
                        for (index, &hot) in hot.iter().enumerate() {
                            let mut column = vec![0.0; cell.bias.len()];
                            vectorized!(simd => self.add_hot(simd, matrix, group, hot, &mut column));
                            input.extend((0..cell.units.len()).map(|row| (start + row, numbers + index, column[row])));
                        }
                    }
                }
            }
            let columns = if depth == 0 { numbers + hot.len() } else { units };
            let (input, recurrent) = (assemble((units, columns), input), assemble((units, units), recurrent));
            LayerWeights { input, recurrent, bias }
        };
        self.cells.chunks(self.groups).enumerate().map(layer).collect()
    }

    /// The length of the state.
    pub fn width(&self) -> usize {
        self.cells.last().map_or(0, |cell| cell.units.end)
    }

    /// The multiply-adds in one step.
    pub fn work(&self) -> usize {
        let feed = |cell: &Cell| match &cell.feed {
            Feed::Inputs(matrix) => matrix.work(),
            Feed::Below(matrix) => matrix.work(),
        };
        self.cells.iter().map(|cell| feed(cell) + cell.recurrent.work()).sum()
    }

    /// Advances `state` by one row of finite `numbers` and one-hot inputs.
    pub fn step(&self, state: &mut [f32], numbers: &[f32], hot: &[Hot], scratch: &mut Scratch) {
        vectorized!(simd => self.step_with(simd, state, numbers, hot, scratch));
    }

    #[inline(always)]
    fn step_with<S: Simd>(&self, simd: S, state: &mut [f32], numbers: &[f32], hot: &[Hot], scratch: &mut Scratch) {
        let Scratch { sum, operand } = scratch;
        for (index, cell) in self.cells.iter().enumerate() {
            sum.clone_from(&cell.bias);
            match &cell.feed {
                Feed::Inputs(matrix) => {
                    if self.groups == 1 {
                        matrix.add_product(simd, numbers, sum);
                    } else {
                        operand.clear();
                        operand.extend(numbers.iter().skip(index).step_by(self.groups));
                        matrix.add_product(simd, operand, sum);
                    }
                    for &hot in hot {
                        self.add_hot(simd, matrix, index, hot, sum);
                    }
                }
                Feed::Below(matrix) => {
                    matrix.add_product(simd, &state[self.cells[index - self.groups].units.clone()], sum, operand);
                }
            }
            let state = &mut state[cell.units.clone()];
            cell.recurrent.add_product(simd, state, sum, operand);
            for sum in lanes_mut(&mut sum[..state.len().next_multiple_of(LANES)]) {
                tanh(simd, load(simd, sum)).store_array(sum);
            }
            for (x, activation) in state.iter_mut().zip(&*sum) {
                *x = ((1.0 - self.leak) * *x + self.leak * activation + FLOOR) - FLOOR;
            }
        }
    }

    #[inline(always)]
    fn add_hot<S: Simd>(&self, simd: S, matrix: &Columns, own_group: usize, hot: Hot, sum: &mut [f32]) {
        match hot {
            Hot::Column(column) => matrix.add_column(column, sum),
            Hot::Hashed { key, group } if self.groups == 1 || group % self.groups == own_group => {
                add_hashed(simd, sum, self.input_scaling, key);
            }
            Hot::Hashed { .. } => {}
        }
    }
}

fn padded(mut values: Vec<f32>) -> Vec<f32> {
    values.resize(values.len().next_multiple_of(RUN), 0.0);
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYMBOLS: [Hot; 2] = [Hot::Hashed { key: 0x1234_5678_9ABC, group: 0 }, Hot::Hashed { key: 77, group: 1 }];

    fn settings(units: usize, layers: usize, groups: usize, density: f64) -> Settings {
        let (leak, spectral_radius, input_scaling, layer_scaling, bias) = (0.7, 0.9, 0.8, 0.9, 0.3);
        Settings { units, layers, groups, density, leak, spectral_radius, input_scaling, layer_scaling, bias }
    }

    /// Three numbers and one of two symbols.
    fn rows() -> Vec<([f32; 3], usize)> {
        let mut random = Random::new(3);
        (0..30).map(|_| (std::array::from_fn(|_| random.signed()), random.below(2))).collect()
    }

    fn run(reservoir: &Reservoir, symbols: [Hot; 2]) -> Vec<f32> {
        let (mut state, mut scratch) = (vec![0.0; reservoir.width()], Scratch::default());
        let step = |(numbers, symbol): ([f32; 3], usize)| {
            reservoir.step(&mut state, &numbers, &[symbols[symbol]], &mut scratch);
            state.clone()
        };
        rows().into_iter().flat_map(step).collect()
    }

    /// The equations as they are written, in double precision, with the product of sprs.
    fn reference(layers: &[LayerWeights], leak: f64) -> Vec<f64> {
        let mut states: Vec<Vec<f64>> = layers.iter().map(|layer| vec![0.0; layer.bias.len()]).collect();
        let mut outputs = Vec::new();
        for (numbers, symbol) in rows() {
            let mut u: Vec<f64> = numbers.map(f64::from).into_iter().chain([0.0, 0.0]).collect();
            u[3 + symbol] = 1.0;
            for (layer, x) in layers.iter().zip(&mut states) {
                let mut sum: Vec<f64> = layer.bias.iter().map(|&b| f64::from(b)).collect();
                for (matrix, vector) in [(&layer.input, &u), (&layer.recurrent, x)] {
                    sprs::prod::mul_acc_mat_vec_csr(matrix.map(|&w| f64::from(w)).view(), &vector[..], &mut sum[..]);
                }
                x.iter_mut().zip(sum).for_each(|(x, sum)| *x = (1.0 - leak) * *x + leak * sum.tanh());
                u = x.clone();
                outputs.extend(&u);
            }
        }
        outputs
    }

    #[test]
    fn every_layout_follows_the_equations_at_every_simd_level() {
        let shapes = [(1, 1, 1, 1.0), (5, 1, 1, 0.02), (37, 3, 1, 0.1), (64, 1, 1, 0.5), (65, 2, 2, 1.0)];
        for (units, layers, groups, density) in shapes.into_iter().chain([(203, 2, 4, 0.1), (1000, 1, 1, 0.1)]) {
            let generated = Reservoir::new(&settings(units, layers, groups, density), 3, 1);
            let weights = generated.export(3, &SYMBOLS);
            let (imported, expected) = (Reservoir::import(&weights, 0.7), reference(&weights, 0.7));
            for (reservoir, symbols) in [(&generated, SYMBOLS), (&imported, [Hot::Column(3), Hot::Column(4)])] {
                let states = at_every_level(|| run(reservoir, symbols));
                assert_eq!(states.len(), expected.len());
                let worst = states.iter().zip(&expected).map(|(&a, b)| (f64::from(a) - b).abs()).fold(0.0, f64::max);
                assert!(worst < 1e-5 && states.iter().all(|x| x.is_finite()), "{units} units: off by {worst}");
            }
            assert_eq!(imported.export(3, &[Hot::Column(3), Hot::Column(4)])[0].recurrent, weights[0].recurrent);
        }
    }

    #[test]
    fn each_row_has_the_density_that_was_asked_for() {
        let weights = Reservoir::new(&settings(250, 1, 1, 0.1), 1, 1).export(1, &[]);
        assert!(weights[0].recurrent.outer_iterator().all(|row| row.nnz() == 25));
    }

    #[test]
    fn a_group_sees_only_its_own_input() {
        let reservoir = Reservoir::new(&Settings { bias: 0.0, ..settings(30, 1, 3, 0.5) }, 3, 1);
        let (mut state, mut scratch) = (vec![0.0; 30], Scratch::default());
        (0..5).for_each(|_| reservoir.step(&mut state, &[0.0, 1.0, 0.0], &[], &mut scratch));
        assert!(state.iter().enumerate().all(|(unit, &x)| (x != 0.0) == (10..20).contains(&unit)));
    }
}
