//! The trials that a sweep has done, on disk, so that it can go on after a stop.

use super::job::Outcome;
use super::merge::Identity;
use crate::{Error, Result, store};
use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

/// A line of JSON for each trial, under an identity that covers its nodes, its input files and its rules. So a line is
/// only ever used for the same computation, and a changed sweep keeps the trials that still apply.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    pub(super) const FILE: &str = "journal.jsonl";

    /// Also returns what it holds. A line that a kill cut short is passed over.
    pub(super) fn open(folder: &Path) -> Result<(Self, HashMap<Identity, Outcome>)> {
        let (path, mut bytes) = (folder.join(Self::FILE), Vec::new());
        let failed = |error| Error::invalid(format!("cannot keep the sweep in `{}`: {error}", folder.display()));
        std::fs::create_dir_all(folder).map_err(failed)?;
        let mut file = File::options().read(true).append(true).create(true).open(&path).map_err(failed)?;
        store::own(&file, folder).map_err(Error::invalid)?;
        file.read_to_end(&mut bytes).map_err(failed)?;
        if !bytes.is_empty() && !bytes.ends_with(b"\n") {
            file.write_all(b"\n").map_err(failed)?;
        }
        let lines = bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        Ok((Self { path, file }, lines.collect()))
    }

    pub(super) fn add(&mut self, identity: Identity, outcome: &Outcome) -> Result<()> {
        let line = serde_json::to_string(&(identity, outcome)).map_err(Error::fault)? + "\n";
        let written = self.file.write_all(line.as_bytes());
        written.map_err(|error| Error::fault(format!("cannot write `{}`: {error}", self.path.display())))
    }
}
