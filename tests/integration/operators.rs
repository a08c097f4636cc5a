//! What each operator computes.

use crate::support::*;
use resflow::Pipeline;

fn apply(keys: &str, input: impl Into<resflow::Column>) -> Vec<String> {
    let summary = push(&format!("nodes.it = {{ input = 'data', {keys} }}"), vec![("x", input.into())], "it");
    summary.collected.values().map(texts).collect()
}

#[test]
fn label_generators() {
    let bits = || vec!["1", "1", "0", "0", "1", "", "1", "1", "0"];
    assert_eq!(apply("type = 'counter'", bits()), ["1|2|0|0|1||2|3|0"]);
    assert_eq!(apply("type = 'counter', option = 2", bits()), ["0|0|2|0|0||0|0|3"]);
    assert_eq!(apply("type = 'last_index_of'", bits()), ["0|1|0|1|3||2|1|5"]);
}

#[test]
fn lag_looks_back() {
    assert_eq!(apply("type = 'lag', steps = [1, 3]", vec![1.0, 2.0, 3.0, 4.0, 5.0]), ["|1|2|3|4", "|||1|2"]);
}

#[test]
fn scale_stays_bounded_when_a_flat_column_steps() {
    let scaled = apply("type = 'scale'", [vec![3.0; 1000], vec![1e6, f64::NAN]].concat());
    assert!(scaled[0].starts_with("0|0|") && scaled[0].ends_with("|0|5|"));
    assert_eq!(apply("type = 'scale'", vec![1e9, 1e9 + 2.0]), ["0|1"]);
}

#[test]
fn map_symbols_collapses_runs() {
    let keys = "type = 'map_symbols', map = { x = '[a-z]+', '.' = '\\.' }, other = '_', collapse = '.'";
    assert_eq!(apply(keys, vec!["ab", "c", ".", ".", "7", "a7", "."]), ["x|x|.|_|_|."]);
}

#[test]
fn bell_shaped_symbols_favour_the_middle() {
    let text = "nodes.s = { type = 'random_symbols', alphabet = 4, rows = 20000, distribution = 'bell' }";
    let rows = Pipeline::from_text(text).collect("s").run().unwrap().collected;
    // The outer symbols lie beyond 1.5 standard deviations.
    for (symbol, share) in [("0", 0.0668), ("1", 0.4332), ("2", 0.4332), ("3", 0.0668)] {
        assert!(
            (rows["s"].symbols().iter().filter(|drawn| *drawn == symbol).count() as f64 / 2e4 - share).abs() < 0.01
        );
    }
}

#[test]
fn gradual_drift_mixes_the_two_functions() {
    let text = "nodes.d = { type = 'friedman', rows = 3000, noise = 0, drift = 'gradual', drift_at = 1000, drift_rows = 1000 }
        nodes.new = { type = 'expr', formula = 'abs(10 * sin(pi() * d.x4 * d.x5) + 20 * (d.x2 - 0.5)^2 + 10 * d.x1 + 5 * d.x3 - d.y) < 1e-9' }";
    let rows = Pipeline::from_text(text).collect("new").run().unwrap().collected;
    let shares: Vec<_> =
        rows["new"].numbers().chunks(500).map(|part| (part.iter().sum::<f64>() / 125.0).round()).collect();
    assert_eq!(shares, [0.0, 0.0, 1.0, 3.0, 4.0, 4.0]);
}

#[test]
fn a_reservoir_agrees_with_reservoirpy_on_its_weights() {
    let text = "nodes.u = { type = 'read', path = 'fixtures/reservoirpy/inputs.csv' }
        nodes.state = { type = 'reservoir', input = 'u.*', units = 21, leak = 0.6, import = 'fixtures/reservoirpy' }";
    let rows = Pipeline::from_text(text).collect("state").run().unwrap().collected;
    let expected: Vec<f32> = include_str!("../../fixtures/reservoirpy/states.csv")
        .trim()
        .split([',', '\n'])
        .map(|x| x.parse().unwrap())
        .collect();
    assert_eq!(rows["state"].vectors().values.len(), expected.len());
    assert!(rows["state"].vectors().values.iter().zip(expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-5));
}

#[test]
fn exported_weights_import_to_the_same_states() {
    let folder = Folder::with(&[]);
    let text = "nodes.s = { type = 'random_symbols', alphabet = 3, rows = 50 }
        nodes.n = { type = 'counter', input = 's' }
        nodes.state = { type = 'reservoir', input = ['s', 'n'], units = 70, layers = 2, groups = true, bias = 0.2 }";
    let pipeline = |key| Pipeline::from_text(text).set(key, folder.path("weights").display()).collect("state");
    let [drawn, imported] = ["state.export", "state.import"].map(|key| pipeline(key).run().unwrap().collected);
    assert!(
        drawn["state"]
            .vectors()
            .values
            .iter()
            .zip(&imported["state"].vectors().values)
            .all(|(a, b)| (a - b).abs() < 1e-5)
    );

    let banner = "%%MatrixMarket matrix coordinate real general\n";
    for (rest, cause) in [
        ("", "size is missing"),
        ("70 70 99999999999\n", "declares"),
        ("70 70 1\n71 1 0.5\n", "outside"),
        ("7 7 0\n", "units = 7"),
    ] {
        folder.write("weights/W.mtx", format!("{banner}{rest}"));
        assert!(pipeline("state.import").run().unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn a_symbols_weights_do_not_depend_on_the_order_of_arrival() {
    let states =
        |symbols| apply("type = 'reservoir', units = 5, density = 0.02, spectral_radius = 0", symbols).remove(0);
    let (first, second) = (states(vec!["a", "b"]), states(vec!["b", "never seen", "a"]));
    assert!(first.split('|').next() == second.split('|').next_back() && !first.contains("null"));
    assert_ne!(first.split('|').next(), second.split('|').next());
}

#[test]
fn scalar_symbols_enter_as_their_place_in_the_alphabet() {
    let keys = "type = 'reservoir', units = 9";
    assert_eq!(
        apply(&format!("{keys}, symbols = 'scalar', alphabet = ['a', 'b', 'c']"), vec!["c", "a", "b"]),
        apply(keys, vec![2.0, 0.0, 1.0])
    );
}

#[test]
fn adding_a_node_changes_no_other() {
    let with = |extra: &str| {
        let text = format!(
            "{extra}\nnodes.s.type = 'random_symbols'\nnodes.state = {{ type = 'reservoir', input = 's', units = 8 }}"
        );
        texts(&Pipeline::from_text(&text).collect("state").run().unwrap().collected["state"])
    };
    assert_eq!(with(""), with("nodes.a.type = 'friedman'\nnodes.b = { type = 'reservoir', input = 's' }"));
}

#[test]
fn several_targets_are_scored_one_by_one() {
    let text = "nodes.data = { type = 'read', path = 'fixtures/pumps.csv' }
        nodes.guess = { type = 'fimtdd', input = 'data.*', target = ['data.pressure', 'data.mode'] }";
    let summary = Pipeline::from_text(text).collect("guess.*").run().unwrap();
    assert!(
        summary.scores.keys().eq(["guess.pressure", "guess.mode"])
            && summary.collected.keys().eq(["pressure", "mode", "class_scores_mode"])
    );
}
