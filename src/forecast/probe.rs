//! The first rows of the table.

use super::{Request, list, node};
use crate::{Error, ErrorKind, Field, Pipeline, Result, Rows, Type};
use resflow_operators::{Listing, suggest};
use std::io::BufRead;
use std::path::Path;

const ROWS: u64 = 10_000;

pub(super) struct Probe {
    fields: Vec<Field>,
    pub(super) columns: Rows,
}

/// The node that reads the table from `path`.
pub(super) fn reader(request: &Request, path: &Path) -> String {
    let types: toml::Table = request.types.iter().map(|(name, kind)| (name.clone(), kind.as_str().into())).collect();
    node(
        "data",
        [
            ("type", list(["read"])),
            ("path", list([&*path.to_string_lossy()])),
            ("types", (!types.is_empty()).then(|| types.into())),
            ("missing", list(request.missing.clone())),
            ("by", list(request.by.clone())),
        ],
    )
}

/// The whole lines that have arrived on standard input, in a file. They stay there to be read.
fn peek() -> Result<tempfile::NamedTempFile> {
    let arrived = std::io::stdin().lock().fill_buf().map_err(Error::invalid)?.to_vec();
    let lines = &arrived[..arrived.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)];
    if lines.iter().filter(|&&byte| byte == b'\n').count() < 3 {
        let help = "start the feed with some history, as `tail -n +1 -f` does; or run what `--print-pipeline` makes of a sample";
        return Err(Error::new(
            ErrorKind::Invalid,
            "standard input must begin with a few rows of text at once",
            Some(help.to_owned()),
        ));
    }
    tempfile::NamedTempFile::new().and_then(|file| std::fs::write(&file, lines).map(|()| file)).map_err(Error::fault)
}

impl Probe {
    pub(super) fn new(request: &Request, assignments: &[(String, String)]) -> Result<Self> {
        if request.data.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            let message =
                format!("`{}` can be read only once; pass it as standard input, with `-`", request.data.display());
            return Err(Error::invalid(message));
        }
        let copy = (request.data == Path::new("-")).then(peek).transpose()?;
        let own: Vec<_> = assignments.iter().filter(|assignment| assignment.0.starts_with("data.")).cloned().collect();
        let text = reader(request, copy.as_ref().map_or(&request.data, |copy| copy.path()));
        let plan =
            Pipeline::from_text(&text).named("the forecast's pipeline").set_all(&own).collect("data.*").plan()?;
        let fields =
            plan.nodes[0].shape.outputs.iter().filter(|field| field.listing != Listing::Extra).cloned().collect();
        Ok(Self { fields, columns: plan.start()?.advance(ROWS)? })
    }

    /// A column's own name, from one in any letter case.
    pub(super) fn find(&self, name: &str) -> Result<&str> {
        let help = suggest(name, self.fields.iter().map(|field| &field.name));
        let absent = || Error::new(ErrorKind::Invalid, format!("the table has no column `{name}`"), help);
        crate::pipeline::find_field(&self.fields, name).map(|index| &*self.fields[index].name).ok_or_else(absent)
    }

    pub(super) fn kind(&self, name: &str) -> Type {
        self.fields.iter().find(|field| field.name == name).map_or(Type::Text, |field| field.kind)
    }
}
