//! A chain of stages on threads, joined by bounded channels.

use super::checkpoint::Barrier;
use super::probe::Probe;
use super::stage::{Halt, Onward, Packet, Slot, Work, drain, process};
use crate::{Monitor, Plan, Progress, Result};
use crossbeam_channel::{Receiver, Sender, bounded};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Enough to even out slow batches. A full queue stops the stage before it, and so in the end the source.
const QUEUE: usize = 4;
/// While live input is silent, an empty packet goes down the chain at least this often. It finds out if a stage has
/// failed, and lets the nodes keep their deadlines.
const PATIENCE: Duration = Duration::from_millis(100);

enum Message {
    Rows(Packet),
    /// The end of the data. A channel that closes without it means a stop or a failure, and nothing is flushed.
    End,
}

/// How far a session has come.
pub(super) struct Count {
    pub(super) rows: u64,
    /// When the last checkpoint was taken, and after how many rows.
    kept: (Instant, u64),
}

impl Count {
    pub(super) fn from(rows: u64) -> Self {
        Self { rows, kept: (Instant::now(), rows) }
    }
}

/// What the first stage needs to drive the sources.
pub(super) struct Driver<'a> {
    nodes: usize,
    batch: usize,
    patience: Duration,
    /// The time from one checkpoint to the next, if any are taken.
    every: Option<Duration>,
    stop: Option<Arc<AtomicBool>>,
    monitor: Option<Monitor>,
    count: &'a mut Count,
    progress: &'a mut dyn FnMut(Progress),
}

impl<'a> Driver<'a> {
    pub(super) fn new(plan: &Plan, count: &'a mut Count, progress: &'a mut dyn FnMut(Progress)) -> Self {
        let deadlines = plan.nodes.iter().filter_map(|node| node.shape.deadline);
        let patience =
            deadlines.map(|deadline| (deadline / 8).max(Duration::from_millis(1))).fold(PATIENCE, Duration::min);
        let (every, stop) = (plan.checkpoints.as_ref().map(|folder| folder.every), plan.stop.clone());
        Self {
            nodes: plan.nodes.len(),
            batch: super::schedule::batch_rows(plan),
            patience,
            every,
            stop,
            monitor: plan.monitor.clone(),
            count,
            progress,
        }
    }

    fn send_barrier(&self, slots: &mut [Slot], onward: Onward) -> Result<(), Halt> {
        let mut packet = Packet { barrier: Some(Box::new(Barrier::after(self.count.rows))), ..Packet::new(0) };
        process(slots, &mut packet)?;
        onward(packet)
    }

    /// Pulls from the sources in turn until they end or have given `limit` rows.
    pub(super) fn pump(&mut self, slots: &mut [Slot], mut limit: u64, onward: Onward) -> Result<(), Halt> {
        let sources = slots.iter().take_while(|slot| matches!(slot.work, Work::Feed { .. } | Work::Fed)).count();
        let mut ended = false;
        while !std::mem::replace(&mut ended, true) {
            for source in 0..sources {
                if limit == 0 {
                    return Ok(());
                } else if self.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed)) {
                    return Err(Halt::Stopped);
                }
                let Some(mut packet) =
                    slots[source].pull(self.nodes, limit.min(self.batch as u64) as usize, self.patience)?
                else {
                    continue;
                };
                (ended, limit, self.count.rows) =
                    (false, limit - packet.rows as u64, self.count.rows + packet.rows as u64);
                process(&mut slots[sources..], &mut packet)?;
                onward(packet)?;
                let share = if let Work::Feed { feed, .. } = &slots[source].work { feed.progress() } else { None };
                (self.progress)(Progress { rows: self.count.rows, share });
            }
            self.tend(slots, onward)?;
        }
        Ok(())
    }

    /// Between batches: tells the monitor, and takes a checkpoint, if either is due.
    pub(super) fn tend(&mut self, slots: &mut [Slot], onward: Onward) -> Result<(), Halt> {
        if self.monitor.as_ref().is_some_and(|monitor| monitor.beat(None)) {
            let mut packet = Packet { probe: Some(Box::new(Probe::after(self.count.rows))), ..Packet::new(0) };
            process(slots, &mut packet)?;
            onward(packet)?;
        }
        if self.every.is_some_and(|every| self.count.rows > self.count.kept.1 && self.count.kept.0.elapsed() >= every) {
            self.send_barrier(slots, onward)?;
            self.count.kept = (Instant::now(), self.count.rows);
        }
        Ok(())
    }

    /// The last checkpoint comes before the nodes give up what they hold, so that input which has grown goes on as if
    /// it had never ended.
    fn pump_to_the_end(&mut self, slots: &mut [Slot], onward: Onward) -> Result<(), Halt> {
        let outcome = self.pump(slots, u64::MAX, onward);
        if self.every.is_some() && matches!(outcome, Ok(()) | Err(Halt::Stopped | Halt::BadRow(_))) {
            self.send_barrier(slots, onward)?;
        }
        outcome
    }
}

/// Where the last stage's packets go.
pub(super) type Arrival<'a> = &'a mut (dyn FnMut(Packet) -> Result<()> + Send);

/// Runs all stages to the end of the data: the first on this thread, and each other on its own.
pub(super) fn run(
    mut slots: &mut [Slot],
    stages: &[Range<usize>],
    arrive: Arrival,
    mut driver: Driver,
) -> Result<(), Halt> {
    let (nodes, batch) = (driver.nodes, driver.batch);
    let halts = std::thread::scope(|scope| {
        let (mut outlet, mut threads) = (Outlet::Last(arrive), Vec::new());
        for stage in stages[1..].iter().rev() {
            let own = slots.split_off_mut(stage.start..).expect("stages lie within the nodes");
            let (sender, receiver) = bounded(QUEUE);
            let outlet = std::mem::replace(&mut outlet, Outlet::Channel(sender));
            threads.push(scope.spawn(move || {
                outlet.after(|onward| relay(own, &receiver, onward).and_then(|()| drain(own, nodes, batch, onward)))
            }));
        }
        let first = outlet
            .after(|onward| driver.pump_to_the_end(slots, onward).and_then(|()| drain(slots, nodes, batch, onward)));
        let others =
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        // A later stage works on earlier rows, so its failure is the one that a single thread would have met.
        others.chain([first]).collect::<Vec<_>>()
    });
    halts.into_iter().find(|halt| !matches!(halt, Ok(()) | Err(Halt::Abandoned))).unwrap_or(Ok(()))
}

fn relay(slots: &mut [Slot], receiver: &Receiver<Message>, onward: Onward) -> Result<(), Halt> {
    while let Message::Rows(mut packet) = receiver.recv().map_err(|_| Halt::Abandoned)? {
        process(slots, &mut packet)?;
        onward(packet)?;
    }
    Ok(())
}

enum Outlet<'a> {
    Channel(Sender<Message>),
    Last(Arrival<'a>),
}

impl Outlet<'_> {
    fn send(&mut self, mut message: Message) -> Result<(), Halt> {
        if let (Self::Channel(sender), Message::Rows(Packet { probe: Some(probe), .. })) = (&self, &mut message) {
            probe.queues.push(sender.len());
        }
        match (self, message) {
            (Self::Channel(sender), message) => sender.send(message).map_err(|_| Halt::Abandoned)?,
            (Self::Last(arrive), Message::Rows(packet)) => arrive(packet)?,
            (Self::Last(_), Message::End) => {}
        }
        Ok(())
    }

    /// Lets `stage` send its packets, and then announces the end.
    fn after(mut self, stage: impl FnOnce(Onward) -> Result<(), Halt>) -> Result<(), Halt> {
        stage(&mut |packet| self.send(Message::Rows(packet)))?;
        self.send(Message::End)
    }
}
