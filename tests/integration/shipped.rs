//! The shipped pipelines: their exact output, and the figures that the docs give for them.

use crate::support::*;
use resflow::Pipeline;

/// Each score's measures, and a hash of every prediction.
pub fn pin(name: &str, pipeline: Pipeline, columns: &[&str]) {
    let summary = columns.iter().fold(pipeline, |pipeline, column| pipeline.collect(column)).run().unwrap();
    let mut text = format!("rows {}\n", summary.rows);
    for (node, score) in &summary.scores {
        text += &format!("{node} {:?}\n", score.overall.metrics);
    }
    for (column, values) in &summary.collected {
        let start = texts(&values.slice(0..values.len().min(12)));
        text += &format!("{column} {start}… {:016x}\n", xxhash_rust::xxh3::xxh3_64(texts(values).as_bytes()));
    }
    insta::assert_snapshot!(name, text);
}

#[test]
fn outputs_are_pinned() {
    for name in ["counter", "own-function", "last-index-of", "composed-last-index-of", "friedman"] {
        pin(name, shipped(name), &["guess"]);
    }
    pin("classify-trees", shipped("classify-trees"), &["guess"]);
    pin("lorenz", shipped("lorenz").set("out", "/dev/null"), &["beyond"]);
    pin("email-filter", shipped("email-filter"), &["fimtdd", "nn", "esn", "esht"]);
}

#[test]
fn a_counter_is_trained_once_and_reused() {
    let folder = Folder::with(&[]);
    folder.run("new counter-reuse").ok();
    folder.run("run counter-train.toml").ok();
    let counted = folder.run("run counter-reuse.toml").ok();
    let lengths: String = counted.lines().skip(1).filter_map(|line| line.chars().last()).collect();
    assert_eq!(lengths, "101234501234501230123456012345012345670");
    insta::assert_snapshot!("counter-reuse", counted);
}

#[test]
fn the_snapshots_beside_them_hold() {
    let outcome = Folder::with(&[]).run(&format!("test {}", root("pipelines").display()));
    assert!(outcome.code == 0 && outcome.err.contains(" 0 failed"), "{}", outcome.err);
}

#[test]
fn new_offers_each_of_them() {
    let listed = Folder::with(&[]).run("new").ok();
    for path in std::fs::read_dir(root("pipelines")).unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|ending| ending == "toml") {
            let (name, folder) = (path.file_stem().unwrap().to_str().unwrap(), Folder::with(&[]));
            assert!(listed.contains(&format!("  {name} ")), "{name}");
            folder.run(&format!("new {name}")).ok();
            let checked = folder.run(&format!("check {name}.toml"));
            assert!(
                checked.code == 0 || checked.err.contains("--set") || checked.err.contains("cannot load"),
                "{}",
                checked.err
            );
        }
    }
}

fn accuracy(name: &str, settings: &[(&str, &str)], seeds: u64) -> f64 {
    let pipeline = settings.iter().fold(shipped(name).threads(1), |pipeline, (key, value)| pipeline.set(key, value));
    median((1..=seeds).map(|seed| metric(&pipeline.clone().seed(seed).run().unwrap(), "guess", "accuracy")))
}

#[test]
fn the_papers_functions_are_learned() {
    for option in ["1", "2"] {
        assert!(accuracy("counter", &[("option", option), ("rows", "200")], 10) >= 0.95);
        assert!(accuracy("counter", &[("option", option)], 10) >= 0.985);
    }
    assert!(accuracy("last-index-of", &[("alphabet", "2"), ("rows", "1000")], 10) >= 0.97);
    assert!(accuracy("last-index-of", &[("alphabet", "3"), ("rows", "1000")], 10) >= 0.80);
    assert!(accuracy("last-index-of", &[("distribution", "bell")], 3) >= 0.85);
    assert!(accuracy("last-index-of", &[], 3) >= 0.78);
}

#[test]
fn addresses_are_learned_within_two_blocks() {
    let summary = shipped("email-filter").collect("esht").collect("length").run().unwrap();
    let (guesses, lengths) = (summary.collected["esht"].numbers(), summary.collected["length"].numbers());
    assert_eq!((lengths.len(), metric(&summary, "zero", "errors")), (8 * 514, 88.0));
    assert!(metric(&summary, "esht", "errors") <= 14.0 && guesses[2 * 514..] == lengths[2 * 514..]);
}

#[test]
fn other_functions_are_learned_with_the_defaults() {
    for (formula, alphabet) in
        [("sum(symbol[-4..0]) % 2", "2"), ("max(symbol[-2..0])", "4"), ("join(symbol, symbol[-2])", "3")]
    {
        assert!(accuracy("own-function", &[("formula", formula), ("alphabet", alphabet)], 3) >= 0.95, "{formula}");
    }
}

#[test]
fn noise_costs_little_more_than_the_mean() {
    for formula in ["normal()", "random() < 0.3", "floor(6 * random())", "exp(2 * normal())"] {
        let summary = shipped("own-function").set("formula", formula).run().unwrap();
        assert!(metric(&summary, "guess", "rmse") < 1.1 * baseline(&summary, "guess", "mean", "rmse"), "{formula}");
    }
}

#[test]
fn the_tree_recovers_from_drift_sooner_with_detection() {
    const WINDOW: usize = 2000;
    let recovery = |seed, detection: bool| {
        let pipeline = shipped("friedman").seed(seed).set("drift", "abrupt").set("guess.drift_detection", detection);
        let rows = pipeline.collect("guess").collect("data.y").run().unwrap().collected;
        let errors: Vec<_> =
            rows["guess"].numbers().iter().zip(rows["y"].numbers()).map(|(a, b)| (a - b).abs()).collect();
        let windows: Vec<f64> = errors.chunks(WINDOW).map(|window| window.iter().sum()).collect();
        let (before, after) = windows.split_at(windows.len() / 2);
        after
            .iter()
            .position(|&error| error < 1.15 * before[before.len() - 1])
            .map_or(f64::INFINITY, |index| index as f64)
    };
    let [with, without] = [true, false].map(|detection| median((1..=3).map(|seed| recovery(seed, detection))));
    assert!(with < without, "{with} and {without}");
}
