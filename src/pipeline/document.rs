//! The top level of a pipeline file.

use super::problem::{Findings, Problem, Span};
use super::schema;
use super::search::Search;
use super::value::{Data, Table, Value};
use resflow_operators::{Registry, suggest};
use schemars::JsonSchema;
use serde_json::{Map, Value as Json};
use std::sync::LazyLock;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// A resflow pipeline or module.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it exists for its schema")]
struct Top {
    /// What the file does, in a sentence.
    description: Option<String>,
    /// All randomness follows from this and from each node's name. The default is 1.
    seed: Option<u64>,
    /// Named values, used as `${name}` and changed with `--set name=value`. In a module they are its keys.
    params: Option<Map<String, Json>>,
    /// The nodes by name, each with its `type`.
    nodes: Map<String, Json>,
    /// In a module, the node whose columns it yields.
    output: Option<String>,
    /// Bounds that `resflow test` holds the summary to, as in `scores.guess.accuracy.min = 0.9`.
    expect: Option<Map<String, Json>>,
    /// What `resflow sweep` varies, and how it chooses.
    sweep: Option<Map<String, Json>>,
}

pub(crate) fn top_schema() -> &'static Json {
    static SCHEMA: LazyLock<Json> = LazyLock::new(|| Registry::schema_of::<Top>().to_value());
    &SCHEMA
}

#[derive(Clone, Default)]
pub(crate) struct Document {
    pub(crate) description: Option<String>,
    pub(crate) seed: Option<Value>,
    pub(crate) params: Table,
    pub(crate) nodes: Table,
    pub(crate) output: Option<Value>,
    pub(crate) expect: Option<Value>,
    pub(crate) sweep: Table,
    /// `sweep`, once it is checked.
    pub(crate) search: Search,
}

impl Document {
    /// `None` after reporting why the file at `whole` cannot be read any further.
    pub(crate) fn parse(whole: &Span, findings: &mut Findings) -> Option<Self> {
        let text = findings.file(whole).text.clone();
        let (parsed, errors) = DeTable::parse_recoverable(&text);
        let mut lines = std::collections::HashSet::new();
        for error in errors.iter().take(200) {
            let bytes = error.span().unwrap_or(0..0);
            // What follows a fault on its line is mostly the parser finding its way back.
            if lines.insert(text.bytes().take(bytes.start).filter(|&byte| byte == b'\n').count()) {
                let is_word = text.get(bytes.clone()).is_some_and(|word| word.starts_with(char::is_alphabetic));
                let help =
                    (is_word && error.message().starts_with("invalid")).then(|| "a text needs quotes".to_owned());
                findings.report(Span { file: whole.file, bytes }.problem(error.message()).help(help));
            }
        }
        let parsed = errors.is_empty().then(|| Spanned::new(parsed.span(), DeValue::Table(parsed.into_inner())))?;
        let Data::Table(mut top) = findings.ok(Value::from_toml(&parsed, &text, whole))?.data else { return None };

        let (schema, start) = (top_schema(), Span { file: whole.file, bytes: 0..0 });
        for (key, (span, _)) in top.iter().filter(|entry| schema["properties"].get(entry.0).is_none()) {
            let problem = schema::unknown_key(
                span,
                key,
                "a pipeline file",
                schema::properties(schema).map(|entry| entry.0.as_str()),
            );
            let is_node = matches!(&top[key].1.data, Data::Table(table) if table.contains_key("type"));
            findings.report(if is_node { problem.help(format!("a node is written `[nodes.{key}]`")) } else { problem });
        }
        let seed = top.shift_remove("seed").map(|entry| entry.1);
        schema::check_keys(schema, &top, ("a pipeline file", &start), findings, &mut |_, _, path, _| path.to_owned())?;
        let mut take = |key| top.shift_remove(key).map(|entry| entry.1);
        let table = |value: Option<Value>| {
            if let Some(Data::Table(table)) = value.map(|value| value.data) { table } else { Table::new() }
        };
        let description = take("description").and_then(|value| Some(value.as_text()?.string.clone()));
        Some(Self {
            description,
            seed,
            params: table(take("params")),
            nodes: table(take("nodes")),
            output: take("output"),
            expect: take("expect"),
            sweep: table(take("sweep")),
            search: Search::default(),
        })
    }

    /// The table that holds a param or a `node.key`, and its key there.
    pub(crate) fn place<'a>(&mut self, name: &'a str, span: &Span) -> Result<(&mut Table, &'a str), Problem> {
        match name.split_once('.') {
            _ if self.params.contains_key(name) => Ok((&mut self.params, name)),
            Some((node, key)) => {
                let absent = span.problem(format!("there is no node `{node}`")).help(suggest(node, self.nodes.keys()));
                let Some((_, Value { data: Data::Table(table), .. })) = self.nodes.get_mut(node) else {
                    return Err(absent);
                };
                Ok((table, key))
            }
            None => {
                let help = match suggest(name, self.params.keys()) {
                    _ if name == "seed" => "use `--seed`, or `--seeds` in a sweep".to_owned(),
                    Some(params) => params,
                    None => format!("a key of a node is written `NODE.{name}`"),
                };
                Err(span.problem(format!("there is no param `{name}`")).help(help))
            }
        }
    }

    /// Applies `name=value` or `node.key=value`, which stands at `whole`.
    pub(crate) fn set(&mut self, whole: &Span, assignment: &str) -> Result<(), Problem> {
        let part = |bytes| Span { file: whole.file, bytes };
        let (name, written) =
            assignment.split_once('=').ok_or_else(|| whole.problem("expected `name=value` or `node.key=value`"))?;
        let (name_span, value_span) = (part(0..name.len()), part(name.len() + 1..assignment.len()));
        let (table, key) = self.place(name, &name_span)?;
        // A folder or a column may be called 2024, so a text stays a text.
        let was_text =
            table.get(key).and_then(|entry| entry.1.as_text()).is_some_and(|text| !text.string.starts_with("${"));
        let value = match DeValue::parse(written) {
            Ok(parsed) if !was_text || !(parsed.get_ref().is_integer() || parsed.get_ref().is_float()) => {
                Value::from_toml(&parsed, written, &value_span)?
            }
            _ => Value::text(written, value_span),
        };
        table.insert(key.to_owned(), (name_span, value));
        Ok(())
    }
}
