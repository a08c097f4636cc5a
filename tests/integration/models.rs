//! Saving, loading and freezing.

use crate::support::*;

const PIPELINE: &str = "params.data = 'train.csv'
nodes.data = { type = 'read', path = '${data}' }
nodes.scaled = { type = 'scale', input = 'data.*' }
nodes.state = { type = 'reservoir', input = 'scaled', units = 20, spectral_radius = 0 }
nodes.guess = { type = 'fimtdd', input = ['state', 'data.kind'], target = 'data.y' }
nodes.out = { type = 'write', input = 'guess' }";

/// A folder with a model of the whole pipeline, and one of its tree alone.
fn trained() -> Folder {
    let row = |row: usize| format!("{},{},{},{}\n", row % 10, row % 7, ["u", "v"][row % 2], 10 * (row % 10) + row % 7);
    let train = (0..3000).map(row).fold("a,b,kind,y\n".to_owned(), |text, row| text + &row);
    let folder = Folder::with(&[
        ("p.toml", PIPELINE),
        ("train.csv", &train),
        ("new.csv", "kind,b,a\nv,2,9\nu,2,2\nw,,2\nv,2,9\n"),
    ]);
    folder.run("run p.toml --save all.model --set guess.save=tree.model").ok();
    folder
}

#[test]
fn a_frozen_pipeline_labels_new_rows_and_learns_nothing() {
    let folder = trained();
    let outcome = folder.run("run p.toml --load all.model --frozen --seed 9 --set data=new.csv --save again.model");
    assert!(outcome.err.contains("the input has no `data.y`"), "{}", outcome.err);
    let guesses: Vec<f64> = outcome.ok().lines().skip(1).map(|line| line.parse().unwrap()).collect();
    assert!(
        (guesses[0] - 92.0).abs() < 3.0
            && (guesses[1] - 22.0).abs() < 3.0
            && guesses[2].is_finite()
            && guesses[3] == guesses[0],
        "{guesses:?}"
    );
    folder.run("run p.toml --load all.model --frozen --save labelled.model").ok();
    for copy in ["again.model", "labelled.model"] {
        assert_eq!(folder.run(&format!("inspect {copy} --all")).ok(), folder.run("inspect all.model --all").ok());
    }
}

#[test]
fn learning_goes_on_from_a_model_as_if_the_data_had() {
    let folder = trained();
    let second = folder.run("run p.toml --load all.model --save all.model").ok();
    let twice = folder.run("run p.toml --set data=['train.csv','train.csv']").ok();
    assert!(second.lines().skip(1).eq(twice.lines().skip(3001)));
}

#[test]
fn a_model_that_does_not_fit_is_refused() {
    let folder = trained();
    folder.run("run p.toml --set guess.load=tree.model").ok();
    for (flags, cause) in [
        ("--load all.model --set state.units=21", "learned with `units = 20`, not with `units = 21`"),
        ("--load all.model --set scaled.input=['data.b','data.a','data.kind']", "the model's input was"),
        ("--load all.model --set guess.type=perceptron", "is a `fimtdd`, not a `perceptron`"),
        ("--load all.model --set data.types={y='symbol'}", "the model's target was"),
        ("--set guess.load=tree.model --seed 2", "other random weights"),
        ("--set guess.load=all.model", "load it with `--load`"),
        ("--load tree.model", "holds `fimtdd`, not a whole pipeline"),
        ("--load train.csv", "not a resflow model"),
        ("--frozen", "has no model to load"),
    ] {
        folder.run(&format!("check p.toml {flags}")).fails(2, cause);
    }
}

#[test]
fn a_damaged_or_newer_model_is_refused_and_left_alone() {
    let folder = trained();
    let good = std::fs::read(folder.path("all.model")).unwrap();
    let version = good.windows(7).position(|bytes| bytes == b"version").unwrap() + 7;
    let changed = |place: usize, bits: u8| [&good[..place], &[good[place] ^ bits], &good[place + 1..]].concat();
    let flipped =
        (0..80).chain((80..good.len()).step_by(good.len() / 20)).map(|place| (changed(place, 0x55), "cannot load"));
    for (bytes, cause) in flipped.chain([
        (changed(version, 0x40), "a newer one"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        (Vec::new(), "not a resflow"),
    ]) {
        folder.write("bad.model", &bytes);
        folder.run("run p.toml --load bad.model --save bad.model").fails(2, cause);
        assert_eq!(std::fs::read(folder.path("bad.model")).unwrap(), bytes);
    }
}

#[test]
fn a_module_brings_its_settings_and_weights_to_another_pipeline() {
    let user = "seed = 5
        nodes.bits = { type = 'characters', text = '0110111011110' }
        nodes.count = { type = 'esht', input = 'bits', load = 'c.model' }
        nodes.odd = { type = 'expr', formula = 'count % 2' }
        nodes.out = { type = 'write', input = ['count', 'odd'] }";
    let folder = Folder::with(&[("p.toml", user)]);
    folder
        .run(&format!("run {} --set units=60 --set guess.save=c.model", root("pipelines/counter.toml").display()))
        .ok();
    assert_eq!(
        folder.run("run p.toml").ok().replace('\n', " "),
        "count,odd 0,0 1,1 2,0 0,0 1,1 2,0 3,1 0,0 1,1 2,0 3,1 4,0 0,0 "
    );
    folder.run("run p.toml --set count.units=1000").fails(2, "`units = 60`");
    insta::assert_snapshot!(folder.run("inspect c.model").ok());
}

#[test]
fn keyed_models_go_back_to_their_keys() {
    let pipeline = "nodes.data = { type = 'read', path = 'train.csv', by = 'k' }
        nodes.guess = { type = 'perceptron', input = 'data.x', target = 'data.y' }
        nodes.out = { type = 'write', input = 'guess' }";
    let folder = Folder::with(&[
        ("p.toml", pipeline),
        ("train.csv", "k,x,y\na,0,1\nb,0,5\n"),
        ("new.csv", "k,x\nb,0\nc,0\na,0\n"),
    ]);
    let use_it = "run p.toml --load m --set data.path=new.csv";
    folder.run("run p.toml --save m").ok();
    assert_eq!(folder.run(use_it).ok(), "guess\n5\n0\n1\n");
    folder.run(&format!("{use_it} --set data.by=[]")).fails(2, "for each key");
    folder.run("run p.toml --save m --set guess.by=false").ok();
    assert_eq!(folder.run(use_it).ok(), "guess\n3\n3\n3\n");
}

/// The file was written in format 1. It must open in every later release.
#[test]
fn a_model_of_the_first_format_opens() {
    let summary = resflow::Pipeline::from_file(root("fixtures/stored/every-operator.toml")).unwrap();
    let summary = summary
        .load(root("fixtures/stored/format-1.model"))
        .frozen()
        .seed(99)
        .collect("tree")
        .collect("nearest")
        .collect("network")
        .collect("online.*")
        .collect("batched.*")
        .run()
        .unwrap();
    insta::assert_snapshot!(summary.collected.values().map(texts).collect::<Vec<_>>().join("\n"));
}

#[test]
fn classes_that_a_loaded_model_never_saw_are_named() {
    let text = "nodes.data = { type = 'read', path = 'old.csv' }
        nodes.guess = { type = 'perceptron', input = 'data.x', target = 'data.y' }";
    let folder =
        Folder::with(&[("p.toml", text), ("old.csv", "x,y\n1,up\n2,down\n"), ("new.csv", "x,y\n1,UP\n2,down\n")]);
    folder.run("run p.toml --save m").ok();
    assert!(!folder.run("run p.toml --load m").err.contains("note"));
    let said = folder.run("run p.toml --load m --set data.path=new.csv").err;
    assert!(said.contains("note") && said.contains("UP"), "{said}");
}
