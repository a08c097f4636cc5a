//! The time from source to sink.

use super::stage::Packet;
use hdrhistogram::Histogram;
use std::collections::VecDeque;
use std::time::Instant;

/// A row is born when its source starts on its batch, and done when the last node is done with it.
pub(super) struct Transit {
    pub(super) histogram: Histogram<u64>,
    /// The rows that some node still holds back, oldest first.
    under_way: VecDeque<(Instant, usize)>,
    rows: usize,
    simulated: bool,
}

impl Transit {
    pub(super) fn new(simulated: bool) -> Self {
        Self {
            histogram: Histogram::new(2).expect("two significant digits are allowed"),
            under_way: VecDeque::new(),
            rows: 0,
            simulated,
        }
    }

    pub(super) fn arrive(&mut self, packet: &Packet) {
        if packet.rows > 0 {
            self.under_way.push_back((packet.born, packet.rows));
            self.rows += packet.rows;
        }
        let now = Instant::now();
        while let (Some((born, rows)), done @ 1..) = (self.under_way.front_mut(), self.rows.saturating_sub(packet.held))
        {
            let (done, spent) = (done.min(*rows), if self.simulated { packet.busy } else { now - *born });
            self.histogram.record_n(spent.as_nanos() as u64, done as u64).expect("the histogram grows as needed");
            (self.rows, *rows) = (self.rows - done, *rows - done);
            if *rows == 0 {
                self.under_way.pop_front();
            }
        }
    }
}
