//! A file that is written as rows come, and that never costs the user what was there before.

use super::{Context, Error, Place, Result};
use atomic_write_file::AtomicWriteFile;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

/// Text is compressed in members of exactly this size, so the bytes do not depend on batches or on checkpoints.
const MEMBER: usize = 1 << 20;

/// A file or standard output, compressed if its name ends in `.gz`.
pub struct Output {
    path: PathBuf,
    destination: Destination,
    compressed: bool,
    live: bool,
    resumable: bool,
    /// What is still to be written.
    pub text: String,
    length: u64,
    hash: Xxh3,
}

enum Destination {
    /// Standard output, a pipe or a device.
    Stream(Box<dyn Write + Send>),
    /// It replaces the file at the end.
    Replacing(Option<AtomicWriteFile>),
    /// For a run that can be resumed: a hidden file that outlives the process and replaces the file at the end. For
    /// live input: the file itself. It is opened once it is known whether the run starts afresh.
    Lasting { working: PathBuf, file: Option<File>, set_aside: Option<PathBuf> },
}

/// How far an [`Output`] had come.
#[derive(Clone, Serialize, Deserialize)]
pub struct OutputPosition {
    length: u64,
    hash: u64,
    text: String,
}

fn beside(path: &Path, before: &str, after: &str) -> PathBuf {
    path.with_file_name(format!("{before}{}{after}", path.file_name().unwrap_or_default().to_string_lossy()))
}

impl Output {
    /// Makes sure that it can be written, and touches no earlier file.
    pub fn open(path: &Path, context: &Context) -> Result<Self> {
        // A link must stay a link.
        let real = path.canonicalize().unwrap_or(path.to_owned());
        let destination = || match path.metadata() {
            _ if path == Path::new("-") => Ok(Destination::Stream(Box::new(io::stdout()))),
            Ok(found) if !found.is_file() => Ok(Destination::Stream(Box::new(File::create(path)?))),
            _ if context.live || context.resumable => {
                AtomicWriteFile::open(&real)?.discard()?;
                let working = if context.live { real.clone() } else { beside(&real, ".", ".partial") };
                Ok(Destination::Lasting { working, file: None, set_aside: None })
            }
            _ => AtomicWriteFile::open(&real).map(Some).map(Destination::Replacing),
        };
        Ok(Self {
            destination: destination().map_err(|error| unwritable(path, error))?,
            compressed: path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz")),
            path: real,
            live: context.live,
            resumable: context.resumable,
            text: String::new(),
            length: 0,
            hash: Xxh3::new(),
        })
    }

    pub(crate) fn for_rejects(path: Option<&crate::OutputPath>, context: &Context) -> Result<Option<Self>> {
        path.map(|path| Self::open(&path.0, context).map_err(|error| error.at("rejects"))).transpose()
    }

    fn writer(&mut self) -> io::Result<&mut dyn Write> {
        Ok(match &mut self.destination {
            Destination::Stream(stream) => stream,
            Destination::Replacing(file) => file.as_mut().ok_or(io::ErrorKind::NotConnected)?,
            Destination::Lasting { file: Some(file), .. } => file,
            Destination::Lasting { working, file, set_aside } => {
                if self.live && working.exists() {
                    let mut names = (1..).map(|number| beside(working, "", &format!(".earlier{number}")));
                    *set_aside = names.find(|name| !name.exists());
                    set_aside.iter().try_for_each(|name| fs::rename(&*working, name))?;
                }
                file.insert(File::create(working)?)
            }
        })
    }

    /// Writes the text, or unless `all` as much of it as fills whole compressed members.
    fn write(&mut self, all: bool) -> io::Result<()> {
        let (mut text, mut done) = (std::mem::take(&mut self.text), 0);
        while done < text.len() && (all || !self.compressed || text.len() - done >= MEMBER) {
            let end = if self.compressed { text.floor_char_boundary(done + MEMBER) } else { text.len() };
            let (mut bytes, member) = (&text.as_bytes()[done..end], Vec::new());
            let mut member = self.compressed.then(|| GzEncoder::new(member, Compression::fast()));
            if let Some(member) = &mut member {
                member.write_all(bytes).and_then(|()| member.try_finish())?;
                bytes = member.get_ref();
            }
            self.writer()?.write_all(bytes)?;
            self.hash.update(if self.resumable { bytes } else { &[] });
            (self.length, done) = (self.length + bytes.len() as u64, end);
        }
        text.drain(..done);
        self.text = text;
        self.writer()?.flush()
    }

    /// To be called after each batch. On live input the text is written at once.
    pub fn pass_on(&mut self) -> Result<()> {
        if self.text.len() > if self.live { 0 } else { 1 << 16 } {
            self.write(self.live).map_err(|error| unwritable(&self.path, error))?;
        }
        Ok(())
    }

    /// Puts all that it has been given on the disk or into the position.
    pub fn position(&mut self) -> Result<OutputPosition> {
        let synced = self.write(false).and_then(|()| match &self.destination {
            Destination::Lasting { file: Some(file), .. } => file.sync_data(),
            _ => Ok(()),
        });
        synced.map_err(|error| unwritable(&self.path, error))?;
        Ok(OutputPosition { length: self.length, hash: self.hash.digest(), text: self.text.clone() })
    }

    /// Drops what was written after `position`, and goes on from there. What went to a stream cannot be taken back.
    pub fn seek(&mut self, position: OutputPosition) -> Result<()> {
        if !self.resumable {
            return Ok(());
        }
        if let Destination::Lasting { working, file, .. } = &mut self.destination {
            match reopen(working, &self.path, &position) {
                Ok((found, hash)) => (*file, self.hash) = (Some(found), hash),
                // The file of a live run may have been rotated away. It then starts anew, with its header.
                Err(_) if self.live => return Ok(()),
                Err(error) => {
                    return Err(Error::new(format!("cannot go on with the output `{}`: {error}", self.path.display())));
                }
            }
        }
        (self.text, self.length) = (position.text, position.length);
        Ok(())
    }

    /// Makes it final.
    pub fn commit(&mut self) -> Result<()> {
        let committed = self.write(true).and_then(|()| match &mut self.destination {
            Destination::Stream(_) => Ok(()),
            Destination::Replacing(file) => file.take().map_or(Ok(()), AtomicWriteFile::commit),
            Destination::Lasting { working, file, set_aside } => {
                file.iter().try_for_each(File::sync_data)?;
                fs::rename(working, &self.path)?;
                set_aside.take().map_or(Ok(()), fs::remove_file)
            }
        });
        committed.map_err(|error| unwritable(&self.path, error))
    }
}

/// The working file cut back to `position`, and the hash of what is left.
fn reopen(working: &Path, finished: &Path, position: &OutputPosition) -> io::Result<(File, Xxh3)> {
    let (mut hash, source) = (Xxh3::new(), if working.exists() { working } else { finished });
    let length = io::copy(&mut File::open(source)?.take(position.length), &mut hash)?;
    if (length, hash.digest()) != (position.length, position.hash) {
        return Err(io::Error::other("it is not what was written before"));
    }
    // A run that finished has left only the file itself, which must survive if this run fails.
    if source != working {
        let mut copy = AtomicWriteFile::open(working)?;
        io::copy(&mut File::open(source)?.take(length), &mut copy).and_then(|_| copy.commit())?;
    }
    let file = File::options().append(true).open(working)?;
    file.set_len(length).map(|()| (file, hash))
}

pub(crate) fn unwritable(path: &Path, error: io::Error) -> Error {
    let place = if error.kind() == io::ErrorKind::BrokenPipe { Place::ClosedPipe } else { Place::Key("path") };
    Error { place, ..Error::new(format!("cannot write `{}`: {error}", path.display())) }
}
