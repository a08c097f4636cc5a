//! One process of a group that shares a source's partitions.
//!
//! Each partition that it owns has a session of its own, which is stored together with its offset, after its output has
//! been delivered. So whoever has the partition next learns each row once, and repeats at most some output.

use super::checkpoint::Checkpoint;
use super::claim::Claim;
use super::monitor::{Part, Snapshot};
use super::stage::{fault, guarded};
use crate::pipeline::Maker;
use crate::store::Stored;
use crate::{Error, ErrorKind, Latency, Pipeline, Plan, Progress, Result, Session, Summary};
use indexmap::IndexMap;
use resflow_operators::{
    self as operators, Batch, Built, Delivery, Event, Extent, Meter, Node, Role, Stateful, Subscription, spread,
};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_millis(100);
/// Partitions are spread over threads if their rows take this many nanoseconds.
const WORTH_THREADS: f64 = 1e6;

/// A sink that all partitions write to.
#[derive(Clone)]
struct Shared(Arc<Mutex<Box<dyn Node>>>);

impl Node for Shared {
    fn step(&mut self, input: &Batch, meter: &mut Meter) -> operators::Result<Batch> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).step(input, meter)
    }
}

impl Stateful for Shared {
    /// It delivers what it has been given, and has no position to go on from.
    fn save(&mut self, extent: Extent) -> operators::Result<Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).save(extent).map(|_| Vec::new())
    }

    fn restore(&mut self, _: Extent, _: &[u8]) -> operators::Result<()> {
        Ok(())
    }
}

struct Owned {
    session: Session,
    claim: Claim,
    /// The offset after the rows that the session has had, and that of its checkpoint.
    next: Option<i64>,
    stored: Option<i64>,
    kept: Instant,
}

pub(crate) struct Worker {
    /// For the sessions, which must not be stopped in the middle of a delivery.
    pipeline: Pipeline,
    plan: Plan,
    every: Duration,
    subscription: Box<dyn Subscription>,
    /// By their places in the plan.
    sinks: Vec<(usize, Shared)>,
    owned: BTreeMap<i32, Owned>,
    /// The partitions whose states another process has claimed, and when that was noticed.
    fenced: BTreeMap<i32, Instant>,
    rows: u64,
    /// The times of the partitions that it had before.
    earlier_latency: IndexMap<String, Latency>,
}

impl Worker {
    /// `plan` is the pipeline's, with the partitioned source as its first node.
    pub(crate) fn new(pipeline: &Pipeline, mut plan: Plan) -> Result<Self> {
        let (started, mut pipeline) = (Instant::now(), pipeline.clone());
        let Some((folder, every)) = pipeline.checkpoints.clone() else {
            let help = "give it `--checkpoint DIR`, with a folder that all processes of the group share".to_owned();
            return Err(plan.invalid(
                0,
                operators::Error::new("its offsets are kept with the checkpoints, so it needs those").help(help),
            ));
        };
        pipeline.stop = None;
        let (mut subscription, mut sinks) = (None, Vec::new());
        for (index, (maker, node)) in std::mem::take(&mut plan.makers).into_iter().zip(&plan.nodes).enumerate() {
            let (Maker::Operator(configured), invalid) = (maker, |error| plan.invalid(index, error)) else { continue };
            if node.role == Role::Source {
                subscription = Some(guarded(|| configured.subscribe(&node.context, &folder)).map_err(invalid)?);
            } else if node.role == Role::Sink
                && let Built::Node(sink) =
                    guarded(|| configured.build(&node.context, &node.shape, None)).map_err(invalid)?
            {
                sinks.push((index, Shared(Arc::new(Mutex::new(sink)))));
            }
        }
        plan.planning += started.elapsed();
        let (subscription, (owned, fenced, earlier_latency)) =
            (subscription.expect("the plan has a source"), Default::default());
        Ok(Self { pipeline, plan, every, subscription, sinks, owned, fenced, rows: 0, earlier_latency })
    }

    fn source_fault(&self, error: operators::Error) -> Error {
        fault(&self.plan.nodes[0].name, error)
    }

    /// Claims a partition's state, and returns the offset to go on from.
    fn take(&mut self, partition: i32) -> Result<Option<i64>> {
        let mut plan = self.pipeline.plan()?;
        if plan.resolved != self.plan.resolved || plan.nodes.len() != self.plan.nodes.len() {
            return Err(Error::fault("a module of the pipeline has changed while it ran"));
        }
        let sinks = self.sinks.iter().map(|(index, sink)| (*index, Maker::Ready(Box::new(sink.clone()))));
        for (index, maker) in sinks.chain([(0, Maker::Fed(None))]) {
            // How the brokers are reached may change, and is no part of a state.
            (plan.makers[index], plan.nodes[index].settings) = (maker, Default::default());
        }
        let (mut session, folder) = (plan.start()?, self.subscription.folder());
        let claim = Claim::take(&folder, partition)
            .map_err(|error| Error::fault(format!("cannot keep checkpoints in `{}`: {error}", folder.display())))?;
        let refusal = |cause: String| {
            let help = format!("to start afresh, name another `group`, or remove `{}`", folder.display());
            Error::new(ErrorKind::Invalid, format!("cannot resume partition {partition}: {cause}"), Some(help))
        };
        // If the claim is lost already, the state is dropped before it has had a row.
        let stored =
            claim.file().exists().then(|| Stored::<Checkpoint>::read(&claim.file())).filter(|_| claim.is_held());
        let stored = stored.transpose().map_err(refusal)?;
        stored.iter().try_for_each(|stored| session.resume(stored, refusal))?;
        let next = stored.and_then(|stored| stored.manifest.offset);
        self.fenced.remove(&partition);
        self.owned.insert(partition, Owned { session, claim, next, stored: next, kept: Instant::now() });
        Ok(next)
    }

    fn drop_state(&mut self, partition: i32) {
        if let Some(mut own) = self.owned.remove(&partition) {
            add_latency(&mut self.earlier_latency, &own.session.summary());
        }
    }

    /// Drops the states that are another's by now. The group will say so too, unless that other was itself late: then the
    /// partition is claimed again.
    fn heed_fences(&mut self) -> Result<()> {
        for partition in Vec::from_iter(self.owned.iter().filter(|own| !own.1.claim.is_held()).map(|own| *own.0)) {
            self.drop_state(partition);
            self.fenced.insert(partition, Instant::now());
        }
        let notice = 2 * self.subscription.notice();
        for partition in Vec::from_iter(self.fenced.iter().filter(|own| own.1.elapsed() > notice).map(|own| *own.0)) {
            let start = self.take(partition)?;
            self.subscription.rewind(partition, start).map_err(|error| self.source_fault(error))?;
        }
        Ok(())
    }

    fn learn(&mut self, deliveries: Vec<Delivery>) -> Result<()> {
        let mut deliveries = BTreeMap::from_iter(deliveries.into_iter().map(|own| (own.partition, own)));
        let jobs = Vec::from_iter(
            self.owned.iter_mut().filter_map(|(partition, own)| Some((deliveries.remove(partition)?, own))),
        );
        let (rows, source) = (jobs.iter().map(|job| job.0.rows.rows).sum::<usize>(), &self.plan.nodes[0].name);
        let cost = self
            .plan
            .nodes
            .iter()
            .filter(|node| !matches!(node.role, Role::Source | Role::Sink))
            .map(|node| node.shape.cost);
        let threads = if rows as f64 * cost.sum::<f64>() > WORTH_THREADS { self.plan.pace.most_threads() } else { 1 };
        self.rows += rows as u64;
        let push = |(Delivery { rows, next, .. }, own): (Delivery, &mut Owned)| {
            own.session.push(source, rows.columns.into_iter().map(Arc::unwrap_or_clone)).map(|_| own.next = Some(next))
        };
        spread(threads, jobs, push).into_iter().collect()
    }

    fn keep(&mut self, partitions: &[i32]) -> Result<()> {
        self.subscription.secure().map_err(|error| self.source_fault(error))?;
        for (&partition, own) in self.owned.iter_mut().filter(|own| partitions.contains(own.0)) {
            if let Some(next) = own.next.filter(|_| own.next != own.stored) {
                let failed = |error| Error::fault(format!("cannot write `{}`: {error}", own.claim.file().display()));
                if !own.claim.write(&own.session.checkpoint_at(own.next)?).map_err(failed)? {
                    continue;
                }
                self.subscription.announce(partition, next);
            }
            (own.stored, own.kept) = (own.next, Instant::now());
        }
        Ok(())
    }

    fn keep_all(&mut self) -> Result<()> {
        self.keep(&Vec::from_iter(self.owned.keys().copied()))
    }

    fn snapshot(&mut self) -> Snapshot {
        let (status, mut latency) = (self.subscription.status(), self.earlier_latency.clone());
        let part = |(&partition, own): (&i32, &mut Owned)| {
            let lag = status.ends.get(&partition).map(|end| (end - own.next.unwrap_or(0)).max(0));
            Part { partition: Some(partition), summary: own.session.summary(), lag, kept: Some(own.kept) }
        };
        let parts: Vec<_> = self.owned.iter_mut().map(part).collect();
        parts.iter().for_each(|part| add_latency(&mut latency, &part.summary));
        Snapshot { rows: self.rows, latency, queues: Vec::new(), rejected: Some(status.rejected), parts }
    }

    /// Runs until it is stopped. The summary has the partitions that it then owns, as `NAME#PARTITION`.
    pub(crate) fn run(mut self, mut progress: impl FnMut(Progress)) -> Result<Summary> {
        let (started, mut kept, mut ended) = (Instant::now(), Instant::now(), false);
        while !ended && !self.plan.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed)) {
            match self.subscription.poll(PATIENCE).map_err(|error| self.source_fault(error))? {
                Event::Rows(deliveries) => {
                    let owned = Vec::from_iter(self.owned.keys().copied());
                    // A partition that is claimed anew starts further back than these rows.
                    self.heed_fences()?;
                    self.learn(deliveries.into_iter().filter(|own| owned.contains(&own.partition)).collect())?;
                }
                Event::Assigned(partitions) => {
                    let starts = partitions.into_iter().map(|partition| Ok((partition, self.take(partition)?)));
                    let starts = starts.collect::<Result<Vec<_>>>()?;
                    self.subscription.accept(&starts).map_err(|error| self.source_fault(error))?;
                }
                Event::Revoked(partitions) => {
                    self.keep(&partitions)?;
                    partitions.iter().for_each(|&partition| self.drop_state(partition));
                    self.fenced.retain(|partition, _| !partitions.contains(partition));
                    self.subscription.release(&partitions).map_err(|error| self.source_fault(error))?;
                }
                Event::End => ended = true,
            }
            if kept.elapsed() >= self.every {
                self.keep_all()?;
                kept = Instant::now();
            }
            if let Some(monitor) =
                self.plan.monitor.clone().filter(|monitor| monitor.beat(self.subscription.status().trouble))
            {
                monitor.publish(self.snapshot());
            }
            progress(Progress { rows: self.rows, share: None });
        }
        self.keep_all()?;
        Ok(Summary { interrupted: !ended, ..self.summary(started.elapsed()) })
    }

    fn summary(&mut self, streaming: Duration) -> Summary {
        let Snapshot { rows, latency, rejected, parts, .. } = self.snapshot();
        let mut all = Summary { latency, ..Summary::new(&self.plan, rows, self.plan.planning, streaming) };
        all.facts.insert(
            self.plan.nodes[0].name.clone(),
            [("rejected_rows".to_owned(), rejected.unwrap_or(0) as f64)].into(),
        );
        for Part { partition, summary, .. } in parts {
            let named = |name: String| format!("{name}#{}", partition.unwrap_or(0));
            all.scores.extend(summary.scores.into_iter().map(|(name, score)| (named(name), score)));
            all.facts.extend(summary.facts.into_iter().map(|(name, facts)| (named(name), facts)));
            all.graph.iter_mut().zip(&summary.graph).for_each(|(all, own)| all.busy_seconds += own.busy_seconds);
            if all.graph.is_empty() {
                all.graph = summary.graph;
            }
        }
        all
    }
}

fn add_latency(all: &mut IndexMap<String, Latency>, summary: &Summary) {
    for (node, own) in &summary.latency {
        all.entry(node.clone()).and_modify(|all| all.add(own)).or_insert_with(|| own.clone());
    }
}
