use super::cuts::Cuts;
use super::*;
use crate::example::NO_SYMBOL;
use crate::friedman;
use crate::random::Random;

fn settings() -> Settings {
    Settings {
        task: Task::Regression,
        width: 16,
        symbols: 1,
        leaf: LeafModel::Adaptive,
        grace_period: 200,
        delta: 1e-7,
        tie_threshold: 0.1,
        max_depth: 64,
        drift_detection: true,
        memory: 32 << 20,
    }
}

/// Tests and then trains on the rows that `draw` fills in. Returns the tree and each row's absolute error.
fn train(
    settings: &Settings,
    rows: usize,
    mut draw: impl FnMut(usize, &mut Random, &mut [f32], &mut u32) -> f64,
) -> (Tree, Vec<f64>) {
    let (mut tree, mut visit, mut random) = (Tree::new(settings), Visit::default(), Random::new(1));
    let step = |row| {
        let (mut values, mut symbol) = (vec![0.0; settings.width], NO_SYMBOL);
        let label = draw(row, &mut random, &mut values, &mut symbol);
        let features = Features { values: &values, symbols: &[symbol] };
        let error = settings.task.squared_error(label, tree.predict(settings, features, &mut visit)).sqrt();
        tree.learn(settings, features, label, &mut visit);
        assert!(error.is_finite() && tree.bytes() <= settings.memory);
        error
    };
    let errors = (0..rows).map(step).collect();
    (tree, errors)
}

fn friedman_row(random: &mut Random, values: &mut [f32], drifted: bool) -> f64 {
    let mut features = [0.0; 10];
    let label = friedman::draw(random, &mut features, drifted, 1.0);
    values.iter_mut().zip(features).for_each(|(value, feature)| *value = feature as f32);
    label
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn root_test(tree: &Tree) -> Option<Test> {
    tree.rules().nth(1).and_then(|rule| rule.condition).map(|condition| condition.0)
}

#[test]
fn merits_equal_the_plain_formula() {
    for task in [Task::Regression, Task::Classification] {
        let mut random = Random::new(2);
        let mut data: Vec<(Vec<f32>, [u32; 1], f64)> = Vec::new();
        for _ in 0..150 {
            let (values, symbol): (Vec<f32>, _) = ((0..32).map(|_| random.signed()).collect(), random.below(3));
            let label = (f64::from(values[3]) + random.uniform() + 1.0 + symbol as f64).floor();
            data.push((values, [symbol as u32], label));
        }
        let thresholds: Vec<f32> = data[..4].iter().flat_map(|row| row.0.clone()).collect();
        let merits = at_every_level(|| {
            let mut rows: Vec<_> = data.iter().map(|(values, symbols, y)| (Features { values, symbols }, *y)).collect();
            let mut cuts = Cuts::new(task, thresholds.clone(), rows.iter().map(|row| row.1).collect());
            rows.chunks_mut(100).for_each(|rows| _ = cuts.add(rows));
            cuts.merits(0)
        });
        let scaled_sd = |labels: Vec<f64>| {
            let moments = |output| labels.iter().map(|&y| task.wanted(y, output)).collect::<crate::moments::Moments>();
            labels.len() as f64
                * (0..if task == Task::Regression { 1 } else { 5 })
                    .map(|output| moments(output).variance())
                    .sum::<f64>()
                    .sqrt()
        };
        for (candidate, &merit) in merits.iter().enumerate().take(128 + 3) {
            let passes = |row: &(Vec<f32>, [u32; 1], f64)| match thresholds.get(candidate) {
                Some(&threshold) => row.0[candidate % 32] <= threshold,
                None => row.1[0] as usize == candidate - 128,
            };
            let side = |side| scaled_sd(data.iter().filter(|row| passes(row) == side).map(|row| row.2).collect());
            let expected = 1.0 - (side(true) + side(false)) / scaled_sd(data.iter().map(|row| row.2).collect());
            assert!((f64::from(merit) - expected).abs() < 1e-4, "{task:?} {candidate}: {merit}, not {expected}");
        }
    }
}

#[test]
fn every_simd_level_grows_the_same_tree() {
    for leaf in [LeafModel::Adaptive, LeafModel::Nearest] {
        let settings = Settings { leaf, ..settings() };
        at_every_level(|| train(&settings, 5000, |_, random, values, _| friedman_row(random, values, false)).1);
    }
}

#[test]
fn it_splits_at_a_step_among_small_values() {
    let (tree, _) = train(&settings(), 200, |_, random, values, _| {
        values[..3].fill_with(|| 0.04 * random.uniform() as f32);
        f64::from(values[1] > 0.013)
    });
    let Some(Test::AtMost { feature: 1, cut, .. }) = root_test(&tree) else { panic!("{:?}", root_test(&tree)) };
    assert!((cut - 0.013).abs() < 3e-4, "{cut}");
}

#[test]
fn two_equal_features_wait_for_the_hoeffding_bound() {
    // ε falls below the tie threshold of 0.1 at ln(1e7) / (2 × 0.1²) = 806 rows.
    for (rows, splits) in [(800, false), (1000, true)] {
        let (tree, _) = train(&settings(), rows, |_, random, values, _| {
            values[..2].fill(random.signed());
            f64::from(values[0] > 0.0)
        });
        assert_eq!(root_test(&tree).is_some(), splits);
    }
}

#[test]
fn it_splits_on_a_symbol() {
    let (tree, errors) = train(&settings(), 1000, |_, random, values, symbol| {
        (values[0], *symbol) = (random.signed(), random.below(4) as u32);
        f64::from(*symbol == 2)
    });
    assert_eq!(root_test(&tree), Some(Test::Is { column: 0, symbol: 2 }));
    assert!(mean(&errors[900..]) < 0.01);
}

#[test]
fn a_constant_target_never_splits() {
    let (tree, errors) = train(&settings(), 10_000, |_, random, values, _| {
        values.fill_with(|| random.signed());
        0.1
    });
    assert_eq!((root_test(&tree), mean(&errors[1..])), (None, 0.0));
}

#[test]
fn missing_values_are_routed_and_can_be_learned_from() {
    let (_, errors) = train(&settings(), 6000, |row, random, values, _| {
        values[0] = if row > 1000 && random.below(4) == 0 { f32::NAN } else { random.signed() };
        if values[0].is_nan() { 5.0 } else { f64::from(values[0] > 0.5) }
    });
    assert!(mean(&errors[5000..]) < 0.05, "{}", mean(&errors[5000..]));
}

#[test]
fn targets_far_from_zero_are_learned_as_well_as_others() {
    let error = |offset: f64| {
        mean(&train(&settings(), 8000, |_, random, values, _| offset + friedman_row(random, values, false)).1[4000..])
    };
    assert!((error(1e9) / error(0.0) - 1.0).abs() < 0.05);
}

#[test]
fn it_classifies() {
    let (_, errors) = train(&Settings { task: Task::Classification, ..settings() }, 20_000, |_, random, values, _| {
        values[..4].fill_with(|| random.signed());
        f64::from(values[0] > 0.2) + f64::from(values[1] > -0.4) * 2.0
    });
    let wrong = errors[15_000..].iter().filter(|&&error| error > 0.5).count();
    assert!(wrong < 100, "{wrong}");
}

#[test]
fn increasing_values_do_not_grow_a_chain() {
    let (tree, _) = train(&Settings { drift_detection: false, ..settings() }, 1_000_000, |row, _, values, _| {
        values[0] = row as f32;
        row as f64
    });
    assert_eq!(tree.rules().map(|rule| rule.depth).max(), Some(64));
}

#[test]
fn it_keeps_learning_within_a_small_budget() {
    let settings = Settings { memory: 300_000, ..settings() };
    let (tree, errors) = train(&settings, 300_000, |_, random, values, _| friedman_row(random, values, false));
    assert!(tree.bytes() > settings.memory / 2);
    assert!(mean(&errors[280_000..]) < 0.95 * mean(&errors[20_000..40_000]));
}

#[test]
fn drift_detection_shortens_the_recovery() {
    const DRIFT: usize = 50_000;
    let run = |drift_detection| {
        let draw =
            |row, random: &mut Random, values: &mut [f32], _: &mut u32| friedman_row(random, values, row >= DRIFT);
        let (tree, errors) = train(&Settings { drift_detection, ..settings() }, 3 * DRIFT, draw);
        let before = mean(&errors[DRIFT - 2000..DRIFT]);
        (tree.events(), errors[DRIFT..].chunks(2000).position(|window| mean(window) < 1.15 * before))
    };
    let ((events, with), (_, without)) = (run(true), run(false));
    assert!((1..10).contains(&events.alarms), "{events:?}");
    assert!(with.unwrap() < without.unwrap_or(usize::MAX), "{with:?} and {without:?}");
}
