//! The time that rows spend in a node.

use hdrhistogram::Histogram;
use std::time::{Duration, Instant};

/// Rows are timed so often that reading the clock takes about 1% of the time.
const NANOS_BETWEEN_SAMPLES: f64 = 8000.0;
/// A short run has every row timed.
const ALWAYS_TIMED: u64 = 2000;
/// Of more alarms than this, those that are close together count as one.
const MOST_ALARMS: usize = 256;

/// Records how long single rows take.
///
/// An operator calls [`Meter::row`] after each row. Slow rows are all timed. Of fast rows a random sample is, each on
/// its own, because a reading of the clock can cost more than the row. If an operator works on a whole batch at once
/// and never calls it, each row is charged with the whole call, which is how long that row waited.
pub struct Meter {
    histogram: Histogram<u64>,
    simulated: bool,
    /// Rows until the clock is next read.
    countdown: u64,
    /// The start of the row that is being timed.
    timing: Option<Instant>,
    /// The rows that it stands for.
    weight: u64,
    typical_nanos: f64,
    readings: u64,
    busy: Duration,
    /// What [`Meter::batch`] was told in this call.
    batch_work: u64,
    /// The rows before this call.
    rows: u64,
    alarms: Vec<u64>,
}

impl Meter {
    /// With `simulated`, a row takes one nanosecond for each unit of work, so that the histogram repeats exactly.
    #[doc(hidden)]
    pub fn new(simulated: bool) -> Self {
        let histogram = Histogram::new(2).expect("two significant digits are allowed");
        let (timing, busy) = (Some(Instant::now()), Duration::ZERO);
        Self {
            histogram,
            simulated,
            countdown: 1,
            timing,
            weight: 1,
            typical_nanos: 0.0,
            readings: 0,
            busy,
            batch_work: 0,
            rows: 0,
            alarms: Vec::new(),
        }
    }

    /// Marks the end of a row that took `work` multiply-adds or similar steps.
    #[inline]
    pub fn row(&mut self, work: usize) {
        self.countdown -= 1;
        if self.countdown == 0 {
            self.read_clock(work);
        }
    }

    /// Counts the work of an operator that does not go row by row.
    pub fn batch(&mut self, work: usize) {
        self.batch_work += work as u64;
    }

    /// Notes that drift was found in this row of the batch.
    #[cold]
    pub fn alarm(&mut self, row: usize) {
        let row = self.rows + row as u64;
        self.alarms.push(row);
        if self.alarms.len() > MOST_ALARMS {
            self.alarms.dedup_by_key(|earlier| *earlier * (MOST_ALARMS as u64 / 2) / (row + 1));
        }
    }

    /// The rows at which drift was found.
    #[doc(hidden)]
    pub fn alarms(&self) -> &[u64] {
        &self.alarms
    }

    #[inline(never)]
    fn read_clock(&mut self, work: usize) {
        self.readings += 1;
        self.countdown = 1;
        if self.simulated {
            self.busy += Duration::from_nanos(work as u64);
            return self.record(work as u64, 1);
        }
        let now = Instant::now();
        let Some(start) = self.timing.replace(now) else { return };
        let nanos = (now - start).as_nanos() as u64;
        self.record(nanos, self.weight);
        self.typical_nanos += (nanos as f64 - self.typical_nanos) / self.readings.min(32) as f64;
        if self.readings > ALWAYS_TIMED {
            // An irregular stride cannot fall in step with periodic work, such as attempts to split.
            let jitter = (self.readings.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as f64 / 256.0;
            self.weight = (NANOS_BETWEEN_SAMPLES / self.typical_nanos.max(30.0) * (0.5 + jitter)).max(1.0) as u64;
        }
        if self.weight > 1 {
            (self.countdown, self.timing) = (self.weight - 1, None);
        }
    }

    fn record(&mut self, nanos: u64, rows: u64) {
        self.histogram.record_n(nanos, rows).expect("the histogram grows as needed");
    }

    /// Times one call of a node, which returns its result and how many rows it handled.
    #[doc(hidden)]
    pub fn measure<T>(&mut self, call: impl FnOnce(&mut Self) -> (T, usize)) -> T {
        let (start, before) = (Instant::now(), (self.countdown, self.readings));
        self.timing = self.timing.and(Some(start));
        let (result, rows) = call(self);
        let unreported = before == (self.countdown, self.readings) && rows > 0;
        let work = u64::from(unreported) + std::mem::take(&mut self.batch_work) / rows.max(1) as u64;
        let (elapsed, charged) = if self.simulated { (Duration::from_nanos(work), rows) } else { (start.elapsed(), 1) };
        if unreported {
            self.record(elapsed.as_nanos() as u64, rows as u64);
        }
        (self.busy, self.rows) = (self.busy + elapsed * charged as u32, self.rows + rows as u64);
        result
    }

    /// The nanoseconds that rows took.
    #[doc(hidden)]
    pub fn histogram(&self) -> &Histogram<u64> {
        &self.histogram
    }

    /// The time spent in the node altogether.
    #[doc(hidden)]
    pub fn busy(&self) -> Duration {
        self.busy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_row_in_a_batch_is_not_averaged_away() {
        let mut meter = Meter::new(false);
        meter.measure(|meter| {
            for row in 0..100 {
                if row == 50 {
                    std::thread::sleep(Duration::from_millis(20));
                }
                meter.row(1);
            }
            ((), 100)
        });
        let histogram = meter.histogram();
        assert!(histogram.len() == 100 && histogram.max() >= 20_000_000 && histogram.value_at_quantile(0.5) < 100_000);
    }

    #[test]
    fn samples_stand_for_all_rows() {
        let mut meter = Meter::new(false);
        for _ in 0..100 {
            meter.measure(|meter| ((0..1000).for_each(|_| meter.row(1)), 1000));
        }
        assert!((99_500..=100_000).contains(&meter.histogram().len()));
    }
}
