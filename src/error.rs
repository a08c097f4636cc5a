//! The error of the whole library.

use std::fmt::{self, Display};

/// The result of loading, planning or running a pipeline.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a pipeline did not run to its end. It displays as a full report, with the lines that it concerns.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    /// With terminal colours.
    report: String,
}

/// When and how things went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad file or call. Nothing was learned.
    Invalid,
    /// A fault in mid-run.
    Fault,
    /// Whoever read the output has gone.
    ClosedPipe,
}

impl Error {
    pub(crate) fn rendered(kind: ErrorKind, report: String) -> Self {
        Self { kind, report }
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display, help: Option<String>) -> Self {
        use annotate_snippets::{Group, Level, Renderer};
        let group = Group::with_title(Level::ERROR.primary_title(message.to_string()));
        Self { kind, report: Renderer::styled().render(&[group.elements(help.map(|help| Level::HELP.message(help)))]) }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message, None)
    }

    pub(crate) fn fault(message: impl Display) -> Self {
        Self::new(ErrorKind::Fault, message, None)
    }

    /// When and how things went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// For a user who has no pipeline file in which to follow advice on a key.
    pub(crate) fn with_flags(mut self) -> Self {
        if self.report.contains("set `") {
            self.report += "\n\nA key is set here with `--set KEY=VALUE`.";
        }
        self
    }

    pub(crate) fn coloured(&self) -> &str {
        &self.report
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        anstream::adapter::strip_str(&self.report).fmt(formatter)
    }
}

/// The same report, so that `?` in `main` and `unwrap` are readable.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\n{self}")
    }
}

impl std::error::Error for Error {}
