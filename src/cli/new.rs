//! `resflow new`: the shipped examples, out of the binary.

use super::{print, say};
use crate::pipeline::builtin::{self, COMPANIONS, EXAMPLES};
use crate::report::wrapped;
use crate::{Error, ErrorKind, Result};
use resflow_operators::suggest;
use std::io::Write;
use std::path::Path;

pub(super) fn list() -> Result<()> {
    let line = |(name, text): &(&str, &str)| wrapped(&format!("  {name:<24}{}", builtin::description(text)), 26) + "\n";
    print(&format!(
        "Examples\n{}\n`resflow new NAME` writes one into this folder.\n",
        EXAMPLES.iter().map(line).collect::<String>()
    ))
}

/// Writes an example and the files that it names. It replaces nothing.
pub(super) fn write(name: &str) -> Result<()> {
    let name = name.trim_end_matches(".toml");
    let absent = || {
        Error::new(
            ErrorKind::Invalid,
            format!("there is no example `{name}`"),
            suggest(name, EXAMPLES.iter().map(|example| example.0)),
        )
    };
    let text = builtin::find(EXAMPLES, name).ok_or_else(absent)?;
    let examples = EXAMPLES.iter().map(|(name, text)| (format!("{name}.toml"), *text));
    let all = examples.chain(COMPANIONS.iter().map(|(name, text)| (name.to_string(), *text)));
    let mut files: Vec<_> =
        all.filter(|(other, _)| *other == format!("{name}.toml") || text.contains(other.as_str())).collect();
    files.retain(|(path, text)| std::fs::read(path).ok().is_none_or(|there| there != text.as_bytes()));
    if let Some((path, _)) = files.iter().find(|file| Path::new(&file.0).exists()) {
        return Err(Error::new(
            ErrorKind::Invalid,
            format!("`{path}` is there already"),
            Some("move it, or use another folder".to_owned()),
        ));
    }
    for (path, text) in files {
        let folder = Path::new(&path).parent().map_or(Ok(()), std::fs::create_dir_all);
        let written = folder.and_then(|()| std::fs::File::create_new(&path)?.write_all(text.as_bytes()));
        written.map_err(|error| Error::fault(format!("cannot write `{path}`: {error}")))?;
        say(&format!("wrote {path}"));
    }
    let needed = EXAMPLES
        .iter()
        .map(|example| example.0)
        .filter(|other| *other != name && text.contains(&format!("{other}.toml")));
    let commands: Vec<_> = needed.chain([name]).map(|name| format!("`resflow run {name}.toml`")).collect();
    say(&format!("run it with {}", commands.join(" and then ")));
    Ok(())
}
