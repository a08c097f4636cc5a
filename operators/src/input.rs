//! Files and standard input as text that arrives piece by piece. Every reader starts here.

use crate::{Error, InputPath, Result};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use xxhash_rust::xxh3::Xxh3;

const PIECE: usize = 1 << 18;
/// No record may be longer. Without a limit, one unclosed quote would load a whole file.
const MAX_RECORD: usize = 64 << 20;

/// Expands globs and folders, each in the order of its file names. With `deep`, a folder brings its subfolders.
pub(crate) fn expand(patterns: &[InputPath], deep: bool) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for InputPath(pattern) in patterns {
        let in_folder =
            || format!("{}/{}*", glob::Pattern::escape(&pattern.to_string_lossy()), if deep { "**/" } else { "" });
        let text = if pattern.is_dir() { in_folder().into() } else { pattern.to_string_lossy() };
        if !pattern.is_dir() && (pattern.exists() || !text.contains(['*', '?', '['])) {
            paths.push(pattern.clone());
            continue;
        }
        let before = paths.len();
        for path in glob::glob_with(
            &text,
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() },
        )
        .map_err(|error| Error::new(format!("`{text}` is no valid pattern: {error}")).at("path"))?
        {
            paths.extend(Some(path.map_err(|error| Error::new(error).at("path"))?).filter(|path| !path.is_dir()));
        }
        if paths.len() == before {
            return Err(Error::new(format!("no file matches `{text}`")).at("path"));
        }
    }
    Ok(paths)
}

/// A file's ending in lower case, looking past `.gz`.
pub(crate) fn ending(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").rsplit_once('.').map_or("", |parts| parts.1).to_owned()
}

/// Whether reading may have to wait for a writer: standard input, a named pipe or a device.
pub(crate) fn is_live(path: &Path) -> bool {
    path == Path::new("-") || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

pub(crate) fn encoding(label: Option<&str>) -> Result<Option<&'static Encoding>> {
    let unknown = |label| {
        Error::new(format!("`{label}` is no known encoding")).at("encoding").help("try `windows-1252`".to_owned())
    };
    label.map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unknown(label))).transpose()
}

enum Pieces {
    File(Box<dyn Read + Send>),
    /// A thread does the waiting, so that a run can end or go on while nothing arrives.
    Live(Receiver<io::Result<Vec<u8>>>),
}

/// How far a list of inputs was read, and what they held. Inputs are known by their content, so they may be moved.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    /// A hash of each input that is done.
    done: Vec<u64>,
    bytes: u64,
    hash: u64,
}

impl Bookmark {
    /// The number of the current input.
    pub(crate) fn input(&self) -> usize {
        self.done.len()
    }

    /// Moves on from an input that has been read to its end.
    pub(crate) fn pass(&mut self, input: &Input) {
        self.done.push(input.hash_up_to(input.text.len()));
    }

    /// With the place in the current input.
    pub(crate) fn at(&self, input: &Input) -> Self {
        Self { done: self.done.clone(), bytes: input.position(), hash: input.hash_up_to(input.start) }
    }

    /// Makes sure that the inputs that are done are still the same.
    pub(crate) fn check_done(&self, count: usize, mut open: impl FnMut(usize) -> Result<Input>) -> Result<()> {
        if count <= self.input() {
            return Err(Error::new(format!(
                "it had come to file {}, and now there are only {count}",
                self.input() + 1
            )));
        }
        self.done.iter().enumerate().try_for_each(|(index, &hash)| {
            let mut input = open(index)?;
            while !input.is_live() && !input.ended {
                input.consume(input.rest().len());
                input.fill(Duration::MAX)?;
            }
            let is_same = input.is_live() || input.hash_up_to(input.text.len()) == hash;
            if is_same { Ok(()) } else { Err(input.changed("is not what was read before the later files")) }
        })
    }
}

/// A window on a text: what has been read and not yet consumed.
pub(crate) struct Input {
    name: String,
    pieces: Pieces,
    text: String,
    start: usize,
    /// Bytes that are read but end in the middle of a character.
    undecoded: Vec<u8>,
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
    pub(crate) fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        let (fetched, live) = (Arc::<AtomicU64>::default(), is_live(path));
        let (path, counter) = (path.to_owned(), fetched.clone());
        let size = path.metadata().ok().filter(|_| !live).map(|found| found.len());
        let open = move || decoded(&path, encoding, counter);
        let pieces = if live {
            let (sender, receiver) = crossbeam_channel::bounded(4);
            std::thread::spawn(move || {
                let forwarded = open().and_then(|mut reader| {
                    let mut piece = vec![0; PIECE];
                    while let length @ 1.. = reader.read(&mut piece)? {
                        if sender.send(Ok(piece[..length].to_vec())).is_err() {
                            break;
                        }
                    }
                    Ok(())
                });
                forwarded.or_else(|error| sender.send(Err(error)))
            });
            Pieces::Live(receiver)
        } else {
            Pieces::File(open().map_err(|error| unreadable(&name, error))?)
        };
        Ok(Self {
            name,
            pieces,
            text: String::new(),
            start: 0,
            undecoded: Vec::new(),
            ended: false,
            dropped: (0, 0),
            hash: Box::default(),
            failure: None,
            size,
            fetched,
        })
    }

    /// A text that is all there from the start.
    pub(crate) fn of_text(text: &str) -> Self {
        let (name, pieces) = ("the text".to_owned(), Pieces::File(Box::new(io::empty())));
        Self {
            name,
            pieces,
            text: text.to_owned(),
            start: 0,
            undecoded: Vec::new(),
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

    fn hash_up_to(&self, end: usize) -> u64 {
        let mut hash = self.hash.clone();
        hash.update(&self.text.as_bytes()[..end]);
        hash.digest()
    }

    pub(crate) fn changed(&self, how: &str) -> Error {
        Error::new(format!("the input `{}` {how}", self.name))
    }

    /// Consumes the text up to a bookmark, and makes sure that it is the same text.
    pub(crate) fn seek(&mut self, &Bookmark { bytes, hash, .. }: &Bookmark) -> Result<()> {
        while self.position() + (self.rest().len() as u64) <= bytes
            && !self.ended
            && (!self.is_live() || self.position() + (self.rest().len() as u64) < bytes)
        {
            // The last character stays, for `is_within_a_line`.
            self.consume(self.rest().floor_char_boundary(self.rest().len().saturating_sub(1)));
            self.fill(Duration::MAX)?;
        }
        match bytes.checked_sub(self.position()).map(|skipped| skipped as usize) {
            Some(skipped) if skipped > self.rest().len() => Err(self.changed("is shorter than what was read of it")),
            Some(skipped) if self.hash_up_to(self.start + skipped) == hash => {
                self.consume(skipped);
                Ok(())
            }
            _ => Err(self.changed("has been replaced or edited; it may only grow")),
        }
    }

    /// Whether the text that is consumed and the rest meet in the middle of a line.
    pub(crate) fn is_within_a_line(&self) -> bool {
        let is_text = |letter: Option<char>| letter.is_some_and(|letter| !"\r\n".contains(letter));
        is_text(self.text[..self.start].chars().next_back()) && is_text(self.rest().chars().next())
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

    /// Reads more. Returns false if live input brought nothing within `timeout`.
    pub(crate) fn fill(&mut self, timeout: Duration) -> Result<bool> {
        // A fault waits until the text before it has been used, and is then the answer to every call.
        self.failure.clone().map_or(Ok(()), Err)?;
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
        let before = self.undecoded.len();
        // A long record is parsed again after each piece, so the pieces grow with it.
        let wanted = PIECE.max(self.rest().len());
        let read = match &mut self.pieces {
            Pieces::File(reader) => reader.take(wanted as u64).read_to_end(&mut self.undecoded).map(drop),
            Pieces::Live(receiver) => match receiver.recv_timeout(timeout) {
                Ok(piece) => piece.map(|piece| self.undecoded.extend(piece)),
                Err(RecvTimeoutError::Timeout) => return Ok(false),
                Err(RecvTimeoutError::Disconnected) => Ok(()),
            },
        };
        read.map_err(|error| unreadable(&self.name, error))?;
        self.ended = self.undecoded.len() == before;

        self.dropped = (self.position(), self.dropped.1 + line_ends(&self.text[..self.start]));
        self.hash.update(&self.text.as_bytes()[..self.start]);
        self.text.drain(..std::mem::take(&mut self.start));
        let (valid, broken) = match std::str::from_utf8(&self.undecoded) {
            Ok(text) => (text, false),
            Err(error) => {
                let valid = self.undecoded.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                (valid, self.ended || error.error_len().is_some())
            }
        };
        self.text.push_str(valid);
        self.undecoded.drain(..valid.len());
        if broken {
            let help = "if this is text, name its encoding, as in `encoding = \"windows-1252\"`".to_owned();
            return Err(self.fault(self.text.len(), "this is not UTF-8").help(help));
        }
        Ok(true)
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

/// The start of a file, unzipped; nothing for live input, which can be read only once.
pub(crate) fn first_bytes(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    if !is_live(path) {
        _ = decoded(path, None, Arc::default()).and_then(|reader| reader.take(256).read_to_end(&mut bytes));
    }
    bytes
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

/// Unzips, and decodes by `encoding` or by a byte order mark.
fn decoded(
    path: &Path,
    encoding: Option<&'static Encoding>,
    fetched: Arc<AtomicU64>,
) -> io::Result<Box<dyn Read + Send>> {
    let raw: Box<dyn Read + Send> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut buffered = BufReader::new(Counting(raw, fetched));
    let bytes: Box<dyn Read + Send> = match buffered.fill_buf()? {
        [0x1F, 0x8B, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(buffered)),
        _ => Box::new(buffered),
    };
    Ok(Box::new(
        encoding_rs_io::DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes),
    ))
}

struct Counting(Box<dyn Read + Send>, Arc<AtomicU64>);

impl Read for Counting {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| _ = self.1.fetch_add(bytes as u64, Ordering::Relaxed))
    }
}
