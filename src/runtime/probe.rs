//! From what the nodes have to say to a summary.

use super::latency::Transit;
use super::stage::Slot;
use crate::pipeline::PlannedNode;
use crate::report::Outline;
use crate::{Latency, Summary};
use resflow_operators::Report;

/// What one node has to say.
struct Reading {
    report: Option<Report>,
    latency: Latency,
    alarms: Vec<u64>,
}

/// The readings of the nodes that it has passed, all after the same rows.
#[derive(Default)]
pub(super) struct Probe {
    pub(super) rows: u64,
    /// The packets that were waiting in front of each stage but the first.
    pub(super) queues: Vec<usize>,
    readings: Vec<Reading>,
}

impl Probe {
    pub(super) fn after(rows: u64) -> Self {
        Self { rows, ..Self::default() }
    }

    pub(super) fn pass(&mut self, slots: &mut [Slot]) {
        self.readings.extend(slots.iter_mut().map(|slot| Reading {
            report: slot.stateful().map(|node| node.report()),
            latency: Latency::new(slot.meter.histogram(), Some(slot.meter.busy())),
            alarms: slot.meter.alarms().to_vec(),
        }));
    }

    /// Fills in a summary that has only what the plan and the session know.
    pub(super) fn fill(self, mut summary: Summary, nodes: &[PlannedNode], transit: &Transit) -> Summary {
        summary.rows = self.rows;
        for (Reading { report, latency, alarms }, node) in self.readings.into_iter().zip(nodes) {
            summary.graph.push(Outline {
                name: node.name.clone(),
                kind: node.kind,
                is_scorer: node.scoring.is_some(),
                is_learner: node.lesson.is_some(),
                inputs: node.inputs.iter().map(|id| id.node).collect(),
                busy_seconds: latency.busy_seconds.unwrap_or(0.0),
                keys: report.as_ref().map_or(0, |report| report.keys),
                alarms: alarms.into_iter().map(|row| row + summary.earlier_rows).collect(),
            });
            let Some(report) = report else { continue };
            summary.notes.extend(report.notes.iter().map(|note| format!("`{}` {note}", node.name)));
            match report.score {
                Some(score) => summary.add_score(&node.name, score),
                None => _ = summary.latency.insert(node.name.clone(), latency),
            }
            summary.facts.extend((!report.facts.is_empty()).then(|| (node.name.clone(), report.facts)));
        }
        summary.latency.insert(Latency::SOURCE_TO_SINK.to_owned(), Latency::new(&transit.histogram, None));
        summary
    }
}
