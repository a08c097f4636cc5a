//! The latest rows of a leaf.

use super::{LeafModel, Settings};
use crate::example::Features;
use crate::simd::*;
use serde::{Deserialize, Serialize};

/// A ring of rows. They are counted by age: row 0 is the newest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Kept {
    values: Vec<f32>,
    symbols: Vec<u32>,
    labels: Vec<f64>,
    newest: usize,
    latest_label: f64,
    /// How many of the latest rows have that label.
    streak: usize,
}

impl Kept {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.labels.len()
    }

    /// Whether all rows have the same label.
    #[inline]
    pub(super) fn is_pure(&self) -> bool {
        self.streak >= self.len()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, settings: &Settings, features: Features, label: f64) {
        self.streak = if self.latest_label == label { self.streak + 1 } else { 1 };
        self.latest_label = label;
        let Settings { width, symbols, .. } = *settings;
        // Mixed labels are worth remembering for longer: they are all that the nearest row has to go on.
        let room =
            settings.kept_rows() * if settings.leaf == LeafModel::Nearest && self.streak <= self.len() { 8 } else { 1 };
        if self.len() < room {
            self.make_room(settings, room);
            self.values.extend_from_slice(features.values);
            self.symbols.extend_from_slice(features.symbols);
            self.labels.push(label);
        } else {
            self.newest = if self.newest + 1 == self.len() { 0 } else { self.newest + 1 };
            self.values[self.newest * width..][..width].copy_from_slice(features.values);
            self.symbols[self.newest * symbols..][..symbols].copy_from_slice(features.symbols);
            self.labels[self.newest] = label;
        }
    }

    /// Prepares for the newest row to go at the end.
    fn make_room(&mut self, settings: &Settings, room: usize) {
        if let oldest @ 1.. = (self.newest + 1) % self.len().max(1) {
            self.values.rotate_left(oldest * settings.width);
            self.symbols.rotate_left(oldest * settings.symbols);
            self.labels.rotate_left(oldest);
        }
        self.newest = self.len();
        if self.values.len() == self.values.capacity() {
            // Doubling could use twice the budget.
            self.values.reserve_exact(settings.width * (self.len() / 4).max(8).min(room - self.len()));
        }
    }

    #[inline(always)]
    pub(super) fn row(&self, settings: &Settings, age: usize) -> (Features<'_>, f64) {
        let slot = if age <= self.newest { self.newest - age } else { self.newest + self.len() - age };
        let values = &self.values[slot * settings.width..][..settings.width];
        let symbols = &self.symbols[slot * settings.symbols..][..settings.symbols];
        (Features { values, symbols }, self.labels[slot])
    }

    /// From the newest to the oldest.
    #[inline(always)]
    pub(super) fn rows(&self, settings: &Settings) -> impl DoubleEndedIterator<Item = (Features<'_>, f64)> {
        (0..self.len()).map(move |age| self.row(settings, age))
    }

    /// The label of the row nearest to `query`, the newest among equals, and the work done.
    #[inline(always)]
    pub(super) fn nearest<S: Simd>(&self, simd: S, settings: &Settings, query: Features) -> Option<(f64, usize)> {
        /// Most rows are far away, which shows after a part of their features.
        const STRETCH: usize = 8 * LANES;
        let (mut best, mut work) = ((f32::INFINITY, *self.labels.get(self.newest)?), 0);
        if self.is_pure() {
            return Some((best.1, 0));
        }
        for age in 0..self.len() {
            let (row, label) = self.row(settings, age);
            let mut distance = row.symbols.iter().zip(query.symbols).filter(|(a, b)| a != b).count() as f32;
            for (a, b) in row.values.chunks(STRETCH).zip(query.values.chunks(STRETCH)) {
                if distance >= best.0 {
                    break;
                }
                let mut squares = splat(simd, 0.0);
                for (a, b) in lanes(a).iter().zip(lanes(b)) {
                    let difference = load(simd, a) - load(simd, b);
                    let difference = difference.is_nan().select(splat(simd, 0.0), difference);
                    squares = difference.mul_add_precise(difference, squares);
                }
                distance += squares.reduce_sum();
                work += a.len();
            }
            if distance < best.0 {
                best = (distance, label);
            }
        }
        Some((best.1, work))
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        4 * (self.values.len() + self.symbols.len()) + 8 * self.labels.len()
    }
}
