//! JSON Lines: one object on each line.
//!
//! The columns are the fields of the first rows and those that `types` names. An absent field is a missing value, and
//! a field that first appears later is passed over.

use super::record::{Found, Parsed, Record, line};
use crate::Result;
use crate::shared::input::Input;
use indexmap::IndexSet;
use regex_lite::{Captures, Regex};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::sync::LazyLock;

#[derive(Default)]
pub(super) struct Fields(IndexSet<String, foldhash::fast::RandomState>);

impl Fields {
    pub(super) fn probe<'a>(input: &Input, declared: impl Iterator<Item = &'a String>) -> Result<Self> {
        let (mut fields, mut done) = (Self::default(), 0);
        while let Some((text, length)) = line(&input.rest()[done..], input.ended()) {
            match visit(&without_nan(text), |name, _| _ = fields.0.insert(name.to_owned())) {
                Err(message) if fields.0.is_empty() && !text.trim().is_empty() => {
                    return Err(input.fault(done, message));
                }
                _ => done += length,
            }
        }
        declared.for_each(|name| _ = fields.include(name));
        Ok(fields)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter()
    }

    /// The cell for a field in any letter case, which is added if it is new.
    pub(super) fn include(&mut self, name: &str) -> usize {
        let known =
            self.0.get_index_of(name).or_else(|| self.0.iter().position(|field| field.eq_ignore_ascii_case(name)));
        known.unwrap_or_else(|| self.0.insert_full(name.to_owned()).0)
    }

    pub(super) fn parse(&self, text: &str, ended: bool, record: &mut Record) -> Parsed {
        let Some((line, length)) = line(text, ended) else { return Ok(Found::Incomplete) };
        if line.trim_ascii().is_empty() {
            return Ok(Found::Blank(length));
        }
        self.object(text, line, record).map(|()| Found::Record(length))
    }

    /// Parses `line`, which is a part of `text`.
    pub(super) fn object(&self, text: &str, line: &str, record: &mut Record) -> Result<(), String> {
        record.reset(self.0.len());
        let (mut expected, line) = (0, without_nan(line));
        let mended = matches!(line, Cow::Owned(_));
        visit(&line, |name, value| {
            // Most files keep their fields in order.
            let in_order = self.0.get_index(expected).is_some_and(|field| field == name);
            let Some(index) = (if in_order { Some(expected) } else { self.0.get_index_of(name) }) else { return };
            expected = index + 1;
            match value.strip_prefix('"') {
                None if value == "null" => return,
                Some(inner) if inner.contains('\\') => {
                    record.push_copy(&serde_json::from_str::<String>(value).unwrap_or_else(|_| value.to_owned()), true);
                }
                inner if mended => {
                    record.push_copy(inner.map_or(value, |inner| &inner[..inner.len() - 1]), inner.is_some())
                }
                Some(inner) => record.push_part(text, &inner[..inner.len() - 1], true),
                None => record.push_part(text, value, false),
            }
            record.place_last(index);
        })
    }
}

/// Python writes a missing number as `NaN`, which is not JSON.
fn without_nan(line: &str) -> Cow<'_, str> {
    static OUTSIDE_STRINGS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*")|NaN"#).expect("it is valid"));
    if !line.contains("NaN") {
        return line.into();
    }
    OUTSIDE_STRINGS
        .replace_all(line, |found: &Captures| found.get(1).map_or("null", |string| string.as_str()).to_owned())
}

/// Calls `field` with each name of an object and the JSON of its value.
fn visit<'a>(line: &'a str, field: impl FnMut(&str, &'a str)) -> Result<(), String> {
    #[derive(serde::Deserialize)]
    struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

    struct Object<F>(F);

    impl<'a, F: FnMut(&str, &'a str)> Visitor<'a> for Object<F> {
        type Value = ();

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<(), M::Error> {
            while let Some((Name(name), value)) = map.next_entry::<Name, &RawValue>()? {
                (self.0)(&name, value.get());
            }
            Ok(())
        }
    }

    let mut parser = serde_json::Deserializer::from_str(line);
    parser.deserialize_map(Object(field)).and_then(|()| parser.end()).map_err(|error| {
        format!("each line must be one JSON object: {}", error.to_string().replace(" at line 1 column ", " at column "))
    })
}
