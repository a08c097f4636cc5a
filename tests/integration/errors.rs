//! What a user is told about a bad pipeline file.

use crate::support::*;

fn report(pipeline: &str, flags: &str) -> String {
    let folder = Folder::with(&[("p.toml", pipeline), ("pumps.csv", include_str!("../../fixtures/pumps.csv"))]);
    folder.run(&format!("check p.toml {flags}")).fails(2, "error")
}

const PUMPS: &str = "[nodes.data]\ntype = \"read\"\npath = \"pumps.csv\"\n";

#[test]
fn all_slips_come_at_once() {
    let pipeline = r#"sed = 2

[params]
units = 100

[nodes.symbol]
type = "random_symbols"
distribution = "Uniform"

[nodes.state]
type = "resevoir"
input = "symbol"

[nodes.other]
type = "reservoir"
input = "symbols"
sr = 0.9
leak = 1.5
units = "100"

[nodes.count]
type = "counter"
input = "symbol"
zero = "${unit}"

[nodes.guess]
input = "state"
"#;
    insta::assert_snapshot!(report(pipeline, "--set unis=3 --set gues.leaf=mean"));
}

#[test]
fn syntax() {
    insta::assert_snapshot!(report("[nodes.a]\ntype = friedman\nrows = 10 20\n", ""));
}

#[test]
fn columns_and_types() {
    let nodes = r#"[nodes]
data = { type = "read", path = "pumps.csv" }
a = { type = "scale", input = ["data.presure", "flow", "data"] }
b = { type = "reservoir", input = "data.time" }
c = { type = "counter", input = ["data.pump", "data.mode"] }
d = { type = "fimtdd", input = "data.*" }
e = { type = "reservoir", input = "data.flow", units = 1e9 }
f = { type = "expr", formula = "2 * data.flw + data.mode" }
g = { type = "expr", formula = "2 * data.flow + data.mode" }
h = { type = "write", input = "data.*", path = "pumps.csv" }
"#;
    insta::assert_snapshot!(report(nodes, ""));
}

#[test]
fn cycles() {
    insta::assert_snapshot!(report(
        "[nodes]\na = { type = 'scale', input = 'c' }\nb = { type = 'lag', input = 'a' }\nc = { type = 'scale', input = 'b' }\n",
        ""
    ));
}

#[test]
fn leaks() {
    let nodes = r#"
[nodes.state]
type = "reservoir"
input = ["data.flow", "data.pressure"]

[nodes.guess]
type = "fimtdd"
input = ["state", "data.pressure"]
target = "data.pressure"

[nodes.module]
type = "esht"
input = "data.mode"
target = "data.mode"
"#;
    insta::assert_snapshot!(report(&format!("{PUMPS}{nodes}"), ""));
}

#[test]
fn mixed_streams() {
    let nodes = "\n[nodes.high]\ntype = 'filter'\ninput = 'data.flow'\nformula = 'data.flow > 1200'\n\n[nodes.guess]\ntype = 'fimtdd'\ninput = 'high'\ntarget = 'data.pressure'\n";
    insta::assert_snapshot!(report(&format!("{PUMPS}{nodes}"), ""));
}

#[test]
fn a_param_that_must_be_given() {
    insta::assert_snapshot!(report("[params]\ndata = []\n\n[nodes.data]\ntype = 'read'\npath = '${data}'\n", ""));
}

#[test]
fn params_cannot_blow_up() {
    let params: String = (1..60).map(|level| format!("p{level} = '${{p{0}}}${{p{0}}}'\n", level - 1)).collect();
    assert!(
        report(&format!("nodes.a.type = 'friedman'\n[params]\np0 = 'x'\n{params}"), "").contains("larger than 1 MB")
    );
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 400, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_edit_of_a_pipeline_panics(start in 0..700_usize, length in 0..12_usize, patch in r#"("|'|\$\{|\}|\[\]|\.|\*|é|-1|1e30|\n|=|symbol|guess|true){0,3}"#) {
        let mut text: Vec<char> = include_str!("../../pipelines/counter.toml").chars().collect();
        text.splice(start.min(text.len())..(start + length).min(text.len()), patch.chars());
        if let Err(error) = resflow::Pipeline::from_text(&text.into_iter().collect::<String>()).plan() {
            proptest::prop_assert!(error.to_string().contains("-->"));
        }
    }
}
