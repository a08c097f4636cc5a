//! Runs that are stopped, killed or fed bad rows lose nothing.

use crate::support::*;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command};
use std::time::Duration;

const PIPELINE: &str = "nodes.data = { type = 'read', path = 'in/*.csv', by = 'device', rejects = 'rejects.jsonl' }
    nodes.state = { type = 'reservoir', input = 'data.load', units = 200, input_scaling = 0.1 }
    nodes.tree = { type = 'fimtdd', input = 'data.*', target = 'data.load', delay = 2 }
    nodes.ahead = { type = 'perceptron', input = 'state', known = 'data.heat', target = 'data.load', horizon = 3, interval = 0.9, save = 'model' }
    nodes.out = { type = 'write', input = ['data.device', 'tree', 'ahead.*'], path = 'out.csv' }
    nodes.zipped = { type = 'write', input = ['tree', 'ahead'], path = 'out.jsonl.gz' }";

const RUN: &str = "run p.toml --checkpoint state --threads 3 --summary summary.json";

/// Rows of seven devices, with a bad one now and then.
fn table(rows: std::ops::Range<usize>) -> String {
    let noise = noise(1, rows.end);
    let row = |row: usize| match row % 997 {
        500 => "d1,broken,1\n".to_owned(),
        _ => format!("d{},{:.3},{}\n", (noise[row] * 7.0) as u8, (row % 24) as f64 + noise[row], row % 11),
    };
    format!("{}{}", if rows.start == 0 { "device,load,heat\n" } else { "" }, rows.map(row).collect::<String>())
}

fn folder(rows: usize) -> Folder {
    Folder::with(&[("p.toml", PIPELINE), ("in/a.csv", &table(0..300)), ("in/b.csv", &table(0..rows))])
}

fn results(folder: &Folder) -> (Vec<Vec<u8>>, serde_json::Value) {
    let files =
        ["out.csv", "out.jsonl.gz", "rejects.jsonl", "model"].map(|name| std::fs::read(folder.path(name)).unwrap());
    (files.into(), folder.read("summary.json").parse::<serde_json::Value>().unwrap()["scores"].take())
}

fn unbroken(rows: usize) -> (Vec<Vec<u8>>, serde_json::Value) {
    let folder = folder(rows);
    folder.run("run p.toml --threads 1 --summary summary.json").ok();
    results(&folder)
}

/// `RESFLOW_KILLS=100` runs the long version.
#[test]
fn a_run_that_is_killed_again_and_again_writes_the_same_bytes() {
    let kills: usize = std::env::var("RESFLOW_KILLS").map_or(8, |kills| kills.parse().unwrap());
    let (mut moments, mut killed, mut resumed, expected) = (noise(2, 100_000).into_iter(), 0, 0, unbroken(60_000));
    while killed < kills || resumed == 0 {
        let folder = folder(60_000);
        for patience in 100.. {
            let mut child = folder.command(&format!("{RUN} --checkpoint-every 10ms")).spawn().unwrap();
            std::thread::sleep(Duration::from_secs_f64(
                moments.next().unwrap() * 1.2e-3 * 1.03_f64.powi(patience - 100) * 100.0,
            ));
            child.kill().unwrap();
            let output = child.wait_with_output().unwrap();
            match output.status.code() {
                None => killed += 1,
                Some(0) => {
                    resumed += usize::from(String::from_utf8_lossy(&output.stderr).contains("resumed after"));
                    break;
                }
                Some(_) => panic!("{}", String::from_utf8_lossy(&output.stderr)),
            }
        }
        assert!(results(&folder) == expected);
    }
}

#[test]
fn input_that_has_grown_continues_as_if_it_had_been_there() {
    let folder = folder(0);
    for rows in [0, 5, 5, 1200, 4000] {
        folder.write("in/b.csv", table(0..rows));
        folder.run(RUN).ok();
    }
    assert!(results(&folder) == unbroken(4000));
    assert!(folder.read("summary.json").contains("\"earlier_rows\":1499"));
    assert_eq!(folder.read("rejects.jsonl").lines().count(), 4);
}

#[test]
fn what_a_short_file_was_taken_for_holds_when_it_grows() {
    let text = "nodes.data = { type = 'read', path = 'in.csv' }\nnodes.out = { type = 'write', input = 'data.*', path = 'out.jsonl' }";
    let folder = Folder::with(&[("p.toml", text), ("in.csv", "code\nx\n")]);
    folder.run(RUN).ok();
    folder.write("in.csv", format!("code\nx\n{}", "007\n".repeat(50)));
    folder.run(RUN).ok();
    assert!(folder.read("out.jsonl").ends_with("{\"code\":\"007\"}\n"));
}

#[test]
fn a_change_is_refused_by_name_and_costs_nothing() {
    let folder = folder(100);
    folder.run(RUN).ok();
    let before = results(&folder);
    folder.run(&format!("{RUN} --set state.units=50")).fails(2, "`units` of `state` was 200, and is now 50");
    folder.run(&format!("{RUN} --set tree.delay=1")).fails(2, "`delay` of `tree` was 2, and is now 1");
    folder.run(&format!("{RUN} --seed 2")).fails(2, "`seed`");
    for (name, content, cause) in [
        ("in/b.csv", table(0..100).replacen("d1", "d2", 1), "b.csv` has been replaced"),
        ("in/b.csv", table(0..50), "b.csv` is shorter"),
        ("in/a.csv", table(0..301), "a.csv` is not what was read before"),
        ("out.csv", "mine\n".to_owned(), "out.csv`: it is not what was written before"),
        ("state/checkpoint", "nonsense".to_owned(), "not a resflow checkpoint"),
    ] {
        let earlier = std::fs::read(folder.path(name)).unwrap();
        folder.write(name, &content);
        folder.run(RUN).fails(2, cause);
        assert_eq!(folder.read(name), content);
        folder.write(name, earlier);
    }
    folder.run(RUN).ok();
    assert!(results(&folder) == before);
}

#[test]
fn half_a_line_is_not_read_twice() {
    let folder = Folder::with(&[("p.toml", "nodes.data = { type = 'read', path = 'in.csv' }"), ("in.csv", "x\n1\n2")]);
    folder.run(RUN).ok();
    folder.write("in.csv", "x\n1\n25\n");
    folder.run(RUN).fails(2, "in the middle of a line");
    folder.write("in.csv", "x\n1\n2\n5\n");
    assert!(folder.run(RUN).err.contains("resumed after 2 rows"));
}

const SUM: &str = "nodes.data = { type = 'read', path = '-' }
    nodes.sum = { type = 'expr', formula = 'previous + data.x' }
    nodes.guess = { type = 'perceptron', input = 'sum', target = 'data.y', save = 'model' }
    nodes.out = { type = 'write', input = 'sum' }";

#[test]
fn a_bad_row_is_mended_and_the_run_goes_on_from_there() {
    let rows = |third: &str| format!("x,y\n1,0\n2,0\n{third},0\n{}", "4,0\n".repeat(30));
    let (folder, run) = (
        Folder::with(&[("p.toml", SUM), ("in.csv", &rows("three"))]),
        format!("{RUN} --set data.path=in.csv --set out.path=out.csv"),
    );
    folder.run(&run).fails(3, "in.csv, line 4: \"three\" in column `x`");
    assert!(!folder.path("out.csv").exists() && !folder.path("model").exists());
    folder.write("in.csv", rows("3"));
    assert!(
        folder.run(&run).err.contains("resumed after 2 rows")
            && folder.read("out.csv").starts_with("sum\n1\n3\n6\n10\n")
    );
}

/// A live run that has answered these rows.
fn feed(folder: &Folder, arguments: &str, rows: &str, answers: &[&str]) -> Child {
    let mut child = folder.command(arguments).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(rows.as_bytes()).unwrap();
    let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().take(answers.len());
    assert_eq!(lines.map(Result::unwrap).collect::<Vec<_>>(), answers);
    child
}

fn interrupt(mut child: Child, signal: &str) -> String {
    let _still_open = child.stdin.take();
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_signal_stops_a_live_run_with_its_scores_and_its_state() {
    let folder = Folder::with(&[("p.toml", SUM)]);
    let first = feed(&folder, RUN, "x,y\n1,0\n2,0\n", &["sum", "1", "3"]);
    folder.run_on(RUN, b"x,y\n1,0\n").fails(2, "another run is using `state`");
    assert!(interrupt(first, "INT").contains("all 2") && folder.path("model").exists());
    // The same rows again are a replay, and others a new feed.
    let replay = feed(&folder, RUN, "x,y\n1,0\n2,0\n4,0\n", &["7"]);
    folder.run_on("run p.toml", b"x,y\n1,0\n").fails(2, "another run is using `model`");
    interrupt(replay, "TERM");
    assert_eq!(folder.run_on(RUN, b"x,y\n10,0\n").ok(), "17\n");
}

#[test]
fn a_live_run_that_fails_keeps_its_model_and_the_earlier_output() {
    let folder = Folder::with(&[("p.toml", SUM), ("out.csv", "precious\n")]);
    folder.run_on("run p.toml --set out.path=out.csv", b"x,y\n1,0\n2,0\n3,0,0,9\n").fails(3, "line 4");
    assert!(folder.path("model").exists());
    assert_eq!([folder.read("out.csv"), folder.read("out.csv.earlier1")], ["sum\n1\n3\n", "precious\n"]);
    folder
        .run_on("run p.toml --set guess.save=[] --set guess.load=model --set out.path=model", b"x,y\n1,0\n")
        .fails(2, "would be overwritten");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_that_leaves_the_last_checkpoint() {
    let folder = folder(100);
    folder.run(RUN).ok();
    let before = std::fs::read(folder.path("state/checkpoint")).unwrap();
    folder.write("in/b.csv", table(0..150));
    // With a limit on the size of files, the outputs still fit and the next checkpoint does not.
    let limited =
        format!("trap '' XFSZ; ulimit -f {}; exec {} {RUN}", before.len() / 2048, env!("CARGO_BIN_EXE_resflow"));
    let output = Command::new("bash").args(["-c", &limited]).current_dir(folder.path("")).output().unwrap();
    assert!(
        output.status.code() == Some(3)
            && String::from_utf8_lossy(&output.stderr).contains("cannot write `state/checkpoint`")
    );
    assert!(std::fs::read(folder.path("state/checkpoint")).unwrap() == before);
    folder.run(RUN).ok();
    assert!(results(&folder) == unbroken(150));
    folder.run("run p.toml --set out.path=/dev/full").fails(3, "No space left");
}

#[test]
fn skipped_rows_are_kept_and_counted_and_reach_no_model() {
    let table = format!("x,y\n1,0\n2,inf\n3\n\"4,0\n{}", "10,0\n".repeat(30));
    let folder = Folder::with(&[("p.toml", SUM), ("in.csv", &table)]);
    let outcome = folder.run("run p.toml --set data.path=in.csv --set data.rejects=bad.jsonl");
    assert!(outcome.err.contains("rejected rows 3") && outcome.out.starts_with("sum\n1\n11\n"), "{}", outcome.err);
    insta::assert_snapshot!(folder.read("bad.jsonl"));
}

/// The file was written in format 1. It must open in every later release.
#[test]
fn a_checkpoint_of_the_first_format_opens() {
    let pipeline = resflow::Pipeline::from_file(root("fixtures/stored/every-operator.toml"))
        .unwrap()
        .collect("online.*")
        .collect("tree");
    let stored = std::fs::read(root("fixtures/stored/format-1.checkpoint")).unwrap();
    let summary = restored(&pipeline, stored).finish().unwrap();
    assert_eq!((summary.earlier_rows, summary.rows), (57, 80));
    insta::assert_snapshot!(summary.collected.values().map(texts).collect::<Vec<_>>().join("\n"));
}
