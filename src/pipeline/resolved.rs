//! A pipeline file with nothing left to fill in.

use super::document::Document;
use super::expand::Expansion;
use super::files::absolute;
use super::{common, schema};
use serde_json::{Map, Value as Json, json};

pub(crate) fn text(graph: &Expansion, document: &Document, seed: u64) -> String {
    let replaced = graph.replaced.iter().filter(|node| !node.1.is_empty());
    let mut nodes = Map::from_iter(replaced.map(|(name, keys)| (name.clone(), keys.clone().into())));
    for unit in graph.units.iter().filter(|unit| !unit.name.contains('/')) {
        let own_schema =
            graph.pipeline.registry.get(&unit.kind).map(|entry| (entry.schema)().to_value()).unwrap_or_default();
        let kind = if unit.kind.contains('.') { absolute(unit.kind.as_ref()) } else { unit.kind.clone() };
        let mut node = Map::from_iter([("type".to_owned(), kind.into())]);
        for (keys, schema) in [(&unit.common_keys, &*common::SCHEMA), (&unit.keys, &own_schema)] {
            for (key, value) in keys {
                node.insert(
                    key.clone(),
                    if schema::is_path(&schema["properties"][key]) {
                        with_absolute_paths(value)
                    } else {
                        value.clone()
                    },
                );
            }
        }
        nodes.insert(unit.name.clone(), node.into());
    }
    let mut top = Map::from_iter(document.description.clone().map(|text| ("description".to_owned(), text.into())));
    top.extend([("seed".to_owned(), json!(seed)), ("nodes".to_owned(), nodes.into())]);
    top.extend(document.expect.as_ref().map(|expect| ("expect".to_owned(), expect.to_json())));
    toml::to_string(&top).unwrap_or_default()
}

fn with_absolute_paths(value: &Json) -> Json {
    match value {
        Json::Array(items) => items.iter().map(with_absolute_paths).collect(),
        Json::String(path) => absolute(path.as_ref()).into(),
        other => other.clone(),
    }
}
