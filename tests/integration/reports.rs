//! The pages of `--report`. A real browser opens them in `python/tests/test_browser.py`.

use crate::support::*;

#[test]
fn a_page_is_no_larger_for_a_longer_run() {
    let page = |rows: usize| shipped("friedman").set("rows", rows).set("drift", "abrupt").run().unwrap().report();
    let (short, long) = (page(20_000), page(1_000_000));
    assert!(long.len() < 2 * short.len() && long.len() < 60_000, "{} and {}", short.len(), long.len());
    for part in ["drift alarm", "The latest predictions", "last value", "Where the time went", "source_to_sink"] {
        assert!(long.contains(part), "{part}");
    }
}

#[test]
fn a_drift_mark_stands_at_the_row_of_its_alarm() {
    let text = "[nodes]\ndata = { type = 'friedman', rows = 1000 }\nlevel = { type = 'expr', input = 'data.x1', formula = '5 * (row() >= 750)' }\n\
        watch = { type = 'drift', input = 'level' }\nguess = { type = 'perceptron', input = 'data.x1', target = 'level' }";
    let page = resflow::Pipeline::from_text(text).batch(64).run().unwrap().report();
    let marks = page.split("<path class=\"rules\"").nth(1).unwrap().split("d=\"M").nth(1).unwrap();
    let (place, rest) = marks.split_once(' ').unwrap();
    assert!((745.0..760.0).contains(&place.parse::<f64>().unwrap()) && rest.starts_with("0V1000\""), "{place}");
}

#[test]
fn the_area_under_the_roc_curve_is_the_auc() {
    let text = "[nodes]\ndata = { type = 'friedman', rows = 3000 }\nhigh = { type = 'expr', formula = \"if(data.y > 14, 'yes', 'no')\" }\n\
        guess = { type = 'perceptron', input = 'data.x4', target = 'high' }";
    let summary = resflow::Pipeline::from_text(text).run().unwrap();
    let roc = &summary.scores["guess"].roc;
    let area: f64 = roc.windows(2).map(|pair| (pair[1][0] - pair[0][0]) * (pair[1][1] + pair[0][1]) / 2.0).sum();
    assert!(
        (area - metric(&summary, "guess", "auc")).abs() < 0.002 && roc.last() == Some(&[1.0; 2]) && area > 0.7,
        "{area}"
    );
    assert!(summary.report().contains("ROC") && summary.report().contains("Confusion"));
}

#[test]
fn any_run_has_a_page_and_it_never_replaces_an_input() {
    let folder = Folder::with(&[("t.csv", "y\n1\n"), ("p.toml", "nodes.data = { type = 'read', path = 't.csv' }")]);
    folder.run("run p.toml --report t.csv").fails(2, "would be overwritten");
    folder.write(
        "q.toml",
        folder.read("p.toml") + "\nnodes.guess = { type = 'rls', input = 'data', target = 'data', horizon = 1 }",
    );
    for command in ["run p.toml", "run q.toml"] {
        let page = folder.run(&format!("{command} --report -")).ok();
        assert!(page.ends_with("</html>") && !page.contains("NaN"), "{page}");
    }
}
