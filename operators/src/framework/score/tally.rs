//! The sums behind the measures.

use super::Metrics;
use serde::{Deserialize, Serialize};

/// How one guesser has done.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    count: u64,
    errors: u64,
    absolute: f64,
    squared: f64,
    /// The absolute error of the wrong guesses alone.
    loss: f64,
    /// For classes: how often each true class was taken for each class.
    confusion: Option<Vec<Vec<u64>>>,
    /// For classes: how often each was the label.
    labels: Vec<u64>,
}

/// A label, and the guesses of the prediction, of the last label, and of the mean or majority. Classes are numbered.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Outcome(pub(super) f64, pub(super) [f64; 3]);

#[inline]
pub(super) fn add(tallies: &mut [Tally; 3], Outcome(label, guesses): Outcome, tolerance: f64) {
    for (tally, guess) in tallies.iter_mut().zip(guesses) {
        tally.add(label, guess, tolerance);
    }
}

#[inline]
fn grown<T: Default + Clone>(list: &mut Vec<T>, index: f64) -> &mut T {
    if list.len() <= index as usize {
        list.resize(index as usize + 1, T::default());
    }
    &mut list[index as usize]
}

impl Tally {
    pub(super) fn new(classes: bool) -> Self {
        Self { confusion: classes.then(Vec::new), ..Self::default() }
    }

    #[inline]
    fn add(&mut self, label: f64, guess: f64, tolerance: f64) {
        self.count += 1;
        if let Some(confusion) = &mut self.confusion {
            self.errors += u64::from(guess != label);
            *grown(&mut self.labels, label) += 1;
            if !guess.is_nan() {
                *grown(grown(confusion, label), guess) += 1;
            }
        } else {
            let error = (guess - label).abs();
            self.errors += u64::from(error >= tolerance);
            self.absolute += error;
            self.squared += error * error;
            self.loss += error * f64::from(u8::from(error >= tolerance));
        }
    }

    /// For each of `classes` true classes, how often it was taken for each.
    pub(super) fn confusion(&self, classes: usize) -> Option<Vec<Vec<u64>>> {
        let mut counts = self.confusion.clone()?;
        counts.resize(classes, Vec::new());
        counts.iter_mut().for_each(|row| row.resize(classes, 0));
        Some(counts)
    }

    pub(super) fn count(&self) -> u64 {
        self.count
    }

    /// The wrong guesses, and their absolute error.
    pub(super) fn errors_and_loss(&self) -> [f64; 2] {
        [self.errors as f64, self.loss]
    }

    /// The sum behind the learning curve: of absolute errors, or of wrong classes.
    pub(super) fn total_error(&self) -> f64 {
        if self.confusion.is_some() { self.errors as f64 } else { self.absolute }
    }

    /// Measures that are undefined on these rows are left out. `last` is the baseline for `kappa_temporal`.
    pub(super) fn metrics(&self, last: Option<&Self>) -> Metrics {
        let (count, errors) = (self.count as f64, self.errors as f64);
        let accuracy = 1.0 - errors / count;
        let metrics = match &self.confusion {
            None => {
                let (mae, rmse) = (self.absolute / count, (self.squared / count).sqrt());
                vec![("mae", mae), ("rmse", rmse), ("accuracy", accuracy), ("errors", errors), ("loss", self.loss)]
            }
            Some(confusion) => {
                let cell = |row: &Vec<u64>, class: usize| row.get(class).map_or(0.0, |&count| count as f64);
                let (mut chance, mut f1, mut present) = (0.0, 0.0, 0.0);
                for class in 0..confusion.iter().map(Vec::len).fold(self.labels.len(), usize::max) {
                    let labelled = cell(&self.labels, class);
                    let guessed: f64 = confusion.iter().map(|row| cell(row, class)).sum();
                    if labelled + guessed > 0.0 {
                        f1 += 2.0 * confusion.get(class).map_or(0.0, |row| cell(row, class)) / (labelled + guessed);
                        chance += labelled * guessed / (count * count);
                        present += 1.0;
                    }
                }
                let kappa = if (accuracy - chance).abs() < 1e-12 { 0.0 } else { accuracy - chance } / (1.0 - chance);
                let temporal = last.map_or(f64::NAN, |last| 1.0 - errors / last.errors as f64);
                let f1 = f1 / present;
                vec![
                    ("accuracy", accuracy),
                    ("macro_f1", f1),
                    ("kappa", kappa),
                    ("kappa_temporal", temporal),
                    ("errors", errors),
                ]
            }
        };
        let defined = metrics.into_iter().filter(|metric| metric.1.is_finite() && self.count > 0);
        defined.map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
