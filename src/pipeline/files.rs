//! The files that a pipeline reads and writes, and the rule that it may never write over its own input.

use super::Pipeline;
use super::problem::{File, Findings, Span};
use super::value::{Data, Value};
use serde_json::{Map, Value as Json};
use std::path::{Path, PathBuf};

pub(crate) struct Files<'a> {
    pipeline: &'a Pipeline,
    /// Each path where it was written, and what it became.
    resolved: Vec<(Span, String, PathBuf)>,
    /// Each output where it was written, its own path, and where it really goes.
    pub(crate) outputs: Vec<(Span, PathBuf, PathBuf)>,
}

/// One name for a file, however it is reached and whether or not it exists yet.
pub(crate) fn identity(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or(path.to_owned());
    let within_folder = || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    path.canonicalize().ok().or_else(within_folder).unwrap_or(absolute)
}

impl<'a> Files<'a> {
    pub(crate) fn new(pipeline: &'a Pipeline) -> Self {
        Self { pipeline, resolved: Vec::new(), outputs: Vec::new() }
    }

    /// The path to use for one that stands at `span`.
    pub(crate) fn resolve(&mut self, findings: &Findings, span: &Span, written: &str, is_output: bool) -> String {
        let own = findings.path(span, written);
        let used = if is_output {
            let name = format!("{}-{}", self.outputs.len(), own.file_name().unwrap_or_default().to_string_lossy());
            let used = self.pipeline.sandbox.as_ref().map_or(own.clone(), |folder| folder.join(name));
            self.outputs.push((span.clone(), own.clone(), used.clone()));
            used
        } else if written == "-" && self.pipeline.sandbox.is_some() {
            PathBuf::from("standard input, which a test or a sweep does not have")
        } else {
            self.pipeline
                .stand_ins
                .iter()
                .rfind(|pair| pair.0 == identity(&own))
                .map_or(own.clone(), |pair| pair.1.clone())
        };
        self.resolved.push((span.clone(), written.to_owned(), own));
        used.to_string_lossy().into_owned()
    }

    pub(crate) fn named_inputs(&self) -> Vec<PathBuf> {
        let inputs = self.resolved.iter().filter(|own| self.outputs.iter().all(|output| output.0 != own.0));
        inputs.map(|own| own.2.clone()).collect()
    }

    /// A value, with those of its texts that served as paths made absolute.
    pub(crate) fn as_resolved(&self, value: &Value) -> Json {
        match &value.data {
            Data::List(items) => items.iter().map(|item| self.as_resolved(item)).collect(),
            Data::Text(text) => {
                let used = self.resolved.iter().find(|(span, written, _)| {
                    let own = text.whole_span();
                    (span.file, span.bytes.start) == (own.file, own.bytes.start) && written.starts_with(&text.string)
                });
                // The text may be just the folder at the start of the path.
                let base = used.and_then(|(_, written, path)| {
                    let beyond = Path::new(written).strip_prefix(&text.string).ok()?.components().count();
                    path.ancestors().nth(beyond)
                });
                base.map_or(text.string.clone(), absolute).into()
            }
            _ => value.to_json(),
        }
    }

    /// A module's params, less those that [`Files::as_resolved`] found to be paths.
    pub(crate) fn without_paths(&self, params: &Map<String, Json>) -> Map<String, Json> {
        let is_path = |json: &Json| {
            json.as_str().is_some_and(|text| {
                Path::new(text).is_absolute() && self.resolved.iter().any(|used| absolute(&used.2).starts_with(text))
            })
        };
        params.clone().into_iter().filter(|(_, json)| !is_path(json)).collect()
    }

    /// Reports outputs that would replace an input or each other, or that have no folder to go to.
    pub(crate) fn check(
        &mut self,
        inputs: impl Iterator<Item = PathBuf>,
        checkpoint: Option<PathBuf>,
        findings: &mut Findings,
    ) {
        for path in self.pipeline.further_outputs.iter().chain(&checkpoint) {
            let span = findings.add_file(File::typed("command line", &path.to_string_lossy()));
            self.outputs.push((span, path.clone(), path.clone()));
        }
        let texts = findings.files.iter().map(|file| PathBuf::from(&file.name)).filter(|path| path.is_file());
        // Standard input may be a file too.
        let inputs = inputs.map(|path| if path == Path::new("-") { "/dev/stdin".into() } else { path });
        // There may be a million of them, and an output that does not exist yet is none.
        let inputs: Vec<_> = inputs.chain(texts).collect();
        let inputs = std::cell::LazyCell::new(|| Vec::from_iter(inputs.iter().map(|path| identity(path))));
        let mut taken = Vec::new();
        for (span, path, _) in &self.outputs {
            let (own, name) = (identity(path), path.display());
            let problem = if path == Path::new("-") {
                taken.contains(&own).then(|| "standard output is written twice".to_owned())
            } else if own.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
                None
            } else if own.exists() && inputs.iter().any(|input| input.starts_with(&own)) {
                Some(format!("`{name}` is an input of this pipeline, and would be overwritten"))
            } else if taken.contains(&own) {
                Some(format!("`{name}` is written twice"))
            } else {
                let lacks_folder =
                    self.pipeline.sandbox.is_none() && own.parent().is_some_and(|folder| !folder.is_dir());
                lacks_folder.then(|| format!("there is no folder for `{name}`"))
            };
            problem.into_iter().for_each(|message| findings.report(span.problem(message)));
            taken.push(own);
        }
    }
}

/// A path that means the same from any folder.
pub(crate) fn absolute(path: &Path) -> String {
    let path = if path == Path::new("-") {
        path.to_owned()
    } else {
        std::path::absolute(Path::new(".").join(path)).unwrap_or(path.to_owned())
    };
    path.to_string_lossy().into_owned()
}
