//! The manual matches the product.

use crate::support::*;

#[test]
fn the_reference_is_up_to_date() {
    let generated = Folder::with(&[]).run("operators --markdown").ok();
    assert!(
        generated == std::fs::read_to_string(root("docs/operators.md")).unwrap(),
        "run `resflow operators --markdown > docs/operators.md`"
    );
}

/// A block that has a source is a whole pipeline.
#[test]
fn whole_pipelines_in_the_docs_run() {
    let pages = std::fs::read_dir(root("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([root("README.md")]);
    let pages = pages.filter(|page| {
        page.extension().is_some_and(|ending| ending == "md")
            && !page.ends_with("operators.md")
            && !page.ends_with("tutorial.md")
    });
    let mut ran = 0;
    for page in pages {
        let text = std::fs::read_to_string(&page).unwrap();
        let blocks = text.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
        for block in blocks.filter(|block| {
            ["random_symbols", "friedman", "\"series\"", "random_trees"].iter().any(|source| block.contains(source))
        }) {
            Folder::with(&[("p.toml", block)]).run("run p.toml").ok();
            ran += 1;
        }
    }
    assert!(ran > 0);
}

#[test]
fn the_tutorial_runs_from_top_to_bottom() {
    let (text, folder) = (std::fs::read_to_string(root("docs/tutorial.md")).unwrap(), Folder::with(&[]));
    let mut printed = String::new();
    for block in text.split("```").skip(1).step_by(2) {
        if let Some((name, _)) = block.strip_prefix("toml\n# ").and_then(|rest| rest.split_once('\n')) {
            folder.write(name, &block["toml\n".len()..]);
            continue;
        }
        let script = format!(
            "resflow() {{ '{}' \"$@\"; }}\n{}",
            env!("CARGO_BIN_EXE_resflow"),
            block.strip_prefix("sh\n").unwrap()
        );
        let output =
            std::process::Command::new("sh").args(["-ec", &script]).current_dir(folder.path("")).output().unwrap();
        assert!(output.status.success(), "{block}{}", String::from_utf8_lossy(&output.stderr));
        printed += &String::from_utf8_lossy(&output.stdout);
    }
    assert!(printed.contains("unknown.xml,refund") && folder.read("sweep.html").contains("guess.leak"), "{printed}");
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let script = Folder::with(&[]).run("completions bash").ok();
    assert!(script.contains("forecast") && script.contains("--inner-folds"));
}
