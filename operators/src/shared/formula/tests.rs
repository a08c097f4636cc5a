use super::*;
use crate::{Column, Field, Meter, Type};
use proptest::prelude::*;
use std::sync::Arc;

/// The formula's values, as text, on four rows of the columns `x`, `bit`, `word` and `time`.
fn evaluate(formula: &str) -> Result<String> {
    evaluate_in(formula, [0..1, 1..4])
}

fn evaluate_in(formula: &str, batches: impl IntoIterator<Item = Range<usize>>) -> Result<String> {
    let column = |name: &str| match name {
        "bit" => (
            Field { alphabet: Some(vec!["0".into(), "1".into()]), ..Field::new(name, Type::Symbol) },
            vec!["1", "1", "0", "1"].into(),
        ),
        "word" => (Field::new(name, Type::Symbol), vec!["(", "(", "", ")"].into()),
        "time" => (Field::new(name, Type::Time), Column::Times((0..4).map(|day| day * 86_400_000_000).collect())),
        _ => (Field::new(name, Type::Number), vec![1.0, -2.0, f64::NAN, 4.0].into()),
    };
    let (inputs, columns): (_, Vec<Column>) =
        references(formula)?.iter().map(|reference| column(&reference.name)).unzip();
    let program = compile(formula, &SymbolText::Number(0.0), &Context { inputs, ..Context::default() })?;
    let (columns, mut memory, mut texts): (Vec<_>, _, _) =
        (columns.into_iter().map(Arc::new).collect(), program.start(), Vec::new());
    for rows in batches {
        program.run(
            &mut memory,
            &columns,
            rows,
            (&mut Default::default(), &mut Meter::new(true)),
            |_, numbers, symbols| match program.is_number() {
                true => texts.extend(numbers.iter().map(|&number| crate::number_symbol(number))),
                false => texts.extend_from_slice(symbols),
            },
        );
    }
    Ok(texts.join("|"))
}

#[test]
fn formulas_mean_what_they_say() {
    for (formula, expected) in [
        ("1 + 2 * 3 - 4 / 2", "5|5|5|5"),
        ("-2 ^ 2 + 2 ^ 3 ^ 2 + 10 - 3 - 2", "513|513|513|513"),
        ("x % 3", "1|1||1"),
        ("x - x[-1]", "|-3||"),
        ("coalesce(x[-1], 9)", "9|1|-2|9"),
        ("sum(bit[-1..0]) % 2", "|0|1|1"),
        ("(previous + bit) % 2", "1|0|0|1"),
        ("previous + (word == '(') - (word == ')')", "1|2||1"),
        ("if(x > 1, 'high', x > 0, 'low', 'negative')", "low|negative||high"),
        ("if(bit == 1, x, missing)", "1|-2||4"),
        ("x == missing or not x > 0", "0|1|1|0"),
        ("bit == 0 and x > 0", "0|0||0"),
        ("word in [')', 'a'] || x in [1]", "1|0||1"),
        ("join(word, bit)", "(1|(1||)1"),
        ("1 / (x - 1) + number(bit) * 0", "|-0.3333333333333333||0.3333333333333333"),
        ("max(x, 2, bit) + clamp(x, 0, 3) + row()", "3|3||10"),
        ("time >= '1970-01-03'", "0|0|1|1"),
        ("std(x, 3, 5)", "2|3.605551275463989||1"),
        ("round(sqrt(abs(`x`)) * 10) + sign(x)", "11|13||21"),
    ] {
        assert_eq!(evaluate(formula).unwrap(), expected, "{formula}");
    }
}

#[test]
fn errors_point_at_their_cause() {
    for (formula, place, message) in [
        ("x + * 2", "*", "expected a value"),
        ("sqr(x)", "sqr", "no function"),
        ("1 + word", "word", "is a symbol"),
        ("x[1]", "1", "later rows"),
        ("bit == 'one'", "'one'", "never has"),
        ("1 < x < 3", "<", "chained"),
        ("x = 1", "=", "no meaning"),
        ("bit ^ bit[-1]", "bit[-1]", "power"),
        ("if(x, 1)", "if", "takes pairs"),
        ("x[-2..0] + 1", "x", "several values"),
        ("if(x, 'a', previous)", "previous", "starts as a number"),
    ] {
        let error = evaluate(formula).unwrap_err();
        let Place::Within(_, span) = error.place else { panic!("{formula}") };
        assert!(&formula[span] == place && error.message.contains(message), "{formula}: {}", error.message);
    }
}

#[test]
fn huge_formulas_work_or_are_refused() {
    assert_eq!(evaluate(&format!("0{}", "+1".repeat(40_000))).unwrap(), "40000|40000|40000|40000");
    for huge in ["(".repeat(100_000), "-".repeat(100_000), "2^".repeat(100_000), "sum(x[-999999..0])".to_owned()] {
        assert!(evaluate(&huge).unwrap_err().message.contains("at most"));
    }
}

fn formulas() -> impl Strategy<Value = String> {
    let values = r"x|x\[-1\]|number\(bit\[-2\]\)|previous|2|row\(\)|random\(\)|normal\(\)|sum\(x\[-1\.\.0\]\)|\(word == word\[-1\]\)";
    let calls = ["(A + B * C)", "(A % B - C)", "if(A, B, C)", "coalesce(A, B, C)", "max(A, B, C)", "(A < B or C)"];
    values.prop_recursive(3, 20, 3, move |value| {
        (proptest::sample::select(calls.to_vec()), [value.clone(), value.clone(), value])
            .prop_map(|(call, [a, b, c])| call.replace('A', &a).replace('B', &b).replace('C', &c))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn batches_change_no_value(formula in formulas()) {
        let [single, whole] = [1, 4].map(|rows| evaluate_in(&formula, (0..4).step_by(rows).map(|row| row..row + rows)));
        prop_assert_eq!(single.unwrap(), whole.unwrap());
    }

    #[test]
    fn no_formula_panics(formula in r"(x|bit|word|time|previous|missing|if\(|max\(|join\(|1|0\.5|'é'|\(|\)|\[-1\]|\[-2\.\.0\]|\[|\]|\.\.|,|\+|-|\^|==|<| in | not |`){1,9}") {
        if let Err(Error { place: Place::Within(_, span), .. }) = evaluate(&formula) {
            prop_assert!(formula.get(span).is_some());
        }
    }
}
