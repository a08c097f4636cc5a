//! Files and standard input as text that arrives piece by piece. Every reader starts here.

mod bookmark;
mod bytes;
mod paths;

pub(crate) use bookmark::Bookmark;
pub(crate) use paths::{any_is_live, ending, expand, is_live};

use crate::{Error, Result};
use bytes::{PIECE, Pieces};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use xxhash_rust::xxh3::Xxh3;

/// No record may be longer. Without a limit, one unclosed quote would load a whole file.
const MAX_RECORD: usize = 64 << 20;

pub(crate) fn encoding(label: Option<&str>) -> Result<Option<&'static Encoding>> {
    let unknown = |label| {
        Error::new(format!("`{label}` is no known encoding"))
            .at("encoding")
            .help("the names are those of the web, such as `windows-1252`, `latin1` and `utf-8`".to_owned())
    };
    label.map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unknown(label))).transpose()
}

/// A window on a text: what has been read and not yet consumed.
pub(crate) struct Input {
    name: String,
    pieces: Pieces,
    text: String,
    start: usize,
    piece: Vec<u8>,
    /// How much of a file is read at a time.
    pub(crate) piece_bytes: usize,
    decoder: Decoder,
    ended: bool,
    failure: Option<Error>,
    /// The bytes and the lines before `text`.
    dropped: (u64, u64),
    /// Of the bytes before `text`.
    hash: Box<Xxh3>,
    size: Option<u64>,
    fetched: Arc<AtomicU64>,
}

impl Input {
    /// A byte order mark overrides `encoding`.
    pub(crate) fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        let (empty, size) = (
            Self::of_text(""),
            path.metadata().ok().filter(|found| found.is_file() && path != Path::new("-")).map(|found| found.len()),
        );
        let pieces = Pieces::open(path, size.is_none() && is_live(path), empty.fetched.clone())
            .map_err(|error| unreadable(&name, error))?;
        Ok(Self { name, pieces, decoder: encoding.unwrap_or(UTF_8).new_decoder(), ended: false, size, ..empty })
    }

    /// For a format that declares its encoding in its first bytes.
    pub(crate) fn declaring(mut self, declared: impl FnOnce(&[u8]) -> Option<&'static Encoding>) -> Self {
        let decoder = declared(self.pieces.first_bytes()).map_or(self.decoder, Encoding::new_decoder);
        Self { decoder, ..self }
    }

    /// A text that is all there from the start.
    pub(crate) fn of_text(text: &str) -> Self {
        Self {
            name: "the text".to_owned(),
            pieces: Pieces::File(Box::new(std::io::empty())),
            text: text.to_owned(),
            start: 0,
            piece: Vec::new(),
            piece_bytes: PIECE,
            decoder: UTF_8.new_decoder(),
            ended: true,
            dropped: (0, 0),
            hash: Box::default(),
            failure: None,
            size: Some(1),
            fetched: Arc::default(),
        }
    }

    /// The share of `count` inputs that is read, when this one has the number `index`.
    pub(crate) fn progress(&self, index: usize, count: usize) -> Option<f64> {
        let share = self.fetched.load(Ordering::Relaxed) as f64 / self.size?.max(1) as f64;
        Some((index as f64 + share.min(1.0)) / count as f64)
    }

    /// What is read and not yet consumed.
    #[inline]
    pub(crate) fn rest(&self) -> &str {
        &self.text[self.start..]
    }

    /// Whether nothing follows [`Input::rest`].
    #[inline]
    pub(crate) fn ended(&self) -> bool {
        self.ended
    }

    pub(crate) fn is_live(&self) -> bool {
        matches!(self.pieces, Pieces::Live(_))
    }

    #[inline]
    pub(crate) fn consume(&mut self, bytes: usize) {
        self.start += bytes;
    }

    fn position(&self) -> u64 {
        self.dropped.0 + self.start as u64
    }

    /// Calls `look` as if the input ended after `bytes`, if it has been read that far.
    pub(crate) fn as_if_ending_at<T>(&mut self, bytes: usize, look: impl FnOnce(&Self) -> T) -> T {
        if !self.text.is_char_boundary(bytes) {
            return look(self);
        }
        let (hidden, ended) = (self.text.split_off(bytes), std::mem::replace(&mut self.ended, true));
        let result = look(self);
        self.text.push_str(&hidden);
        self.ended = ended;
        result
    }

    /// Reads a file until there are so many bytes, or there are no more.
    pub(crate) fn fill_to(&mut self, bytes: usize) -> Result<()> {
        while !self.ended && self.rest().len() < bytes {
            self.fill(Duration::MAX)?;
        }
        Ok(())
    }

    /// What has kept it from reading on, if anything.
    pub(crate) fn failure(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Consumes a file as far as it can be read, and takes that for its end.
    pub(crate) fn pass_rest(&mut self) {
        while !self.ended && self.failure.is_none() {
            self.consume(self.rest().len());
            _ = self.fill(Duration::MAX);
        }
        (self.start, self.ended) = (self.text.len(), true);
    }

    /// Reads more. Returns false if live input brought nothing within `timeout`.
    pub(crate) fn fill(&mut self, timeout: Duration) -> Result<bool> {
        // A fault waits until the text before it has been used, and is then the answer to every call.
        self.failure()?;
        if self.ended {
            return Ok(true);
        }
        let before = self.rest().len();
        self.read_more(timeout).or_else(|error| {
            (self.failure, self.ended) = (Some(error.clone()), false);
            if self.rest().len() > before && self.position() > 0 { Ok(true) } else { Err(error) }
        })
    }

    fn read_more(&mut self, timeout: Duration) -> Result<bool> {
        if self.rest().len() > MAX_RECORD {
            return Err(
                self.fault(0, format!("this record is longer than {} MB; is a quote left open?", MAX_RECORD >> 20))
            );
        }
        // A long record is parsed again after each piece, so the pieces grow with it. A small file needs a small one.
        let wanted = self.piece_bytes.min(self.size.map_or(PIECE, |size| size as usize + 4096)).max(self.rest().len());
        let read = self.pieces.next(&mut self.piece, wanted, timeout);
        let Some(ended) = read.map_err(|error| unreadable(&self.name, error))? else { return Ok(false) };
        self.ended = ended;
        self.dropped = (self.position(), self.dropped.1 + line_ends(&self.text[..self.start]));
        self.hash.update(&self.text.as_bytes()[..self.start]);
        self.text.drain(..std::mem::take(&mut self.start));
        self.text.reserve(3 * self.piece.len() + 16);
        match self.decoder.decode_to_string_without_replacement(&self.piece, &mut self.text, ended).0 {
            DecoderResult::InputEmpty => Ok(true),
            _ => {
                let help = "if this is text, name its encoding, as in `encoding = \"windows-1252\"`".to_owned();
                Err(self.fault(self.text.len(), format!("this is not {}", self.decoder.encoding().name())).help(help))
            }
        }
    }

    /// An error at `offset` bytes into [`Input::rest`].
    pub(crate) fn fault(&self, offset: usize, message: impl Display) -> Error {
        let (name, line) = self.place(offset);
        Error::new(format!("{name}, line {line}: {message}")).at("path")
    }

    /// The input's name, and the number of the line at `offset` bytes into [`Input::rest`].
    pub(crate) fn place(&self, offset: usize) -> (&str, u64) {
        (&self.name, self.dropped.1 + line_ends(&self.text[..self.start + offset]) + 1)
    }

    /// As [`Input::fault`], for formats whose lines can be very long.
    pub(crate) fn fault_within(&self, offset: usize, message: impl Display) -> Error {
        let (before, rest) = self.text.split_at(self.text.floor_char_boundary(self.start + offset));
        let shown: String = rest.lines().next().unwrap_or("").chars().take(30).collect();
        let line = before.rsplit(['\n', '\r']).next().unwrap_or("");
        // The start of a long line may be gone.
        let column =
            (line.len() < before.len() || self.dropped.0 == 0).then(|| format!("column {}", line.chars().count() + 1));
        let place: Vec<_> = column.into_iter().chain((!shown.is_empty()).then(|| format!("at {shown:?}"))).collect();
        let place = if place.is_empty() { String::new() } else { format!(" ({})", place.join(", ")) };
        self.fault(before.len() - self.start, format!("{message}{place}"))
    }
}

fn line_ends(text: &str) -> u64 {
    let count = |end| memchr::memchr_iter(end, text.as_bytes()).count() as u64;
    match count(b'\n') {
        0 => count(b'\r'),
        lines => lines,
    }
}

fn unreadable(name: &str, cause: impl Display) -> Error {
    Error::new(format!("cannot read `{name}`: {cause}")).at("path")
}
