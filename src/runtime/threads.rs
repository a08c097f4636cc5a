//! A chain of stages on threads, joined by bounded channels.

use super::latency::Transit;
use super::stage::{Halt, Onward, Packet, Slot, Work, drain, process};
use crate::{Plan, Progress, Result};
use crossbeam_channel::{Receiver, Sender, bounded};
use std::ops::Range;
use std::time::Duration;

/// Enough to even out slow batches. A full queue stops the stage before it, and so in the end the source.
const QUEUE: usize = 4;
/// While live input is silent, an empty packet goes down the chain at least this often. It finds out if a stage has
/// failed, and lets the nodes keep their deadlines.
const PATIENCE: Duration = Duration::from_millis(100);

enum Message {
    Rows(Packet),
    /// The end of the data. A channel that closes without it means a failure, and nothing is flushed.
    End,
}

/// What the first stage needs to drive the sources.
pub(super) struct Driver<'a> {
    nodes: usize,
    batch: usize,
    patience: Duration,
    rows: &'a mut u64,
    progress: &'a mut dyn FnMut(Progress),
}

impl<'a> Driver<'a> {
    pub(super) fn new(plan: &Plan, rows: &'a mut u64, progress: &'a mut dyn FnMut(Progress)) -> Self {
        let deadlines = plan.nodes.iter().filter_map(|node| node.shape.deadline);
        let patience =
            deadlines.map(|deadline| (deadline / 8).max(Duration::from_millis(1))).fold(PATIENCE, Duration::min);
        Self { nodes: plan.nodes.len(), batch: super::schedule::batch_rows(plan), patience, rows, progress }
    }

    /// Pulls from the sources in turn until they end or have given `limit` rows. Returns whether they have ended.
    pub(super) fn pump(&mut self, slots: &mut [Slot], mut limit: u64, onward: Onward) -> Result<bool, Halt> {
        let sources = slots.iter().take_while(|slot| matches!(slot.work, Work::Feed { .. } | Work::Fed)).count();
        loop {
            let mut ended = true;
            for source in 0..sources {
                if limit == 0 {
                    return Ok(false);
                }
                let Some(mut packet) =
                    slots[source].pull(self.nodes, limit.min(self.batch as u64) as usize, self.patience)?
                else {
                    continue;
                };
                (ended, limit, *self.rows) = (false, limit - packet.rows as u64, *self.rows + packet.rows as u64);
                process(&mut slots[sources..], &mut packet)?;
                onward(packet)?;
                let share = if let Work::Feed { feed, .. } = &slots[source].work { feed.progress() } else { None };
                (self.progress)(Progress { rows: *self.rows, share });
            }
            if ended {
                return Ok(true);
            }
        }
    }
}

/// Runs all stages to the end of the data: the first on this thread, and each other on its own.
pub(super) fn run(
    mut slots: &mut [Slot],
    stages: &[Range<usize>],
    transit: &mut Transit,
    mut driver: Driver,
) -> Result<()> {
    let (nodes, batch) = (driver.nodes, driver.batch);
    let halts = std::thread::scope(|scope| {
        let (mut outlet, mut threads) = (Outlet::Last(transit), Vec::new());
        for stage in stages[1..].iter().rev() {
            let own = slots.split_off_mut(stage.start..).expect("stages lie within the nodes");
            let (sender, receiver) = bounded(QUEUE);
            let outlet = std::mem::replace(&mut outlet, Outlet::Channel(sender));
            threads.push(scope.spawn(move || {
                outlet.after(|onward| relay(own, &receiver, onward).and_then(|()| drain(own, nodes, batch, onward)))
            }));
        }
        let first = outlet
            .after(|onward| driver.pump(slots, u64::MAX, onward).and_then(|_| drain(slots, nodes, batch, onward)));
        let others =
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        // A later stage works on earlier rows, so its failure is the one that a single thread would have met.
        others.chain([first]).collect::<Vec<_>>()
    });
    halts
        .into_iter()
        .find_map(|halt| if let Err(Halt::Failed(error)) = halt { Some(Err(error)) } else { None })
        .unwrap_or(Ok(()))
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
    Last(&'a mut Transit),
}

impl Outlet<'_> {
    fn send(&mut self, message: Message) -> Result<(), Halt> {
        match (self, message) {
            (Self::Channel(sender), message) => sender.send(message).map_err(|_| Halt::Abandoned)?,
            (Self::Last(transit), Message::Rows(packet)) => transit.arrive(&packet),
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
