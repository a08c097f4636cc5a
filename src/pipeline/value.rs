//! TOML values that remember where they were written, also after they have passed through params.

use super::problem::{Problem, Span};
use indexmap::IndexMap;
use resflow_operators::suggest;
use serde_json::Value as Json;
use std::ops::Range;
use toml::Spanned;
use toml::de::DeValue;

/// Splicing params into each other can double a value at each step.
const MAX_SIZE: usize = 1 << 20;

/// A whole number becomes an integer, since `rows = 1e6` is a natural way to write a count.
pub(super) fn plain_number(number: f64) -> Json {
    if number.fract() == 0.0 && number.abs() < 9e18 { (number as i64).into() } else { number.into() }
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub(crate) data: Data,
    pub(crate) span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Data {
    /// A number or a boolean.
    Plain(Json),
    Text(Text),
    List(Vec<Value>),
    Table(Table),
}

/// Each key's own place, and its value.
pub(crate) type Table = IndexMap<String, (Span, Value)>;

/// A string whose parts may come from different files. Each part's names and paths resolve in its own file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text {
    pub(crate) string: String,
    /// Where each part starts in the string, and where it was written.
    parts: Vec<(usize, Span)>,
}

/// The problem of a param that is needed and has no value.
pub(crate) fn unset_param(span: &Span, name: &str) -> Problem {
    span.problem(format!("the param `{name}` has no value")).help(format!("give it one, as with `--set {name}=…`"))
}

impl Text {
    fn push(&mut self, part: &str, span: Span) {
        self.parts.push((self.string.len(), span));
        self.string.push_str(part);
    }

    /// Where some bytes of the string were written.
    pub(crate) fn span(&self, bytes: Range<usize>) -> Span {
        let Some((start, span)) = self.parts.iter().rfind(|part| part.0 <= bytes.start) else { return Span::default() };
        let place = |offset: usize| (span.bytes.start + offset - start).min(span.bytes.end);
        Span { file: span.file, bytes: place(bytes.start)..place(bytes.end) }
    }

    pub(crate) fn whole_span(&self) -> Span {
        self.span(0..self.string.len())
    }
}

impl Value {
    pub(crate) fn text(string: &str, span: Span) -> Self {
        Self { data: Data::Text(Text { string: string.to_owned(), parts: vec![(0, span.clone())] }), span }
    }

    /// `parsed` was read from `source`, which starts at `origin`.
    pub(crate) fn from_toml(parsed: &Spanned<DeValue>, source: &str, origin: &Span) -> Result<Self, Problem> {
        let placed = |bytes: Range<usize>| Span {
            file: origin.file,
            bytes: origin.bytes.start + bytes.start..origin.bytes.start + bytes.end,
        };
        let (span, written) = (placed(parsed.span()), source.get(parsed.span()).unwrap_or(""));
        let data = match parsed.get_ref() {
            DeValue::String(string) => {
                let quotes = ["\"\"\"\n", "'''\n", "\"\"\"", "'''"].iter().find(|quotes| written.starts_with(**quotes));
                let inner = span.bytes.start + quotes.map_or(1, |quotes| quotes.len())..span.bytes.end;
                Self::text(string, Span { file: span.file, bytes: inner }).data
            }
            DeValue::Datetime(_) => Self::text(written, span.clone()).data,
            DeValue::Boolean(value) => Data::Plain((*value).into()),
            DeValue::Integer(integer) => {
                let number = i128::from_str_radix(integer.as_str(), integer.radix())
                    .ok()
                    .and_then(serde_json::Number::from_i128);
                Data::Plain(number.ok_or_else(|| span.problem("this number is too large"))?.into())
            }
            DeValue::Float(float) => Data::Plain(match float.as_str().parse::<f64>() {
                Ok(number) if number.is_finite() => plain_number(number),
                _ => return Err(span.problem("a number must be finite")),
            }),
            DeValue::Array(items) => {
                Data::List(items.iter().map(|item| Self::from_toml(item, source, origin)).collect::<Result<_, _>>()?)
            }
            DeValue::Table(table) => {
                let entry = |(key, value): (&Spanned<toml::de::DeString>, _)| {
                    Ok((key.get_ref().to_string(), (placed(key.span()), Self::from_toml(value, source, origin)?)))
                };
                Data::Table(table.iter().map(entry).collect::<Result<_, _>>()?)
            }
        };
        Ok(Self { data, span })
    }

    /// A value from elsewhere than a text, which is said to stand at `span`.
    pub(crate) fn from_json(json: &Json, span: &Span) -> Self {
        let data = match json {
            Json::String(string) => Self::text(string, span.clone()).data,
            Json::Null => Data::List(Vec::new()),
            Json::Array(items) => Data::List(items.iter().map(|item| Self::from_json(item, span)).collect()),
            Json::Object(map) => Data::Table(
                map.iter().map(|(key, item)| (key.clone(), (span.clone(), Self::from_json(item, span)))).collect(),
            ),
            plain => Data::Plain(plain.clone()),
        };
        Self { data, span: span.clone() }
    }

    pub(crate) fn to_json(&self) -> Json {
        match &self.data {
            Data::Plain(json) => json.clone(),
            Data::Text(text) => text.string.clone().into(),
            Data::List(items) => items.iter().map(Self::to_json).collect(),
            Data::Table(table) => table.iter().map(|(key, (_, value))| (key.clone(), value.to_json())).collect(),
        }
    }

    pub(crate) fn as_text(&self) -> Option<&Text> {
        if let Data::Text(text) = &self.data { Some(text) } else { None }
    }

    /// The items of a list, or else the value itself.
    pub(crate) fn items(&self) -> &[Self] {
        if let Data::List(items) = &self.data { items } else { std::slice::from_ref(self) }
    }

    /// `[]` means unset.
    pub(crate) fn is_unset(&self) -> bool {
        self.items().is_empty()
    }

    /// Fills in each `${name}`. Alone, it takes the param's value; a list inside a list is spread out.
    pub(crate) fn substitute(&self, params: &Table) -> Result<Self, Problem> {
        let data = match &self.data {
            Data::Plain(_) => return Ok(self.clone()),
            Data::Text(text) => return self.splice(text, params),
            Data::List(items) => {
                let mut spread = Vec::new();
                for item in items {
                    spread.extend_from_slice(item.substitute(params)?.items());
                    self.check_size(spread.len() * 16)?;
                }
                Data::List(spread)
            }
            Data::Table(table) => {
                let entry = |(key, (span, value)): (&String, &(Span, Self))| {
                    Ok((key.clone(), (span.clone(), value.substitute(params)?)))
                };
                Data::Table(table.iter().map(entry).collect::<Result<_, _>>()?)
            }
        };
        let value = Self { data, span: self.span.clone() };
        self.check_size(value.size()).map(|()| value)
    }

    fn size(&self) -> usize {
        16 + match &self.data {
            Data::Plain(_) => 0,
            Data::Text(text) => text.string.len() + 16 * text.parts.len(),
            Data::List(items) => items.iter().map(Self::size).sum(),
            Data::Table(table) => table.values().map(|entry| entry.1.size()).sum(),
        }
    }

    fn check_size(&self, size: usize) -> Result<(), Problem> {
        if size > MAX_SIZE {
            Err(self.span.problem("with its params filled in, this value is larger than 1 MB"))
        } else {
            Ok(())
        }
    }

    fn splice(&self, text: &Text, params: &Table) -> Result<Self, Problem> {
        let (mut spliced, mut done, string) = (Text::default(), 0, &text.string);
        while let Some(start) = string[done..].find("${").map(|offset| done + offset) {
            let unclosed = || text.span(start..string.len()).problem("this `${` is never closed");
            let end = start + string[start..].find('}').ok_or_else(unclosed)? + 1;
            let (name, here) = (&string[start + 2..end - 1], text.span(start..end));
            let help = || suggest(name, params.keys()).or(Some("declare it under `[params]`".to_owned()));
            let (_, value) =
                params.get(name).ok_or_else(|| here.problem(format!("there is no param `{name}`")).help(help()))?;
            if (start, end) == (0, string.len()) {
                return Ok(value.clone());
            }
            if value.is_unset() {
                return Err(unset_param(&here, name));
            }
            if start > done {
                spliced.push(&string[done..start], text.span(done..start));
            }
            for (index, item) in value.items().iter().enumerate() {
                spliced.string.push_str(if index > 0 { ", " } else { "" });
                match &item.data {
                    Data::Text(inner) => {
                        spliced.parts.extend(
                            inner.parts.iter().map(|(offset, span)| (spliced.string.len() + offset, span.clone())),
                        );
                        spliced.string.push_str(&inner.string);
                    }
                    Data::Plain(json) => spliced.push(&json.to_string(), here.clone()),
                    _ => {
                        return Err(
                            here.problem(format!("the param `{name}` is a table, which cannot be part of a text"))
                        );
                    }
                }
                self.check_size(spliced.string.len() + 16 * spliced.parts.len())?;
            }
            done = end;
        }
        if done == 0 {
            return Ok(self.clone());
        }
        spliced.push(&string[done..], text.span(done..string.len()));
        Ok(Self { data: Data::Text(spliced), span: self.span.clone() })
    }
}
