//! Tests on public data, which is not a part of the project. `RESFLOW_DATA` names its folder.

use crate::support::*;

pub fn data(path: &str) -> String {
    format!("{}/{path}", std::env::var("RESFLOW_DATA").unwrap())
}

#[test]
#[cfg_attr(not(real_data), ignore = "set RESFLOW_DATA")]
fn electricity_beats_repeating_the_last_label() {
    let pipeline = shipped("electricity").set("data", data("electricity"));
    let summary = pipeline.run().unwrap();
    assert!(
        (baseline(&summary, "guess", "last", "accuracy") - 0.853).abs() < 5e-4
            && metric(&summary, "guess", "accuracy") > 0.88
    );
    crate::shipped::pin("electricity", pipeline, &["guess"]);
}

#[test]
#[cfg_attr(not(real_data), ignore = "set RESFLOW_DATA")]
fn bike_sharing_beats_repeating_the_last_count() {
    let pipeline = shipped("bike-sharing").set("data", data("bike-sharing/hour.csv.gz"));
    let summary = pipeline.run().unwrap();
    assert!(
        (baseline(&summary, "guess", "last", "mae") - 64.9).abs() < 0.05 && metric(&summary, "guess", "mae") < 50.0
    );
    crate::shipped::pin("bike-sharing", pipeline, &["guess"]);
}

#[test]
#[cfg_attr(not(real_data), ignore = "set RESFLOW_DATA")]
fn tables_have_their_rows_and_columns() {
    for (path, rows, columns) in [
        ("air-quality", 9357, 15),
        ("ett", 17_420, 8),
        ("nab/nyc_taxi.csv", 10_320, 2),
        ("santafe-laser/santafe_laser.txt", 10_093, 1),
        ("sunspots", 3242, 7),
        ("format-arff/sparse", 2515, 1995),
        ("format-arff/weka/credit.g.arff", 1000, 21),
        ("format-arff/weka/soybean.arff", 683, 36),
    ] {
        let pipeline = resflow::Pipeline::from_text("nodes.data.type = 'read'").set("data.path", data(path));
        let summary = pipeline.collect("data.*").run().unwrap();
        assert_eq!((summary.rows, summary.collected.len()), (rows, columns), "{path}");
    }
}

#[test]
#[cfg_attr(not(real_data), ignore = "set RESFLOW_DATA")]
fn csv_spectrum_rows_equal_their_json() {
    for entry in std::fs::read_dir(data("format-csv/csvs")).unwrap().map(Result::unwrap) {
        let name = entry.path().file_stem().unwrap().to_string_lossy().into_owned();
        let json = std::fs::read_to_string(data(&format!("format-csv/json/{name}.json"))).unwrap();
        let expected: Vec<serde_json::Map<_, _>> = serde_json::from_str(&json).unwrap();
        let types = expected[0].keys().map(|key| format!("{key} = 'text'")).collect::<Vec<_>>().join(", ");
        let pipeline =
            resflow::Pipeline::from_text(&format!("nodes.data = {{ type = 'read', types = {{ {types} }} }}"));
        let rows = pipeline.set("data.path", entry.path().display()).collect("data.*").run().unwrap().collected;
        for (column, values) in &rows {
            // The samples' line ends within cells differ from those in their JSON.
            let cells = expected.iter().map(|row| row[column].as_str().unwrap()).collect::<Vec<_>>().join("|");
            assert_eq!(texts(values).replace('\r', ""), cells.replace('\r', ""), "{name}");
        }
    }
}

#[test]
#[cfg_attr(not(real_data), ignore = "set RESFLOW_DATA")]
fn files_of_trees_have_their_trees() {
    for (path, trees) in
        [("newick-real", 432), ("format-newick", 3), ("xml-plos", 49), ("sst", 11_855), ("inex2006", 12_107)]
    {
        let pipeline = resflow::Pipeline::from_text("nodes.trees.type = 'read_trees'").set("trees.path", data(path));
        assert_eq!(pipeline.run().unwrap().rows, trees, "{path}");
    }
}

#[test]
#[cfg_attr(not(real_data), ignore = "set RESFLOW_DATA")]
fn deep_tesn_keeps_its_figures_on_the_papers_data() {
    for (name, measure, least, seeds) in
        [("cystic", "auc", 0.845, 50), ("leukemia", "auc", 0.97, 5), ("inex2006", "accuracy", 0.45, 1)]
    {
        let score = |seed| metric(&shipped(name).set("data", data(name)).seed(seed).run().unwrap(), "readout", measure);
        assert!((1..=seeds).map(score).sum::<f64>() / seeds as f64 >= least, "{name}");
        crate::shipped::pin(name, shipped(name).set("data", data(name)), &["readout"]);
    }
}

#[test]
#[cfg_attr(not(real_data), ignore = "set RESFLOW_DATA")]
fn real_series_are_forecast_with_honest_intervals() {
    use crate::forecasting::{forecast, relative_mae};
    for (path, target, most) in [
        ("santafe-laser/santafe_laser.txt", "column1", 0.06),
        ("nab/nyc_taxi.csv", "value", 0.4),
        ("bike-sharing", "cnt", 0.48),
        ("ett", "OT", 0.98),
    ] {
        let score = &forecast(&Folder::with(&[]), &format!("{} --target {target}", data(path)))["forecast"];
        assert!(
            relative_mae(score) <= most && (0.88..0.92).contains(&score["coverage"].as_f64().unwrap()),
            "{path}: {}",
            relative_mae(score)
        );
        assert!(score["interval_score"].as_f64() < score["baselines"]["last"]["interval_score"].as_f64(), "{path}");
    }
    let pipeline = shipped("electricity-forecaster").set("data", data("electricity"));
    assert!(metric(&pipeline.run().unwrap(), "guess", "accuracy") >= 0.91);
    crate::shipped::pin("electricity-forecaster", pipeline, &["guess"]);
}
