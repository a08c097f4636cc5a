//! Stages: nodes that run one after the other on one thread.

use super::checkpoint::Barrier;
use super::join::Join;
use super::probe::Probe;
use crate::pipeline::PlannedNode;
use crate::{Error, ErrorKind, Result};
use resflow_operators::{self as operators, Batch, Built, Column, Feed, Meter, Node, Place, Stateful};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

/// All that the nodes so far have made of one batch from a source, or of rows that a node gave up at the end.
pub(super) struct Packet {
    /// For each node.
    pub(super) yielded: Vec<Batch>,
    /// The new rows from the source.
    pub(super) rows: usize,
    pub(super) born: Instant,
    /// The most rows that any node holds back.
    pub(super) held: usize,
    /// The time that nodes spent on it.
    pub(super) busy: Duration,
    /// Whether the caller waits for an answer, so that all deadlines have come.
    pub(super) due: bool,
    /// A packet with a barrier or a probe has no rows.
    pub(super) barrier: Option<Box<Barrier>>,
    pub(super) probe: Option<Box<Probe>>,
}

impl Packet {
    pub(super) fn new(nodes: usize) -> Self {
        Self {
            yielded: vec![Batch::default(); nodes],
            rows: 0,
            born: Instant::now(),
            held: 0,
            busy: Duration::ZERO,
            due: false,
            barrier: None,
            probe: None,
        }
    }
}

/// Why a stage stops before the end of the data.
pub(super) enum Halt {
    Failed(Error),
    /// A source stands before a row that it cannot read. All nodes have had the same rows.
    BadRow(Error),
    /// The caller has asked for a stop. All nodes have had the same rows.
    Stopped,
    /// Another stage has failed, and will say why.
    Abandoned,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Where a stage's packets go.
pub(super) type Onward<'a> = &'a mut dyn FnMut(Packet) -> Result<(), Halt>;

pub(super) enum Work {
    Feed {
        feed: Box<dyn Feed>,
        ended: bool,
    },
    Node(Box<dyn Node>),
    /// The caller provides its rows.
    Fed,
    /// The caller takes its rows.
    Collector(Vec<Column>),
}

impl From<Built> for Work {
    fn from(built: Built) -> Self {
        match built {
            Built::Feed(feed) => Self::Feed { feed, ended: false },
            Built::Node(node) => Self::Node(node),
        }
    }
}

/// A node with what the runtime keeps for it.
pub(super) struct Slot {
    pub(super) index: usize,
    pub(super) name: String,
    pub(super) work: Work,
    pub(super) join: Join,
    pub(super) meter: Meter,
    /// The rows that it has taken and not yet yielded; `None` if it starts a stream of its own.
    pub(super) held: Option<usize>,
    /// On live input, how long it may hold a row.
    pub(super) deadline: Option<Duration>,
    /// When the oldest row that it holds was born.
    oldest: Option<Instant>,
}

/// A node's error in mid-run.
pub(super) fn fault(name: &str, error: operators::Error) -> Error {
    let kind = if error.place == Place::ClosedPipe { ErrorKind::ClosedPipe } else { ErrorKind::Fault };
    Error::new(kind, format!("node `{name}`: {}", error.message), error.help)
}

/// Turns a panic into an error, so that it ends the run as any fault does.
pub(super) fn guarded<T>(call: impl FnOnce() -> operators::Result<T>) -> operators::Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(operators::Error::new(format!("it panicked: {}", message.unwrap_or("with no message"))))
    })
}

impl Slot {
    pub(super) fn new(index: usize, node: &PlannedNode, work: Work, simulated: bool) -> Self {
        let (join, meter) = (Join::new(&node.inputs), Meter::new(simulated));
        let (held, deadline) =
            ((!node.shape.new_stream).then_some(0), node.shape.deadline.filter(|_| node.context.live));
        Self { index, name: node.name.clone(), work, join, meter, held, deadline, oldest: None }
    }

    pub(super) fn stateful(&mut self) -> Option<&mut dyn Stateful> {
        match &mut self.work {
            Work::Feed { feed, .. } => Some(&mut **feed),
            Work::Node(node) => Some(&mut **node),
            Work::Fed | Work::Collector(_) => None,
        }
    }

    /// Puts the rows that `call` yields in the packet. `taken` is how many the node was given.
    fn run(
        &mut self,
        packet: &mut Packet,
        taken: usize,
        call: impl FnOnce(&mut Work, &mut Meter) -> operators::Result<Batch>,
    ) -> Result<()> {
        let before = self.meter.busy();
        let batch = self.meter.measure(|meter| {
            let batch = guarded(|| call(&mut self.work, meter));
            let rows = batch.as_ref().map_or(0, |batch| batch.rows.max(taken));
            (batch, rows)
        });
        packet.yielded[self.index] = batch.map_err(|error| fault(&self.name, error))?;
        packet.busy += self.meter.busy() - before;
        self.held = self.held.map(|held| (held + taken).saturating_sub(packet.yielded[self.index].rows));
        Ok(())
    }

    fn give_up(&mut self, packet: &mut Packet, limit: usize) -> Result<()> {
        self.run(
            packet,
            0,
            |work, meter| if let Work::Node(node) = work { node.finish(limit, meter) } else { Ok(Batch::default()) },
        )
    }

    /// Has the node yield what it holds, if the oldest of those rows has waited long enough.
    fn keep_deadline(&mut self, deadline: Duration, packet: &mut Packet) -> Result<()> {
        if self.held == Some(0) || packet.yielded[self.index].rows > 0 {
            self.oldest = None;
        }
        if self.held > Some(0) && (packet.due || self.oldest.get_or_insert(packet.born).elapsed() >= deadline) {
            let mut rows = std::mem::take(&mut packet.yielded[self.index]);
            self.give_up(packet, usize::MAX)?;
            rows.append(std::mem::take(&mut packet.yielded[self.index]));
            (packet.yielded[self.index], self.oldest) = (rows, None);
        }
        Ok(())
    }

    /// The next packet of a source, which is empty if nothing came within `patience`; `None` at its end.
    pub(super) fn pull(&mut self, nodes: usize, limit: usize, patience: Duration) -> Result<Option<Packet>, Halt> {
        let Work::Feed { feed, ended: false } = &mut self.work else { return Ok(None) };
        let ready = guarded(|| feed.wait(patience)).map_err(|error| fault(&self.name, error))?;
        let (mut packet, mut is_clean) = (Packet::new(nodes), false);
        if ready {
            self.run(&mut packet, 0, |work, meter| {
                let Work::Feed { feed, ended } = work else { return Ok(Batch::default()) };
                let batch = feed.pull(limit, meter).inspect_err(|error| is_clean = error.place == Place::NextRow)?;
                *ended = batch.is_none();
                Ok(batch.unwrap_or_default())
            })
            .map_err(|error| if is_clean { Halt::BadRow(error) } else { Halt::Failed(error) })?;
        }
        packet.rows = packet.yielded[self.index].rows;
        Ok(Some(packet))
    }
}

/// Passes a packet through the nodes of a stage.
pub(super) fn process(slots: &mut [Slot], packet: &mut Packet) -> Result<()> {
    if let Some(barrier) = &mut packet.barrier {
        return barrier.pass(slots);
    } else if let Some(probe) = &mut packet.probe {
        probe.pass(slots);
        return Ok(());
    }
    for slot in slots {
        if let Some(input) = slot.join.next(&packet.yielded) {
            slot.run(packet, input.rows, |work, meter| match work {
                Work::Node(node) => node.step(&input, meter),
                Work::Collector(columns) => {
                    columns.iter_mut().zip(&input.columns).for_each(|(all, new)| all.extend_from(new, 0..input.rows));
                    Ok(Batch { rows: input.rows, columns: Vec::new() })
                }
                Work::Feed { .. } | Work::Fed => Ok(Batch::default()),
            })?;
        }
        slot.deadline.map_or(Ok(()), |deadline| slot.keep_deadline(deadline, packet))?;
        packet.held = packet.held.max(slot.held.unwrap_or(0));
    }
    Ok(())
}

/// At the end of the data, lets each node in turn give up what it holds, a batch at a time.
pub(super) fn drain(slots: &mut [Slot], nodes: usize, limit: usize, onward: Onward) -> Result<(), Halt> {
    for position in 0..slots.len() {
        let (slot, later) = slots[position..].split_first_mut().expect("the position is in range");
        loop {
            let mut packet = Packet::new(nodes);
            slot.give_up(&mut packet, limit)?;
            if packet.yielded[slot.index].rows == 0 {
                break;
            }
            packet.held = slot.held.unwrap_or(0);
            process(later, &mut packet)?;
            onward(packet)?;
        }
        if let Some(held @ 1..) = slot.held {
            return Err(
                fault(&slot.name, operators::Error::new(format!("it yielded {held} rows fewer than it took"))).into()
            );
        }
    }
    Ok(())
}
