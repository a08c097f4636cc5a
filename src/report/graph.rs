//! A plan as text, DOT or Mermaid.

use super::{count, some_of, wrapped};
use crate::Plan;
use crate::pipeline::{PlannedNode, reference};
use crate::runtime::schedule;
use indexmap::IndexSet;
use resflow_operators::{Listing, Role};
use std::fmt::Write;

/// How to draw a graph.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Dot,
    Mermaid,
}

fn reads(plan: &Plan, node: &PlannedNode) -> String {
    let names =
        |range: std::ops::Range<usize>| some_of(node.inputs[range].iter().map(|&id| reference(&plan.nodes, id)), 12);
    let (inputs, targets) = (node.context.inputs.len(), node.context.targets.len());
    let mut text = match node.kind {
        _ if node.scoring.is_some() => format!(" of {} against {}", names(0..1), names(1..2)),
        _ if inputs == 0 && node.role != Role::Source => format!(" of {}", names(0..node.inputs.len())),
        _ if inputs > 0 => format!(" of {}", names(0..inputs)),
        _ => String::new(),
    };
    if node.context.labelled {
        _ = write!(text, ", target {}", names(inputs..inputs + targets));
    }
    if let Some(key) = node.escort.key.filter(|_| !node.context.pooled && node.role != Role::Sink) {
        _ = write!(text, ", by {}", reference(&plan.nodes, key));
    }
    text
}

pub(crate) fn draw(plan: &Plan, format: Format) -> String {
    let mut text = match format {
        Format::Text => format!("batches of up to {} rows\n", schedule::batch_rows(plan)),
        Format::Dot => "digraph pipeline {\n  rankdir=LR;\n  node [shape=box];\n".to_owned(),
        Format::Mermaid => "flowchart LR\n".to_owned(),
    };
    for (stage, thread) in schedule::stages(plan).into_iter().zip(1..) {
        _ = match format {
            Format::Text => writeln!(text, "thread {thread}"),
            Format::Dot => writeln!(text, "  subgraph cluster_{thread} {{\n    label=\"thread {thread}\";"),
            Format::Mermaid => writeln!(text, "  subgraph thread{thread} [thread {thread}]"),
        };
        for (index, node) in stage.clone().zip(&plan.nodes[stage]) {
            // A scorer's name may hold a column's, which can be any text.
            let (name, kind) = (
                node.name.replace(|letter: char| !letter.is_alphanumeric() && !"_-/.@ ".contains(letter), "_"),
                node.kind,
            );
            _ = match format {
                Format::Text => {
                    writeln!(text, "{}", wrapped(&format!("  {}: {kind}{}", node.name, reads(plan, node)), 6))
                }
                Format::Dot => writeln!(text, "    n{index} [label=\"{name}\\n{kind}\"];"),
                Format::Mermaid => writeln!(text, "    n{index}[\"{name}<br>{kind}\"]"),
            };
        }
        text += match format {
            Format::Text => "",
            Format::Dot => "  }\n",
            Format::Mermaid => "  end\n",
        };
    }
    let edges =
        plan.nodes.iter().enumerate().flat_map(|(index, node)| node.inputs.iter().map(move |id| (id.node, index)));
    for (from, to) in edges.collect::<IndexSet<_>>() {
        _ = match format {
            Format::Text => Ok(()),
            Format::Dot => writeln!(text, "  n{from} -> n{to};"),
            Format::Mermaid => writeln!(text, "  n{from} --> n{to}"),
        };
    }
    if matches!(format, Format::Dot) { text + "}\n" } else { text }
}

/// What `check` says of a sound plan: each node's columns, and the source columns behind each learner.
pub(crate) fn explain(plan: &Plan) -> String {
    let mut lines = Vec::new();
    for node in plan.nodes.iter().filter(|node| node.scoring.is_none()) {
        lines.push(wrapped(&format!("{}: {}{}", node.name, node.kind, reads(plan, node)), 6));
        lines.extend(
            (!node.shape.remarks.is_empty()).then(|| wrapped(&format!("  reads {}", node.shape.remarks.join("; ")), 6)),
        );
        let outputs = node.shape.outputs.iter().filter(|field| field.listing != Listing::Extra);
        let outputs = some_of(outputs.map(|field| format!("{} ({})", field.name, field.type_name())), 200);
        lines.extend((!outputs.is_empty()).then(|| wrapped(&format!("  yields {outputs}"), 6)));
        if node.role == Role::Learner {
            let mut ages = std::collections::BTreeMap::new();
            for (id, age) in node.inputs[..node.context.inputs.len()]
                .iter()
                .flat_map(|id| plan.nodes[id.node].lineage[id.column].ancestors())
            {
                ages.entry(id).and_modify(|known| *known = age.min(*known)).or_insert(age);
            }
            let sources = ages.into_iter().filter(|(id, _)| plan.nodes[id.node].role == Role::Source);
            let sources = sources.map(|(id, age)| {
                reference(&plan.nodes, id)
                    + &match age {
                        0 => String::new(),
                        1.. => format!(" (lag {age})"),
                        _ => format!(" ({} ahead)", -age),
                    }
            });
            lines.push(wrapped(&format!("  learns from {}", some_of(sources, 200)), 6));
        }
    }
    lines.push(memory(plan));
    lines.extend(plan.notes.iter().map(|note| wrapped(&format!("note: {note}"), 6)));
    lines.join("\n") + "\n"
}

fn memory(plan: &Plan) -> String {
    let (mut shared, mut for_a_key, mut most_keys) = (0.0, 0.0, 0);
    for PlannedNode { context, shape, .. } in &plan.nodes {
        shared += shape.memory;
        if context.per_key() {
            (for_a_key, most_keys) =
                (for_a_key + 80.0 + shape.memory_for_a_key, context.key_limits.most.max(most_keys));
        } else {
            shared += shape.memory_for_a_key;
        }
    }
    let size = |bytes: f64| {
        let (power, unit) =
            [(1e12, "TB"), (1e9, "GB"), (1e6, "MB")].into_iter().find(|unit| bytes >= unit.0).unwrap_or((1e3, "kB"));
        format!("{:.1$} {unit}", bytes / power, usize::from(bytes < 10.0 * power))
    };
    let (each, all, most) = (size(for_a_key), size(for_a_key * most_keys as f64), count(most_keys as u64));
    let keys = if most_keys > 0 {
        format!(", and {each} for each key: {all} at the limit of {most} keys")
    } else {
        String::new()
    };
    wrapped(&format!("memory: weights and states grow to about {}{keys}", size(shared)), 6)
}
