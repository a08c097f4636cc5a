//! How many rows go in a batch, and which nodes share a thread.

use crate::Plan;
use resflow_operators::{Role, Type};
use std::ops::Range;

/// A batch with all that is computed from it should stay in the second-level cache.
const BATCH_BYTES: usize = 192 << 10;
/// Handing a batch to another thread only pays if it saves this many nanoseconds for each row.
const LEAST_GAIN: f64 = 60.0;

pub(crate) fn batch_rows(plan: &Plan) -> usize {
    let fields =
        plan.nodes.iter().flat_map(|node| node.shape.outputs.iter().zip(&node.context.used)).filter(|field| *field.1);
    let bytes = fields.map(|(field, _)| if field.kind == Type::Vector { 4 * field.width } else { 16 });
    let widest = plan.nodes.iter().flat_map(|node| &node.shape.outputs).map(|field| 4 * field.width).max().unwrap_or(1);
    // Each column of a batch is an allocation, which needs some rows to pay for it.
    let least = if plan.nodes.iter().any(|node| node.shape.outputs.len() > 100) { 128 } else { 16 };
    plan.pace.batch.unwrap_or((BATCH_BYTES / bytes.sum::<usize>().max(widest)).clamp(least, 2048))
}

/// The nodes of each stage. The first has all sources.
pub(crate) fn stages(plan: &Plan) -> Vec<Range<usize>> {
    let costs: Vec<f64> = plan.nodes.iter().map(|node| node.shape.cost.max(1.0)).collect();
    let sources = plan.nodes.iter().take_while(|node| node.role == Role::Source).count();
    if let Some(threads) = plan.pace.threads {
        return cut(&costs, sources, threads);
    }
    let slowest =
        |stages: &[Range<usize>]| stages.iter().map(|stage| costs[stage.clone()].iter().sum()).fold(0.0, f64::max);
    // Waking a thread takes far longer than a row, so live input gets one only for a large gain.
    let share = if plan.nodes.iter().any(|node| node.shape.live) { 0.65 } else { 0.95 };
    let cores = plan.pace.most_threads();
    let candidates = (2..=cores.min(costs.len())).map(|threads| cut(&costs, sources, threads));
    candidates.fold(cut(&costs, sources, 1), |best, next| {
        if slowest(&next) < (share * slowest(&best)).min(slowest(&best) - LEAST_GAIN) { next } else { best }
    })
}

/// Cuts the chain into up to `count` stages of similar cost: a node goes where the middle of its cost falls.
fn cut(costs: &[f64], sources: usize, count: usize) -> Vec<Range<usize>> {
    let (total, mut before) = (costs.iter().sum::<f64>(), 0.0);
    let (mut stages, mut current): (Vec<Range<usize>>, _) = (Vec::new(), 0);
    for (node, cost) in costs.iter().enumerate() {
        let share = ((before + cost / 2.0) / total * count as f64) as usize;
        match stages.last_mut() {
            Some(stage) if share == current || node < sources => stage.end += 1,
            _ => stages.push(node..node + 1),
        }
        (before, current) = (before + cost, share);
    }
    stages
}
