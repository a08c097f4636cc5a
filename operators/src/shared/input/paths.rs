//! What the paths of a reader stand for.

use crate::{Error, InputPath, Result};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// Expands globs and folders, each in the order of its file names. With `deep`, a folder brings its subfolders.
pub(crate) fn expand(patterns: &[InputPath], deep: bool) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for InputPath(pattern) in patterns {
        let (text, before, failed) =
            (pattern.to_string_lossy(), paths.len(), |error: &dyn Display| Error::new(error).at("path"));
        if pattern.is_dir() {
            let walk = WalkDir::new(pattern).follow_links(true).sort_by_file_name().max_depth(if deep {
                usize::MAX
            } else {
                1
            });
            let is_shown =
                |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
            for entry in walk.into_iter().filter_entry(is_shown) {
                paths.extend(
                    Some(entry.map_err(|error| failed(&error))?)
                        .filter(|entry| entry.file_type().is_file())
                        .map(DirEntry::into_path),
                );
            }
        } else if pattern.exists() || !text.contains(['*', '?', '[']) {
            paths.push(pattern.clone());
        } else {
            let found = glob::glob_with(
                &text,
                glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() },
            );
            for path in found.map_err(|error| failed(&format!("`{text}` is no valid pattern: {error}")))? {
                paths.extend(Some(path.map_err(|error| failed(&error))?).filter(|path| path.is_file()));
            }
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

/// Folders and globs bring only files, so it takes no look at each of those.
pub(crate) fn any_is_live(patterns: &[InputPath]) -> bool {
    patterns.iter().any(|pattern| is_live(&pattern.0))
}
