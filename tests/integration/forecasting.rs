//! `resflow forecast`, the `forecaster` module, and rollouts.

use crate::support::*;
use resflow::Pipeline;
use std::io::{BufRead, BufReader, Write};

pub fn forecast(folder: &Folder, arguments: &str) -> serde_json::Value {
    folder.run(&format!("forecast {arguments} --summary -")).ok().parse::<serde_json::Value>().unwrap()["scores"].take()
}

pub fn relative_mae(score: &serde_json::Value) -> f64 {
    score["mae"].as_f64().unwrap() / score["baselines"]["last"]["mae"].as_f64().unwrap()
}

#[test]
fn it_says_what_it_chose_and_prints_what_comes_next() {
    let folder = Folder::with(&[("load.csv", include_str!("../../pipelines/data/load.csv"))]);
    let outcome = folder.run("forecast load.csv --target LOAD --horizon 1,24");
    assert!(
        outcome.err.contains("time: time, in steps of 1h") && outcome.err.contains("added rows 4"),
        "{}",
        outcome.err
    );
    let printed = outcome.ok();
    let starts: Vec<_> =
        printed.lines().map(|line| line.splitn(4, ',').take(3).collect::<Vec<_>>().join(",")).collect();
    assert_eq!(starts, ["target,horizon,for", "load,1,2026-03-16T00:00:00", "load,24,2026-03-16T23:00:00"]);

    let text = folder.run("forecast load.csv --target load --horizon 1,24 --print-pipeline").ok();
    folder.write("p.toml", &text);
    let by_file: serde_json::Value = folder.run("run p.toml --summary -").ok().parse().unwrap();
    assert_eq!(by_file["scores"], forecast(&folder, "load.csv --target load --horizon 1,24"));
    assert!(relative_mae(&by_file["scores"]["forecast@1"]) < 0.6);
    insta::assert_snapshot!(text);

    folder.run("forecast load.csv --target load --save m").ok();
    assert!(relative_mae(&forecast(&folder, "load.csv --target load --load m")["forecast"]) < 0.55);
    assert_eq!(
        folder.run("forecast load.csv --target load --interval 90").fails(2, "below 1").matches("error").count(),
        1
    );
}

#[test]
fn months_keys_and_known_columns() {
    let month = |month: usize, shop: &str, sales: &str| {
        format!("{}-{:02}-01,{shop},{},{sales}\n", 2000 + month / 12, 1 + month % 12, month * month % 7)
    };
    let rows = (0..120).flat_map(|row| {
        [("a", 10), ("b", 50)].map(|(shop, base)| month(row, shop, &(base + 3 * (row * row % 7)).to_string()))
    });
    let table = format!(
        "month,shop,promotion,sales\n{}{}{}",
        rows.collect::<String>(),
        month(120, "a", ""),
        month(120, "b", "")
    );
    let folder = Folder::with(&[("t.csv", &table)]);
    let printed = folder.run("forecast t.csv --target sales --by shop --known promotion").ok();
    for (line, (shop, expected)) in printed.lines().skip(1).zip([("a", 13.0), ("b", 53.0)]) {
        let cells: Vec<_> = line.split(',').collect();
        assert!(
            cells[0] == shop
                && cells[3] == "2010-01-01T00:00:00"
                && (cells[4].parse::<f64>().unwrap() - expected).abs() < 0.3,
            "{line}"
        );
    }
    assert_eq!(printed.lines().count(), 3);
    folder.run("forecast t.csv --target sales").fails(2, "--by");
    folder.run("forecast t.csv --target sale").fails(2, "did you mean `sales`");
}

/// The final forecasts for a table, without their numbers.
#[track_caller]
fn coming(header: &str, rows: impl Iterator<Item = String>, flags: &str) -> Vec<String> {
    let folder = Folder::with(&[("t.csv", &format!("{header}\n{}\n", rows.collect::<Vec<_>>().join("\n")))]);
    let printed = folder.run(&format!("forecast t.csv {flags}")).ok();
    printed.lines().skip(1).map(|line| line.rsplitn(4, ',').last().unwrap().to_owned()).collect()
}

/// Sales with a strong weekly pattern and a little noise, with the one-step forecast of each day from the second on.
fn weekly_errors(days: usize, absent: std::ops::Range<usize>) -> Vec<f64> {
    let sales = |(day, noise): (usize, &f64)| [50.0, 48.0, 52.0, 60.0, 90.0, 120.0, 30.0][day % 7] + 4.0 * noise;
    let sales: Vec<_> = noise(1, days).iter().enumerate().map(sales).collect();
    let given = sales.iter().enumerate().map(|(day, &sold)| if absent.contains(&day) { f64::NAN } else { sold });
    let text = "nodes.next = { type = 'forecaster', target = 'data.y', horizon = 1, seasons = 7 }";
    let summary = push(text, vec![("y", given.collect::<Vec<_>>().into())], "next");
    summary.collected["next"].numbers().iter().zip(&sales[1..]).map(|(guess, sold)| (guess - sold).abs()).collect()
}

/// The same day of the week before is off by 4/3 on average, and the day before by 27.
#[test]
fn a_season_is_followed_from_its_third_round() {
    let errors = weekly_errors(71, 0..0);
    assert!(errors[14..].iter().sum::<f64>() / 56.0 < 1.6, "{errors:?}");
}

#[test]
fn a_season_is_followed_through_a_gap() {
    for absent in [405..406, 403..408] {
        let errors = weekly_errors(430, absent);
        assert!(errors[400..].iter().all(|&error| error < 8.0), "{:?}", &errors[400..]);
    }
}

#[test]
fn the_28th_of_each_month_is_not_its_end() {
    for (days, next) in [([28, 28, 28], "28"), ([31, 31, 28], "31")] {
        let rows = ["2018-12", "2019-01", "2019-02"].iter().zip(days).map(|(month, day)| format!("{month}-{day},1"));
        assert_eq!(coming("day,y", rows, "--target y"), [format!("y,1,2019-03-{next}T00:00:00")]);
    }
}

#[test]
fn a_table_that_grows_keeps_the_choices_of_its_checkpoint() {
    let table = |rows| {
        (0..rows).fold("tag,note,y\n".to_owned(), |text, row| {
            format!("{text}t{},{},{}\n", row / 4, if row > 150 { "promo" } else { "" }, row % 5)
        })
    };
    let folder = Folder::with(&[("t.csv", &table(100))]);
    folder.run("forecast t.csv --target y --checkpoint state").ok();
    folder.write("t.csv", table(400));
    let outcome = folder.run("forecast t.csv --target y --checkpoint state");
    assert!(outcome.err.contains("inputs: tag, y") && outcome.ok().contains("y,1,400,"));
}

#[test]
fn monday_follows_friday_in_a_table_without_weekends() {
    let days = (1..=26).filter(|day| (day - 1) % 7 < 5).map(|day| format!("2024-01-{day:02},{}", day % 4));
    assert_eq!(
        coming("day,y", days, "--target y --horizon 1,5"),
        ["y,1,2024-01-29T00:00:00", "y,5,2024-02-02T00:00:00"]
    );
}

#[test]
fn numbers_are_times_only_in_a_column_that_is_called_so() {
    let rows = || (0..50).map(|row| format!("{},{}", 1_700_000_000 + 60 * row, row % 4));
    assert_eq!(coming("timestamp,y", rows(), "--target y"), ["y,1,2023-11-14T23:03:20"]);
    assert_eq!(coming("revenue,y", rows(), "--target y"), ["y,1,50"]);
    let durations = noise(1, 50).into_iter().map(|draw| format!("{:.0},{draw}", 5e8 + 4e8 * draw));
    assert_eq!(coming("runtime,y", durations, "--target y"), ["y,1,50"]);
}

#[test]
fn several_columns_name_a_series_and_a_name_may_have_a_comma() {
    let rows =
        (1..=20).flat_map(|day| ["1/1,1", "1,1/1", "1,1"].map(|key| format!("2024-01-{day:02},{key},{}", day % 3)));
    let found = coming("day,shop,item,\"sold,net\"", rows, "--target sold,net --by shop,item");
    assert_eq!(found, ["1/1,1", "1,1", "1,1/1"].map(|key| format!("{key},\"sold,net\",1,2024-01-21T00:00:00")));
}

#[test]
fn a_loaded_model_needs_some_history() {
    let rows = |count| (0..count).fold("y\n".to_owned(), |text, row| format!("{text}{}\n", row % 7));
    let folder = Folder::with(&[("all.csv", &rows(200)), ("few.csv", &rows(5))]);
    folder.run("forecast all.csv --target y --save m").ok();
    folder.run("forecast few.csv --target y --load m").fails(2, "--checkpoint");
    folder.write("other.csv", rows(200).replace('y', "z"));
    assert_eq!(
        forecast(&folder, "other.csv --target z --load m")["forecast"]["mae"],
        forecast(&folder, "all.csv --target y --load m")["forecast"]["mae"]
    );
}

#[test]
fn a_horizon_refuses_times_that_go_back() {
    let text = "nodes.data = { type = 'read', path = 't.csv' }
        nodes.guess = { type = 'rls', input = 'data.y', target = 'data.y', horizon = 1, time = 'data.t' }";
    let table = (1..10).rev().fold("t,y\n".to_owned(), |table, day| format!("{table}2024-01-0{day},{day}\n"));
    Folder::with(&[("p.toml", text), ("t.csv", &table)]).run("run p.toml").fails(3, "newest to the oldest");
}

#[test]
fn it_is_never_much_worse_than_the_last_value() {
    for formula in [
        "previous + normal()",
        "normal() + 50 * (random() < 0.01)",
        "previous + 20 * normal() * (random() < 0.005)",
        "row() / 2 + normal()",
        "1e9 + random()",
    ] {
        let text = format!(
            "nodes.rows = {{ type = 'random_symbols', rows = 5000 }}
             nodes.y = {{ type = 'expr', input = 'rows', formula = '{formula}' }}
             nodes.guess = {{ type = 'forecaster', target = 'y', horizon = 1 }}"
        );
        let summary = Pipeline::from_text(&text).run().unwrap();
        let ratio = metric(&summary, "guess", "mae") / baseline(&summary, "guess", "last", "mae");
        assert!(ratio <= 1.02, "{formula}: {ratio}");
    }
}

#[test]
fn a_live_feed_is_answered_row_by_row() {
    let folder = Folder::with(&[]);
    let mut child = folder.command("forecast - --target y --output - --quiet").spawn().unwrap();
    let (mut input, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    input.write_all(b"y\n1\n2\n3\n").unwrap();
    assert_eq!(lines.by_ref().take(4).count(), 4);
    for value in 4..8 {
        writeln!(input, "{value}").unwrap();
        assert!(lines.next().unwrap().unwrap().starts_with(&format!("{value},")));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

/// In Lyapunov times, until the error exceeds 0.4 of the attractor's size.
fn valid_time(seed: u64) -> f64 {
    let folder = Folder::with(&[]);
    let pipeline = shipped("lorenz").seed(seed).set("out", folder.path("out.csv").display());
    let guesses = pipeline.clone().collect("next").run().unwrap().collected;
    let truth = Pipeline::from_text("nodes.data = { type = 'series', kind = 'lorenz', rows = 5601 }").seed(seed);
    let truth = truth.collect("data.*").run().unwrap().collected;
    let error = |step: usize| {
        (0..3)
            .map(|axis| (guesses[axis].numbers()[4999 + step] - truth[axis].numbers()[5000 + step]).powi(2))
            .sum::<f64>()
            .sqrt()
    };
    (0..600).position(|step| error(step) > 0.4 * 14.8).unwrap_or(600) as f64 / 55.2
}

#[test]
fn a_lorenz_rollout_stays_valid_for_five_lyapunov_times() {
    let time = median((1..=10).map(valid_time));
    println!("{time}");
    assert!(time >= 5.0, "{time}");
}

#[test]
fn a_rollout_leaves_the_model_and_the_scores_alone() {
    let text = "nodes.data = { type = 'read', path = 'data.csv', by = 'k' }
        nodes.guess = { type = 'rls', input = 'data.y', target = 'data.y', horizon = 1, lambda = 1e-9, save = 'm' }
        nodes.out = { type = 'write', input = ['data.k', 'data.y', 'guess.for', 'rounded'] }
        nodes.rounded = { type = 'expr', formula = 'round(guess)' }";
    let folder = Folder::with(&[("p.toml", text), ("data.csv", "k,y\na,1\nb,9\na,2\nb,8\na,4\nb,7\na,8\nb,6\n")]);
    let (plain, model) = (folder.run("run p.toml").ok(), std::fs::read(folder.path("m")).unwrap());
    assert_eq!(folder.run("run p.toml --set guess.rollout=2").ok(), plain + "a,,5,32\nb,,5,4\na,,6,64\nb,,6,3\n");
    assert!(std::fs::read(folder.path("m")).unwrap() == model);
}

#[test]
fn rls_finds_an_exact_line_and_inspect_shows_it() {
    let text = "nodes.data = { type = 'friedman', rows = 200 }
        nodes.y = { type = 'expr', formula = '2 * data.x1 - data.x2 + 12' }
        nodes.guess = { type = 'rls', input = ['data.x1', 'data.x2'], target = 'y', lambda = 1e-8, save = 'm' }";
    let folder = Folder::with(&[("p.toml", text)]);
    folder.run("run p.toml").ok();
    assert!(folder.run("inspect m").ok().ends_with(": 12\n    +2 × x1\n    -1 × x2\n"));
}

#[test]
fn a_mean_that_rises_and_falls_gives_two_alarms() {
    for size in [0.0, 1.0] {
        let x: Vec<f64> =
            noise(1, 9000).iter().enumerate().map(|(row, noise)| size * noise + [0.0, 5.0, 0.0][row / 3000]).collect();
        let summary = push("nodes.watch = { type = 'drift', input = 'data.x' }", vec![("x", x.into())], "watch");
        let alarms: Vec<_> =
            summary.collected["watch"].numbers().iter().enumerate().filter(|alarm| *alarm.1 != 0.0).collect();
        assert!(matches!(alarms[..], [(3000..3050, 1.0), (6000..6050, -1.0)]), "{alarms:?}");
    }
}

#[test]
fn gaps_are_filled_and_the_calendar_is_read() {
    let text = "nodes.data = { type = 'read', path = 'data.csv' }
        nodes.steps = { type = 'fill_gaps', input = 'data.y', time = 'data.t', step = '1mo' }
        nodes.date = { type = 'calendar', input = 'steps.t' }
        nodes.out = { type = 'write', input = ['steps.*', 'date.weekday', 'date.weekend'] }";
    let folder = Folder::with(&[
        ("p.toml", text),
        ("data.csv", "t,y\n2023-12-31,1\n2024-03-31,2\n"),
        ("back.csv", "t,y\n2024-03-31,1\n2023-12-31,2\n"),
    ]);
    let expected = "t,y,weekday,weekend\n2023-12-31T00:00:00,1,7,1\n2024-01-31T00:00:00,,3,0\n2024-02-29T00:00:00,,4,0\n2024-03-31T00:00:00,2,7,1\n";
    assert_eq!(folder.run("run p.toml").ok(), expected);
    folder.run("run p.toml --set data.path=back.csv").fails(3, "goes back");
}
