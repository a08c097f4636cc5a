//! The closed loop after the last row: predictions become the next row's values.

use super::stage::{Packet, Slot, Work, process};
use crate::pipeline::Rollout;
use crate::{Plan, Result};
use resflow_operators::{Batch, Role};
use std::sync::Arc;

/// Runs once the models and any checkpoint are stored, so that it leaves no trace in them. Nothing is learned or
/// scored. The sinks get the further rows with the targets missing, for those were never observed.
pub(super) fn run(plan: &Plan, slots: &mut [Slot]) -> Result<()> {
    let streams: indexmap::IndexSet<_> = plan.rollouts.iter().map(|rollout| rollout.into[0].node).collect();
    for slot in slots.iter_mut().filter(|_| !streams.is_empty()) {
        if let Work::Node(node) = &mut slot.work {
            node.freeze(true);
        }
    }
    for stream in streams {
        let own: Vec<&Rollout> = plan.rollouts.iter().filter(|rollout| rollout.into[0].node == stream).collect();
        for _ in 0..own.iter().map(|rollout| rollout.steps).max().unwrap_or(0) {
            let latest = |rollout: &&Rollout| match &slots[rollout.latest].work {
                Work::Node(node) => node.latest(),
                _ => Batch::default(),
            };
            let latest: Vec<_> = own.iter().map(latest).collect();
            let mut shown = Batch::new(plan.nodes[stream].shape.outputs.iter().map(|field| {
                let mut column = field.column(0);
                column.push_missing(latest[0].rows);
                column
            }));
            let mut fed = shown.clone();
            for (rollout, latest) in own.iter().zip(&latest) {
                for (place, (id, column)) in rollout.into.iter().zip(&latest.columns).enumerate() {
                    fed.columns[id.column] = Arc::clone(column);
                    if place >= rollout.targets {
                        shown.columns[id.column] = Arc::clone(column);
                    }
                }
            }
            let mut packet = Packet::new(slots.len());
            for (rows, sinks) in [(fed, false), (shown, true)] {
                packet.yielded[stream] = rows;
                for (slot, node) in slots.chunks_mut(1).zip(&plan.nodes).skip(stream + 1) {
                    if (node.role == Role::Sink) == sinks && node.scoring.is_none() {
                        process(slot, &mut packet)?;
                    }
                }
            }
        }
    }
    Ok(())
}
