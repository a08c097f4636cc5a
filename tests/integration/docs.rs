//! The manual matches the product.
//!
//! The pages' Rust is run as doctests, their Python by `python/tests`, and the commands of the Kafka page by `tests/kafka`.

use crate::support::*;
use std::process::Command;

/// Stands in for what installs or never ends, and cuts sweeps down to one seed and one draw.
const PRELUDE: &str = r#"
cargo() { if [ "$1" = run ]; then shift 3; resflow "$@"; fi; }
pip() { :; }
tail() { cat "$4"; }
resflow() {
  if [ "$1" = sweep ]; then set -- "$@" --seeds 1 --draws 1; fi
  "$RESFLOW" "$@"
}
"#;

#[test]
fn the_reference_is_up_to_date() {
    let generated = Folder::with(&[]).run("operators --markdown").ok();
    assert!(
        generated == std::fs::read_to_string(root("docs/operators.md")).unwrap(),
        "run `resflow operators --markdown > docs/operators.md`"
    );
}

/// Follows a page from top to bottom, in a folder that has the shipped pipelines, and returns what was printed. A
/// pipeline that starts with its name as a comment is saved for the commands after it, and any other is run.
fn follow(page: &str) -> String {
    let (text, folder) = (std::fs::read_to_string(root(page)).unwrap(), Folder::with(&[]));
    let mut script = format!("{PRELUDE}cp -r '{}' .\n", root("pipelines").display());
    for block in text.split("```").skip(1).step_by(2) {
        let (language, code) = block.split_once('\n').unwrap();
        let name = code.strip_prefix("# ").and_then(|rest| rest.lines().next()).filter(|name| !name.contains(' '));
        let save = |name| format!("cat > {name} <<'END'\n{code}END\n");
        script += &match (language.split_once(' ').unwrap_or((language, "")), name) {
            (("csv" | "xml", name), _) | (("toml", ""), Some(name)) => save(name),
            (("toml", ""), None) => save("example.toml") + "resflow run example.toml\n",
            (("sh", ""), _) if cfg!(real_data) || !code.contains("$RESFLOW_DATA") => code.to_owned(),
            (("sh" | "text" | "rust" | "python", _), _) => continue,
            _ => panic!("nothing runs this block of {page}:\n{block}"),
        };
    }
    let mut shell = Command::new("bash");
    shell.args(["-exo", "pipefail", "-c", &script]).current_dir(folder.path(""));
    let output = shell.env("RESFLOW", env!("CARGO_BIN_EXE_resflow")).output().unwrap();
    assert!(output.status.success(), "{page}:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_example_runs() {
    // The reference has each operator's example, which the conformance suite runs.
    let elsewhere = ["operators.md", "tutorial.md", "kafka.md", "performance.md"];
    let names = std::fs::read_dir(root("docs")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    for name in names.filter(|name| name.ends_with(".md") && !elsewhere.contains(&name.as_str())) {
        follow(&format!("docs/{name}"));
    }
    follow("README.md");
}

#[test]
fn the_tutorial_gives_what_it_promises() {
    assert!(follow("docs/tutorial.md").contains("unknown.xml,refund"));
}

#[test]
fn links_lead_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    let pages = std::fs::read_dir(root("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([root("README.md")]);
    for page in pages.filter(|page| page.extension().is_some_and(|ending| ending == "md")) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_part = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == part)
            };
            assert!(target.exists() && (part.is_empty() || has_part()), "{}: {link}", page.display());
        }
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let script = Folder::with(&[]).run("completions bash").ok();
    assert!(script.contains("forecast") && script.contains("--inner-folds"));
}
