use resflow::{Column, Field, Pipeline, Rows, Summary};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A temporary folder in which to run the command.
pub struct Folder(tempfile::TempDir);

pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.err);
        self.out
    }

    #[track_caller]
    pub fn fails(self, code: i32, part: &str) -> String {
        assert!(self.code == code && self.err.contains(part), "exit {}, without {part:?}:\n{}", self.code, self.err);
        self.err
    }
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_resflow"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env("NO_COLOR", "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.run_on(arguments, b"")
    }

    pub fn run_on(&self, arguments: &str, input: &[u8]) -> Outcome {
        let mut child = self.command(arguments).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { code: output.status.code().unwrap(), out, err }
    }
}

pub fn root(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn shipped(name: &str) -> Pipeline {
    Pipeline::from_file(root(&format!("pipelines/{name}.toml"))).unwrap()
}

#[track_caller]
pub fn metric(summary: &Summary, node: &str, name: &str) -> f64 {
    summary.scores[node].overall.metrics[name]
}

pub fn baseline(summary: &Summary, node: &str, baseline: &str, name: &str) -> f64 {
    summary.scores[node].overall.baselines[baseline][name]
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// Pushes columns into a pipeline as the node `data`, and returns its summary with the columns of `collect`.
#[track_caller]
pub fn push(text: &str, columns: Vec<(&str, Column)>, collect: &str) -> Summary {
    let fields =
        columns.iter().map(|(name, column)| Field { width: column.layout().1, ..Field::new(*name, column.layout().0) });
    let mut session = Pipeline::from_text(text).feed("data", fields).collect(collect).start().unwrap();
    let mut rows: Rows = session.push("data", columns.into_iter().map(|column| column.1)).unwrap();
    let mut summary = session.finish().unwrap();
    rows.values_mut().zip(summary.collected.values()).for_each(|(all, last)| all.extend_from(last, 0..last.len()));
    summary.collected = rows;
    summary
}

/// A column's values, with `|` between them.
pub fn texts(column: &Column) -> String {
    (0..column.len()).map(|row| column.symbol(row)).collect::<Vec<_>>().join("|")
}

/// Why a pipeline is refused.
#[track_caller]
pub fn refusal(text: &str) -> String {
    Pipeline::from_text(text).plan().map(drop).unwrap_err().to_string()
}

/// Numbers that look random and are the same in every run, uniform in [0, 1).
pub fn noise(seed: u64, rows: usize) -> Vec<f64> {
    let mut random = resflow::operators::Random::new(seed);
    (0..rows).map(|_| random.uniform()).collect()
}

/// The name of every learner.
pub fn learners() -> Vec<&'static str> {
    let registry = resflow::Registry::default();
    registry
        .entries()
        .iter()
        .filter(|entry| entry.role == resflow_operators::Role::Learner)
        .map(|entry| entry.name)
        .collect()
}

#[track_caller]
pub fn restored(pipeline: &Pipeline, checkpoint: Vec<u8>) -> resflow::Session {
    let mut session = pipeline.start().unwrap();
    session.restore(checkpoint).unwrap();
    session
}
