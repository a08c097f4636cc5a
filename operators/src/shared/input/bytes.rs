//! The bytes of a file or a pipe, unzipped, piece by piece.

use crossbeam_channel::{Receiver, RecvTimeoutError};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// A piece with its text stays in the second-level cache.
pub(super) const PIECE: usize = 1 << 17;

pub(super) enum Pieces {
    File(Box<dyn BufRead + Send>),
    /// A thread does the waiting, so that a run can end or go on while nothing arrives.
    Live(Receiver<io::Result<Vec<u8>>>),
}

impl Pieces {
    /// `fetched` counts the bytes that are taken from the file itself.
    pub(super) fn open(path: &Path, is_live: bool, fetched: Arc<AtomicU64>) -> io::Result<Self> {
        if !is_live {
            return unzipped(path, fetched).map(Self::File);
        }
        let (path, (sender, receiver)) = (path.to_owned(), crossbeam_channel::bounded(4));
        std::thread::spawn(move || {
            let forwarded = unzipped(&path, fetched).and_then(|mut reader| {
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
        Ok(Self::Live(receiver))
    }

    /// The start of a file; nothing for live input, which may not have begun.
    pub(super) fn first_bytes(&mut self) -> &[u8] {
        if let Self::File(reader) = self { reader.fill_buf().unwrap_or_default() } else { &[] }
    }

    /// Fills `piece`, with up to `wanted` bytes of a file. Returns whether it is the last, or `None` if live input
    /// brought nothing within `timeout`.
    pub(super) fn next(&mut self, piece: &mut Vec<u8>, wanted: usize, timeout: Duration) -> io::Result<Option<bool>> {
        piece.resize(wanted, 0);
        let mut length = 0;
        match self {
            Self::File(reader) => {
                while let more @ 1.. = reader.read(&mut piece[length..])? {
                    length += more;
                    if length == wanted {
                        break;
                    }
                }
                piece.truncate(length);
                Ok(Some(length < wanted))
            }
            Self::Live(receiver) => match receiver.recv_timeout(timeout) {
                Err(RecvTimeoutError::Timeout) => Ok(None),
                received => {
                    *piece = received.unwrap_or(Ok(Vec::new()))?;
                    Ok(Some(piece.is_empty()))
                }
            },
        }
    }
}

fn unzipped(path: &Path, fetched: Arc<AtomicU64>) -> io::Result<Box<dyn BufRead + Send>> {
    let raw: Box<dyn Read + Send> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut buffered = BufReader::new(Counting(raw, fetched));
    Ok(match buffered.fill_buf()? {
        [0x1F, 0x8B, ..] => Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(buffered))),
        _ => Box::new(buffered),
    })
}

struct Counting(Box<dyn Read + Send>, Arc<AtomicU64>);

impl Read for Counting {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| _ = self.1.fetch_add(bytes as u64, Ordering::Relaxed))
    }
}
