//! A pipeline that is built and ready for rows.

use super::latency::Transit;
use super::stage::{self, Halt, Packet, Slot, Work, fault, guarded};
use super::threads::{self, Driver};
use super::{models, rollout, schedule};
use crate::pipeline::Maker;
use crate::{Column, Error, Latency, Plan, Result, Summary, Type};
use indexmap::IndexMap;
use resflow_operators::{Batch, Extent};
use std::time::{Duration, Instant};

/// The columns that [`Pipeline::collect`](crate::Pipeline::collect) asked for, by name.
pub type Rows = IndexMap<String, Column>;

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The rows read so far.
    pub rows: u64,
    /// The share of the input that they are, if its length is known.
    pub share: Option<f64>,
}

/// A running pipeline. Dropping it without [`Session::finish`] leaves earlier outputs and models as they were.
pub struct Session {
    plan: Plan,
    slots: Vec<Slot>,
    transit: Transit,
    rows: u64,
    setup: Duration,
    streaming: Duration,
    /// After a fault some nodes have seen rows that others have not, so nothing more may be run or stored.
    failure: Option<Error>,
}

impl Session {
    pub(crate) fn new(mut plan: Plan) -> Result<Self> {
        let (started, simulated, mut slots) = (Instant::now(), plan.pace.simulated, Vec::new());
        for (index, maker) in std::mem::take(&mut plan.makers).into_iter().enumerate() {
            let stored = plan.nodes[index].stored.take();
            let (node, stored) =
                (&plan.nodes[index], stored.as_ref().map(|(model, place)| (model, &model.manifest.nodes[*place])));
            let work = match maker {
                Maker::Operator(configured) => {
                    let weights = stored.map(|(model, node)| model.blob(&node.weights));
                    guarded(|| configured.build(&node.context, &node.shape, weights))
                        .map_err(|error| plan.invalid(index, error))?
                        .into()
                }
                Maker::Ready(node) => Work::Node(node),
                Maker::Fed => Work::Fed,
                Maker::Collector => Work::Collector(node.context.inputs.iter().map(|field| field.column(0)).collect()),
            };
            let mut slot = Slot::new(index, node, work, simulated);
            if let Some(((model, stored), own)) = stored.zip(slot.stateful()) {
                own.restore(Extent::Model, model.blob(&stored.state))
                    .map_err(|error| plan.invalid(index, error.at("load")))?;
            }
            slots.push(slot);
        }
        let setup = plan.planning + started.elapsed();
        Ok(Self {
            plan,
            slots,
            transit: Transit::new(simulated),
            rows: 0,
            setup,
            streaming: Duration::ZERO,
            failure: None,
        })
    }

    /// Runs `job` as streaming time, unless the session has failed.
    fn stream<T>(&mut self, job: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let started = Instant::now();
        let result = job(self).inspect_err(|error| self.failure = Some(error.clone()));
        self.streaming += started.elapsed();
        result
    }

    /// Passes rows through the pipeline on this thread, and returns the collected columns of those that are done.
    ///
    /// The columns are those that [`Pipeline::feed`](crate::Pipeline::feed) declared for `node`, in that order.
    pub fn push(&mut self, node: &str, columns: impl IntoIterator<Item = Column>) -> Result<Rows> {
        let is_it = |slot: &&Slot| matches!(slot.work, Work::Fed) && self.plan.nodes[slot.index].name == node;
        let index = self
            .slots
            .iter()
            .find(is_it)
            .ok_or_else(|| Error::invalid(format!("`{node}` was not declared with `feed`")))?
            .index;
        let (batch, fields) = (Batch::new(columns), &self.plan.nodes[index].shape.outputs);
        if batch.columns.len() != fields.len() {
            return Err(Error::invalid(format!("`{node}` has {} columns, not {}", fields.len(), batch.columns.len())));
        }
        for (field, column) in fields.iter().zip(&batch.columns) {
            let ragged =
                matches!(&**column, Column::Vectors(vectors) if !vectors.values.len().is_multiple_of(field.width));
            if column.layout() != (if field.kind == Type::Text { Type::Symbol } else { field.kind }, field.width) {
                return Err(Error::invalid(format!("the column `{}` must be a {}", field.name, field.type_name())));
            } else if column.len() != batch.rows || ragged {
                return Err(Error::invalid(format!(
                    "the column `{}` has {} whole rows, not {}",
                    field.name,
                    column.len(),
                    batch.rows
                )));
            }
        }
        self.stream(|session| {
            let limit = schedule::batch_rows(&session.plan);
            for start in (0..batch.rows).step_by(limit) {
                let (rows, mut packet) = (start..batch.rows.min(start + limit), Packet::new(session.slots.len()));
                (packet.rows, packet.due) = (rows.len(), rows.end == batch.rows);
                packet.yielded[index] = match rows.len() == batch.rows {
                    true => batch.clone(),
                    false => Batch::new(batch.columns.iter().map(|column| column.slice(rows.clone()))),
                };
                stage::process(&mut session.slots, &mut packet)?;
                session.transit.arrive(&packet);
            }
            session.rows += batch.rows as u64;
            Ok(session.take_collected())
        })
    }

    /// Reads up to `rows` rows from the pipeline's own sources on this thread, and returns the collected columns.
    pub fn advance(&mut self, rows: u64) -> Result<Rows> {
        self.stream(|session| {
            let Self { plan, slots, transit, rows: total, .. } = session;
            let mut unwatched = |_| {};
            let mut driver = Driver::new(plan, total, &mut unwatched);
            let arrive = &mut |packet| {
                transit.arrive(&packet);
                Ok(())
            };
            if let Err(Halt::Failed(error)) = driver.pump(slots, rows, arrive) {
                Err(error)
            } else {
                Ok(session.take_collected())
            }
        })
    }

    fn take_collected(&mut self) -> Rows {
        let mut rows = Rows::new();
        for (slot, node) in self.slots.iter_mut().zip(&self.plan.nodes) {
            if let Work::Collector(columns) = &mut slot.work {
                let fields = node.context.inputs.iter().zip(columns);
                rows.extend(
                    fields.map(|(field, column)| (field.name.clone(), std::mem::replace(column, field.column(0)))),
                );
            }
        }
        rows
    }

    /// The state of every source, operator and score, from which [`Session::restore`] goes on. Sinks have none: a
    /// restored session writes the rows that follow.
    pub fn checkpoint(&mut self) -> Result<Vec<u8>> {
        self.failure.clone().map_or(Ok(()), Err)?;
        models::checkpoint(&self.plan, &mut self.slots, self.rows)
    }

    /// Takes over a checkpoint of the same pipeline, before any row is read.
    pub fn restore(mut self, checkpoint: Vec<u8>) -> Result<Self> {
        self.rows = models::restore(&self.plan, &mut self.slots, checkpoint)?;
        Ok(self)
    }

    /// Runs the sources to their end, makes the outputs final and saves the models.
    pub fn finish(self) -> Result<Summary> {
        self.finish_with(|_| {})
    }

    /// As [`Session::finish`], calling `progress` after each batch.
    pub fn finish_with(mut self, mut progress: impl FnMut(Progress)) -> Result<Summary> {
        self.stream(|Self { plan, slots, transit, rows, .. }| {
            threads::run(slots, &schedule::stages(plan), transit, Driver::new(plan, rows, &mut progress))
        })?;
        // Models come first: they matter most, and must not be lost to a closed pipe.
        self.plan.savings.iter().try_for_each(|saving| models::save_model(&self.plan, &self.slots, saving))?;
        self.stream(|Self { plan, slots, .. }| {
            rollout::run(plan, slots)?;
            slots.iter_mut().zip(&plan.nodes).try_for_each(|(slot, planned)| match &mut slot.work {
                Work::Node(node) => guarded(|| node.commit()).map_err(|error| fault(&planned.name, error)),
                _ => Ok(()),
            })
        })?;
        Ok(Summary { collected: self.take_collected(), ..self.summary() })
    }

    /// The scores and latencies so far.
    pub fn summary(&mut self) -> Summary {
        let mut summary = Summary::new(self.rows, self.setup, self.streaming, self.plan.notes.clone());
        for (slot, node) in self.slots.iter_mut().zip(&self.plan.nodes) {
            let Some(report) = slot.stateful().map(|node| node.report()) else { continue };
            summary.notes.extend(report.notes.iter().map(|note| format!("`{}` {note}", node.name)));
            match report.score {
                Some(score) => summary.add_score(&node.name, score),
                None => {
                    _ = summary
                        .latency
                        .insert(node.name.clone(), Latency::new(slot.meter.histogram(), Some(slot.meter.busy())))
                }
            }
            summary.facts.extend((!report.facts.is_empty()).then(|| (node.name.clone(), report.facts)));
        }
        summary.latency.insert(Latency::SOURCE_TO_SINK.to_owned(), Latency::new(&self.transit.histogram, None));
        summary
    }
}
