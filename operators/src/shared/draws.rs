//! What the generating sources share: a count of rows, and their randomness.

use crate::Context;
use resflow_models::random::Random;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Draws {
    random: Random,
    done: u64,
    rows: u64,
}

impl Draws {
    pub(crate) fn new(context: &Context, rows: u64) -> Self {
        Self { random: Random::new(context.seed), done: 0, rows }
    }

    /// Calls `draw` with the number of each of the next rows. Returns how many there were, or `None` at the end.
    #[inline]
    pub(crate) fn take(&mut self, limit: usize, mut draw: impl FnMut(u64, &mut Random)) -> Option<usize> {
        let count = (self.rows - self.done).min(limit as u64);
        (self.done..self.done + count).for_each(|row| draw(row, &mut self.random));
        self.done += count;
        (count > 0).then_some(count as usize)
    }

    pub(crate) fn progress(&self) -> Option<f64> {
        Some(self.done as f64 / self.rows.max(1) as f64)
    }
}
