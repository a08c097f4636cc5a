//! What the runtime adds to calling the models in a plain loop, what a second thread gains, and what a push costs.
//!
//! Each figure is the best of several alternating runs, because a busy machine only ever adds time.

use resflow::{Field, Pipeline, Type};
use resflow_models::example::{Features, Task, padded};
use resflow_models::fimtdd::{LeafModel, Settings, Tree, Visit};
use resflow_models::friedman;
use resflow_models::random::{Random, derive};
use resflow_models::reservoir::{self, Hot, Reservoir, Scratch};
use std::hint::black_box;
use std::time::Instant;

const RUNS: usize = 15;

fn compare(name: &str, rows: usize, (first, a): (&str, &dyn Fn() -> f64), (second, b): (&str, &dyn Fn() -> f64)) {
    let (a, b) = (0..RUNS).fold((f64::MAX, f64::MAX), |best, _| (best.0.min(a()), best.1.min(b())));
    let [a, b] = [a, b].map(|seconds| seconds * 1e6 / rows as f64);
    println!("{name}: {first} {a:.3} µs a row, {second} {b:.3}, ratio {:.3}", a / b);
}

fn streaming(pipeline: Pipeline) -> impl Fn() -> f64 {
    move || pipeline.run().expect("the pipeline is sound").seconds
}

fn default_tree(values: usize) -> Settings {
    Settings {
        task: Task::Regression,
        width: padded(values),
        symbols: 0,
        leaf: LeafModel::Adaptive,
        grace_period: 200,
        delta: 1e-7,
        tie_threshold: 0.1,
        max_depth: 64,
        drift_detection: true,
        memory: 32_000_000,
    }
}

/// Tests and trains a tree on the rows that `draw` fills in, as a user of the models alone would.
fn plain_tree(settings: &Settings, rows: usize, mut draw: impl FnMut(&mut [f32]) -> f64) -> f64 {
    let (mut tree, mut visit, mut values) = (Tree::new(settings), Visit::default(), vec![0.0; settings.width]);
    let (start, mut error) = (Instant::now(), 0.0);
    for _ in 0..rows {
        let label = draw(&mut values);
        let features = Features { values: &values, symbols: &[] };
        error += (tree.predict(settings, features, &mut visit)[0] - label).abs();
        tree.learn(settings, features, label, &mut visit);
    }
    black_box(error);
    start.elapsed().as_secs_f64()
}

fn friedman_tree() {
    const ROWS: usize = 200_000;
    let plain = || {
        let (mut random, mut features) = (Random::new(derive(1, "data")), [0.0; 10]);
        plain_tree(&default_tree(10), ROWS, |values| {
            let label = friedman::draw(&mut random, &mut features, false, 1.0);
            values.iter_mut().zip(features).for_each(|(value, feature)| *value = feature as f32);
            label
        })
    };
    let pipeline = Pipeline::from_file("pipelines/friedman.toml").expect("it is shipped").threads(1);
    compare("fimtdd on Friedman", ROWS, ("pipeline", &streaming(pipeline)), ("plain loop", &plain));
}

fn echo_state_tree() {
    const ROWS: usize = 10_000;
    let (spectral_radius, input_scaling) = (0.3, 2.0);
    let settings = reservoir::Settings {
        units: 1000,
        layers: 1,
        groups: 1,
        density: 0.1,
        leak: 1.0,
        spectral_radius,
        input_scaling,
        layer_scaling: 1.0,
        bias: 0.0,
    };
    let seed = derive(1, "guess/state");
    let (layer, keys) = (
        Reservoir::new(&settings, 0, seed),
        ["0", "1", "2", "3"].map(|symbol| derive(derive(seed, "symbols 0"), symbol)),
    );
    let tree = Settings {
        leaf: LeafModel::Nearest,
        grace_period: 20,
        tie_threshold: 1.0,
        memory: 128_000_000,
        ..default_tree(1000)
    };
    let plain = || {
        let (mut random, mut scratch, mut seen, mut row) =
            (Random::new(derive(1, "symbol")), Scratch::default(), [None; 4], 0.0);
        plain_tree(&tree, ROWS, |values| {
            let symbol = random.below(4);
            layer.step(&mut values[..1000], &[], &[Hot::Hashed { key: keys[symbol], group: 0 }], &mut scratch);
            row += 1.0;
            seen[symbol].replace(row).map_or(0.0, |last| row - last)
        })
    };
    let pipeline = Pipeline::from_file("pipelines/last-index-of.toml")
        .expect("it is shipped")
        .set("guess.groups", false)
        .threads(1);
    compare("esht on lastIndexOf", ROWS, ("pipeline", &streaming(pipeline)), ("plain loop", &plain));
}

fn two_equal_stages() {
    let pipeline = Pipeline::from_text(
        r#"
        nodes.symbol = { type = "random_symbols", rows = 30000 }
        nodes.first = { type = "reservoir", input = "symbol", units = 1000 }
        nodes.second = { type = "reservoir", input = "symbol", units = 1000 }
        "#,
    );
    compare(
        "two reservoirs",
        30_000,
        ("one thread", &streaming(pipeline.clone().threads(1))),
        ("two", &streaming(pipeline.threads(2))),
    );
}

/// The same rows, pushed by a program in pieces of each size, beside a run that has them all in memory.
fn pushed_rows() {
    const ROWS: usize = 100_000;
    let source = Pipeline::from_text("nodes.data.type = 'friedman'").set("data.rows", ROWS).collect("data.*");
    let columns = source.run().expect("the pipeline is sound").collected;
    let fields = || columns.keys().map(|name| Field::new(name, Type::Number));
    let nodes =
        [("fimtdd", "type = 'fimtdd', target = 'data.y'"), ("reservoir of 37 units", "type = 'reservoir', units = 37")];
    for (name, keys) in nodes {
        let pipeline =
            Pipeline::from_text(&format!("nodes.it = {{ input = 'data.*', {keys} }}")).collect("it").threads(1);
        let given = pipeline.clone().input("data", fields().zip(columns.values().cloned()));
        let whole = streaming(given.expect("the columns are alike"));
        for piece in [1, 10, 100] {
            let pushed = || {
                let mut session = pipeline.clone().feed("data", fields()).start().expect("the pipeline is sound");
                let start = Instant::now();
                for first in (0..ROWS).step_by(piece) {
                    let rows = columns.values().map(|column| column.numbers()[first..first + piece].to_vec().into());
                    black_box(session.push("data", rows).expect("the rows are sound"));
                }
                start.elapsed().as_secs_f64()
            };
            compare(name, ROWS, (&format!("pushes of {piece}"), &pushed), ("in memory", &whole));
        }
    }
}

fn main() {
    friedman_tree();
    echo_state_tree();
    two_equal_stages();
    pushed_rows();
}
