//! The one format of stored state: a sequence of MessagePack values with named fields.
//!
//! A header with the format version and a checksum comes first, then a manifest, and then the weights and states to
//! which the manifest points. They are decoded straight from the file's bytes, so loading holds no third copy.

use atomic_write_file::AtomicWriteFile;
use resflow_operators::{Field, Protocol};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use std::io::{Read, Write};
use std::ops::Range;
use std::path::Path;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

const FORMAT: &str = "resflow";
const VERSION: u32 = 1;
/// In bytes.
const LARGEST: u64 = 64_000_000_000;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    content: String,
    /// XXH3 of all that follows the header.
    checksum: u64,
}

/// A kind of stored state.
pub(crate) trait Manifest: Serialize + DeserializeOwned {
    const CONTENT: &'static str;
}

/// Where some bytes lie, counted from the end of the manifest.
pub(crate) type Blob = Range<usize>;

/// What was learned by a node, a module or a whole pipeline.
#[derive(Serialize, Deserialize)]
pub(crate) struct Model {
    /// The version of resflow that wrote it.
    pub(crate) written_by: String,
    /// The `type` of the node or module; `None` for a whole pipeline.
    pub(crate) kind: Option<String>,
    /// The keys that the node or module was given.
    pub(crate) keys: Map<String, Json>,
    pub(crate) nodes: Vec<StoredNode>,
}

impl Manifest for Model {
    const CONTENT: &str = "model";
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredNode {
    /// Within the module or pipeline; empty for a single node.
    pub(crate) name: String,
    pub(crate) kind: String,
    pub(crate) settings: Map<String, Json>,
    pub(crate) inputs: Vec<Field>,
    pub(crate) targets: Vec<Field>,
    pub(crate) protocol: Protocol,
    pub(crate) keyed: bool,
    /// Of the random weights behind each input; 0 where there are none.
    pub(crate) upstream: Vec<u64>,
    /// Of its own random weights.
    pub(crate) fingerprint: u64,
    pub(crate) weights: Blob,
    pub(crate) state: Blob,
}

/// Stored state that is being put together.
#[derive(Default)]
pub(crate) struct Writer {
    blobs: Vec<Vec<u8>>,
    length: usize,
}

impl Writer {
    pub(crate) fn add(&mut self, bytes: Vec<u8>) -> Blob {
        self.length += bytes.len();
        let blob = self.length - bytes.len()..self.length;
        self.blobs.push(bytes);
        blob
    }

    pub(crate) fn write<M: Manifest>(&self, manifest: &M, out: &mut impl Write) -> std::io::Result<()> {
        let manifest = rmp_serde::to_vec_named(manifest).map_err(std::io::Error::other)?;
        let (parts, mut hasher) = (std::iter::once(&manifest).chain(&self.blobs), Xxh3::new());
        parts.clone().for_each(|part| hasher.update(part));
        let header =
            Header { format: FORMAT.into(), version: VERSION, content: M::CONTENT.into(), checksum: hasher.digest() };
        out.write_all(&rmp_serde::to_vec_named(&header).map_err(std::io::Error::other)?)?;
        parts.into_iter().try_for_each(|part| out.write_all(part))
    }
}

/// Replaces a file in one step, or leaves it as it was. Devices and pipes are written directly.
pub(crate) fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<(), String> {
    let written = || {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return write(&mut std::fs::File::create(path)?);
        }
        let mut file = AtomicWriteFile::open(path.canonicalize().as_deref().unwrap_or(path))?;
        write(&mut file)?;
        file.commit()
    };
    written().map_err(|error| format!("cannot write `{}`: {error}", path.display()))
}

/// Claims the state at `path` for as long as `file` is open. Where the file system has no locks, nobody is kept out.
pub(crate) fn own(file: &std::fs::File, path: &Path) -> Result<(), String> {
    match file.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => Err(format!("another run is using `{}`", path.display())),
        _ => Ok(()),
    }
}

/// Stored state whose checksum is right.
pub(crate) struct Stored<M> {
    pub(crate) manifest: M,
    pub(crate) checksum: u64,
    bytes: Vec<u8>,
    blobs: usize,
}

impl<M: Manifest> Stored<M> {
    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        // The header is looked at first, so that a wrong file is refused quickly however large it is.
        let stored = std::fs::File::open(path).map_err(|error| error.to_string()).and_then(|file| {
            let (mut bytes, length) = (Vec::new(), file.metadata().map_or(0, |found| found.len()));
            (&file).take(1024).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
            Self::header(&mut &bytes[..])?;
            if length > LARGEST {
                return Err(format!(
                    "it has {} GB, and the limit is {} GB",
                    length / 1_000_000_000,
                    LARGEST / 1_000_000_000
                ));
            }
            bytes.reserve_exact(length.saturating_sub(bytes.len() as u64) as usize);
            (&file).take(LARGEST).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
            Self::parse(bytes)
        });
        stored.map_err(|cause| format!("cannot load `{}`: {cause}", path.display()))
    }

    fn header(bytes: &mut &[u8]) -> Result<Header, String> {
        let header = rmp_serde::from_read::<_, Header>(bytes).ok().filter(|header| header.format == FORMAT);
        let header = header.ok_or(format!("it is not a resflow {}", M::CONTENT))?;
        if header.version != VERSION {
            return Err(format!(
                "it has format {}, and this resflow reads format {VERSION}; a newer one may open it",
                header.version
            ));
        }
        if header.content != M::CONTENT {
            return Err(format!("it is a {}, not a {}", header.content, M::CONTENT));
        }
        Ok(header)
    }

    pub(crate) fn parse(bytes: Vec<u8>) -> Result<Self, String> {
        let mut rest = &bytes[..];
        let checksum = Self::header(&mut rest)?.checksum;
        if checksum != xxh3_64(rest) {
            return Err("it is damaged or cut short: its checksum is wrong".to_owned());
        }
        let manifest = rmp_serde::from_read(&mut rest).map_err(|error| format!("it is damaged: {error}"))?;
        Ok(Self { manifest, checksum, blobs: bytes.len() - rest.len(), bytes })
    }

    pub(crate) fn blob(&self, blob: &Blob) -> &[u8] {
        self.bytes[self.blobs..].get(blob.clone()).unwrap_or_default()
    }
}
