//! Tables as people save them.

use crate::support::*;
use resflow::{Field, Pipeline, Type};
use std::io::Write;

const CAT: &str = "nodes.data = { type = 'read', path = 'table' }\nnodes.out = { type = 'write', input = 'data.*' }";
const CLEAN: &str =
    "day,site,load\n2024-03-13T00:00:00,\"a, b\",1.5\n2024-03-14T00:00:00,Süd,\n2024-03-15T00:00:00,c,-2000.25\n";

fn cat(content: impl AsRef<[u8]>, flags: &str) -> Outcome {
    let folder = Folder::with(&[("p.toml", CAT)]);
    folder.write("table", content);
    folder.run(&format!("run p.toml {flags}"))
}

fn gzip(text: &str) -> Vec<u8> {
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    zipped.write_all(text.as_bytes()).unwrap();
    zipped.finish().unwrap()
}

#[test]
fn every_form_gives_the_same_table() {
    let semicolons = "day;site;load\n13.03.2024;a, b;1,5\n14.03.2024;Süd;NA\n15.03.2024;c;-2.000,25\n";
    let utf16 = |text: &str| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: Vec<Vec<u8>> = vec![
        CLEAN.into(),
        format!("\u{FEFF}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', ",\n\n,,,\n").into(),
        format!("Loads by site,,\n\n{CLEAN}").into(),
        format!("sep=;\n{semicolons}").into(),
        gzip(CLEAN),
        utf16("day\tsite\tload\n3/13/2024\ta, b\t1.5\n3/14/2024\tSüd\t?\n3/15/2024\tc\t-2,000.25\n"),
        "day , site , load\n 13 Mar 2024 , \"a, b\" , 1.5\n14 Mar 2024,Süd,nan\n15 Mar 2024,c,-2000.25".into(),
        "\"day\" \"site\" \"load\"\n\"1\" 2024-03-13 \"a, b\" 1.5\n\"2\" 2024-03-14  \"Süd\" NA\n\"3\" 2024-03-15 \"c\" -2000.25\n".into(),
        ",day,site,load\n0,2024-03-13,\"a, b\",1.5\n1,2024-03-14,Süd,\n2,2024-03-15,c,-2000.25\n".into(),
        "{\"day\":\"2024-03-13\",\"site\":\"a, b\",\"load\":1.5}\n\n{\"site\":\"S\\u00fcd\",\"day\":\"2024-03-14\",\"load\":NaN}\n{\"day\":\"2024-03-15T01:00+01:00\",\"site\":\"c\",\"load\":-2000.25}".into(),
        "% note\n@RELATION r\n\n@attribute day date\n@attribute 'site' {c, 'a, b',Süd}\n@attribute load REAL\n@data\n2024-03-13,'a, b',1.5,\n\n% note\n2024-03-14 , Süd , ?\n{0 2024-03-15, 2 -2000.25}\n".into(),
    ];
    for form in forms {
        assert_eq!(cat(&form, "").ok(), CLEAN, "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn files_without_a_header_or_with_one_column() {
    assert_eq!(cat("1 2.5\n3   4\n", "").ok(), "column1,column2\n1,2.5\n3,4\n");
    assert_eq!(cat("7\n8\n", "").ok(), "column1\n7\n8\n");
    assert_eq!(cat("Prices\nprice\n1,5\n2,25\n3,5\n", "").ok(), "price\n1.5\n2.25\n3.5\n");
    assert_eq!(cat("name\nAnn Lee\nBo Li\n", "").ok(), "name\nAnn Lee\nBo Li\n");
    assert_eq!(cat("a,b\n", "").ok(), "a,b\n");
}

#[test]
fn what_a_file_leaves_open_is_asked() {
    let dates = "day,n\n01/02/2024,1\n01/03/2024,2\n";
    cat(dates, "").fails(2, "date_order");
    assert!(cat(dates, "--set data.date_order=day_first").ok().contains("2024-02-01"));
    assert_eq!(cat(dates, "--set out.input=data.n").ok(), "n\n1\n2\n");
    cat("a\tb\n1,234\tx\n", "").fails(2, "decimal");
    cat(b"site,n\nS\xFCd,1\n", "").fails(2, "line 2: this is not UTF-8");
    assert_eq!(cat(b"site,n\nS\xFCd,1\n", "--set data.encoding=latin1").ok(), "site,n\nSüd,1\n");
}

#[test]
fn units_errors_of_spreadsheets_and_other_times_are_read() {
    for (table, flags, expected) in [
        ("share,price\n5%,$1.50\n12.5 %,-$2\n", "", "share,price\n5,1.5\n12.5,-2\n"),
        ("a;b\n1,5 €;\\N\n#DIV/0!;2\n2,25 €;3\n", "", "a,b\n1.5,\n,2\n2.25,3\n"),
        (
            "a,b,c\nJan 2015,2000Q3,2020/07\n",
            "",
            "a,b,c\n2015-01-01T00:00:00,2000-07-01T00:00:00,2020-07-01T00:00:00\n",
        ),
        ("t\n1700000000\n", "--set data.types={t='time'}", "t\n2023-11-14T22:13:20\n"),
        ("t\n1700000000500\n", "--set data.types={t='time'}", "t\n2023-11-14T22:13:20.5\n"),
        ("t\n20240229\n", "--set data.types={t='time'}", "t\n2024-02-29T00:00:00\n"),
        ("t\n2024022923.0\n", "--set data.types={t='time'}", "t\n2024-02-29T23:00:00\n"),
        ("t\n45362.8333333333\n", "--set data.types={t='time'}", "t\n2024-03-11T20:00:00\n"),
        ("p\n0\n0\n$6.50\n$-999\n", "--set data.missing=-999", "p\n0\n0\n6.5\n\"\"\n"),
        ("t\n1999\n", "--set data.types={t='time'}", "t\n1999-01-01T00:00:00\n"),
        ("t\n1700000000\n", "", "t\n1700000000\n"),
    ] {
        assert_eq!(cat(table, flags).ok(), expected);
    }
    cat("t\n20240228\n20240229\n20240230\n", "--set data.types={t='time'}").fails(3, "20240230");
    cat("a;b\n1;1.200 €\n2;900 €\n", "").fails(2, "decimal");
    cat("a;b\n1;1.200\n2;900\n", "").fails(2, "decimal");
    cat(b"a\n\x81\x20\n", "--set data.encoding=shift_jis").fails(2, "Shift_JIS");
}

#[test]
fn missing_values_are_counted() {
    let summary =
        cat("a,b,c\n1,,3\nNA,?,-200\n4,5,6\n", "--set data.missing=-200 --set out.path=out.csv --summary -").ok();
    assert!(summary.contains(r#""missing_values":4"#), "{summary}");
}

#[test]
fn a_bad_row_stops_the_run_with_its_line() {
    let good = "1,2\n".repeat(400_000);
    cat(format!("a,b\n{good}1,oops\n1,2\n"), "").fails(3, "table, line 400002: \"oops\" in column `b` is not a number");
    cat(format!("a,b\n{good}1,\"1,234\"\n"), "").fails(3, "line 400002");
    cat("a,b\n1,2\n3,4\n5\n6,7\n", "").fails(3, "line 4: the table has 2 columns, but this row has 1");
    cat("a,b\n1,2\n1,\"open\n3,4\n", "").fails(3, "line 3: a quote is never closed");
    cat("a,b\n1,2\n1,1e999\n", "").fails(3, "line 3");
    cat("{\"a\":1}\n{\"a\":\n", "").fails(3, "line 2");
    cat("@relation r\n@attribute a {x,y}\n@data\nx\nz\n", "").fails(3, "line 5");
    let zipped = gzip(&format!("a,b\n{good}"));
    cat(&zipped[..zipped.len() - 20], "").fails(3, "cannot read `table`");
}

#[test]
fn json_fields_may_be_absent_or_extra() {
    let lines = format!("{}{{\"b\":2,\"late\":7}}\n", "{\"a\":1,\"b\":3}\n".repeat(100_000));
    assert!(cat(lines, "").ok().ends_with("\n1,3\n,2\n"));
    assert_eq!(cat("{\"v\":[1,null]}\n{\"v\":[0.5,2]}", "").ok(), "v_0,v_1\n1,\n0.5,2\n");
}

#[test]
fn several_files_are_matched_by_column_name() {
    let folder = Folder::with(&[
        ("p.toml", CAT),
        ("in/1.csv", "a,b\n1,2\n"),
        ("in/2.csv", "B;A\n4;3\n"),
        ("other.csv", "a\n5\n"),
    ]);
    for path in ["in", "in/*.csv"] {
        assert_eq!(
            folder.run(&format!("run p.toml --set data.path={path} --set out.input=['data.*','data.file']")).ok(),
            "a,b,file\n1,2,1.csv\n3,4,2.csv\n"
        );
    }
    folder.run("run p.toml --set data.path=['in/1.csv','other.csv']").fails(3, "lacks the first file's column `b`");
}

#[test]
fn standard_input_is_read_as_a_file_is() {
    assert_eq!(Folder::with(&[("p.toml", CAT)]).run_on("run p.toml --set data.path=-", &gzip(CLEAN)).ok(), CLEAN);
}

#[test]
fn text_cannot_become_a_formula() {
    assert_eq!(cat("=a,b\n=1+1,-1\n@x,+2e3\n", "--set data.types={b='symbol'}").ok(), "'=a,b\n'=1+1,-1\n'@x,+2e3\n");
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 300, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn read_gets_back_what_write_was_given(
        rows in proptest::collection::vec((r#"(a|é|NA|\?|1|-|=|'|"|,|;|\||\t| |\n|\r){0,4}"#, proptest::num::f64::NORMAL | proptest::num::f64::QUIET_NAN), 1..6),
        name in "out\\.(csv|tsv|jsonl|csv\\.gz)",
    ) {
        let folder = Folder::with(&[]);
        let columns = [rows.iter().map(|row| row.0.as_str()).collect::<Vec<_>>().into(), rows.iter().map(|row| row.1).collect::<Vec<_>>().into()];
        let writer = Pipeline::from_text("nodes.out = { type = 'write', input = 'data.*' }").set("out.path", folder.path(&name).display());
        let mut session = writer.feed("data", [Field::new("word", Type::Symbol), Field::new("number", Type::Number)]).start().unwrap();
        session.push("data", columns.clone()).unwrap();
        session.finish().unwrap();
        let reader = Pipeline::from_text("nodes.data = { type = 'read', types = { word = 'symbol' } }").set("data.path", folder.path(&name).display());
        let read = reader.collect("data.*").run().unwrap().collected;
        proptest::prop_assert_eq!(read.values().map(texts).collect::<Vec<_>>(), columns.iter().map(texts).collect::<Vec<_>>());
    }

    #[test]
    fn no_table_panics(start in r#"|@relation r\n@attribute a \{x,'y z'\}\n@attribute b real\n@data\n|@relation r\n@attribute |\{"a":1\}\n"#, rest in r#"(a|x|é|1|2\.5|,|;|\t| |\n|\r|"|'|\\|\{|\}|\[|\]|:|%|\?|1/2/2024){0,24}"#) {
        let folder = Folder::with(&[("table", &format!("{start}{rest}"))]);
        let outcome = Pipeline::from_text("nodes.data.type = 'read'").set("data.path", folder.path("table").display()).collect("data.*").run();
        proptest::prop_assert!(outcome.err().is_none_or(|error| !error.to_string().contains("panicked")));
    }
}

/// With batches of one row, only the general parser runs.
#[track_caller]
fn assert_batches_agree(table: &str) {
    let folder = Folder::with(&[("p.toml", CAT), ("table", table)]);
    let [single, blocks] = [1, 300].map(|batch| {
        (folder.run(&format!("run p.toml --set data.rejects=bad --batch {batch}")).ok(), folder.read("bad"))
    });
    assert!(single == blocks && single.0.lines().count() > 9000 && !single.1.is_empty());
}

#[test]
fn blocks_of_plain_rows_read_as_single_rows_do() {
    let cells =
        ["1.5", "-20", "", "NA", " 7 ", "0.123456789012345678", "1e3", "\"4\"", "x", "3\r", "5\n", "6,", "-0", ".5"];
    for (seed, end) in [(1, "\n"), (2, "\r\n"), (3, "\n"), (4, "\r\n")] {
        let cell = |(place, draw): (usize, &f64)| {
            let cell = cells[(draw * 1e6) as usize % if *draw < 0.001 * seed as f64 { cells.len() } else { 7 }];
            format!("{cell}{}", if place % 3 == 2 { end } else { "," })
        };
        let table = format!("a,b,c{end}{}", noise(seed, 30_000).iter().enumerate().map(cell).collect::<String>());
        assert_batches_agree(&table);
    }
}

#[test]
fn blocks_with_quotes_read_as_single_rows_do() {
    let usual = ["a", "\"a, b\"", "\"say \"\"so\"\"\"", "\"\"", "", "\"NA\"", "NA", "\"two\nlines\"", "\" é \""];
    let rare = ["5\" nail", "\"a\"b", " \"a,b\"", "\"a\" ", "\"\r\n\"", "\"\"\"\"", "a,", "\"a\"\n"];
    for (seed, end) in [(1, "\n"), (2, "\r\n"), (3, "\n"), (4, "\r\n")] {
        let cell = |(place, draw): (usize, &f64)| {
            let cells = if *draw < 0.001 * seed as f64 && place > 300 { &rare[..] } else { &usual };
            let text = cells[(draw * 1e6) as usize % cells.len()];
            match place % 3 {
                0 => format!("{text},"),
                1 if *draw < 0.5 => format!("\"{draw:.3}\","),
                1 => format!("{draw:.3},"),
                _ => format!("{text}{end}"),
            }
        };
        let table = format!("a,b,c{end}{}", noise(seed, 30_000).iter().enumerate().map(cell).collect::<String>());
        assert_batches_agree(&table);
    }
}
