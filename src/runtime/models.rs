//! Storing what a session has learned, or all that it knows.

use super::join::Early;
use super::stage::{Slot, Work, fault};
use crate::pipeline::{MARKS, Saving, name_within};
use crate::store::{self, Blob, Manifest, Model, Stored, StoredNode, Writer};
use crate::{Error, Plan, Result};
use resflow_operators::Extent;
use serde::{Deserialize, Serialize};

pub(super) fn save_model(plan: &Plan, slots: &[Slot], saving: &Saving) -> Result<()> {
    let (mut writer, mut nodes) = (Writer::default(), Vec::new());
    for (planned, slot) in plan.nodes.iter().zip(slots).filter(|pair| !pair.0.name.ends_with(MARKS)) {
        let (Some(name), Work::Node(node)) = (name_within(&planned.name, &saving.unit), &slot.work) else { continue };
        let failed = |error| fault(&planned.name, error);
        let Some(weights) = node.weights().map_err(failed)? else { continue };
        let (context, inputs) = (&planned.context, &planned.inputs[..planned.context.inputs.len()]);
        nodes.push(StoredNode {
            name: name.to_owned(),
            kind: planned.kind.to_owned(),
            settings: planned.settings.clone(),
            inputs: context.inputs.clone(),
            targets: context.targets.clone(),
            protocol: context.protocol.clone(),
            keyed: context.keyed && !context.pooled,
            upstream: inputs.iter().map(|id| plan.nodes[id.node].lineage[id.column].fingerprint).collect(),
            fingerprint: planned.fingerprint,
            weights: writer.add(weights),
            state: writer.add(node.save(Extent::Model).map_err(failed)?),
        });
    }
    let model = Model {
        written_by: env!("CARGO_PKG_VERSION").to_owned(),
        kind: saving.kind.clone(),
        keys: saving.keys.clone(),
        nodes,
    };
    store::replace(&saving.path, |mut file| writer.write(&model, &mut file)).map_err(Error::fault)
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    rows: u64,
    nodes: Vec<NodeCheckpoint>,
}

impl Manifest for Checkpoint {
    const CONTENT: &str = "checkpoint";
}

#[derive(Serialize, Deserialize)]
struct NodeCheckpoint {
    name: String,
    /// All that its state depends on, other than the rows.
    identity: String,
    state: Blob,
    early: Vec<Early>,
    held: Option<usize>,
}

fn identity(plan: &Plan, index: usize) -> String {
    let node = &plan.nodes[index];
    let inputs: Vec<_> = node.inputs.iter().map(|&id| crate::pipeline::reference(&plan.nodes, id)).collect();
    serde_json::json!([
        node.kind,
        node.settings,
        node.context.seed,
        node.fingerprint,
        node.context.pooled,
        node.context.protocol,
        inputs
    ])
    .to_string()
}

pub(super) fn checkpoint(plan: &Plan, slots: &mut [Slot], rows: u64) -> Result<Vec<u8>> {
    let (mut writer, mut nodes, mut bytes) = (Writer::default(), Vec::new(), Vec::new());
    for (index, slot) in slots.iter_mut().enumerate() {
        let name = plan.nodes[index].name.clone();
        let state = slot
            .stateful()
            .map_or(Ok(Vec::new()), |node| node.save(Extent::Checkpoint))
            .map_err(|error| fault(&name, error))?;
        nodes.push(NodeCheckpoint {
            name,
            identity: identity(plan, index),
            state: writer.add(state),
            early: slot.join.early.clone(),
            held: slot.held,
        });
    }
    writer.write(&Checkpoint { rows, nodes }, &mut bytes).map_err(Error::fault)?;
    Ok(bytes)
}

/// Returns the rows that had been read.
pub(super) fn restore(plan: &Plan, slots: &mut [Slot], bytes: Vec<u8>) -> Result<u64> {
    let refused = |cause: String| Error::invalid(format!("cannot restore the checkpoint: {cause}"));
    let stored = Stored::<Checkpoint>::parse(bytes).map_err(refused)?;
    let nodes = &stored.manifest.nodes;
    let differs = |index: &usize| {
        nodes
            .get(*index)
            .is_none_or(|node| node.name != plan.nodes[*index].name || node.identity != identity(plan, *index))
    };
    if let Some(name) = (0..slots.len())
        .find(differs)
        .map(|index| &plan.nodes[index].name)
        .or(nodes.get(slots.len()).map(|node| &node.name))
    {
        return Err(refused(format!("the node `{name}` has changed since it was taken")));
    }
    for (slot, node) in slots.iter_mut().zip(nodes) {
        let restored = slot.stateful().map_or(Ok(()), |own| own.restore(Extent::Checkpoint, stored.blob(&node.state)));
        restored.map_err(|error| refused(format!("node `{}`: {error}", node.name)))?;
        (slot.join.early, slot.held) = (node.early.clone(), node.held);
    }
    Ok(stored.manifest.rows)
}
