//! What the paths of a reader stand for.

use crate::{Error, InputPath, Result};
use std::path::{Path, PathBuf};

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
