//! Problems, and the texts that they point into.

use crate::{Error, ErrorKind};
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_SHOWN: usize = 50;

/// A pipeline file, one use of a module, or something typed on the command line.
#[derive(Clone)]
pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) text: String,
    /// What paths in it are relative to.
    pub(crate) folder: PathBuf,
    /// What stands before the full names of its nodes, such as `guess/` in the module of node `guess`.
    pub(crate) prefix: String,
    /// For a module, the node that uses it.
    pub(crate) used_at: Option<Span>,
}

impl File {
    pub(crate) fn typed(name: &str, text: &str) -> Self {
        Self {
            name: name.to_owned(),
            text: text.to_owned(),
            folder: PathBuf::new(),
            prefix: String::new(),
            used_at: None,
        }
    }

    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| format!("cannot read `{name}`: {error}"))? as u64 > MAX_FILE_BYTES {
            return Err(format!("`{name}` is too large for a pipeline file; the limit is {} MB", MAX_FILE_BYTES >> 20));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            return Err(format!("`{name}` is not UTF-8; save the file as UTF-8"));
        }
        Ok(Self { folder: path.parent().unwrap_or(Path::new("")).to_owned(), ..Self::typed(&name, &text) })
    }
}

/// Some bytes of a [`File`].
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Span {
    pub(crate) file: usize,
    pub(crate) bytes: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    pub(crate) span: Span,
    message: String,
    help: Option<String>,
}

impl Span {
    pub(crate) fn problem(&self, message: impl Display) -> Problem {
        Problem { span: self.clone(), message: message.to_string(), help: None }
    }
}

impl Problem {
    pub(crate) fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }
}

/// All texts of a pipeline, and all that is wrong with them.
#[derive(Clone, Default)]
pub(crate) struct Findings {
    pub(crate) files: Vec<File>,
    problems: Vec<Problem>,
}

impl Findings {
    /// Returns the span of the whole text.
    pub(crate) fn add_file(&mut self, file: File) -> Span {
        let span = Span { file: self.files.len(), bytes: 0..file.text.len() };
        self.files.push(file);
        span
    }

    pub(crate) fn report(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    /// Reports the problem, if there is one.
    pub(crate) fn ok<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.report(problem)).ok()
    }

    pub(crate) fn count(&self) -> usize {
        self.problems.len()
    }

    pub(crate) fn file(&self, span: &Span) -> &File {
        &self.files[span.file]
    }

    /// A path as it was written at `span`.
    pub(crate) fn path(&self, span: &Span, written: &str) -> PathBuf {
        let path = if written == "-" { PathBuf::from(written) } else { self.file(span).folder.join(written) };
        path.components().collect()
    }

    /// All problems in the order of their places.
    pub(crate) fn error(&self) -> Error {
        let mut problems: Vec<_> = self.problems.iter().collect();
        problems.sort_by_key(|problem| (problem.span.file, problem.span.bytes.start));
        // A module that is used twice has each of its faults twice.
        let mut seen = std::collections::HashSet::new();
        problems.retain(|problem| seen.insert((&self.file(&problem.span).name, &problem.span.bytes, &problem.message)));
        let mut reports: Vec<_> = problems.iter().take(MAX_SHOWN).map(|problem| self.render(problem)).collect();
        if problems.len() > 1 {
            reports.push(format!("{} errors", problems.len()));
        }
        Error::rendered(ErrorKind::Invalid, reports.join("\n\n"))
    }

    pub(crate) fn render(&self, problem: &Problem) -> String {
        let snippet = |span: &Span, kind: AnnotationKind, label: Option<&'static str>| {
            let file = self.file(span);
            // Offsets within a string are approximate where it has escapes.
            let boundary =
                |offset: usize| (0..=offset.min(file.text.len())).rfind(|&at| file.text.is_char_boundary(at));
            let bytes = boundary(span.bytes.start).unwrap_or(0)..boundary(span.bytes.end).unwrap_or(0);
            Snippet::source(&file.text).path(&file.name).annotation(kind.span(bytes).label(label))
        };
        let uses =
            std::iter::successors(self.file(&problem.span).used_at.as_ref(), |span| self.file(span).used_at.as_ref());
        let group = Level::ERROR
            .primary_title(&problem.message)
            .element(snippet(&problem.span, AnnotationKind::Primary, None))
            .elements(uses.take(3).map(|span| snippet(span, AnnotationKind::Context, Some("in the module used here"))))
            .elements(problem.help.iter().map(|help| Level::HELP.message(help)));
        Renderer::styled().render(&[group])
    }
}
