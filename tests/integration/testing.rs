//! `resflow test`.

use crate::support::*;

const PIPELINE: &str = "nodes.data = { type = 'friedman', rows = 300 }
nodes.state = { type = 'reservoir', input = 'data.*', units = 20 }
nodes.guess = { type = 'perceptron', input = 'state', target = 'data.y', save = 'real.model' }
nodes.shown = { type = 'expr', formula = 'guess + 0' }
nodes.out = { type = 'write', input = ['data.y', 'shown'], path = 'real.csv' }
";

fn accepted() -> Folder {
    let folder = Folder::with(&[
        ("p.toml", PIPELINE),
        ("real.csv", "precious"),
        ("real.model", "precious"),
        ("Cargo.toml", "[package]"),
    ]);
    folder.run("test").fails(1, "there is no `p.snapshot` yet");
    folder.run("test --accept").ok();
    folder
}

#[test]
fn a_snapshot_passes_and_real_files_stay_untouched() {
    let folder = accepted();
    folder.write("p.snapshot", folder.read("p.snapshot").replace('\n', "\r\n"));
    assert!(folder.run("test").err.ends_with("1 passed, 0 failed, 0 skipped\n"));
    assert_eq!(folder.read("real.csv") + &folder.read("real.model"), "preciousprecious");
}

#[test]
fn numbers_may_differ_within_the_tolerance() {
    let folder = accepted();
    folder.run("test --set shown.formula=guess+1e-9").ok();
    folder.run("test --set shown.formula=guess+1e-3").fails(1, "[output real.csv]");
    folder.run("test --set shown.formula=guess+1e-3 --tolerance 0.01").ok();
}

#[test]
fn a_costlier_pipeline_changes_its_latency_histogram() {
    insta::assert_snapshot!(
        accepted().run("test p.toml --set shown.formula=guess+0*abs(guess)").fails(1, "[work for a row]")
    );
}

#[test]
fn expectations_hold_even_when_accepting() {
    let folder = accepted();
    let expect = |lines: &str| {
        folder.write("p.toml", format!("{PIPELINE}[expect]\n{lines}"));
        folder.run("test p.toml --accept")
    };
    expect("scores.guess.mae = { min = 1, max = 9 }\nlatency.state.p50_us.max = 1e6").ok();
    expect("scores.guess.mae.max = 0.1").fails(1, "above the maximum of 0.1");
    expect("latency.state.p50_us.max = 0.001").fails(1, "above the maximum");
    expect("scores.gues.mae.max = 9").fails(1, "did you mean `guess`?");
    expect("scores.guess.mae = 9").fails(2, "under `min` or `max`");
}

#[test]
fn a_large_compressed_output_is_compared_to_its_end() {
    let text = "nodes.data = { type = 'friedman', rows = 12000 }
        nodes.last = { type = 'expr', input = 'data.y', formula = 'if(row() < 11999, 0, 1)' }
        nodes.out = { type = 'write', input = ['data.*', 'last'], path = 'out.csv.gz' }";
    let folder = Folder::with(&[("p.toml", text)]);
    folder.run("test --accept").ok();
    folder.write("p.toml", text.replace("0, 1)", "0, 2)"));
    folder.run("test").fails(1, "1 failed");
}

#[test]
fn the_folder_of_a_sweep_is_passed_over() {
    let folder = accepted();
    folder.write("p.sweep/best.toml", PIPELINE);
    assert!(folder.run("test").err.ends_with("1 passed, 0 failed, 0 skipped\n"));
}
