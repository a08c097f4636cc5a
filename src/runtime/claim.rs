//! The ownership of a partition's state, in a folder that several processes share.
//!
//! The state lies in `PARTITION/owner-N/`. A new owner renames that to `owner-N+1`, in one step. A former owner writes by
//! the old path, so from then on all its writes fail, however long it was paused and wherever it was.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

const PREFIX: &str = "owner-";
const FILE: &str = "checkpoint";
/// Each failed attempt means that another process has just succeeded.
const ATTEMPTS: usize = 100;

pub(super) struct Claim(PathBuf);

impl Claim {
    pub(super) fn take(topic: &Path, partition: i32) -> io::Result<Self> {
        let folder = topic.join(partition.to_string());
        if !folder.exists() {
            // It appears with its first owner inside, so two processes cannot both start one.
            let draft = fs::create_dir_all(topic).and_then(|()| tempfile::tempdir_in(topic))?;
            fs::create_dir_all(draft.path().join(format!("new/{PREFIX}0")))?;
            fs::rename(draft.path().join("new"), &folder)
                .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        }
        for _ in 0..ATTEMPTS {
            let number = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(PREFIX)?.parse::<u64>().ok();
            let Some(last) = fs::read_dir(&folder)?.flatten().filter_map(number).max() else { continue };
            let [former, own] = [last, last + 1].map(|number| folder.join(format!("{PREFIX}{number}")));
            match fs::rename(former, &own) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                renamed => renamed?,
            }
            // What a killed owner was writing.
            fs::read_dir(&own)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| entry.file_name() != FILE)
                .for_each(|entry| _ = fs::remove_file(entry.path()));
            return Ok(Self(own));
        }
        Err(io::Error::other(format!("there is no `{PREFIX}N` in `{}`", folder.display())))
    }

    pub(super) fn file(&self) -> PathBuf {
        self.0.join(FILE)
    }

    pub(super) fn is_held(&self) -> bool {
        self.0.exists()
    }

    /// Replaces the checkpoint, and returns whether it still could.
    pub(super) fn write(&self, bytes: &[u8]) -> io::Result<bool> {
        // Unlike `store::replace`, this goes by path, and not by a handle that would follow the renamed folder.
        let (draft, write) =
            (self.0.join("draft"), |mut file: File| file.write_all(bytes).and_then(|()| file.sync_all()));
        let written = File::create(&draft).and_then(write).and_then(|()| fs::rename(draft, self.file()));
        written.map(|()| true).or_else(|error| if self.is_held() { Err(error) } else { Ok(false) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_former_owner_is_fenced_out() {
        let folder = tempfile::tempdir().unwrap();
        let first = Claim::take(folder.path(), 3).unwrap();
        assert!(first.write(b"first").unwrap());
        let second = Claim::take(folder.path(), 3).unwrap();
        assert!(!first.is_held() && !first.write(b"late").unwrap());
        assert_eq!(fs::read(second.file()).unwrap(), b"first");
    }

    #[test]
    fn of_claims_at_the_same_time_one_is_left() {
        let folder = tempfile::tempdir().unwrap();
        for partition in 0..20 {
            let claims =
                resflow_operators::spread(8, vec![partition; 8], |own| Claim::take(folder.path(), own).unwrap());
            assert_eq!(claims.iter().filter(|claim| claim.is_held()).count(), 1);
        }
    }
}
