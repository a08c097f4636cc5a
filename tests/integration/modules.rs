//! Pipeline files that are used as operators.

use crate::support::*;

const INNER: &str = "output = 'sum'
params = { by_how_much = 1, other = [] }
nodes.sum = { type = 'expr', formula = '${input} + ${other} + ${by_how_much}' }";

const OUTER: &str = "output = 'second'
params.step = 10
nodes.data = { type = 'expr', formula = '2 * ${input}' }
nodes.second = { type = 'inner.toml', input = '${input}', other = 'data', by_how_much = '${step}' }";

const TOP: &str = "nodes.data = { type = 'read', path = 'data.csv' }
nodes.a = { type = 'lib/outer.toml', input = 'data' }
nodes.b = { type = './lib/outer.toml', input = 'a', step = 100 }
nodes.out = { type = 'write', input = ['a', 'b'] }";

fn folder() -> Folder {
    Folder::with(&[("lib/inner.toml", INNER), ("lib/outer.toml", OUTER), ("p.toml", TOP), ("data.csv", "x\n1\n2\n")])
}

#[test]
fn modules_nest_and_each_name_resolves_where_it_was_written() {
    let folder = folder();
    assert_eq!(folder.run("run p.toml").ok(), "a,b\n13,139\n16,148\n");
    folder.write("elsewhere/p.toml", folder.run("check p.toml --resolved --set a.step=0").ok());
    assert_eq!(folder.run("run elsewhere/p.toml").ok(), "a,b\n3,109\n6,118\n");
}

#[test]
fn errors_point_into_the_right_file() {
    let folder = folder();
    let wrong_key = folder.run("check p.toml --set a.steps=1 --set b.input=dta").fails(2, "did you mean `step`?");
    folder.write("lib/inner.toml", INNER.replace("+ ${other}", "+ sqr(${other})"));
    insta::assert_snapshot!(wrong_key + &folder.run("check p.toml").fails(2, "lib/inner.toml:3"));
}

#[test]
fn a_module_that_uses_itself_is_refused() {
    let folder = folder();
    let many: String =
        (0..9).map(|node| format!("nodes.n{node} = {{ type = 'inner.toml', input = '${{input}}' }}\n")).collect();
    folder.write("lib/inner.toml", format!("output = 'n0'\nparams = {{ other = [], by_how_much = 1 }}\n{many}"));
    folder.run("check p.toml").fails(2, "does one use itself?");
}

#[test]
fn a_module_with_its_own_label_generator_is_scored_under_its_users_name() {
    let module = "output = 'guess'\nnodes.count = { type = 'counter', input = '${input}' }\nnodes.guess = { type = 'esht', input = '${input}', target = 'count', units = 50 }";
    let folder = Folder::with(&[
        ("m.toml", module),
        ("p.toml", "nodes.s.type = 'random_symbols'\nnodes.mine = { type = 'm.toml', input = 's' }"),
    ]);
    let summary = resflow::Pipeline::from_file(folder.path("p.toml")).unwrap().run().unwrap();
    assert!(summary.scores.keys().eq(["mine"]) && metric(&summary, "mine", "accuracy") > 0.97);
}
