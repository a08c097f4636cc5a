//! A stored model in words.

use super::{count, some_of, wrapped};
use crate::store::{Model, Stored, StoredNode};
use crate::{Error, Registry, Result};
use resflow_operators::{Built, Context, Extent, Field, Node, Role, Shape};
use std::path::Path;

/// Shows at most `most_lines` of what each node has learned.
pub(crate) fn describe(path: &Path, registry: &Registry, most_lines: usize) -> Result<String> {
    let stored = Stored::<Model>::read(path).map_err(Error::invalid)?;
    let Model { written_by, kind, nodes, .. } = &stored.manifest;
    let what = kind.as_ref().map_or("a whole pipeline".to_owned(), |kind| format!("`{kind}`"));
    let mut lines = vec![format!("A model of {what}, written by resflow {written_by}.")];
    for node in nodes {
        let listed = |fields: &[Field]| {
            some_of(fields.iter().map(|field| format!("{} ({})", field.name, field.type_name())), 30)
        };
        let settings = node.settings.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ");
        let size = format!(
            "{} bytes{}",
            count((node.weights.len() + node.state.len()) as u64),
            if node.keyed { ", with a state for each key" } else { "" }
        );
        lines.push(format!(
            "\n{}",
            if node.name.is_empty() { node.kind.clone() } else { format!("{}: {}", node.name, node.kind) }
        ));
        let parts = [
            ("input", listed(&node.inputs)),
            ("target", listed(&node.targets)),
            ("settings", settings),
            ("size", size),
        ];
        lines.extend(
            parts
                .iter()
                .filter(|part| !part.1.is_empty())
                .map(|(name, text)| wrapped(&format!("  {name:<10}{text}"), 12)),
        );
        let Some(learner) = learner(&stored, node, registry)
            .map_err(|error| Error::invalid(format!("node `{}`: {error}", node.name)))?
        else {
            continue;
        };
        let learned = learner.describe();
        lines.extend(learned.iter().take(most_lines).map(|line| format!("  {line}")));
        if let more @ 1.. = learned.len().saturating_sub(most_lines) {
            lines.push(format!("  … and {} more lines; `--all` shows them", count(more as u64)));
        }
    }
    Ok(lines.join("\n") + "\n")
}

fn learner(
    stored: &Stored<Model>,
    node: &StoredNode,
    registry: &Registry,
) -> resflow_operators::Result<Option<Box<dyn Node>>> {
    let Some(entry) = registry.get(&node.kind).filter(|entry| entry.role == Role::Learner) else { return Ok(None) };
    let context = Context {
        inputs: node.inputs.clone(),
        targets: node.targets.clone(),
        protocol: node.protocol.clone(),
        keyed: node.keyed,
        ..Context::default()
    };
    let built = (entry.configure)(node.settings.clone().into())?.build(
        &context,
        &Shape::default(),
        Some(stored.blob(&node.weights)),
    )?;
    let Built::Node(mut learner) = built else { return Ok(None) };
    learner.restore(Extent::Model, stored.blob(&node.state))?;
    Ok(Some(learner))
}
