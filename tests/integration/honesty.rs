//! Scores mean what they say, and labels cannot leak.

use crate::support::*;
use resflow::{Column, Pipeline};

const NAN: f64 = f64::NAN;

#[test]
fn no_learner_beats_the_mean_on_noise() {
    for learner in learners() {
        let text = format!(
            "nodes.data = {{ type = 'friedman', rows = 10000 }}
             nodes.noise = {{ type = 'expr', input = 'data.y', formula = 'normal()' }}
             nodes.guess = {{ type = '{learner}', input = ['data.x1', 'data.x2', 'data.x3'], target = 'noise' }}"
        );
        let summary = Pipeline::from_text(&text).run().unwrap();
        let ratio = metric(&summary, "guess", "rmse") / baseline(&summary, "guess", "mean", "rmse");
        assert!((0.998..1.15).contains(&ratio), "{learner}: {ratio}");
    }
}

#[test]
fn every_learner_copes_with_large_offsets_and_wild_values() {
    let x: Vec<f64> = (0..3000).map(|row| 1e9 + f64::from(row * 7919 % 1000) / 1000.0).collect();
    let y: Vec<f64> = x.iter().map(|x| 1e9 + 2.0 * (x - 1e9)).collect();
    let mut wild: Vec<f64> = (0..3000).map(|row| f64::from(row % 7)).collect();
    (wild[0], wild[100], wild[200], wild[300]) = (1e300, f64::INFINITY, NAN, -1e12);
    for learner in learners() {
        let text = format!("nodes.guess = {{ type = '{learner}', input = 'data.*', target = 'data.y' }}");
        let summary =
            push(&text, vec![("x", x.clone().into()), ("wild", wild.clone().into()), ("y", y.clone().into())], "guess");
        assert!(summary.collected["guess"].numbers()[1..].iter().all(|guess| guess.is_finite()), "{learner}");
        assert!(
            summary.scores["guess"].window.metrics["mae"] < 0.05,
            "{learner}: {:?}",
            summary.scores["guess"].window
        );
    }
}

#[test]
fn a_wildcard_never_takes_the_target_wherever_it_stands() {
    for header in ["y,a,b", "a,y,b", "a,b,y"] {
        let pipeline = "nodes.data = { type = 'read', path = 'data.csv' }
            nodes.scaled = { type = 'scale', input = 'data.*' }
            nodes.before = { type = 'lag', input = 'data.*' }
            nodes.high = { type = 'expr', formula = 'data.y > 2' }
            nodes.guess = { type = 'fimtdd', input = ['scaled', 'before'], target = 'high' }";
        let explained =
            Folder::with(&[("p.toml", pipeline), ("data.csv", &format!("{header}\n1,2,3\n"))]).run("check p.toml").ok();
        assert!(
            explained.contains("scaled: scale of data.a, data.b\n") && explained.contains("data.y (lag 1)"),
            "{explained}"
        );
    }
}

#[test]
fn leaks_are_found_through_formulas_and_filters() {
    let plan = |nodes: &str| {
        Pipeline::from_text(&format!("nodes.data.type = 'friedman'\n{nodes}"))
            .plan()
            .map(drop)
            .map_err(|error| error.to_string())
    };
    let learner = "nodes.guess = { type = 'fimtdd', input = 'feature', target = 'data.y' }";
    assert!(plan(&format!("nodes.feature = {{ type = 'expr', formula = 'mean(data.y[-3..-1])' }}\n{learner}")).is_ok());
    assert!(
        plan(&format!("nodes.feature = {{ type = 'perceptron', input = 'data.*', target = 'data.y' }}\n{learner}"))
            .is_ok()
    );
    for leaking in [
        &format!("nodes.feature = {{ type = 'expr', formula = 'mean(data.y[-3..0])' }}\n{learner}"),
        "nodes.guess = { type = 'expr', formula = 'data.y + 0', target = 'data.y' }",
        "nodes.twice = { type = 'expr', formula = '2 * data.y' }
         nodes.kept = { type = 'filter', input = ['twice', 'data.y'], formula = 'data.x1 > 0.5' }
         nodes.guess = { type = 'fimtdd', input = 'kept.twice', target = 'kept.y' }",
    ] {
        assert!(plan(leaking).unwrap_err().contains("would leak"), "{leaking}");
    }
}

const GIVEN: &str = "nodes.guess = { type = 'expr', formula = 'data.said', target = 'data.y', window = 3 }";

#[test]
fn number_scores_equal_those_worked_by_hand() {
    let (y, said) = (vec![2.0, 4.0, NAN, 6.0, 1.0, 1.0], vec![2.0, 4.25, 9.0, NAN, 4.0, 0.5]);
    let summary = push(GIVEN, vec![("y", y.into()), ("said", said.into())], "guess");
    let score = &summary.scores["guess"];
    assert_eq!((score.overall.count, score.skipped, score.window.count), (4, 2, 3));
    assert_eq!(
        score.overall.metrics.values().copied().collect::<Vec<_>>(),
        [3.75 / 4.0, (9.3125_f64 / 4.0).sqrt(), 0.5, 2.0, 3.5]
    );
    assert_eq!(score.window.metrics["mae"], 1.25);
    // The last label gives 0, 2, 6 and 1; the mean gives 0, 2, 4 and 3.25.
    assert_eq!(
        [baseline(&summary, "guess", "last", "mae"), baseline(&summary, "guess", "mean", "mae")],
        [9.0 / 4.0, 9.25 / 4.0]
    );
}

#[test]
fn class_scores_equal_those_worked_by_hand() {
    let column = |text: &str| Column::from(text.split(' ').collect::<Vec<_>>());
    let summary = push(GIVEN, vec![("y", column("a a b b a c")), ("said", column("a b b b a a"))], "guess");
    let (f1, chance) = ((2.0 / 3.0 + 0.8 + 0.0) / 3.0, (3.0 * 3.0 + 2.0 * 3.0) / 36.0);
    for (name, expected) in [
        ("accuracy", 4.0 / 6.0),
        ("macro_f1", f1),
        ("kappa", (4.0 / 6.0 - chance) / (1.0 - chance)),
        ("kappa_temporal", 0.5),
    ] {
        assert!((metric(&summary, "guess", name) - expected).abs() < 1e-12, "{name}");
    }
    assert_eq!(
        [baseline(&summary, "guess", "last", "errors"), baseline(&summary, "guess", "majority", "errors")],
        [4.0, 4.0]
    );
}

#[test]
fn auc_equals_the_share_of_well_ordered_pairs() {
    let text = "nodes.data = { type = 'friedman', rows = 600 }
        nodes.class = { type = 'expr', formula = \"if(data.y > 14, 'high', 'low')\" }
        nodes.guess = { type = 'perceptron', input = 'data.*', target = 'class' }";
    let summary = Pipeline::from_text(text).collect("class").collect("guess.class_scores").run().unwrap();
    let (classes, scores) = (summary.collected["class"].symbols(), summary.collected["class_scores"].class_scores());
    let margin =
        |row| scores.row(row).iter().map(|(class, score)| if class == "high" { *score } else { -score }).sum::<f32>();
    let of = |class: &'static str| (0..classes.len()).filter(move |&row| classes[row] == class).map(margin);
    let pairs: Vec<_> = of("high")
        .flat_map(|high| of("low").map(move |low| f64::from(high > low) + f64::from(high == low) / 2.0))
        .collect();
    assert!((metric(&summary, "guess", "auc") - pairs.iter().sum::<f64>() / pairs.len() as f64).abs() < 1e-3);
}

#[test]
fn two_valued_numbers_are_reported_as_a_probable_class() {
    let summary = push(GIVEN, vec![("y", [0.0, 1.0].repeat(10).into()), ("said", vec![0.0; 20].into())], "guess");
    assert!(summary.notes[0].contains("only two values"));
}
