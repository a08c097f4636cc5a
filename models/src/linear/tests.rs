use super::*;
use crate::example::{Features, Task, padded};
use crate::random::Random;
use crate::simd::at_every_level;
use faer::linalg::solvers::Solve;
use faer::{Mat, Side};

const NAN: f64 = f64::NAN;

/// Terms, and a label for each of two targets.
type Example = (Vec<f64>, [f64; 2]);

fn examples(rows: usize, terms: usize, seed: u64) -> Vec<Example> {
    let mut random = Random::new(seed);
    let example = |row: usize| {
        // The last term is zero at first, and the second target has gaps.
        let x: Vec<f64> =
            (0..terms).map(|term| if term + 1 == terms && row < 9 { 0.0 } else { 3.0 + random.normal() }).collect();
        let labels = [2.0 * x[0] - x[1] + 12.0 + random.normal(), if row % 7 == 5 { NAN } else { x[1] * x[0] }];
        (x, labels)
    };
    (0..rows).map(example).collect()
}

fn with_inputs<T>(x: &[f64], number: usize, job: impl FnOnce(Inputs) -> T) -> T {
    let values = vec![0.0; padded(x.len())];
    job(Inputs { features: Features { values: &values, symbols: &[] }, numbers: x, number: number as u64 })
}

/// The normal equations as they are written, with a column of ones that has no penalty.
fn reference(examples: &[Example], target: usize, [lambda, forgetting]: [f64; 2], at: &[f64]) -> f64 {
    let rows: Vec<_> = examples.iter().filter(|example| !example.1[target].is_nan()).collect();
    let root = |row: usize| forgetting.powi((rows.len() - 1 - row) as i32).sqrt();
    let x = Mat::from_fn(rows.len(), at.len() + 1, |row, term| root(row) * rows[row].0.get(term).unwrap_or(&1.0));
    let mut gram = x.transpose() * &x;
    (0..at.len()).for_each(|term| gram[(term, term)] += lambda * forgetting.powi(rows.len() as i32));
    let y = Mat::from_fn(rows.len(), 1, |row, _| root(row) * rows[row].1[target]);
    let weights = gram.llt(Side::Lower).unwrap().solve(x.transpose() * y);
    at.iter().chain(&[1.0]).enumerate().map(|(term, x)| x * weights[(term, 0)]).sum()
}

fn ridge_settings(lambdas: &[f64]) -> RidgeSettings {
    RidgeSettings { tasks: vec![Task::Regression; 2], lambdas: lambdas.to_vec(), parts: Vec::new(), refit: 1000 }
}

fn gathered(settings: &RidgeSettings, examples: &[Example]) -> Ridge {
    let (mut model, mut scratch) = (Ridge::new(settings), Scratch::default());
    examples
        .iter()
        .for_each(|(x, labels)| with_inputs(x, 0, |inputs| model.learn(settings, inputs, labels, &mut scratch)));
    model
}

fn fitted(mut model: Ridge, settings: &RidgeSettings, at: &[f64]) -> ([f64; 2], Ridge) {
    let (mut scratch, mut answers) = (Scratch::default(), [vec![], vec![]]);
    model.refit(settings, true, &mut scratch);
    with_inputs(at, 0, |inputs| model.predict(inputs, &mut scratch, &mut answers));
    (answers.map(|answer| answer[0]), model)
}

#[test]
fn ridge_solves_the_normal_equations_in_either_form_and_merged() {
    for (rows, terms) in [(30, 3), (40, 70), (1000, 21), (300, 600)] {
        let (mut examples, settings, at) = (examples(rows, terms, 1), ridge_settings(&[0.5]), vec![2.5; terms]);
        let repeated: Vec<_> = examples[10..20].iter().map(|(x, [a, b])| (x.clone(), [a + 1.0, b - 2.0])).collect();
        examples.extend(repeated);
        let mut merged = gathered(&settings, &examples[..rows / 2]);
        let same = Renaming { values: u32::MAX, classes: vec![Vec::new(); 2], ..Renaming::default() };
        merged.merge(gathered(&settings, &examples[rows / 2..]), &same, &mut Scratch::default());
        for model in [gathered(&settings, &examples), merged] {
            for (target, found) in fitted(model, &settings, &at).0.into_iter().enumerate() {
                let expected = reference(&examples, target, [0.5, 1.0], &at);
                assert!((found - expected).abs() < 1e-8, "{rows} × {terms}: {found} and {expected}");
            }
        }
    }
}

#[test]
fn ridge_chooses_the_lambda_that_refitting_without_each_row_would() {
    let lambdas = [0.01, 0.1, 1.0, 10.0, 100.0, 1000.0];
    for (rows, terms, seed) in [(25, 30, 1), (25, 40, 2), (80, 20, 3)] {
        let (examples, settings) = (examples(rows, terms, seed), ridge_settings(&lambdas));
        let left_out = |lambda: &f64| {
            let error = |row: usize| {
                let others = [&examples[..row], &examples[row + 1..]].concat();
                (reference(&others, 0, [*lambda, 1.0], &examples[row].0) - examples[row].1[0]).powi(2)
            };
            (0..rows).map(error).sum::<f64>()
        };
        let best = lambdas.into_iter().min_by(|a, b| left_out(a).total_cmp(&left_out(b)));
        assert_eq!(fitted(gathered(&settings, &examples), &settings, &examples[0].0).1.lambdas(0), best.as_slice());
    }
}

#[test]
fn each_part_gets_the_penalty_that_its_weights_were_drawn_for() {
    for rows in [250, 1500] {
        let mut random = Random::new(2);
        let weights: Vec<f64> = (0..300).map(|term| random.normal() * if term < 100 { 1.0 } else { 0.1 }).collect();
        let example = |_| {
            let x: Vec<f64> = weights.iter().map(|_| random.normal()).collect();
            let y = x.iter().zip(&weights).map(|(x, w)| x * w).sum::<f64>() + random.normal();
            (x, [y, NAN])
        };
        let (examples, mut scratch): (Vec<_>, _) = ((0..rows).map(example).collect(), Scratch::default());
        let settings = RidgeSettings { parts: vec![100], ..ridge_settings(&[]) };
        let mut model = gathered(&settings, &examples);
        model.refit(&settings, true, &mut scratch);
        assert!(matches!(model.lambdas(0), [0.4..2.5, 40.0..250.0]), "{rows}: {:?}", model.lambdas(0));
    }
}

#[test]
fn duplicate_columns_without_a_penalty_give_a_stable_answer() {
    let examples: Vec<_> = (0..50).map(|row| f64::from(row % 11)).map(|x| (vec![x, x, 1.0], [3.0 * x, 1.0])).collect();
    let (found, _) = fitted(gathered(&ridge_settings(&[0.0]), &examples), &ridge_settings(&[0.0]), &[20.0, 20.0, 1.0]);
    assert!((found[0] - 60.0).abs() < 1e-6 && (found[1] - 1.0).abs() < 1e-9, "{found:?}");
}

/// The second target's label comes `late` rows later, as that of a longer horizon does.
fn recursive(
    examples: &[Example],
    [lambda, forgetting]: [f64; 2],
    impute: Option<f64>,
    late: usize,
    at: &[f64],
) -> ([f64; 2], usize) {
    let settings =
        RlsSettings { tasks: vec![Task::Regression; 2], lambdas: vec![lambda], forgetting, robust: None, impute };
    let (mut model, mut scratch, mut answers) = (Rls::new(&settings), Scratch::default(), [vec![], vec![]]);
    for now in 0..examples.len() + late {
        for (target, row) in [(0, now), (1, now.wrapping_sub(late))].into_iter().filter(|pair| pair.1 < examples.len())
        {
            let labels = [0, 1].map(|own| if own == target { examples[row].1[own] } else { NAN });
            with_inputs(&examples[row].0, row, |inputs| model.learn(&settings, inputs, &labels, &mut scratch));
        }
    }
    with_inputs(at, 0, |inputs| model.predict(&settings, inputs, &mut scratch, &mut answers));
    (answers.map(|answer| answer[0]), model.matrices())
}

#[test]
fn rls_equals_batch_ridge_and_shares_its_matrix_until_the_rows_differ() {
    for (rows, terms, late, penalty) in [
        (5, 3, 0, [0.1, 1.0]),
        (300, 37, 24, [1e-3, 1.0]),
        (60, 90, 3, [2.0, 1.0]),
        (2500, 4, 1500, [1.0, 1.0]),
        (3000, 9, 5, [0.1, 0.99]),
    ] {
        for has_gaps in [false, true] {
            let (mut examples, at) = (examples(rows, terms, 4), vec![2.5; terms]);
            examples
                .iter_mut()
                .filter(|example| !has_gaps && example.1[1].is_nan())
                .for_each(|example| example.1[1] = 1.0);
            let (found, matrices) = at_every_level(|| recursive(&examples, penalty, None, late, &at));
            assert_eq!(matrices, 1 + usize::from(has_gaps && rows > 6 || late > 1024));
            for (target, found) in found.into_iter().enumerate() {
                let expected = reference(&examples, target, penalty, &at);
                assert!((found - expected).abs() < 1e-7, "{rows} × {terms}: {found} and {expected}");
            }
        }
    }
}

#[test]
fn imputing_keeps_one_matrix_across_a_few_gaps_and_stays_near_ridge() {
    let mut random = Random::new(1);
    for (every, matrices) in [(20, 1), (3, 2)] {
        let example = |row: usize| {
            let x: Vec<_> = (0..5).map(|_| random.normal()).collect();
            let y = x[0] - 2.0 * x[3] + 0.1 * random.normal();
            (x, [y, if row.is_multiple_of(every) { NAN } else { 3.0 - y }])
        };
        let (examples, at) = ((0..2000).map(example).collect::<Vec<_>>(), [1.0; 5]);
        let found = recursive(&examples, [0.1, 1.0], Some(0.1), 4, &at);
        let [first, second] =
            [0, 1].map(|target| (found.0[target] - reference(&examples, target, [0.1, 1.0], &at)).abs());
        assert!(found.1 == matrices && first < 1e-7 && second < 0.05, "{found:?}, off by {first} and {second}");
    }
}

#[test]
fn a_preview_changes_no_bit_even_if_it_is_wrong() {
    let (examples, tasks) = (examples(60, 450, 5), vec![Task::Regression; 2]);
    let settings = RlsSettings { tasks, lambdas: vec![0.1], forgetting: 1.0, robust: None, impute: None };
    let results = [None, Some(1), Some(2)].map(|ahead| {
        let (mut model, mut scratch, mut answers) = (Rls::new(&settings), Scratch::default(), [vec![], vec![]]);
        for (row, (x, labels)) in examples[..58].iter().enumerate() {
            with_inputs(x, row, |inputs| model.predict(&settings, inputs, &mut scratch, &mut answers));
            ahead
                .into_iter()
                .for_each(|ahead| with_inputs(&examples[row + ahead].0, 0, |next| model.preview(next, &mut scratch)));
            with_inputs(x, row, |inputs| model.learn(&settings, inputs, labels, &mut scratch));
        }
        answers
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn forgetting_survives_a_million_flat_rows() {
    let mut random = Random::new(1);
    let example = |row: usize| {
        let x = [0, 1].map(|_| if (100..1_000_100).contains(&row) { 0.7 } else { random.normal() });
        (x.to_vec(), [if row < 1_000_100 { x[0] } else { 2.0 * x[0] - x[1] + 12.0 }, NAN])
    };
    let examples: Vec<_> = (0..1_002_000).map(example).collect();
    assert!((recursive(&examples, [0.01, 0.99], None, 0, &[3.0, 1.0]).0[0] - 17.0).abs() < 1e-5);
}
