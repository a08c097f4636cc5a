//! What the commands print.

use crate::support::*;

fn with_counter() -> Folder {
    let folder = Folder::with(&[]);
    folder.run("new counter").ok();
    folder
}

#[test]
fn graphs() {
    let draw = |format| with_counter().run(&format!("graph counter.toml --threads 2 --format {format}")).ok();
    insta::assert_snapshot!(["text", "dot", "mermaid"].map(draw).join("\n"));
}

#[test]
fn check() {
    insta::assert_snapshot!(
        with_counter().run("check counter.toml").ok() + &with_counter().run("check counter.toml --resolved").ok()
    );
}

#[test]
fn the_table_goes_to_standard_error_and_the_summary_to_standard_output() {
    let outcome = with_counter().run("run counter.toml --set rows=3000 --summary -");
    assert!(outcome.err.lines().all(|line| line.chars().count() <= 80));
    insta::assert_snapshot!(outcome.err.split("\n\n").next().unwrap());
    let summary: serde_json::Value = serde_json::from_str(&outcome.ok()).unwrap();
    let score = &summary["scores"]["guess"];
    assert!(
        summary["rows"] == 3000
            && score["count"] == 3000
            && score["errors"].is_u64()
            && score["baselines"]["mean"]["mae"].is_f64()
    );
    assert!(
        ["seconds", "setup_seconds"].iter().all(|key| summary[key].is_f64())
            && summary["latency"]["guess/state"]["p999_us"].is_f64()
    );
}

#[test]
fn operators_and_the_schema_come_from_the_registry() {
    let folder = Folder::with(&[]);
    insta::assert_snapshot!(folder.run("operators lag").ok());
    folder.run("operators resevoir").fails(2, "did you mean `reservoir`?");
    let (listed, schema) = (folder.run("operators").ok(), folder.run("schema").ok());
    assert!(serde_json::from_str::<serde_json::Value>(&schema).is_ok());
    assert!(
        resflow::Registry::default()
            .entries()
            .iter()
            .all(|entry| listed.contains(entry.name) && schema.contains(entry.name))
    );
}

#[test]
fn new_replaces_nothing() {
    let folder = Folder::with(&[("counter.toml", "mine")]);
    folder.run("new counter").fails(2, "is there already");
    assert_eq!(folder.read("counter.toml"), "mine");
}
