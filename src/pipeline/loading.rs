//! The models of a plan: those to be saved, and the checks that keep one from being loaded where it does not fit.

use super::draft::{Draft, Loaded, name_within};
use super::planner::Planner;
use super::problem::File;
use super::problem::{Problem, Span};
use super::schema;
use super::value::{Table, Value};
use super::{Saving, common};
use crate::store::{Model, Stored, StoredNode};
use resflow_operators::suggest;
use resflow_operators::{Context, Entry, Field, Protocol};
use serde_json::{Map, Value as Json};
use std::path::Path;
use std::sync::Arc;

/// Opens the model for the node `unit` of type `kind`, or for the whole pipeline.
pub(crate) fn open(path: &Path, unit: &str, kind: Option<&str>, span: &Span) -> Result<Loaded, Problem> {
    let model = Stored::<Model>::read(path).map_err(|message| span.problem(message))?;
    // A module's file may have moved or been renamed. Its nodes are compared one by one.
    let described = |kind: Option<&str>| match kind {
        None => "a whole pipeline".to_owned(),
        Some(kind) if kind.contains('.') => "a module".to_owned(),
        Some(kind) => format!("`{kind}`"),
    };
    let (stored, wanted) = (described(model.manifest.kind.as_deref()), described(kind));
    if stored != wanted {
        let help = if model.manifest.kind.is_none() {
            "load it with `--load`"
        } else {
            "load it with `load` on a node of that type"
        };
        return Err(span.problem(format!("`{}` holds {stored}, not {wanted}", path.display())).help(help.to_owned()));
    }
    Ok(Loaded { model: Arc::new(model), unit: unit.to_owned(), span: span.clone() })
}

/// Gives a node the model's settings for the keys that it does not set.
pub(crate) fn fill_in(loaded: &Loaded, table: &mut Table) {
    for (key, json) in &loaded.model.manifest.keys {
        let value = Value::from_json(json, &loaded.span);
        if !value.is_unset() {
            table.entry(key.clone()).or_insert((loaded.span.clone(), value));
        }
    }
}

/// The settings that a model stores: not the paths, whose files it no longer needs.
pub(crate) fn without_paths(entry: &Entry, settings: &Map<String, Json>) -> Map<String, Json> {
    let schema = (entry.schema)().to_value();
    settings.clone().into_iter().filter(|(key, _)| !schema::is_path(&schema["properties"][key])).collect()
}

impl Draft {
    /// Its place in the model that covers it.
    pub(crate) fn stored(&self) -> Option<(usize, &StoredNode)> {
        let loaded = self.loaded.as_ref()?;
        let name = name_within(&self.name, &loaded.unit)?;
        loaded.model.manifest.nodes.iter().enumerate().find(|(_, node)| node.name == name)
    }
}

/// Compares a stored node with the planned one. `upstream` has the fingerprint of each input.
pub(crate) fn check(
    draft: &Draft,
    stored: &StoredNode,
    entry: &Entry,
    context: &Context,
    upstream: &[u64],
) -> Result<(), Problem> {
    let (name, written) = (&draft.name, &draft.written);
    let refuse = |key: &str, message: String| Err(written.span_of(key).problem(message));
    if stored.kind != entry.name {
        return refuse("type", format!("the model's `{name}` is a `{}`, not a `{}`", stored.kind, entry.name));
    }
    let settings = without_paths(entry, &draft.settings);
    // Its weights are not drawn again, and drawing them is what writes such a file.
    if let Some(key) = draft
        .settings
        .keys()
        .find(|key| (entry.schema)().to_value()["properties"][key].to_string().contains("output-path"))
    {
        return refuse(key, format!("`{key}` does not go with a loaded model; set it in the run that saves the model"));
    }
    for key in settings.keys().chain(stored.settings.keys()) {
        let said =
            |json: Option<&Json>| json.map_or(format!("without `{key}`"), |json| format!("with `{key} = {json}`"));
        if stored.settings.get(key) != settings.get(key) {
            let problem = written.span_of(key).problem(format!(
                "the model was learned {}, not {}",
                said(stored.settings.get(key)),
                said(settings.get(key))
            ));
            return Err(problem.help("a loaded model keeps its settings".to_owned()));
        }
    }
    for (key, stored, given) in
        [("input", &stored.inputs, &context.inputs), ("target", &stored.targets, &context.targets)]
    {
        let listed = |fields: &[Field]| {
            fields
                .iter()
                .map(|field| format!("`{}` ({})", field.name, field.type_name()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let same_types = stored.iter().map(Field::type_name).eq(given.iter().map(Field::type_name));
        let moved = |(place, field): (usize, &Field)| {
            stored[place].name != field.name && stored.iter().any(|other| other.name == field.name)
        };
        if !same_types || given.iter().enumerate().any(moved) {
            return refuse(key, format!("the model's {key} was {}, but here it is {}", listed(stored), listed(given)));
        }
    }
    let lessons = |protocol: &Protocol| {
        [
            ("horizon", format!("{:?}", protocol.horizons)),
            ("change", format!("{:?}", protocol.change)),
            ("known", protocol.known.to_string()),
        ]
    };
    if let Some(((key, _), _)) =
        lessons(&stored.protocol).into_iter().zip(lessons(&context.protocol)).find(|pair| pair.0 != pair.1)
    {
        return refuse(key, format!("the model was learned with another `{key}`"));
    }
    let differs = stored.upstream.iter().zip(upstream).position(|(stored, given)| stored != given);
    if let Some(input) = differs.filter(|_| entry.learns || stored.fingerprint != 0) {
        let problem = written.span_of("input").problem(format!(
            "`{}` comes from other random weights than the model was learned on",
            context.inputs[input].name
        ));
        return Err(problem.help("save and load the reservoir with it, as a module or with `--save` and `--load`; or keep its name, settings and seed".to_owned()));
    }
    if stored.keyed && entry.learns && !context.per_key() {
        return refuse("by", format!("the model has a `{name}` for each key, but here it has no `by`"));
    }
    Ok(())
}

impl Planner<'_> {
    /// A node that has something to learn or to draw must be in the model that covers it, and only then be frozen.
    pub(super) fn check_stored(&mut self, draft: &Draft, learns: bool, seeded: bool) -> Option<()> {
        match &draft.loaded {
            Some(loaded) if draft.stored().is_none() && (learns || seeded) => {
                let help = suggest(&draft.name, loaded.model.manifest.nodes.iter().map(|node| &node.name));
                self.refuse(loaded.span.problem(format!("the model has nothing for `{}`", draft.name)).help(help))
            }
            None if draft.frozen && learns => {
                let problem = draft
                    .written
                    .span_of("learn")
                    .problem(format!("`{}` is frozen, but has no model to load", draft.name));
                self.refuse(problem.help("it would never learn anything; give it `load`, or use `--load`".to_owned()))
            }
            _ => Some(()),
        }
    }

    pub(super) fn savings(&mut self) -> Vec<Saving> {
        let mut savings = Vec::new();
        for unit in &self.graph.units {
            let Some(path) = &unit.common.save else { continue };
            let mut keys = match self.graph.pipeline.registry.get(&unit.kind) {
                Some(entry) => without_paths(entry, &unit.keys),
                None => self.graph.files.without_paths(&unit.keys),
            };
            keys.extend(unit.common_keys.clone().into_iter().filter(|(key, _)| common::STORED.contains(&key.as_str())));
            savings.push(Saving { path: path.0.clone(), unit: unit.name.clone(), kind: Some(unit.kind.clone()), keys });
        }
        if let Some(path) = &self.graph.pipeline.save {
            let span = self.graph.findings.add_file(File::typed("--save", &path.to_string_lossy()));
            let path = self.graph.files.resolve(&self.graph.findings, &span, &path.to_string_lossy(), true).into();
            savings.push(Saving { path, unit: String::new(), kind: None, keys: Default::default() });
        }
        for node in &mut self.nodes {
            node.context.saved = savings.iter().any(|saving| name_within(&node.name, &saving.unit).is_some());
        }
        savings
    }
}
