//! Threads, keys, failures and live input.

use crate::support::*;
use resflow::operators::{Config, Context, Error, Group, Operator, Result, Shape, Step};
use resflow::{ErrorKind, Field, Pipeline, Registry, Type};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

/// Passes numbers on, but awkwardly.
#[derive(Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
struct Awkward {
    hold: usize,
    sleep_micros: u64,
    fail_at: u64,
    panic_at: u64,
}

impl Config for Awkward {
    const NAME: &str = "awkward";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Number];
    const EXAMPLE: &str = "";
}

impl Operator for Awkward {
    type Config = Self;
    type State = (u64, Vec<f64>);

    fn plan(_: &Self, _: &Context) -> Result<Shape> {
        Ok(Shape { cost: 100.0, ..Shape::new([Field::new("value", Type::Number)]) })
    }

    fn build(keys: &Self, _: &Context) -> Result<Self> {
        Ok(keys.clone())
    }

    fn start(&self) -> Self::State {
        (0, Vec::new())
    }

    fn step(&self, (rows, held): &mut Self::State, step: Step) -> Result<()> {
        for &value in &step.inputs[0].numbers()[step.rows] {
            *rows += 1;
            assert_ne!(*rows, self.panic_at, "on purpose");
            if *rows == self.fail_at {
                return Err(Error::new("it gave up"));
            }
            if *rows % 50 == 0 {
                std::thread::sleep(Duration::from_micros(self.sleep_micros));
            }
            held.push(value);
            if held.len() > self.hold {
                step.outputs[0].numbers_mut().append(held);
            }
            step.meter.row(1);
        }
        Ok(())
    }

    fn finish(&self, (_, held): &mut Self::State, step: Step) -> Result<()> {
        step.outputs[0].numbers_mut().extend(held.drain(..held.len().min(step.rows.len())));
        Ok(())
    }
}

fn diamond(keys: &str) -> Pipeline {
    let text = format!(
        "nodes.data = {{ type = 'friedman', rows = 1000 }}
         nodes.left = {{ type = 'awkward', input = 'data.y', {keys} }}
         nodes.right = {{ type = 'awkward', input = 'data.y' }}
         nodes.gap = {{ type = 'expr', formula = 'abs(left - right) + abs(left - data.y)' }}"
    );
    Pipeline::from_text(&text).registry(Registry::default().operator::<Awkward>()).collect("gap")
}

#[test]
fn a_diamond_stays_aligned_and_ends_however_one_branch_behaves() {
    for keys in ["sleep_micros = 500", "hold = 77", "hold = 5000"] {
        for (batch, threads) in [(1, 8), (7, 2), (64, 1)] {
            let summary = diamond(keys).batch(batch).threads(threads).run().unwrap();
            assert_eq!(
                (summary.collected["gap"].numbers(), summary.latency["source_to_sink"].histogram.len()),
                (&[0.0; 1000][..], 1000)
            );
        }
    }
}

#[test]
fn a_checkpoint_keeps_the_rows_that_wait_for_another_branch() {
    let (pipeline, mut first) = (diamond("hold = 77"), diamond("hold = 77").start().unwrap());
    let before = first.advance(100).unwrap()["gap"].len();
    let checkpoint = first.checkpoint().unwrap();
    assert_eq!(
        restored(&pipeline, checkpoint.clone()).finish().unwrap().collected["gap"].numbers(),
        vec![0.0; 1000 - before]
    );
    assert!(
        diamond("hold = 78")
            .start()
            .unwrap()
            .restore(checkpoint)
            .err()
            .unwrap()
            .to_string()
            .contains("`hold` of `left` was")
    );
}

#[test]
fn latency_is_that_of_single_rows() {
    let summary = diamond("sleep_micros = 3000").batch(1000).threads(1).run().unwrap();
    let (node, whole) = (&summary.latency["left"], &summary.latency["source_to_sink"]);
    assert!(node.p99_us >= 3000.0 && node.p50_us < 30.0 && whole.p50_us >= 60_000.0, "{summary}");
}

#[test]
fn a_failure_or_a_panic_ends_the_run_with_the_nodes_name() {
    for (keys, cause) in [("fail_at = 500", "node `left`: it gave up"), ("panic_at = 500", "node `left`: it panicked")]
    {
        for threads in [1, 2, 8] {
            let error = diamond(keys).set("data.rows", 1e15).batch(3).threads(threads).run().unwrap_err();
            assert!(error.kind() == ErrorKind::Fault && error.to_string().contains(cause), "{error}");
        }
    }
}

const KEYED: &str = "nodes.data = { type = 'read', path = 'data.csv', by = 'device' }
    nodes.before = { type = 'lag', input = 'data.load' }
    nodes.scaled = { type = 'scale', input = 'before' }
    nodes.state = { type = 'reservoir', input = 'scaled', units = 30 }
    nodes.guess = { type = 'fimtdd', input = 'state', target = 'data.load', grace_period = 20 }
    nodes.out = { type = 'write', input = ['data.device', 'guess'] }";

fn loads(devices: &[&str]) -> String {
    let row = |row: usize| {
        (
            ["007", "7"][usize::from(row.is_multiple_of(3) || row.is_multiple_of(7))],
            (row as f64 / 9.0).sin() + (row % 3) as f64,
        )
    };
    let rows = (0..1500).map(row).filter(|row| devices.contains(&row.0));
    rows.fold("device,load\n".to_owned(), |text, (device, load)| text + &format!("{device},{load}\n"))
}

#[test]
fn any_batch_size_thread_count_or_resolved_file_gives_the_same_bytes() {
    let folder = Folder::with(&[("p.toml", KEYED), ("data.csv", &loads(&["007", "7"]))]);
    let expected = folder.run("run p.toml").ok();
    for flags in ["--batch 1 --threads 8", "--batch 7 --threads 2", "--batch 1000 --threads 1"] {
        assert_eq!(folder.run(&format!("run p.toml {flags}")).ok(), expected);
    }
    folder.write("elsewhere/resolved.toml", folder.run("check p.toml --resolved").ok());
    assert_eq!(folder.run("run elsewhere/resolved.toml").ok(), expected);
    assert_ne!(folder.run("run p.toml --seed 2").ok(), expected);
}

#[test]
fn each_key_gets_what_its_own_run_would() {
    let run = |devices: &[&str], flags| {
        Folder::with(&[("p.toml", KEYED), ("data.csv", &loads(devices))]).run(&format!("run p.toml {flags}")).ok()
    };
    let together = run(&["007", "7"], "");
    for device in ["007", "7"] {
        assert!(together.lines().filter(|line| line.starts_with(device)).eq(run(&[device], "").lines().skip(1)));
    }
    assert_ne!(run(&["007", "7"], "--set guess.by=false"), together);
}

#[test]
fn a_row_that_arrives_alone_is_answered_at_once_and_a_fault_does_not_wait_for_more() {
    let folder = Folder::with(&[("p.toml", KEYED)]);
    let mut child = folder.command("run p.toml --set data.path=- --threads 2").spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    writeln!(input, "device,load\na,1").unwrap();
    assert_eq!([output.next(), output.next()].map(|line| line.unwrap().unwrap()), ["device,guess", "a,0"]);
    writeln!(input, "a,2").unwrap();
    assert_eq!(output.next().unwrap().unwrap(), "a,1");
    drop(output);
    writeln!(input, "a,3").unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::with(&[(
        "p.toml",
        "nodes.data = { type = 'friedman', rows = 1e15 }\nnodes.out = { type = 'write', input = 'data.*' }",
    )]);
    let mut child = folder.command("run p.toml").spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn a_failed_run_leaves_earlier_files_alone() {
    let folder = Folder::with(&[
        ("p.toml", KEYED),
        ("data.csv", &(loads(&["7"]) + "7,oops\n")),
        ("out.csv", "old"),
        ("m.model", "old"),
    ]);
    folder.run("run p.toml --set out.path=out.csv --save m.model --batch 1").fails(3, "oops");
    assert_eq!(
        (folder.read("out.csv") + &folder.read("m.model"), std::fs::read_dir(folder.path("")).unwrap().count()),
        ("oldold".to_owned(), 4)
    );
    for flags in ["--set out.path=./data.csv", "--summary p.toml", "--save data.csv"] {
        folder.run(&format!("run p.toml {flags}")).fails(2, "would be overwritten");
    }
}

#[test]
fn pushed_columns_are_checked() {
    let fields = [Field::new("x", Type::Number), Field::new("s", Type::Symbol)];
    let mut session =
        Pipeline::from_text("nodes.it = { type = 'lag', input = 'data.*' }").feed("data", fields).start().unwrap();
    let mut refusal = |node, columns: Vec<resflow::Column>| session.push(node, columns).unwrap_err().to_string();
    assert!(refusal("data", vec![1.0.into()]).contains("has 2 columns"));
    assert!(refusal("data", vec![1.0.into(), 1.0.into()]).contains("must be a symbol"));
    assert!(refusal("data", vec![1.0.into(), vec!["a", "b"].into()]).contains("1 whole rows, not 2"));
    assert!(refusal("it", vec![]).contains("not declared"));
}

#[test]
fn a_shuffle_goes_on_after_a_flush() {
    let pipeline = Pipeline::from_text("nodes.mixed = { type = 'shuffle', input = 'data.x' }");
    let mut session = pipeline.feed("data", [Field::new("x", Type::Number)]).collect("mixed").start().unwrap();
    for first in [0, 100] {
        let rows: Vec<_> = (first..first + 100).map(f64::from).collect();
        let mut mixed = session.push("data", [rows.clone().into()]).unwrap()["mixed"].numbers().to_vec();
        mixed.extend(session.flush().unwrap()["mixed"].numbers());
        assert_ne!(mixed, rows);
        mixed.sort_by(f64::total_cmp);
        assert_eq!(mixed, rows);
    }
}

#[test]
fn pushed_rows_are_checkpointed_too() {
    let folder = Folder::with(&[]);
    let pipeline = Pipeline::from_text("nodes.sum = { type = 'expr', formula = 'previous + data.x', initial = 10 }")
        .feed("data", [Field::new("x", Type::Number)])
        .collect("sum")
        .checkpoints(folder.path("state"), Duration::ZERO);
    // Each session is dropped without `finish`, as in a crash.
    let sums = [1.0, 2.0].map(|x| pipeline.start().unwrap().push("data", [x.into()]).unwrap()["sum"].numbers()[0]);
    assert_eq!(sums, [11.0, 13.0]);
}
