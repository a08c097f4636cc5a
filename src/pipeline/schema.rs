//! Checking keys against their JSON Schema, and saying in words what a schema allows.
//!
//! Deserialising would stop at the first fault and lose its place. This covers the part of JSON Schema that `schemars`
//! derives for config structs.

use super::problem::{Findings, Problem, Span};
use super::value::{Data, Table, Value};
use resflow_operators::suggest;
use serde_json::{Map, Value as Json};

/// What users of other tools, and readers of the papers, call our keys.
const SYNONYMS: &[(&str, &str)] = &[
    ("alpha", "leak"),
    ("lr", "leak"),
    ("leak_rate", "leak"),
    ("sr", "spectral_radius"),
    ("rho", "spectral_radius"),
    ("rc_connectivity", "density"),
    ("connectivity", "density"),
    ("neurons", "units"),
    ("size", "units"),
    ("tau", "tie_threshold"),
    ("split_confidence", "delta"),
    ("leaf_prediction", "leaf"),
    ("lr", "rate"),
    ("learning_rate", "rate"),
    ("alpha", "lambda"),
    ("ridge", "lambda"),
    ("file", "path"),
    ("sep", "separator"),
    ("delimiter", "separator"),
    ("label", "target"),
];

/// The keys of an object's schema, each with its own schema.
pub(crate) fn properties(schema: &Json) -> impl Iterator<Item = (&String, &Json)> + Clone {
    schema["properties"].as_object().into_iter().flatten()
}

pub(crate) fn is_required(schema: &Json, key: &str) -> bool {
    schema["required"].as_array().is_some_and(|keys| keys.iter().any(|required| required == key))
}

/// The problem of a key that `owner` does not have.
pub(crate) fn unknown_key<'a>(
    span: &Span,
    key: &str,
    owner: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Problem {
    let synonym = SYNONYMS
        .iter()
        .find(|(theirs, ours)| key.eq_ignore_ascii_case(theirs) && known.clone().any(|name| name == *ours));
    let help = synonym.map(|(_, ours)| format!("did you mean `{ours}`?")).or_else(|| suggest(key, known));
    span.problem(format!("{owner} has no key `{key}`")).help(help)
}

/// Resolves a path that is to be read (`false`) or written (`true`), where it was written.
pub(crate) type Paths<'a> = &'a mut dyn FnMut(&Findings, &Span, &str, bool) -> String;

/// The keys of `table` that `schema` has, checked and with defaults filled in; `None` after reporting a problem.
pub(crate) fn check_keys(
    schema: &Json,
    table: &Table,
    owner: (&str, &Span),
    findings: &mut Findings,
    paths: Paths,
) -> Option<Map<String, Json>> {
    let (mut checked, before) = (Map::new(), findings.count());
    for (key, schema_of_key) in properties(schema) {
        match table.get(key) {
            Some((_, value)) => {
                let json = check(key, schema_of_key, value, findings, paths);
                checked.extend(findings.ok(json).map(|json| (key.clone(), json)));
            }
            None if is_required(schema, key) => {
                let help = schema_of_key["description"].as_str().map(|text| text.replace('\n', " "));
                findings.report(owner.1.problem(format!("{} needs `{key}`", owner.0)).help(help));
            }
            None => {
                let Some(default) = schema_of_key.get("default").filter(|json| !json.is_null()) else { continue };
                let path = default.as_str().filter(|_| schema_of_key["format"] == "output-path");
                checked.insert(
                    key.clone(),
                    path.map_or(default.clone(), |path| paths(findings, owner.1, path, true).into()),
                );
            }
        }
    }
    (findings.count() == before).then_some(checked)
}

fn check(key: &str, schema: &Json, value: &Value, findings: &Findings, paths: Paths) -> Result<Json, Problem> {
    let (options, given) = (alternatives(schema), value.to_json());
    for option in &options {
        match (&value.data, type_of(option)) {
            (Data::List(items), "array") => {
                return items.iter().map(|item| check(key, &option["items"], item, findings, paths)).collect();
            }
            (Data::Table(table), "object") => {
                let entry = |(name, (_, item)): (&String, &(Span, Value))| {
                    Ok((name.clone(), check(name, &option["additionalProperties"], item, findings, paths)?))
                };
                return table.iter().map(entry).collect();
            }
            (Data::Text(text), "string") if is_path(option) && !text.string.is_empty() => {
                return Ok(paths(findings, &text.whole_span(), &text.string, option["format"] == "output-path").into());
            }
            _ if !is_path(option) && allows(option, &given) => return Ok(given),
            _ => {}
        }
    }
    let choices: Vec<_> = options.iter().flat_map(|option| constants(option)).filter_map(Json::as_str).collect();
    let help = given.as_str().and_then(|wrong| match serde_json::from_str::<Json>(wrong) {
        Ok(bare) if options.iter().any(|option| allows(option, &bare)) => Some("leave out the quotes".to_owned()),
        _ => suggest(wrong, choices).filter(|help| help.ends_with('?')),
    });
    let shown = if given.is_array() {
        "a list".to_owned()
    } else if given.is_object() {
        "a table".to_owned()
    } else {
        given.to_string()
    };
    Err(value.span.problem(format!("`{key}` must be {}, not {shown}", describe(schema))).help(help))
}

pub(crate) fn is_path(schema: &Json) -> bool {
    alternatives(schema).iter().any(|option| option["format"] == "input-path" || option["format"] == "output-path")
}

/// The simple schemas of which a value must fit one. TOML has no null.
pub(crate) fn alternatives(schema: &Json) -> Vec<&Json> {
    match ["anyOf", "oneOf", "allOf"].iter().find_map(|word| schema[word].as_array()) {
        Some(options) => options.iter().flat_map(alternatives).collect(),
        None if schema["type"] == "null" || schema.get("const") == Some(&Json::Null) => Vec::new(),
        None => vec![schema],
    }
}

fn type_of(schema: &Json) -> &str {
    schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or("any")
}

fn constants(schema: &Json) -> impl Iterator<Item = &Json> {
    schema
        .get("const")
        .into_iter()
        .chain(schema["enum"].as_array().into_iter().flatten())
        .filter(|json| !json.is_null())
}

type Bound = (&'static str, &'static str, fn(&f64, &f64) -> bool);

const BOUNDS: [Bound; 4] = [
    ("minimum", "at least", f64::ge),
    ("exclusiveMinimum", "above", f64::gt),
    ("maximum", "at most", f64::le),
    ("exclusiveMaximum", "below", f64::lt),
];

fn allows(schema: &Json, given: &Json) -> bool {
    if constants(schema).next().is_some() {
        return constants(schema).any(|constant| constant == given);
    }
    let within = |number: f64| {
        BOUNDS.iter().all(|(word, _, holds)| schema[word].as_f64().is_none_or(|bound| holds(&number, &bound)))
    };
    match (type_of(schema), given) {
        ("integer", Json::Number(number)) => !number.is_f64() && number.as_f64().is_some_and(within),
        ("number", Json::Number(number)) => number.as_f64().is_some_and(within),
        ("string", Json::String(text)) => schema["maxLength"] != 1 || text.chars().count() == 1,
        ("boolean", Json::Bool(_)) | ("any", _) => true,
        _ => false,
    }
}

/// What a schema allows, such as "a number above 0 and at most 1".
pub(crate) fn describe(schema: &Json) -> String {
    let words = |option: &Json| -> Vec<String> {
        if constants(option).next().is_some() {
            return constants(option).map(|constant| format!("`{}`", constant.to_string().trim_matches('"'))).collect();
        }
        let bounds = BOUNDS.iter().filter_map(|(word, said, _)| Some(format!("{said} {}", option[word].as_f64()?)));
        let bounds = bounds.collect::<Vec<_>>().join(" and ");
        let bounded = |noun: &str| {
            format!(
                "{noun}{}{bounds}",
                if bounds.is_empty() {
                    ""
                } else if bounds.starts_with("at") {
                    " of "
                } else {
                    " "
                }
            )
        };
        match type_of(option) {
            "integer" => vec![bounded("a whole number")],
            "number" => vec![bounded("a number")],
            "boolean" => vec!["`true`".to_owned(), "`false`".to_owned()],
            "string" if is_path(option) => vec!["a path".to_owned()],
            "string" if option["maxLength"] == 1 => vec!["one character".to_owned()],
            "string" => vec!["a text".to_owned()],
            "array" => vec!["a list".to_owned()],
            "object" => vec!["a table".to_owned()],
            _ => vec!["any value".to_owned()],
        }
    };
    either(alternatives(schema).into_iter().flat_map(words))
}

/// Joins choices as in "a, b or c".
pub(crate) fn either(choices: impl IntoIterator<Item = String>) -> String {
    let mut choices: Vec<_> = choices.into_iter().collect();
    let last = choices.pop().unwrap_or_default();
    if choices.is_empty() { last } else { format!("{} or {last}", choices.join(", ")) }
}
