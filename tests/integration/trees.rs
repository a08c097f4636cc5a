//! Trees, from files to classes.

use crate::support::*;
use resflow::Pipeline;
use std::io::{BufRead, BufReader, Write};

const SHOW: &str = "nodes.trees = { type = 'read_trees', path = 'in' }
    nodes.out = { type = 'write', input = 'trees.*', format = 'tsv' }";

fn show(name: &str, content: impl AsRef<[u8]>, settings: &str) -> Outcome {
    let folder = Folder::with(&[("p.toml", SHOW)]);
    folder.write(&format!("in/{name}"), content);
    folder.run(&format!("run p.toml {settings}"))
}

#[test]
fn records_are_found_inside_one_document() {
    let xml = "<all><head/><r k='a'><x/><r/></r><more><r k='b'/></more></all>";
    assert_eq!(
        show("a.xml", xml, "--set trees.record=r --set trees.class=k").ok(),
        "tree\tclass\n(r (x) (r))\ta\n(r)\tb\n"
    );
    let json = r#"[{"k": "a", "x": 1}, {"k": "b"}]"#;
    assert_eq!(
        show("a.json", json, "--set trees.record='[]' --set trees.class=k").ok(),
        "tree\tclass\n({} (x :x 1))\ta\n({})\tb\n"
    );
    show("a.xml", xml, "--set trees.record=s").fails(3, "there is no element `s`");
    show("a.xml", &xml[..xml.len() - 6], "--set trees.record=r").fails(3, "ends inside `all`");
}

#[test]
fn look_alike_formats_are_told_apart() {
    for (text, tree) in [("((a, b), (c))", "(_ (_ (a) (b)) (_ (c)))"), ("(a (b c)) ; old;", "(a (b (c)))")] {
        assert_eq!(show("t", text, "").ok(), format!("tree\tclass\n{tree}\t\n"));
    }
    show("README", "TODO\n", "").fails(2, "no known format");
}

#[test]
fn a_declared_encoding_is_followed() {
    assert_eq!(
        show("a.xml", b"<?xml version='1.0' encoding='ISO-8859-1'?><caf\xE9/>", "").ok(),
        "tree\tclass\n(café)\t\n"
    );
}

#[test]
fn a_malformed_document_is_named_with_its_place() {
    show("bad.xml", "<a>\n  <b></c>\n</a>", "")
        .fails(3, "bad.xml, line 2: `</b>` is needed here, not `</c>` (column 6");
    show("cut.xml", "<a>\n<b>te", "").fails(3, "cut.xml, line 2: the text ends inside `b`");
    show("empty.xml", "", "").fails(2, "there is no tree");
}

#[test]
fn damaged_files_can_be_set_aside() {
    let folder =
        Folder::with(&[("p.toml", SHOW), ("in/1.xml", "<a><b></a>"), ("in/2.xml", "<c/>"), ("in/4.xml", "<d/>")]);
    folder.write("in/3.xml", b"<a>\xff</a>");
    folder.run("run p.toml").fails(3, "rejects");
    assert_eq!(folder.run("run p.toml --set trees.rejects=bad").ok(), "tree\tclass\n(c)\t\n(d)\t\n");
    let files: Vec<_> =
        folder.read("bad").lines().map(|line| line.parse::<serde_json::Value>().unwrap()["file"].take()).collect();
    assert_eq!(files, ["in/1.xml", "in/3.xml"]);
    folder.run("run p.toml --set trees.rejects=bad --set trees.record=absent").fails(3, "no element `absent`");

    folder.write("in/5.txt", "(a (b");
    folder.run("run p.toml --set trees.rejects=bad --checkpoint state").ok();
    folder.write("in/5.txt", "(a (b))");
    folder.run("run p.toml --set trees.rejects=bad --checkpoint state").fails(2, "has grown");
}

#[test]
fn entities_are_neither_expanded_nor_fetched() {
    let levels: String = (1..40).map(|level| format!("<!ENTITY e{level} '&e{0};&e{0};'>", level - 1)).collect();
    let xml = format!(
        "<!DOCTYPE a SYSTEM 'absent.dtd' [<!ENTITY e0 '<b/>'>{levels}<!ENTITY f SYSTEM 'p.toml'>]><a k='&e39;'>&e39;&f;</a>"
    );
    assert_eq!(show("a.xml", xml, "--set trees.attributes=true").ok(), "tree\tclass\n\"(a (@k=&e39;))\"\t\n");
}

#[test]
fn very_deep_and_very_wide_trees_work_in_every_format() {
    const SIZE: usize = 100_000;
    let nested = |open: &str, leaf: &str, close: &str| format!("{}{leaf}{}", open.repeat(SIZE), close.repeat(SIZE));
    let text = "nodes.trees = { type = 'read_trees', path = 'in' }
        nodes.batch = { type = 'tree_batcher', input = 'trees' }
        nodes.state = { type = 'deep_tesn', input = 'batch', units = 4, layers = 2, ordered = true }
        nodes.out = { type = 'write', input = ['state', 'batch'] }";
    let wide = format!("<a>{}</a>", "<b/>".repeat(SIZE));
    let deep =
        [nested("<a>", "<b/>", "</a>"), nested("[", "[]", "]"), nested("(a ", "b", ")"), nested("(", "b", ")") + ";"];
    for content in
        deep.into_iter().chain([wide, format!("1:{}", nested("1(", "2($)", ")")), nested("Gal(b1-4)", "Glc", "")])
    {
        let written = Folder::with(&[("p.toml", text), ("in", &content)]).run("run p.toml").ok();
        assert!(written.matches(" (").count() == SIZE && !written.contains(",,"), "{}", &content[..20]);
    }
}

#[test]
fn spans_in_any_order_become_trees() {
    let text = format!(
        "{}\n[nodes.out]\ntype = 'write'\ninput = 'example.*'",
        resflow::Registry::default().get("assemble_trees").unwrap().example
    );
    let folder = Folder::with(&[("p.toml", &text), ("fixtures/spans.csv", include_str!("../../fixtures/spans.csv"))]);
    insta::assert_snapshot!(folder.run("run p.toml --set example.input=spans.*").ok());
    folder.write("fixtures/spans.csv", "trace,span,parent,operation,millis,status\nt,1,2,a,1,x\nt,2,1,b,1,x\n");
    folder.run("run p.toml").fails(3, "form a cycle");
}

#[test]
fn a_malformed_cell_stops_the_run_or_is_counted() {
    let text = "nodes.data = { type = 'read', path = 'in.csv' }
        nodes.trees = { type = 'parse_tree', input = 'data.glycan' }
        nodes.out = { type = 'write', input = 'trees' }";
    let folder = Folder::with(&[("p.toml", text), ("in.csv", "glycan\nGlc\nGal(b1-4)]Glc\n")]);
    folder.run("run p.toml").fails(3, "row 2, character 10");
    assert_eq!(folder.run("run p.toml --set trees.malformed=missing").ok(), "trees\n(Glc)\n\"\"\n");
}

#[test]
fn a_saved_classifier_labels_new_files() {
    let text = "nodes.trees = { type = 'read_trees', path = 'known' }
        nodes.guess = { type = 'tree_classifier', input = 'trees', target = 'trees.class', folds = 3, copies = 2, units = 10, projection = 50 }
        nodes.out = { type = 'write', input = ['trees.file', 'guess'] }";
    let (folder, deep, flat) = (
        Folder::with(&[("p.toml", text)]),
        |size| format!("<r>{}</r>", "<a><b/></a>".repeat(size)),
        |size| format!("<r>{}</r>", "<a/><b/>".repeat(size)),
    );
    for size in 1..10 {
        folder.write(&format!("known/deep/{size}.xml"), deep(2 * size));
        folder.write(&format!("known/flat/{size}.xml"), flat(2 * size));
    }
    folder.write("new/x.xml", flat(7));
    folder.write("new/y.xml", deep(7));
    folder.run("run p.toml --save m").ok();
    assert_eq!(
        folder.run("run p.toml --load m --frozen --set trees.path=new").ok(),
        "file,guess\nx.xml,flat\ny.xml,deep\n"
    );
    let user = "nodes.trees = { type = 'read_trees', path = 'new' }
        nodes.guess = { type = 'tree_classifier', input = 'trees', load = 'm' }
        nodes.out = { type = 'write', input = 'guess' }";
    folder.write("use.toml", user);
    folder.run("run p.toml --set guess.save=m").ok();
    assert_eq!(folder.run("run use.toml").ok(), "guess\nflat\ndeep\n");
    folder.run("run use.toml --set trees.attributes=true").fails(2, "`attributes = true`");
}

#[test]
fn the_batcher_changes_nothing_and_flushes_at_the_end_and_at_its_deadline() {
    let text = "nodes.trees = { type = 'random_trees', rows = 500, nodes = 9 }
        nodes.batch = { type = 'tree_batcher', input = 'trees', nodes = 700 }
        nodes.state = { type = 'deep_tesn', input = 'batch', units = 40, layers = 3 }";
    let states = |input: &str, threads| {
        texts(
            &Pipeline::from_text(text)
                .set("state.input", input)
                .threads(threads)
                .collect("state")
                .run()
                .unwrap()
                .collected[0],
        )
    };
    assert!(states("batch", 2) == states("trees", 1));

    let live = "nodes.trees = { type = 'read_trees', path = '-' }
        nodes.batch = { type = 'tree_batcher', input = 'trees', deadline_ms = 5 }
        nodes.out = { type = 'write', input = 'batch', format = 'jsonl' }";
    let folder = Folder::with(&[("p.toml", live)]);
    let mut child = folder.command("run p.toml").spawn().unwrap();
    let (mut input, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for label in ["a", "b"] {
        writeln!(input, "({label} (c))").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), format!("{{\"batch\":\"({label} (c))\"}}"));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn stability_is_reported_and_can_be_asked_for() {
    let text = "nodes.trees = { type = 'read_trees', path = 'in' }
        nodes.state = { type = 'deep_tesn', input = 'trees', units = 5, stability = 0.5 }";
    let folder = Folder::with(&[("p.toml", text), ("in", "(a (b x x x x) (b x x x x) (c x x x x x x x x x))")]);
    for (settings, radius) in [("", 0.1), ("--set state.degree=2", 0.25)] {
        let summary: serde_json::Value =
            folder.run(&format!("run p.toml --summary - {settings}")).ok().parse().unwrap();
        let facts = ["rho_T", "rho_T_mean", "sigma_T"].map(|name| summary["facts"]["state"][name].as_f64().unwrap());
        assert!(facts[..2] == [9.0 * radius, 5.0 * radius] && facts[2] > facts[0], "{facts:?}");
    }
}

#[test]
fn structure_is_learned_where_counts_say_little() {
    let summary = shipped("classify-trees").run().unwrap();
    assert!(metric(&summary, "guess", "accuracy") > 0.95 && metric(&summary, "by_counts", "accuracy") < 0.5);
    let confusion = summary.scores["by_counts"].confusion.as_ref().unwrap();
    let right: u64 = (0..3).map(|class| confusion.counts[class][class]).sum();
    assert_eq!(
        (confusion.counts.iter().flatten().sum::<u64>(), (600 - right) as f64),
        (600, metric(&summary, "by_counts", "errors"))
    );
}
