//! The first rows of the table.

use super::{Request, list, node};
use crate::Column;
use crate::pipeline::find_field;
use crate::{Error, ErrorKind, Field, Pipeline, Result, Rows, Type};
use indexmap::IndexMap;
use resflow_operators::{Listing, Symbol, suggest};
use std::io::BufRead;
use std::path::Path;

pub(super) const ROWS: u64 = 10_000;

pub(super) struct Probe {
    fields: Vec<Field>,
    pub(super) columns: Rows,
    /// Whether these are all the rows.
    pub(super) ended: bool,
}

/// The node that reads the table from `path`.
pub(super) fn reader(request: &Request, path: &Path) -> String {
    let keys = request.by.iter().filter(|_| request.by.len() > 1).map(|name| (name.clone(), "symbol".into()));
    let types: toml::Table =
        keys.chain(request.types.iter().map(|(name, kind)| (name.clone(), kind.as_str().into()))).collect();
    node(
        "data",
        [
            ("type", list(["read"])),
            ("path", list([&*path.to_string_lossy()])),
            ("types", (!types.is_empty()).then(|| types.into())),
            ("missing", list(request.missing.clone())),
            ("by", list(request.by.clone()).filter(|_| request.by.len() == 1)),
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
    pub(super) fn of(rows: Vec<(Field, Column)>) -> Self {
        let (fields, columns): (Vec<_>, Rows) =
            rows.into_iter().map(|(field, column)| (field.clone(), (field.name, column))).unzip();
        Self { fields, ended: columns.values().all(|column| (column.len() as u64) < ROWS), columns }
    }

    pub(super) fn read(request: &Request, assignments: &[(String, String)], rows: u64) -> Result<Self> {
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
        let fields: Vec<_> =
            plan.nodes[0].shape.outputs.iter().filter(|field| field.listing != Listing::Extra).cloned().collect();
        let probe = Self::of(fields.into_iter().zip(plan.start()?.advance(rows)?.into_values()).collect());
        Ok(Self { ended: probe.ended && copy.is_none(), ..probe })
    }

    /// The columns' own names, from those in any letter case. A name with a comma has been cut apart.
    pub(super) fn find(&self, names: &[String]) -> Result<Vec<&str>> {
        let own = |name: &str| find_field(&self.fields, name).map(|index| &*self.fields[index].name);
        let Some(first) = names.first() else { return Ok(Vec::new()) };
        let found = (1..=names.len()).find_map(|parts| Some((own(&names[..parts].join(","))?, parts)));
        let help = suggest(first, self.fields.iter().map(|field| &field.name));
        let (name, parts) =
            found.ok_or_else(|| Error::new(ErrorKind::Invalid, format!("the table has no column `{first}`"), help))?;
        Ok([vec![name], self.find(&names[parts..])?].concat())
    }

    pub(super) fn rows(&self) -> usize {
        self.columns.first().map_or(0, |first| first.1.len())
    }

    /// A mark that none of the keys has, to put between them.
    pub(super) fn key_separator(&self, keys: &[&str]) -> char {
        let is_in = |key: &&str, mark| (0..self.rows()).any(|row| self.columns[*key].symbol(row).contains(mark));
        ['/', '|', '~'].into_iter().find(|&mark| !keys.iter().any(|key| is_in(key, mark))).unwrap_or('␞')
    }

    /// The rows of each series.
    pub(super) fn series(&self, keys: &[&str]) -> IndexMap<Vec<Symbol>, Vec<usize>> {
        let mut series = IndexMap::<_, Vec<_>>::new();
        for row in 0..self.rows() {
            series.entry(keys.iter().map(|key| self.columns[*key].symbol(row)).collect()).or_default().push(row);
        }
        series
    }

    /// In a table without times: a column that is called like one, and holds Unix times or dates such as 20240131.
    pub(super) fn time_as_numbers(&self, request: &Request) -> Option<&str> {
        let is_time = |&value: &f64| {
            let is_date =
                value.fract() == 0.0 && (1..=12).contains(&(value as u64 / 100 % 100)) && (19e6..21e6).contains(&value);
            is_date || [1.0, 1e3, 1e6, 1e9].iter().any(|unit| (3e8..4e9).contains(&(value / unit)))
        };
        let are_times = |values: &[f64]| {
            let values: Vec<_> = values.iter().filter(|value| !value.is_nan()).collect();
            let [rises, falls] =
                [f64::lt, f64::gt].map(|holds| values.windows(2).filter(|pair| holds(pair[0], pair[1])).count());
            // Durations of the same size go up and down.
            10 * values.iter().filter(|value| is_time(value)).count() > 9 * values.len()
                && 5 * rises.min(falls) <= rises.max(falls)
        };
        let named = request
            .target
            .iter()
            .chain(&request.exclude)
            .chain(&request.by)
            .chain(&request.known)
            .chain(request.types.iter().map(|own| &own.0));
        let is_it = |(name, column): &(&String, &Column)| {
            let lower = name.to_lowercase();
            let is_called_so = ["time", "date", "epoch", "unix"].iter().any(|word| lower.contains(word))
                || ["t", "ts", "ds", "dt", "day"].contains(&&*lower)
                || lower.ends_with("_at");
            is_called_so
                && named.clone().all(|other| other.to_lowercase() != lower)
                && matches!(column, Column::Numbers(values) if are_times(values))
        };
        self.columns
            .iter()
            .find(is_it)
            .filter(|_| self.fields.iter().all(|field| field.kind != Type::Time))
            .map(|found| &**found.0)
    }

    pub(super) fn kind(&self, name: &str) -> Type {
        self.fields.iter().find(|field| field.name == name).map_or(Type::Text, |field| field.kind)
    }
}
