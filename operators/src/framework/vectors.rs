//! The values of a vector column.

use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Vectors of one length. NaN is missing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vectors {
    /// The length of each; at least 1.
    pub width: usize,
    /// One vector after the other: one for each row, unless rows share them. Append a row's values here, or else use
    /// only [`Vectors::add_distinct`] and [`Vectors::push_shared`].
    pub values: Vec<f32>,
    /// Where rows share vectors, the one of each row.
    places: Option<Vec<u32>>,
}

impl Vectors {
    /// A vector for each row.
    pub fn new(width: usize, values: Vec<f32>) -> Self {
        Self { width, values, places: None }
    }

    /// The vector of one row.
    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        let place = self.places.as_ref().map_or(row, |places| places[row] as usize);
        &self.values[place * self.width..][..self.width]
    }

    pub(super) fn rows(&self) -> usize {
        self.places.as_ref().map_or(self.distinct() as usize, Vec::len)
    }

    /// How many vectors are stored.
    pub fn distinct(&self) -> u32 {
        (self.values.len() / self.width.max(1)) as u32
    }

    fn places(&mut self) -> &mut Vec<u32> {
        let own = 0..self.distinct();
        self.places.get_or_insert_with(|| own.collect())
    }

    /// Stores vectors that belong to no row yet. They are numbered on from [`Vectors::distinct`].
    pub fn add_distinct(&mut self, values: Vec<f32>) {
        self.places();
        if self.values.is_empty() { self.values = values } else { self.values.extend(values) }
    }

    /// Appends a row that has the stored vector of this number, or a missing one.
    pub fn push_shared(&mut self, place: Option<u32>) {
        let next = self.distinct();
        self.places().push(place.unwrap_or(next));
        if place.is_none() {
            self.values.resize(self.values.len() + self.width, f32::NAN);
        }
    }

    pub(super) fn push_missing(&mut self, count: usize) {
        match self.places {
            Some(_) => (0..count).for_each(|_| self.push_shared(None)),
            None => self.values.resize(self.values.len() + count * self.width, f32::NAN),
        }
    }

    pub(super) fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        let first = self.distinct();
        match &other.places {
            Some(places) if rows.len() >= other.distinct() as usize => {
                self.places().extend(places[rows].iter().map(|place| first + place));
                self.values.extend_from_slice(&other.values);
                return;
            }
            Some(_) => rows.for_each(|row| self.values.extend_from_slice(other.row(row))),
            None => self.values.extend_from_slice(&other.values[rows.start * self.width..rows.end * self.width]),
        }
        let added = first..self.distinct();
        self.places.iter_mut().for_each(|places| places.extend(added.clone()));
    }
}
