use super::*;
use crate::forest::Packer;
use crate::matrix::assemble;
use crate::random::Random;
use crate::reservoir::{self, Hot, LayerWeights, Reservoir};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const LABELS: [&str; 3] = ["a", "b", "c"];

fn model(units: usize, layers: usize, ordered: bool, pooling: Pooling, projection: usize) -> DeepTesn {
    let (input_scaling, vocabulary, layer_scaling, seed) = (2.0, 3, 1.5, 7);
    Settings { units, layers, input_scaling, vocabulary, layer_scaling, ordered, pooling, projection, seed }.into()
}

/// The root is the last node. With `mirrored`, the same tree has all its children in reverse.
fn random_tree(seed: u64, nodes: usize, mirrored: bool) -> Forest {
    let (mut random, mut forest, mut free) = (Random::new(seed), Forest::default(), Vec::new());
    for node in 0..nodes {
        let count = if node + 1 == nodes { free.len() } else { random.below(4).min(free.len()) };
        let mut children = free.split_off(free.len() - count);
        if mirrored {
            children.reverse();
        }
        let length = (random.below(4) == 0).then(|| ("length".into(), 3.0 * random.signed()));
        free.push(forest.add(LABELS[random.below(3)].into(), children, length));
    }
    forest
}

fn encode(model: &DeepTesn, trees: &[Forest], radius: f32) -> Vec<f32> {
    let mut packer = Packer::new(model.settings.ordered);
    let mut roots: Vec<_> = trees.iter().map(|tree| packer.add(tree, tree.len() as u32 - 1)).collect();
    let packed = packer.finish(&mut roots);
    model.project(model.pool(&packed, &roots, radius, &mut Scratch::default()), 1.0)
}

fn hashed(model: &DeepTesn, key: u64) -> Vec<f32> {
    let mut weights = vec![0.0; padded(model.settings.units)];
    vectorized!(simd => add_hashed(simd, &mut weights, model.label_scale, key));
    weights[..model.settings.units].to_vec()
}

fn add_product(matrix: &Columns, factor: f64, x: &[f64], sum: &mut [f64]) {
    matrix.entries().into_iter().for_each(|(row, column, w)| sum[row] += factor * f64::from(w) * x[column]);
}

/// Equations 3 and 4 as they are written. An absent child of a leaf has the state `initial`.
struct Plain<'a> {
    model: &'a DeepTesn,
    radius: f64,
    initial: f64,
}

impl Plain<'_> {
    /// A node's state in each layer. All states of its subtree are added to `total`.
    fn states(&self, tree: &Forest, node: u32, total: &mut [f64]) -> Vec<Vec<f64>> {
        let (model, units) = (self.model, self.model.settings.units);
        let mut children: Vec<_> = tree.children(node).iter().map(|&child| self.states(tree, child, total)).collect();
        children.extend(children.is_empty().then(|| vec![vec![self.initial; units]; model.layers.len()]));
        let mut states: Vec<Vec<f64>> = Vec::new();
        for (depth, layer) in model.layers.iter().enumerate() {
            let mut sum: Vec<f64> = layer.bias[..units].iter().map(|&b| b.into()).collect();
            if let Some((feed, _)) = &layer.feed {
                add_product(feed, 1.0, &states[depth - 1], &mut sum);
            } else {
                let attributes = tree.attributes(node).iter().map(|(name, x)| (model.attribute_key(name), x.asinh()));
                for (key, u) in attributes.chain([(model.label_key(tree.label(node)), 1.0)]) {
                    sum.iter_mut().zip(hashed(model, key)).for_each(|(sum, w)| *sum += f64::from(w * u));
                }
            }
            for (position, child) in children.iter().enumerate() {
                let mut signs = vec![0.0; padded(units)];
                vectorized!(simd => model.draw_signs(simd, position * usize::from(model.settings.ordered), &mut signs));
                let x: Vec<f64> = child[depth].iter().zip(signs).map(|(&x, s)| if s < 0.0 { -x } else { x }).collect();
                add_product(&layer.recursive, self.radius, &x, &mut sum);
            }
            states.push(sum.into_iter().map(f64::tanh).collect());
        }
        total.iter_mut().zip(states.concat()).for_each(|(total, x)| *total += x);
        states
    }

    fn encode(&self, tree: &Forest) -> Vec<f64> {
        let mut total = vec![0.0; self.model.state_width()];
        let root = self.states(tree, tree.len() as u32 - 1, &mut total).concat();
        let pooled = match self.model.settings.pooling {
            Pooling::Sum => total,
            Pooling::Mean => total.iter().map(|x| x / tree.len() as f64).collect(),
            Pooling::Root => root,
        };
        let mut features = vec![0.0; self.model.settings.projection];
        add_product(&self.model.projection, 1.0, &pooled, &mut features);
        if features.is_empty() { pooled } else { features.into_iter().map(f64::tanh).collect() }
    }
}

fn distance(a: &[f32], b: impl IntoIterator<Item = f64>) -> f64 {
    a.iter().zip(b).map(|(&a, b)| (f64::from(a) - b).abs()).fold(0.0, f64::max)
}

fn chain(labels: &[usize]) -> Forest {
    let mut forest = Forest::default();
    labels.iter().fold(None, |child, &label| Some(forest.add(LABELS[label].into(), child, [])));
    forest
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn states_follow_the_equations(seed: u64, nodes in 1..30_usize, units in 1..70_usize, layers in 1..4_usize, ordered: bool) {
        let tree = [random_tree(seed, nodes, false)];
        for (pooling, projection) in [(Pooling::Root, 0), (Pooling::Mean, 0), (Pooling::Sum, 2 * units * layers)] {
            let model = model(units, layers, ordered, pooling, projection);
            let expected = Plain { model: &model, radius: 0.5, initial: 0.0 }.encode(&tree[0]);
            let features = at_every_level(|| encode(&model, &tree, 0.5));
            prop_assert!(features.len() == expected.len() && distance(&features, expected) < 1e-5);
        }
    }

    #[test]
    fn a_chain_is_a_stacked_reservoir(labels in prop::collection::vec(0..3_usize, 1..40), ordered: bool) {
        let model = model(37, 3, ordered, Pooling::Root, 0);
        let by_label = LABELS.iter().enumerate().flat_map(|(column, label)| {
            hashed(&model, model.label_key(label)).into_iter().enumerate().map(move |(row, w)| (row, column, w))
        });
        let weights = |layer: &Layer| LayerWeights {
            input: match &layer.feed {
                Some((feed, _)) => assemble((37, 37), feed.entries()),
                None => assemble((37, 3), by_label.clone()),
            },
            recurrent: assemble((37, 37), layer.recursive.entries()).map(|w| 0.8 * w),
            bias: layer.bias[..37].to_vec(),
        };
        let stack = Reservoir::import(&model.layers.iter().map(weights).collect::<Vec<_>>(), 1.0);
        let (mut state, mut scratch) = (vec![0.0; 3 * 37], reservoir::Scratch::default());
        labels.iter().for_each(|&label| stack.step(&mut state, &[], &[Hot::Column(label)], &mut scratch));
        prop_assert!(distance(&encode(&model, &[chain(&labels)], 0.8), state.into_iter().map(f64::from)) < 1e-5);
    }

    #[test]
    fn order_counts_only_where_it_is_asked_to(seed: u64) {
        for ordered in [false, true] {
            let model = model(20, 2, ordered, Pooling::Sum, 30);
            let [plain, mirrored] = [false, true].map(|mirrored| encode(&model, &[random_tree(seed, 25, mirrored)], 0.7));
            prop_assert_eq!(plain != mirrored, ordered);
        }
    }

    #[test]
    fn a_tree_does_not_depend_on_its_batch(seed in 0..1000_u64, ordered: bool) {
        let model = model(33, 2, ordered, Pooling::Sum, 50);
        let trees: Vec<_> = (0..20).map(|tree| random_tree(seed + tree, 3 + tree as usize, false)).collect();
        let alone: Vec<_> = trees.chunks(1).flat_map(|tree| encode(&model, tree, 1.2)).collect();
        prop_assert_eq!(encode(&model, &trees, 1.2), alone);
    }

    #[test]
    fn the_initial_state_washes_out_at_the_rate_of_sigma(labels in prop::collection::vec(0..3_usize, 1..25)) {
        let model = model(20, 3, false, Pooling::Root, 0);
        let (radius, tree) = (0.6 / model.contraction(1.0, 1), chain(&labels));
        let from_ones = Plain { model: &model, radius, initial: 1.0 }.encode(&tree);
        let gap = distance(&encode(&model, &[tree], radius as f32), from_ones);
        prop_assert!(gap < 20_f64.sqrt() * 0.6_f64.powi(labels.len() as i32) + 1e-6 && (labels.len() > 1 || gap > 0.01));
    }
}

#[test]
fn matrices_have_the_norms_and_radii_that_were_asked_for() {
    let model = model(130, 2, false, Pooling::Sum, 520);
    let dense = |matrix: &Columns, bias: &[f32]| {
        let mut dense = faer::Mat::<f64>::zeros(matrix.shape().0, matrix.shape().1 + usize::from(!bias.is_empty()));
        let bias = bias.iter().enumerate().map(|(row, &b)| (row, matrix.shape().1, b));
        matrix.entries().into_iter().chain(bias).for_each(|(row, column, w)| dense[(row, column)] = w.into());
        dense
    };
    let (layer, norm) = (&model.layers[1], |dense: faer::Mat<f64>| dense.singular_values().unwrap()[0]);
    let eigenvalues = dense(&layer.recursive, &[]).eigenvalues().unwrap();
    for (found, expected) in [
        (eigenvalues.iter().map(|value| value.norm()).fold(0.0, f64::max), 1.0),
        (norm(dense(&layer.recursive, &[])), layer.recursive_norm),
        (norm(dense(&layer.feed.as_ref().unwrap().0, &layer.bias[..130])), 1.5),
        (norm(dense(&model.projection, &[])), 1.0),
    ] {
        assert!((found / expected - 1.0).abs() < 2e-5, "{found} and {expected}");
    }
    assert!((Columns::uniform(1500, 700, 3).norm() / Columns::usual_norm(1500, 700) - 1.0).abs() < 0.01);
}
