//! A pipeline that is built and ready for rows.

use super::checkpoint::{Barrier, Checkpoint, Identities};
use super::given::{self, Replay};
use super::latency::Transit;
use super::monitor::{Part, Snapshot};
use super::probe::Probe;
use super::stage::Onward;
use super::stage::{self, Halt, Packet, Slot, Work, fault, guarded};
use super::threads::Count;
use super::threads::{self, Driver};
use super::{rollout, saving, schedule};
use crate::pipeline::Maker;
use crate::store::{self, Stored};
use crate::{Column, Error, Plan, Result, Summary};
use indexmap::IndexMap;
use resflow_operators::{Batch, Built, Extent};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// The columns that [`Pipeline::collect`](crate::Pipeline::collect) asked for, by name.
pub type Rows = IndexMap<String, Column>;

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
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
    identities: Identities,
    /// On the model files that it will replace.
    _locks: Vec<std::fs::File>,
    count: Count,
    /// Those of the rows that came before a checkpoint.
    earlier_rows: u64,
    setup: Duration,
    streaming: Duration,
    /// After a fault some nodes have seen rows that others have not, so nothing more may be run or stored.
    failure: Option<Error>,
}

/// What becomes of a packet after the last node.
fn arrival<'a>(
    plan: &'a Plan,
    transit: &'a mut Transit,
    identities: &'a Identities,
) -> impl FnMut(Packet) -> Result<()> + Send + 'a {
    let (Plan { checkpoints, monitor, nodes, .. }, blank) =
        (plan, Summary::new(plan, 0, Duration::ZERO, Duration::ZERO));
    let mut kept = None;
    move |mut packet| {
        if let Some((barrier, folder)) = packet.barrier.take().zip(checkpoints.as_ref()) {
            folder.keep(*barrier, identities).map(|()| kept = Some(Instant::now()))?;
        } else if let Some((mut probe, monitor)) = packet.probe.take().zip(monitor.as_ref()) {
            let (queues, summary) = (std::mem::take(&mut probe.queues), probe.fill(blank.clone(), nodes, transit));
            let (rows, latency) = (summary.rows, summary.latency.clone());
            let part = Part { partition: None, summary, lag: None, kept };
            monitor.publish(Snapshot { rows, latency, queues, rejected: None, parts: vec![part] });
        } else {
            transit.arrive(&packet);
        }
        Ok(())
    }
}

impl Session {
    pub(crate) fn new(mut plan: Plan) -> Result<Self> {
        let (started, simulated, mut slots) = (Instant::now(), plan.pace.simulated, Vec::new());
        let earlier = plan.savings.iter().filter(|saving| saving.path.is_file());
        let lock = |path| std::fs::File::open(path).ok().map(|file| store::own(&file, path).map(|()| file));
        let _locks =
            earlier.filter_map(|saving| lock(&saving.path)).collect::<Result<_, _>>().map_err(Error::invalid)?;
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
                Maker::Fed(None) => Work::Fed,
                Maker::Fed(Some(given)) => Built::Feed(Box::new(Replay { given, done: 0 })).into(),
                Maker::Collector => Work::Collector(node.context.inputs.iter().map(|field| field.column(0)).collect()),
            };
            let mut slot = Slot::new(index, node, work, simulated);
            if let Some(((model, stored), own)) = stored.zip(slot.stateful()) {
                own.restore(Extent::Model, model.blob(&stored.state))
                    .map_err(|error| plan.invalid(index, error.at("load")))?;
            }
            slots.push(slot);
        }
        let (identities, mut rows) = (Identities::of(&plan), 0);
        if let Some((found, folder)) = plan.checkpoints.as_mut().and_then(|folder| Some((folder.found.take()?, folder)))
        {
            rows = identities.restore(&mut slots, &found).map_err(|cause| folder.refusal(cause))?;
        }
        let setup = plan.planning + started.elapsed();
        Ok(Self {
            plan,
            slots,
            transit: Transit::new(simulated),
            identities,
            _locks,
            count: Count::from(rows),
            earlier_rows: rows,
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
    /// The columns are those that [`Pipeline::feed`](crate::Pipeline::feed) declared for `node`, in that order. Once
    /// the flag of [`Pipeline::stop_on`](crate::Pipeline::stop_on) is set, the remaining rows are left out.
    pub fn push(&mut self, node: &str, columns: impl IntoIterator<Item = Column>) -> Result<Rows> {
        let is_it = |slot: &&Slot| matches!(slot.work, Work::Fed) && self.plan.nodes[slot.index].name == node;
        let index = self
            .slots
            .iter()
            .find(is_it)
            .ok_or_else(|| Error::invalid(format!("`{node}` was not declared with `feed`")))?
            .index;
        let batch = Batch::new(columns);
        given::check(node, &self.plan.nodes[index].shape.outputs, &batch)?;
        self.stream(|session| {
            let (all, mut batch) = (batch.rows, batch);
            let limit = if all > 1 { schedule::batch_rows(&session.plan) } else { 1 };
            for start in (0..all).step_by(limit) {
                if session.plan.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed)) {
                    break;
                }
                let (rows, mut packet) = (start..all.min(start + limit), Packet::new(session.slots.len()));
                (packet.rows, packet.due) = (rows.len(), rows.end == all);
                packet.yielded[index] = if rows.len() == all { std::mem::take(&mut batch) } else { batch.view(rows) };
                stage::process(&mut session.slots, &mut packet)?;
                session.transit.arrive(&packet);
                session.count.rows += packet.rows as u64;
            }
            if session.plan.checkpoints.is_some() || session.plan.monitor.is_some() {
                session.drive(|driver, slots, onward| driver.tend(slots, onward))?;
            }
            Ok(session.take_collected())
        })
    }

    /// Has the nodes give up the rows that they hold back, as they would at the end of the data.
    pub fn flush(&mut self) -> Result<Rows> {
        let (nodes, limit) = (self.slots.len(), schedule::batch_rows(&self.plan));
        self.stream(|session| session.drive(|_, slots, onward| stage::drain(slots, nodes, limit, onward)))?;
        Ok(self.take_collected())
    }

    /// Stops all learning for the rows that follow, or with `false` lets it go on.
    pub fn freeze(&mut self, frozen: bool) {
        for slot in &mut self.slots {
            if let Work::Node(node) = &mut slot.work {
                node.freeze(frozen);
            }
        }
    }

    /// Takes in what the same pipeline has learned from other rows, from its [`Session::checkpoint`]. The only nodes
    /// that may still be learning are `ridge`s. Scores are not merged.
    pub fn merge(&mut self, checkpoint: Vec<u8>) -> Result<()> {
        let refusal = |cause| Error::invalid(format!("cannot merge the checkpoint: {cause}"));
        let stored = Stored::parse(checkpoint).map_err(refusal)?;
        let states = self.identities.states(&stored).map_err(refusal)?;
        self.stream(|session| {
            for (slot, state) in session.slots.iter_mut().zip(states) {
                if let Work::Node(node) = &mut slot.work {
                    guarded(|| node.merge(state)).map_err(|error| fault(&slot.name, error))?;
                }
            }
            Ok(())
        })
    }

    /// Reads up to `rows` rows from the pipeline's own sources on this thread, and returns the collected columns.
    pub fn advance(&mut self, rows: u64) -> Result<Rows> {
        self.stream(|session| session.drive(|driver, slots, onward| driver.pump(slots, rows, onward)))?;
        Ok(self.take_collected())
    }

    /// Lets `job` send packets through all nodes on this thread.
    fn drive(&mut self, job: impl FnOnce(&mut Driver, &mut [Slot], Onward) -> Result<(), Halt>) -> Result<()> {
        let Self { plan, slots, transit, identities, count, .. } = self;
        let (mut arrive, mut unwatched) = (arrival(plan, transit, identities), |_| {});
        match job(&mut Driver::new(plan, count, &mut unwatched), slots, &mut |packet| Ok(arrive(packet)?)) {
            Err(Halt::Failed(error) | Halt::BadRow(error)) => Err(error),
            _ => Ok(()),
        }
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

    /// The state of every source, operator and score, from which [`Session::restore`] goes on. A restored
    /// session writes only the rows that follow; to go on with the same files, use
    /// [`Pipeline::checkpoints`](crate::Pipeline::checkpoints).
    pub fn checkpoint(&mut self) -> Result<Vec<u8>> {
        self.checkpoint_at(None)
    }

    /// With the offset of a partition from which to go on.
    pub(super) fn checkpoint_at(&mut self, offset: Option<i64>) -> Result<Vec<u8>> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let (mut barrier, mut bytes) = (Barrier::after(self.count.rows), Vec::new());
        barrier.pass(&mut self.slots)?;
        barrier.offset = offset;
        barrier.write(&self.identities, &mut bytes).map_err(Error::fault)?;
        Ok(bytes)
    }

    /// Takes over a checkpoint of the same pipeline. Its own sources must not have been read yet.
    pub fn restore(&mut self, checkpoint: Vec<u8>) -> Result<()> {
        let refusal = |cause| Error::invalid(format!("cannot restore the checkpoint: {cause}"));
        self.resume(&Stored::parse(checkpoint).map_err(refusal)?, refusal)
    }

    pub(super) fn resume(&mut self, stored: &Stored<Checkpoint>, refusal: impl FnOnce(String) -> Error) -> Result<()> {
        self.earlier_rows =
            self.stream(|session| session.identities.restore(&mut session.slots, stored).map_err(refusal))?;
        self.count = Count::from(self.earlier_rows);
        Ok(())
    }

    /// Runs the sources to their end, makes the outputs final and saves the models.
    pub fn finish(self) -> Result<Summary> {
        self.finish_with(|_| {})
    }

    /// As [`Session::finish`], calling `progress` after each batch.
    pub fn finish_with(mut self, mut progress: impl FnMut(Progress)) -> Result<Summary> {
        let halt = self.stream(|Self { plan, slots, transit, identities, count, .. }| {
            let driver = Driver::new(plan, count, &mut progress);
            match threads::run(slots, &schedule::stages(plan), &mut arrival(plan, transit, identities), driver) {
                Err(Halt::Failed(error)) => Err(error),
                outcome => Ok(outcome.err()),
            }
        })?;
        // Live input cannot be read again, so what was learned from it is kept however the run ends.
        let is_final = halt.is_none() || self.plan.nodes.iter().any(|node| node.shape.live);
        // Models come first: they matter most, and must not be lost to a closed pipe.
        for saving in self.plan.savings.iter().filter(|_| is_final) {
            saving::save_model(&self.plan, &mut self.slots, saving)?;
        }
        match halt {
            Some(Halt::BadRow(error)) => return Err(error),
            Some(_) => {}
            None => self.stream(|Self { plan, slots, .. }| rollout::run(plan, slots))?,
        }
        self.stream(|Self { plan, slots, .. }| {
            let nodes =
                slots.iter_mut().zip(&plan.nodes).filter_map(|(slot, planned)| Some((slot.stateful()?, planned)));
            nodes
                .filter(|_| is_final)
                .try_for_each(|(node, planned)| guarded(|| node.commit()).map_err(|error| fault(&planned.name, error)))
        })?;
        let mut summary = Summary { collected: self.take_collected(), interrupted: halt.is_some(), ..self.summary() };
        summary.notes.extend(halt.and(match self.plan.checkpoints {
            Some(_) => Some("stopped; the same command goes on from here".to_owned()),
            None if is_final => None,
            None => Some("stopped, and wrote no file; with `--checkpoint DIR` a stopped run can go on".to_owned()),
        }));
        Ok(summary)
    }

    /// The scores and latencies so far.
    pub fn summary(&mut self) -> Summary {
        let mut probe = Probe::after(self.count.rows);
        probe.pass(&mut self.slots);
        let blank = Summary::new(&self.plan, self.count.rows, self.setup, self.streaming);
        probe.fill(Summary { earlier_rows: self.earlier_rows, ..blank }, &self.plan.nodes, &self.transit)
    }
}
