//! Storing what a session has learned.

use super::stage::{Slot, Work, fault};
use crate::pipeline::{MARKS, Saving, name_within};
use crate::store::{self, Model, StoredNode, Writer};
use crate::{Error, Plan, Result};
use resflow_operators::Extent;

pub(super) fn save_model(plan: &Plan, slots: &mut [Slot], saving: &Saving) -> Result<()> {
    let (mut writer, mut nodes) = (Writer::default(), Vec::new());
    for (planned, slot) in plan.nodes.iter().zip(slots).filter(|pair| !pair.0.name.ends_with(MARKS)) {
        let (Some(name), Work::Node(node)) = (name_within(&planned.name, &saving.unit), &mut slot.work) else {
            continue;
        };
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
            keyed: context.per_key(),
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
