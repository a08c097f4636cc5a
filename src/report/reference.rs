//! The operator reference and the JSON Schema of pipeline files, both made from the registry.

use super::wrapped;
use crate::pipeline::schema::{alternatives, describe, either, is_required, properties};
use crate::pipeline::{builtin, common, search, top_schema};
use resflow_operators::{Entry, Group, Registry};
use serde_json::{Map, Value as Json, json};
use std::fmt::Write;

fn heading(group: Group) -> &'static str {
    match group {
        Group::Sources => "Sources",
        Group::LabelGenerators => "Label generators",
        Group::Transforms => "Transforms",
        Group::Reservoirs => "Reservoirs",
        Group::Learners => "Learners",
        Group::Sinks => "Sinks",
    }
}

fn paragraphs(schema: &Json) -> Vec<String> {
    schema["description"].as_str().unwrap_or("").split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect()
}

fn by_group(registry: &Registry) -> Vec<&Entry> {
    let mut entries: Vec<_> = registry.entries().iter().collect();
    entries.sort_by_key(|entry| entry.group);
    entries
}

/// One line for each operator and built-in module.
pub(crate) fn list(registry: &Registry) -> String {
    let line = |name: &str, about: &str| {
        wrapped(&format!("  {name:<16}{}", about.split_inclusive(". ").next().unwrap_or("").trim()), 18) + "\n"
    };
    let mut text = String::new();
    for entries in by_group(registry).chunk_by(|a, b| a.group == b.group) {
        _ = writeln!(text, "{}", heading(entries[0].group));
        text.extend(entries.iter().map(|entry| line(entry.name, &paragraphs((entry.schema)().as_value())[0])));
    }
    text += "Modules\n";
    text.extend(builtin::MODULES.iter().map(|(name, file)| line(name, &builtin::description(file))));
    text + "\n`resflow operators NAME` shows the keys of one, with an example.\n"
}

/// Each key's name, what it may be, its default and its meaning.
fn keys(schema: &Json) -> impl Iterator<Item = [String; 4]> {
    properties(schema).map(move |(key, own)| {
        let default = match own.get("default").filter(|default| !default.is_null()) {
            Some(default) => format!("`{default}`"),
            None => if is_required(schema, key) { "required" } else { "" }.to_owned(),
        };
        let choices = alternatives(own)
            .into_iter()
            .filter_map(|option| Some(format!(" `{}`: {}", option["const"].as_str()?, paragraphs(option).join(" "))));
        let choices = choices.filter(|choice| !choice.ends_with(": "));
        [key.clone(), describe(own), default, paragraphs(own).join(" ") + &choices.collect::<String>()]
    })
}

fn common_keys(entry: &Entry) -> String {
    let types = either(entry.accepts.iter().map(ToString::to_string));
    let key = |key| if key == "input" { format!("`input` ({types})") } else { format!("`{key}`") };
    format!("Common keys: {}.", common::keys_of(Some(entry)).map(key).collect::<Vec<_>>().join(", "))
}

/// One operator for the terminal.
pub(crate) fn page(entry: &Entry) -> String {
    let schema = (entry.schema)().to_value();
    let mut text = format!("{}\n\n", entry.name);
    paragraphs(&schema).iter().for_each(|paragraph| _ = writeln!(text, "{}\n", wrapped(paragraph, 0)));
    for [key, allowed, default, meaning] in keys(&schema) {
        let default = if default.starts_with('`') {
            format!("; default {default}")
        } else if default.is_empty() {
            default
        } else {
            format!("; {default}")
        };
        _ = writeln!(
            text,
            "{}\n{}",
            wrapped(&format!("{key}: {allowed}{default}"), 8),
            wrapped(&format!("    {meaning}"), 4)
        );
    }
    format!("{}\n\n{}\n\nExample:\n{}", text.trim_end(), wrapped(&common_keys(entry), 4), entry.example)
}

/// The whole reference as a page of the manual.
pub(crate) fn markdown(registry: &Registry) -> String {
    let table = |schema: &Json| {
        let rows: String = keys(schema)
            .map(|[key, allowed, default, meaning]| {
                format!("| `{key}` | {allowed} | {default} | {} |\n", meaning.replace('|', "\\|"))
            })
            .collect();
        if rows.is_empty() { rows } else { format!("| Key | Value | Default | Meaning |\n|---|---|---|---|\n{rows}\n") }
    };
    let mut text =
        "# Operator reference\n\nThis page is the output of `resflow operators --markdown`.\n\n## Common keys\n\n"
            .to_owned()
            + &table(&common::SCHEMA);
    for entries in by_group(registry).chunk_by(|a, b| a.group == b.group) {
        _ = writeln!(text, "## {}\n", heading(entries[0].group));
        for entry in entries {
            let schema = (entry.schema)().to_value();
            let (about, keys, common) = (paragraphs(&schema).join("\n\n"), table(&schema), common_keys(entry));
            _ = writeln!(text, "### `{}`\n\n{about}\n\n{keys}{common}\n\n```toml{}```\n", entry.name, entry.example);
        }
    }
    text += "## Built-in modules\n";
    builtin::MODULES.iter().for_each(|(name, file)| _ = write!(text, "\n### `{name}`\n\n```toml\n{file}```\n"));
    text
}

/// The JSON Schema of a pipeline file, for editors.
pub(crate) fn schema(registry: &Registry) -> Json {
    // Any value may be a param, or unset.
    let lenient = |own: &Json| json!({"description": own["description"].as_str().unwrap_or(""), "anyOf": [own, {"type": "string", "pattern": "\\$\\{"}, {"const": []}]});
    let node = |name: &str, about: &str, own: Map<String, Json>, entry: Option<&Entry>| {
        let mut keys = Map::from_iter([("type".to_owned(), json!({"const": name, "description": about}))]);
        keys.extend(common::keys_of(entry).map(|key| (key.to_owned(), lenient(&common::SCHEMA["properties"][key]))));
        keys.extend(own);
        json!({"if": {"properties": {"type": {"const": name}}}, "then": {"properties": keys, "additionalProperties": false}})
    };
    let operators = registry.entries().iter().map(|entry| {
        let schema = (entry.schema)().to_value();
        node(
            entry.name,
            &paragraphs(&schema)[0],
            properties(&schema).map(|(key, own)| (key.clone(), lenient(own))).collect(),
            Some(entry),
        )
    });
    let modules = builtin::MODULES.iter().map(|(name, file)| {
        let module = json!(file.parse::<toml::Table>().unwrap_or_default());
        let params = module["params"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, default)| (key.clone(), json!({"default": default})));
        node(name, module["description"].as_str().unwrap_or(""), params.collect(), None)
    });
    let names: Vec<_> = builtin::types(registry).collect();
    let kind = json!({"anyOf": [{"enum": names}, {"type": "string", "pattern": "\\.toml$|\\$\\{"}]});
    let mut top = top_schema().clone();
    top["title"] = "resflow pipeline".into();
    top["additionalProperties"] = false.into();
    top["properties"]["seed"] = lenient(&top["properties"]["seed"]);
    top["properties"]["sweep"] = search::SCHEMA.clone();
    top["properties"]["nodes"]["additionalProperties"] = json!({"type": "object", "required": ["type"], "properties": {"type": kind}, "allOf": operators.chain(modules).collect::<Vec<_>>()});
    top
}
