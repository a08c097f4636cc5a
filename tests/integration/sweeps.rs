//! Sweeps: what they try, what their choices can see, and what they leave behind.

use crate::support::*;
use resflow::operators::{Config, Context, Group, Operator, Result, Shape, Step};
use resflow::{Field, Pipeline, Registry, Sweep, SweepSummary, Type};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::atomic::{AtomicUsize, Ordering};

#[track_caller]
fn sweep(pipeline: Pipeline) -> SweepSummary {
    Sweep::new(pipeline).unwrap().run().unwrap()
}

/// Ten features, and as the label `label(row, features)`.
fn table(rows: usize, seed: u64, label: impl Fn(usize, &[f64]) -> String) -> String {
    let line = |(row, x): (usize, &[f64])| {
        format!("{},{}\n", x.iter().map(f64::to_string).collect::<Vec<_>>().join(","), label(row, x))
    };
    "a,b,c,d,e,f,g,h,i,j,y\n".to_owned() + &noise(seed, 10 * rows).chunks(10).enumerate().map(line).collect::<String>()
}

fn on_table(folder: &Folder, table: &str, keys: &str) -> Pipeline {
    folder.write("t.csv", table);
    folder.write(
        "p.toml",
        format!(
            "[nodes]\ndata = {{ type = 'read', path = 't.csv' }}\n\
         state = {{ type = 'reservoir', input = 'data.*', units = 20, spectral_radius = 0 }}\n\
         guess = {{ type = 'ridge', input = 'state', target = 'data.y', lambda = 0.01, {keys} }}"
        ),
    );
    Pipeline::from_file(folder.path("p.toml")).unwrap()
}

#[test]
fn a_trial_is_the_run_with_its_setting_and_seed() {
    let pipeline = shipped("counter").set("units", 30);
    let summary =
        sweep(pipeline.clone().vary("guess.leak", "0.2,1").set_sweep("validation", false).set_sweep("seeds", 2));
    assert!(
        summary.estimates.is_empty() && summary.ranking[0].value.unwrap().mean < summary.ranking[1].value.unwrap().mean
    );
    for ranked in &summary.ranking {
        let own = pipeline.clone().set("guess.leak", &ranked.setting["guess.leak"]);
        let [a, b] = [1, 2].map(|seed| metric(&own.clone().seed(seed).run().unwrap(), "guess", "mae"));
        let found = ranked.value.unwrap();
        assert_eq!([found.min, found.max, found.mean], [a.min(b), a.max(b), (a + b) / 2.0]);
        assert!((found.sd - (a - b).abs() / 2_f64.sqrt()).abs() < 1e-12);
    }
}

#[test]
fn a_stream_is_split_into_a_span_to_choose_by_and_one_to_test_on() {
    let pipeline = shipped("friedman").set("rows", 1000);
    let summary =
        sweep(pipeline.clone().vary("guess.leaf", "mean,linear").set_sweep("validation", 0.3).set_sweep("seeds", 1));
    let rows = pipeline.set("guess.leaf", "linear").collect("guess").collect("data.y").run().unwrap().collected;
    let errors = rows["guess"].numbers().iter().zip(rows["y"].numbers()).map(|(a, b)| (a - b).abs());
    let mae = |errors: Vec<f64>| {
        errors.iter().filter(|e| !e.is_nan()).sum::<f64>() / errors.iter().filter(|e| !e.is_nan()).count() as f64
    };
    assert_eq!(summary.estimates[0].chosen[0]["guess.leaf"], "linear");
    assert!((summary.ranking[0].value.unwrap().mean - mae(errors.clone().take(300).collect())).abs() < 1e-9);
    assert!((summary.estimates[0].test.mean - mae(errors.skip(300).collect())).abs() < 1e-9);
}

#[test]
fn no_label_of_a_test_row_changes_the_ranking() {
    let trees = "[nodes]\ndata = { type = 'read', path = 't.csv' }\n\
        text = { type = 'expr', formula = \"join('(', data.a > 0.5, ' x', floor(9 * data.b), ')')\" }\n\
        tree = { type = 'parse_tree', input = 'text' }\nstate = { type = 'deep_tesn', input = 'tree', units = 4, layers = 2 }\n\
        guess = { type = 'ridge', input = 'state', target = 'data.y', train = 100 }";
    for (keys, said) in [
        ("warmup = 0", "first 100 rows"),
        ("train = 100", "last 30 of 100"),
        ("train = 'row() < 100'", "last 28 of 100"),
        ("horizon = 9", "first 100 rows"),
        ("train = 100, horizon = 9", "last 30 of 100"),
        ("", "30% of each class"),
    ] {
        let [first, second] = [0.0, 50.0].map(|shift| {
            let (folder, label) = (Folder::with(&[]), |row: usize, x: &[f64]| {
                (x[0] + x[1] + if row < 100 { 0.0 } else { shift }).to_string()
            });
            let mut pipeline = on_table(&folder, &table(200, 1, label), keys);
            if keys.is_empty() {
                folder.write("p.toml", trees);
                pipeline = Pipeline::from_file(folder.path("p.toml")).unwrap();
            }
            sweep(pipeline.vary("guess.lambda", "log_steps(0.001, 1000, 4)"))
        });
        assert!(first.ranked_on.contains(said), "{}", first.ranked_on);
        assert_eq!(json!(first.ranking), json!(second.ranking), "{keys}");
        assert!(second.estimates[0].test.mean > first.estimates[0].test.mean + 0.5, "{keys}");
    }
}

#[test]
fn no_label_of_a_fold_changes_the_choice_for_it() {
    // Numbers are dealt by rank, so a label that moves without passing another stays in its fold.
    let (folder, ranks) = (Folder::with(&[]), noise(9, 60));
    let rank = |row: usize| ranks.iter().filter(|&&other| other < ranks[row]).count();
    let [before, after] = [0.0, 0.5].map(|shift| {
        let label =
            |row: usize, _: &[f64]| (rank(row) as f64 + if rank(row) % 3 == 0 { shift } else { 0.0 }).to_string();
        let (pipeline, out) =
            (on_table(&folder, &table(60, 1, label), "folds = 3").set_sweep("seeds", 1), format!("{shift}"));
        Sweep::new(pipeline).unwrap().folder(folder.path(&out)).unwrap().run().unwrap();
        serde_json::from_str::<serde_json::Value>(&folder.read(&format!("{out}/journal.jsonl"))).unwrap()[1]["values"]
            .take()
    });
    // The score of all folds, and then the one that chooses for each.
    assert_eq!([0, 1, 2, 3].map(|run| before[run] == after[run]), [false, true, false, false]);
}

#[test]
fn on_shuffled_labels_the_nested_estimate_shows_no_skill() {
    let (folder, mut nested, mut best) = (Folder::with(&[]), 0.0, 0.0);
    for data in 0..50 {
        let coins = noise(100 + data, 60);
        let pipeline = on_table(
            &folder,
            &table(60, data, |row, _| ["no", "yes"][usize::from(coins[row] < 0.5)].to_owned()),
            "folds = 5",
        );
        let pipeline =
            pipeline.vary("state.units", "integers(1, 30)").vary("state.input_scaling", "log_uniform(0.1, 10)");
        let summary = sweep(pipeline.set_sweep("metric", "auc").set_sweep("seeds", 1));
        (nested, best) =
            (nested + summary.estimates[0].test.mean / 50.0, best + summary.ranking[0].value.unwrap().mean / 50.0);
    }
    assert!((nested - 0.5).abs() < 0.04 && best > 0.58, "{nested} and {best}");
}

#[test]
fn results_do_not_depend_on_threads_and_an_ensemble_beats_its_seeds() {
    let folder = Folder::with(&[]);
    let pipeline = on_table(&folder, &table(150, 1, |_, x| (x[0] * x[1] + x[2]).to_string()), "folds = 3");
    let pipeline = pipeline
        .vary("state.units", "3,6")
        .vary("guess.lambda", "choice(0.01, 0.1, 1)")
        .set_sweep("each", "state.units");
    let [one, many] = [1, 5].map(|threads| sweep(pipeline.clone().threads(threads)));
    assert_eq!(json!((&one.ranking, &one.estimates)), json!((&many.ranking, &many.estimates)));
    assert_eq!((one.ranking.len(), one.estimates.len(), one.estimates[0].chosen.len()), (6, 2, 3));
    assert!(one.estimates.iter().all(|own| own.ensemble.unwrap() < own.test.mean));
}

static ROWS: AtomicUsize = AtomicUsize::new(0);

/// Passes a number on, and counts it. It is said to be costly, and fails if `fails` is set.
#[derive(Clone, Serialize, Deserialize, schemars::JsonSchema)]
struct Costly {
    fails: Option<bool>,
}

impl Config for Costly {
    const NAME: &str = "costly";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Number];
    const EXAMPLE: &str = "";
}

impl Operator for Costly {
    type Config = Self;
    type State = ();

    fn plan(_: &Self, _: &Context) -> Result<Shape> {
        Ok(Shape { cost: 1e4, ..Shape::new([Field::new("value", Type::Number)]) })
    }

    fn build(keys: &Self, _: &Context) -> Result<Self> {
        Ok(keys.clone())
    }

    fn start(&self) {}

    fn step(&self, (): &mut (), step: Step) -> Result<()> {
        if self.fails == Some(true) {
            return Err(resflow::operators::Error::new("it was told to"));
        }
        ROWS.fetch_add(step.rows.len() * usize::from(self.fails.is_none()), Ordering::Relaxed);
        step.outputs[0].extend_from(&step.inputs[0], step.rows);
        Ok(())
    }
}

#[test]
fn a_common_part_runs_once_and_a_failure_stays_its_own() {
    let text = "[nodes]\ndata = { type = 'friedman', rows = 500 }\nfirst = { type = 'costly', input = 'data.x4' }\n\
        second = { type = 'costly', input = 'first', fails = false }\nguess = { type = 'perceptron', input = 'second', target = 'data.y' }\n\
        [sweep]\nseeds = 1\nvalidation = false\nvary.guess.rate = 'steps(0.1, 1.1, 11)'";
    let pipeline = Pipeline::from_text(text).registry(Registry::default().operator::<Costly>());
    let summary = sweep(pipeline.clone());
    assert_eq!((ROWS.load(Ordering::Relaxed), summary.ranking.len()), (500, 11));
    assert!(summary.ranking[10].error.as_ref().unwrap().contains("1.1") && summary.ranking[9].value.is_some());
    let with_faults = sweep(pipeline.vary("second.fails", "false,true"));
    assert_eq!(json!(with_faults.ranking[0].value), json!(summary.ranking[0].value));
    assert_eq!(
        with_faults.to_string().matches("and 9 more failed: node `second`: it was told").count(),
        1,
        "{with_faults}"
    );
}

#[test]
fn the_command_leaves_results_and_a_pipeline_and_touches_no_output() {
    let folder = Folder::with(&[("out.csv", "mine"), ("m", "mine")]);
    folder.write("t.csv", table(200, 1, |_, x| x[0].to_string()));
    folder.write(
        "p.toml",
        "[nodes]\ndata = { type = 'read', path = 't.csv' }\n\
        guess = { type = 'perceptron', input = 'data.*', target = 'data.y', hidden = 2, save = 'm' }\n\
        out = { type = 'write', input = 'guess', path = 'out.csv' }",
    );
    let command = "sweep p.toml --vary guess.rate=0.001,0.5,=1 --seeds 2";
    let outcome = folder.run(command);
    assert!(outcome.code == 0 && outcome.err.lines().all(|line| line.chars().count() <= 80), "{}", outcome.err);
    insta::assert_snapshot!(outcome.err.split("3 settings").next().unwrap());
    let results = folder.read("p.sweep/results.csv");
    assert!(
        results.starts_with("rank,guess.rate,mae_mean,mae_sd,mae_min,mae_max,error\n1,0.5,")
            && results.contains("\n,'=1,"),
        "{results}"
    );
    assert_eq!(
        (folder.read("p.sweep/trials.csv").lines().count(), folder.read("out.csv") + &folder.read("m")),
        (7, "minemine".to_owned())
    );
    assert!(folder.read("p.sweep/best.toml").contains("rate = 0.5"));
    folder.run("run p.sweep/best.toml").ok();
    folder.run("sweep p.sweep/best.toml --out p.sweep").fails(2, "would be overwritten");

    // A kill leaves some trials, and half a line.
    let journal = folder.read("p.sweep/journal.jsonl");
    folder.write("p.sweep/journal.jsonl", &journal[..journal.match_indices('\n').nth(1).unwrap().0 + 20]);
    for (resumed, text) in [(2, None), (4, None), (0, Some(table(201, 1, |_, x| x[0].to_string())))] {
        text.iter().for_each(|text| folder.write("t.csv", text));
        assert!(folder.run(&format!("{command} --summary -")).ok().contains(&format!("\"resumed_trials\":{resumed}")));
        assert_eq!(folder.read("p.sweep/results.csv") == results, text.is_none());
    }
}

#[test]
fn a_stopped_sweep_goes_on_to_the_same_results() {
    let (folder, stop) = (Folder::with(&[]), std::sync::Arc::<std::sync::atomic::AtomicBool>::default());
    let pipeline =
        shipped("counter").set("units", 200).vary("guess.leak", "uniform(0.1, 1)").set_sweep("draws", 4).threads(1);
    let first = Sweep::new(pipeline.clone().stop_on(stop.clone())).unwrap().folder(folder.path("s")).unwrap();
    assert!(
        Sweep::new(pipeline.clone())
            .unwrap()
            .folder(folder.path("s"))
            .is_err_and(|error| error.to_string().contains("another run"))
    );
    let stopped = first.run_with(|done, _| stop.store(done >= 5, Ordering::Relaxed)).unwrap();
    assert!(stopped.interrupted && stopped.estimates.is_empty());
    let (resumed, unbroken) =
        (Sweep::new(pipeline.clone()).unwrap().folder(folder.path("s")).unwrap().run().unwrap(), sweep(pipeline));
    assert!(resumed.resumed_trials >= 5 && resumed.resumed_trials < 12);
    assert_eq!(json!((resumed.ranking, resumed.estimates)), json!((unbroken.ranking, unbroken.estimates)));
}

#[test]
fn draws_keep_to_their_ranges_and_spread_as_they_should() {
    let text = "params = { a = 0, b = 0, c = 0 }\nnodes.data = { type = 'friedman', rows = 4 }\n\
        nodes.guess = { type = 'expr', input = 'data.x1', formula = '1', target = 'data.y' }\n\
        sweep = { draws = 300, seeds = 1, vary = { a = 'uniform(-1, 3)', b = 'log_uniform(1e-4, 100)', c = 'integers(1, 3)' } }";
    let summary = sweep(Pipeline::from_text(text));
    for (name, [low, middle, high]) in [("a", [-1.0, 1.0, 3.0]), ("b", [1e-4, 0.1, 100.0]), ("c", [1.0, 2.0, 3.0])] {
        let values: Vec<_> = summary.ranking.iter().map(|own| own.setting[name].as_f64().unwrap()).collect();
        let [below, above] = [f64::lt, f64::gt].map(|side| values.iter().filter(|value| side(value, &middle)).count());
        assert!(
            values.iter().all(|value| (low..=high).contains(value)) && below.abs_diff(above) < 50 && below > 70,
            "{name}"
        );
    }
}

#[test]
fn faults_in_a_sweep_are_named() {
    let folder = Folder::with(&[]);
    folder.run("new counter").ok();
    let faults = [
        "--vary unit=1,2",
        "--vary units=unifrom(1,2)",
        "--vary guess.leak=log_uniform(0,1)",
        "--vary units=uniform(1.1,1.9)",
        "--vary units=steps(1,1000,1000) --seeds 1000",
        "--metric auk",
        "--metric auc --set units=5",
        "--score gues",
        "--each units,rows --vary rows=uniform(1,2)",
        "--inner-folds 3",
        "--validation 2",
        "--save m",
        "--set guess.target=[]",
    ];
    let said = faults
        .map(|flags| format!("$ {flags}\n{}", folder.run(&format!("sweep counter.toml {flags}")).fails(2, "error")));
    insta::assert_snapshot!(said.join("\n"));
    folder.write("p.toml", folder.read("counter.toml") + "[sweep]\nunits = [1, 2]\nseed = 3\n");
    insta::assert_snapshot!(folder.run("check p.toml").fails(2, "[sweep.vary]"));
}

#[test]
fn settings_that_divide_the_rows_differently_are_compared_but_never_chosen_among() {
    let folder = Folder::with(&[
        ("t.csv", &table(200, 1, |_, x| x[0].to_string())),
        ("u.csv", &table(100, 2, |_, x| x[0].to_string())),
    ]);
    folder.write("p.toml", "[nodes]\ndata = { type = 'read', path = 't.csv' }\n\
        first = { type = 'rls', input = 'data.a', target = 'data.y' }\nguess = { type = 'rls', input = 'first', target = 'data.y' }");
    let sweep = |flags: &str| folder.run(&format!("sweep p.toml --score guess --seeds 1 {flags}"));
    sweep("--set guess.train=data.b<0.5 --set first.train=data.b<0.5").ok();
    sweep("--set guess.train=data.b<0.5 --set first.train=data.b>0.5").fails(2, "`first` has another `train`");
    sweep("--set guess.train=random()<0.5 --set first.train=random()<0.5").fails(2, "`first` has another `train`");
    sweep("--set guess.train=99 --vary first.train=[99,[]]").fails(2, "`first` has another `train`");
    sweep("--set guess.input=data.a --vary guess.train=data.b<0.5,data.b<0.9").fails(2, "change with `guess.train`");
    sweep("--vary data.path=t.csv,u.csv").fails(2, "change with `data.path`");
    let apart = sweep("--vary data.path=t.csv,u.csv --each data.path --summary -").ok();
    let alone = sweep("--set data.path=u.csv --summary -").ok();
    let [apart, alone] = [apart, alone].map(|text| serde_json::from_str::<serde_json::Value>(&text).unwrap());
    assert_eq!(
        (&apart["estimates"][1]["test"], &apart["ranked_on"]),
        (&alone["estimates"][0]["test"], &json!("the first 50% of the rows"))
    );

    folder.write("broken.csv", "no,such\n1,2\n");
    for input in ["u.csv", "broken.csv"] {
        sweep(&format!("--vary data.path=t.csv,{input} --validation false --report {input}"))
            .fails(2, "would be overwritten");
    }
    assert!(sweep("--validation 0.999 --out kept").fails(3, "the test of the choice failed").contains("ranked on"));
    assert!(folder.read("kept/best.toml").contains("rls"));
}
