//! When labels are released, for every learner: horizons, delays, ids, hold-outs, folds and intervals.

use crate::support::*;
use resflow::{Column, Pipeline};

const NAN: f64 = f64::NAN;

fn run(learner: &str, keys: &str, columns: &[(&'static str, &[f64])], collect: &str) -> resflow::Summary {
    let text = format!("nodes.guess = {{ type = '{learner}', input = 'data.x', target = 'data.y', {keys} }}");
    push(&text, columns.iter().map(|(name, values)| (*name, values.to_vec().into())).collect(), collect)
}

fn guesses(learner: &str, keys: &str, x: &[f64], y: &[f64]) -> Vec<String> {
    let summary = run(learner, keys, &[("x", x), ("y", y)], "guess");
    summary.collected.values().flat_map(|column| (0..column.len()).map(|row| column.symbol(row).to_string())).collect()
}

#[test]
fn a_label_changes_no_prediction_until_it_is_released() {
    let (x, y) = (noise(1, 60), noise(2, 60));
    let mut changed = y.clone();
    changed[30] = 9.0;
    for learner in learners() {
        // Ridge would not fit after every row.
        let own = if learner == "ridge" { "refit = 1," } else { "" };
        for (keys, first) in
            [("", 31), ("delay = 4", 35), ("horizon = 3", 30), ("horizon = 3, delay = 4, change = true", 34)]
        {
            let [before, after] = [&y, &changed].map(|y| guesses(learner, &format!("{own} {keys}"), &x, y));
            assert_eq!((0..60).find(|&row| before[row] != after[row]), Some(first), "{learner} with {keys}");
        }
    }
}

#[test]
fn a_ramp_is_predicted_three_rows_ahead() {
    let ramp: Vec<f64> = (0..3000).map(f64::from).collect();
    for learner in learners() {
        let summary = run(
            learner,
            "horizon = 3, change = true, warmup = 2000",
            &[("x", &noise(1, 3000)), ("y", &ramp)],
            "guess.*",
        );
        let (guess, due) = (summary.collected["prediction"].numbers(), summary.collected["for"].numbers());
        assert!((guess[2500] - 2503.0).abs() < 1e-3 && due[2500] == 2503.0, "{learner}: {}", guess[2500]);
        assert_eq!((summary.scores["guess"].overall.count, baseline(&summary, "guess", "last", "mae")), (997, 3.0));
        assert!(metric(&summary, "guess", "mae") < 1e-3 && summary.scores["guess"].forecasts[0].due == "3002");
    }
}

#[test]
fn a_list_of_horizons_equals_its_single_runs() {
    let (x, mut y) = (noise(1, 200), noise(2, 200));
    y[120] = NAN;
    for learner in learners() {
        let together = run(learner, "horizon = [1, 5]", &[("x", &x), ("y", &y)], "guess");
        for (horizon, column) in [1, 5].into_iter().zip(together.collected.values()) {
            let alone = run(learner, &format!("horizon = {horizon}"), &[("x", &x), ("y", &y)], "guess");
            let pairs = column.numbers().iter().zip(alone.collected["guess"].numbers());
            assert!(pairs.skip(6).all(|(a, b)| (a - b).abs() < 1e-9), "{learner} at {horizon}");
            assert!(
                (metric(&together, &format!("guess@{horizon}"), "mae") - metric(&alone, "guess", "mae")).abs() < 1e-9
            );
        }
    }
}

#[test]
fn labels_on_later_rows_meet_their_stored_features_and_predictions() {
    // The labels of a, b and c come 5, 1 and 3 rows late.
    let data = "id,x,y\na,1,\nb,2,\nb,,20\nc,3,\nd,4,\na,,10\nc,,30\ne,5,\n";
    for learner in learners() {
        let pipeline = format!(
            "nodes.data = {{ type = 'read', path = 'late.csv', id = 'id' }}
             nodes.before = {{ type = 'lag', input = 'data.x' }}
             nodes.guess = {{ type = '{learner}', input = 'data.x', target = 'data.y' }}
             nodes.out = {{ type = 'write', input = ['before', 'guess'] }}"
        );
        let folder = Folder::with(&[
            ("p.toml", &pipeline),
            ("late.csv", data),
            ("prompt.csv", "id,x,y\nb,2,20\na,1,10\nc,3,30\ne,5,\n"),
        ]);
        let late = folder.run("run p.toml --summary s.json").ok();
        let rows: Vec<_> =
            late.lines().skip(1).filter_map(|line| line.trim_start_matches("\"\"").split_once(',')).collect();
        assert_eq!(rows.iter().map(|row| row.0).collect::<Vec<_>>(), ["", "1", "", "2", "3", "", "", "4"]);
        assert!(
            folder.run("run p.toml --set data.path=prompt.csv").ok().ends_with(&format!(",{}\n", rows[7].1)),
            "{learner}"
        );
        let errors = [(0, 10.0), (1, 20.0), (3, 30.0)]
            .map(|(row, label): (usize, f64)| rows[row].1.parse().map(|guess: f64| (guess - label).abs()));
        let (errors, summary): (Vec<_>, serde_json::Value) =
            (errors.into_iter().flatten().collect(), folder.read("s.json").parse().unwrap());
        assert_eq!(summary["scores"]["guess"]["mae"], errors.iter().sum::<f64>() / errors.len() as f64);
        folder.run("run p.toml --set data.wait=3 --summary s.json").ok();
        assert!(folder.read("s.json").contains("\"waited_in_vain\":1"));
    }
}

#[test]
fn a_row_that_has_its_label_does_not_wait() {
    let text = "nodes.data = { type = 'read', path = 'in.csv', id = 'id' }
        nodes.guess = { type = 'expr', formula = 'data.x', target = 'data.y' }
        nodes.out = { type = 'write', input = 'guess' }";
    let outcome =
        Folder::with(&[("p.toml", text), ("in.csv", "id,x,y\na,1,1\na,2,2\na,3,\na,4,\na,,4\n")]).run("run p.toml");
    assert!(outcome.out == "guess\n1\n2\n3\n4\n\"\"\n" && outcome.err.contains("all 3"), "{}", outcome.err);
}

#[test]
fn known_inputs_come_from_the_predicted_row() {
    let known = noise(3, 400);
    let y: Vec<f64> = known.iter().map(|known| 5.0 * known).collect();
    let keys = "horizon = [1, 7], known = 'data.k', lambda = 1e-9, warmup = 30";
    let summary = run("rls", keys, &[("x", &noise(1, 400)), ("k", &known), ("y", &y)], "guess");
    assert!(metric(&summary, "guess@1", "mae") < 1e-6 && metric(&summary, "guess@7", "mae") < 1e-6);
    assert_eq!(summary.collected[0].len(), 400);
}

#[test]
fn unreleased_labels_are_refused_as_inputs() {
    let text = |steps: usize, keys: &str| {
        format!(
            "nodes.data.type = 'friedman'
             nodes.before = {{ type = 'lag', input = 'data.y', steps = {steps} }}
             nodes.guess = {{ type = 'rls', target = 'data.y', {keys} }}"
        )
    };
    for (least, keys) in [
        (4, "input = 'before', delay = 3"),
        (3, "input = 'before', delay = 3, horizon = 2"),
        (5, "input = 'data.x1', known = 'before', horizon = [1, 5]"),
    ] {
        assert!(Pipeline::from_text(&text(least, keys)).plan().is_ok(), "{keys}");
        assert!(refusal(&text(least - 1, keys)).contains(&format!("of at least {least} steps")), "{keys}");
    }
    assert!(Pipeline::from_text(&text(1, "input = 'data.y', horizon = 1")).plan().is_ok());
    assert!(refusal(&text(1, "input = 'data.y', horizon = [0, 1]")).contains("would leak"));
    let flag = "\nnodes.second = { type = 'rls', input = 'guess.anomaly', target = 'data.y' }";
    assert!(refusal(&(text(1, "input = 'before', interval = 0.9") + flag)).contains("would leak"));
    for (keys, part) in
        [("folds = 5, horizon = 1", "gives up"), ("copies = 3", "all be the same"), ("rollout = 5", "horizon = 1")]
    {
        assert!(refusal(&text(1, &format!("input = 'before', {keys}"))).contains(part), "{keys}");
    }
}

#[test]
fn a_hold_out_learns_only_its_training_rows() {
    let (x, y) = (noise(1, 300), noise(2, 300));
    let changed: Vec<_> = y.iter().enumerate().map(|(row, &y)| if row < 200 { y } else { 7.0 }).collect();
    for learner in learners() {
        let by_count = guesses(learner, "train = 200", &x, &y);
        assert_eq!(by_count, guesses(learner, "train = 'row() < 200'", &x, &changed), "{learner}");
        assert_eq!(run(learner, "train = 200", &[("x", &x), ("y", &y)], "guess").scores["guess"].overall.count, 100);
    }
    let backwards = run("ridge", "train = 'row() >= 100'", &[("x", &x), ("y", &y)], "guess");
    assert!(backwards.notes[0].contains("put the training rows first"), "{:?}", backwards.notes);
}

#[test]
fn folds_are_stratified_and_show_no_skill_on_noise() {
    let classes: Vec<&str> = (0..300).map(|row| if row < 100 { "a" } else { "b" }).collect();
    let x = Column::Vectors(resflow::operators::Vectors::new(
        200,
        noise(1, 60_000).into_iter().map(|x| x as f32).collect(),
    ));
    for learner in learners() {
        let text = format!("nodes.guess = {{ type = '{learner}', input = 'data.x', target = 'data.y', folds = 5 }}");
        let summary = push(&text, vec![("x", x.clone()), ("y", classes.clone().into())], "guess.fold");
        let (score, folds) = (&summary.scores["guess"], summary.collected["fold"].numbers());
        assert!((0..5).all(|fold| {
            [&folds[..100], &folds[100..]].map(|part| part.iter().filter(|&&own| own == f64::from(fold)).count())
                == [20, 40]
        }));
        let mean = score.folds.iter().map(|fold| fold["auc"]).sum::<f64>() / 5.0;
        assert!((0.38..0.62).contains(&mean) && metric(&summary, "guess", "auc") == mean, "{learner}: {mean}");
        assert!((baseline(&summary, "guess", "majority", "accuracy") - 2.0 / 3.0).abs() < 1e-12);
    }
}

#[test]
fn intervals_keep_their_coverage_and_flag_what_falls_outside() {
    let x = noise(1, 4000);
    let y: Vec<f64> = x.iter().zip(noise(2, 4000)).map(|(x, noise)| 10.0 * x + noise.ln()).collect();
    for learner in learners() {
        let summary = run(learner, "interval = 0.9", &[("x", &x), ("y", &y)], "guess.*");
        let [lower, upper, anomaly] = ["lower", "upper", "anomaly"].map(|name| summary.collected[name].numbers());
        assert!(
            (5..4000).all(|row| anomaly[row] == f64::from(y[row] < lower[row] || y[row] > upper[row])),
            "{learner}"
        );
        assert!((0.88..0.92).contains(&metric(&summary, "guess", "coverage")), "{learner}");
        assert!(metric(&summary, "guess", "interval_score") < baseline(&summary, "guess", "last", "interval_score"));
    }
}

#[test]
fn all_common_keys_repeat_at_any_pace_and_across_a_checkpoint() {
    for keys in [
        "horizon = [1, 4], delay = 2, known = 'data.x2', change = 'scaled', interval = 0.8, copies = 2",
        "folds = 4, copies = 2, change = false",
        "train = 'data.x3 < 0.7', by = 'key', expire = 6",
    ] {
        let text = format!(
            "nodes.data = {{ type = 'friedman', rows = 300 }}
             nodes.key = {{ type = 'expr', formula = 'floor(3 * data.x9)' }}
             nodes.guess = {{ type = 'forecaster', input = 'data.x1', target = 'data.y', units = 9, mixed_units = 9, {keys} }}"
        );
        let pipeline = Pipeline::from_text(&text).collect("guess.*");
        let result = |earlier: resflow::Rows, summary: resflow::Summary| {
            let columns = earlier.values().zip(summary.collected.values()).map(|(a, b)| [texts(a), texts(b)].join("|"));
            (
                columns.map(|text| text.trim_matches('|').to_owned()).collect::<Vec<_>>(),
                serde_json::to_string(&summary.scores).unwrap(),
            )
        };
        let results = [(1, 1, 0), (7, 2, 131), (1000, 8, 299)].map(|(batch, threads, stop)| {
            let pipeline = pipeline.clone().batch(batch).threads(threads);
            let mut first = pipeline.start().unwrap();
            result(first.advance(stop).unwrap(), restored(&pipeline, first.checkpoint().unwrap()).finish().unwrap())
        });
        assert!(results[0] == results[1] && results[0] == results[2], "{keys}");
    }
}
