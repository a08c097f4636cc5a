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
    let pages =
        pages.filter(|page| page.extension().is_some_and(|ending| ending == "md") && !page.ends_with("operators.md"));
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
