//! Damaged input of every kind gives a result or an error, never a panic. `RESFLOW_FUZZ` sets the seconds for which
//! each parser is fuzzed; without it, a few hundred seeded cases run.

use crate::support::*;
use resflow::Pipeline;
use resflow::operators::Random;
use std::time::{Duration, Instant};

const TOKENS: &[&str] = &[
    ",",
    ";",
    "\t",
    " ",
    "\n",
    "\r",
    "\"",
    "'",
    "\\",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "<",
    ">",
    "/",
    ":",
    "=",
    ".",
    "-",
    "%",
    "@",
    "#",
    "&",
    "$",
    "${",
    "*",
    "é",
    "\u{FEFF}",
    "\0",
    "0",
    "-1",
    "1e400",
    "nan",
    "18446744073709551615",
    "9999-12-31",
    "0.0000001",
    "[]",
    "true",
    "..",
];

fn mutated(sample: &[u8], random: &mut Random) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..=random.below(4) {
        let [start, other] = [0, 1].map(|_| random.below(bytes.len() + 1));
        let end = bytes.len().min(start + [0, 1, 3, 20][random.below(4)]);
        let new = match random.below(12) {
            0 => bytes[other..bytes.len().min(other + random.below(40))].to_vec(),
            1 => vec![random.bits() as u8],
            2 => Vec::new(),
            3 => TOKENS[random.below(TOKENS.len())].repeat(random.below(300)).into(),
            4 if random.below(3) == 0 => return bytes[..start].to_vec(),
            _ => TOKENS[random.below(TOKENS.len())].into(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

/// `attempt` gets a folder in which the file `in` is a damaged sample.
fn fuzz(samples: &[&str], attempt: impl Fn(&Folder, &str) -> resflow::Result<()>) {
    let time =
        std::env::var("RESFLOW_FUZZ").map_or(Duration::ZERO, |seconds| Duration::from_secs(seconds.parse().unwrap()));
    let (folder, started, mut random, mut outcomes) = (Folder::with(&[]), Instant::now(), Random::new(1), [0; 2]);
    for case in (0..).take_while(|&case| case < 400 || started.elapsed() < time) {
        let (bytes, begun) = (mutated(samples[case % samples.len()].as_bytes(), &mut random), Instant::now());
        let text = String::from_utf8_lossy(&bytes);
        folder.write("in", &bytes);
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| attempt(&folder, &text)));
        let result = result.unwrap_or_else(|_| panic!("case {case}: {text:?}")).map_err(|error| error.to_string());
        assert!(
            !result.as_ref().is_err_and(|error| error.contains("it panicked")),
            "case {case}: {text:?}: {result:?}"
        );
        assert!(time.is_zero() || begun.elapsed() < Duration::from_secs(10), "case {case} is slow: {text:?}");
        outcomes[usize::from(result.is_ok())] += 1;
    }
    println!("{} refused, {} accepted", outcomes[0], outcomes[1]);
    assert!(outcomes[0] > 0 && outcomes[1] > 0);
}

fn read(kind: &str, keys: &str, folder: &Folder) -> resflow::Result<()> {
    let text = format!(
        "nodes.data = {{ type = '{kind}', {keys} }}\nnodes.out = {{ type = 'write', input = 'data.*', path = '/dev/null' }}"
    );
    Pipeline::from_text(&text).set("data.path", folder.path("in").display()).threads(1).run().map(drop)
}

#[test]
fn tables() {
    let samples = [
        "Title\n\ntime,x,\"a, b\"\n2024-01-31 10:00,1.5,\"q\"\"r\"\n2024-02-01T11:00:00+01:00,NA,z\n",
        "d;v;\r\n31.01.2024;1.234,5;\r\n01.02.2024;-2,5;\r\n",
        "1 2  3\n4 5 6\n",
        "% c\n@relation r\n@attribute 'a b' real\n@attribute c {x,'y z'}\n@attribute d date\n@data\n1,x,2024-01-01\n{0 2,1 'y z'}\n",
        "{\"a\": 1, \"b\": \"x\\n\", \"v\": [1, 2]}\n{\"a\": NaN, \"c\": null, \"v\": [3, null]}\n",
    ];
    fuzz(&samples, |folder, text| read("read", if text.len() % 2 == 0 { "" } else { "rejects = '/dev/null'" }, folder));
}

#[test]
fn trees() {
    let samples = [
        "<?xml version='1.0' encoding='latin1'?><!DOCTYPE a [<!ENTITY e 'x'>]><a k='1&amp;'><b/><![CDATA[x]]><!-- c --></a>",
        "{\"a\": [1.5, {\"b\": null}], \"c\": \"\\u00e9\"}\n[[]]",
        "1 |BT| (a :w 2 (\"b c\" ($ -)) d) |ET|\n(e)",
        "10:1(31(65($)) 4($))\n",
        "[&R] ((c:0.5,'it''s')95:1[x],)a;\n",
        "Man(a1-3)[Gal(6S)(b1-2)Man(a1-6)]Man(b1-4)Glc\n",
    ];
    fuzz(&samples, |folder, text| {
        read("read_trees", ["", "attributes = true", "record = 'b', class = 'k'"][text.len() % 3], folder)
    });
}

#[test]
fn formulas() {
    let samples = [
        "if(data.x1 > 0.5 and not missing == data.y[-2], 'a', 'b')",
        "(previous + sum(data.x2[-3..0]) ^ 2) % 7 - max(row(), -1e3)",
        "join(`data.y`, \"z\")",
    ];
    fuzz(&samples, |_, formula| {
        let text = format!(
            "nodes.data = {{ type = 'friedman', rows = 9 }}\nnodes.f = {{ type = 'expr', input = 'data.y', formula = {} }}",
            serde_json::Value::from(formula)
        );
        Pipeline::from_text(&text).threads(1).run().map(drop)
    });
}

#[test]
fn pipeline_files() {
    let files = ["counter", "composed-last-index-of", "classify-trees", "lorenz", "own-function"]
        .map(|name| std::fs::read_to_string(root(&format!("pipelines/{name}.toml"))).unwrap());
    let registry = resflow::Registry::default();
    let samples: Vec<_> =
        files.iter().map(String::as_str).chain(registry.entries().iter().map(|entry| entry.example)).collect();
    fuzz(&samples, |_, text| Pipeline::from_text(text).plan().map(drop));
}

#[test]
fn matrices() {
    let header = "%%MatrixMarket matrix coordinate real general\n";
    fuzz(&[&format!("{header}% c\n2 2 2\n1 2 0.5\n2 1 -1e-1\n")], |folder, text| {
        folder.write("W.mtx", text);
        folder.write("Win.mtx", format!("{header}2 1 1\n1 1 1\n"));
        let text = "nodes.data = { type = 'friedman', rows = 3 }\nnodes.state = { type = 'reservoir', input = 'data.y', units = 2 }";
        Pipeline::from_text(text).set("state.import", folder.path("").display()).threads(1).run().map(drop)
    });
}

#[test]
fn no_cut_and_no_flipped_bit_gets_a_model_accepted() {
    let (whole, folder) = (std::fs::read(root("fixtures/stored/format-1.model")).unwrap(), Folder::with(&[]));
    let pipeline = Pipeline::from_file(root("fixtures/stored/every-operator.toml")).unwrap().load(folder.path("m"));
    let accepts = |bytes: &[u8]| (folder.write("m", bytes), pipeline.plan().is_ok()).1;
    assert!(accepts(&whole));
    for place in (0..80).chain((80..whole.len()).step_by(211)) {
        assert!(!accepts(&whole[..place]), "cut at {place}");
        for bit in 0..8 {
            let mut flipped = whole.clone();
            flipped[place] ^= 1 << bit;
            assert!(!accepts(&flipped), "bit {bit} of byte {place}");
        }
    }
}
