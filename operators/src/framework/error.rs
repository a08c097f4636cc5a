//! What an operator says when it cannot go on.

use std::fmt::{self, Display};
use std::ops::Range;

/// The result of anything that an operator does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault, with the part of the pipeline file that it concerns.
#[derive(Clone, Debug)]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// Where to point.
    pub place: Place,
    /// What to do about it.
    pub help: Option<String>,
}

/// A part of a node in a pipeline file.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// The node as a whole.
    Node,
    /// The value of a key.
    Key(&'static str),
    /// Some bytes of a key's text.
    Within(&'static str, Range<usize>),
    /// The next row of a source, which has given all rows before it. What was learned from those is kept.
    NextRow,
    /// Nowhere: whoever read the output has gone, which ends a run quietly.
    ClosedPipe,
}

impl Error {
    /// A fault of the whole node.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), place: Place::Node, help: None }
    }

    /// Points at a key.
    pub fn at(self, key: &'static str) -> Self {
        Self { place: Place::Key(key), ..self }
    }

    /// Adds advice, if there is any.
    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(formatter, "; {help}"))
    }
}

impl std::error::Error for Error {}

/// Names the choice that `wrong` was probably meant to be, or else lists the choices.
pub fn suggest<S: AsRef<str>>(wrong: &str, choices: impl IntoIterator<Item = S>) -> Option<String> {
    const LISTED: usize = 20;
    let choices: Vec<String> = choices.into_iter().map(|choice| choice.as_ref().to_owned()).collect();
    let wrong = wrong.to_lowercase();
    let distances = choices.iter().map(|choice| (strsim::osa_distance(&wrong, &choice.to_lowercase()), choice));
    match distances.min_by_key(|candidate| candidate.0)? {
        (distance, closest) if 3 * distance <= closest.len().max(wrong.len()) => {
            Some(format!("did you mean `{closest}`?"))
        }
        _ => {
            let listed: Vec<_> = choices.iter().take(LISTED).map(|choice| format!("`{choice}`")).collect();
            Some(format!("choose from {}{}", listed.join(", "), if choices.len() > LISTED { ", …" } else { "" }))
        }
    }
}
