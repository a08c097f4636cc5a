//! Many keys: expiry, the limit, and a score for each.

use crate::support::*;

const PIPELINE: &str = "nodes.data = { type = 'read', path = 'data.csv', by = 'k' }
    nodes.before = { type = 'lag', input = 'data.y' }
    nodes.guess = { type = 'expr', formula = 'coalesce(before, 0) + 1', target = 'data.y' }
    nodes.out = { type = 'write', input = 'guess' }";

fn folder() -> Folder {
    Folder::with(&[("p.toml", PIPELINE), ("data.csv", "k,y\na,10\nb,20\nb,21\nb,22\nc,5\na,12\n")])
}

#[test]
fn an_idle_key_starts_afresh_and_frees_its_place() {
    let folder = folder();
    assert_eq!(folder.run("run p.toml --set data.expire=5").ok(), "guess\n1\n1\n21\n22\n1\n11\n");
    assert_eq!(folder.run("run p.toml --set data.expire=4").ok(), "guess\n1\n1\n21\n22\n1\n1\n");
    folder.run("run p.toml --set data.max_keys=2").fails(3, "`c` is one too many");
    folder.run("run p.toml --set data.max_keys=2 --set data.expire=1").ok();
}

#[test]
fn each_key_has_a_score_and_check_says_what_it_costs() {
    let folder = folder();
    folder.run("run p.toml --summary s.json").ok();
    let summary: serde_json::Value = folder.read("s.json").parse().unwrap();
    assert_eq!(summary["scores"]["guess"]["keys"]["a"], serde_json::json!({"count": 2, "error": 5.0, "last": 6.0}));
    assert!(folder.run("check p.toml").ok().contains("for each key"));
}
