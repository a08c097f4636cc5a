//! The values of a vector column.

use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

/// Values that belong to someone else, such as a NumPy array.
#[derive(Clone)]
struct Loan {
    owner: Arc<dyn AsRef<[f32]> + Send + Sync>,
    part: Range<usize>,
}

impl std::fmt::Debug for Loan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (*self.owner).as_ref()[self.part.clone()].fmt(formatter)
    }
}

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
    /// In place of `values`. Such a column is only ever read: what keeps rows copies them.
    #[serde(skip)]
    loan: Option<Loan>,
}

impl Vectors {
    /// A vector for each row.
    pub fn new(width: usize, values: Vec<f32>) -> Self {
        Self { width, values, places: None, loan: None }
    }

    /// A vector for each row, read from where they are.
    pub fn borrowed(width: usize, owner: impl AsRef<[f32]> + Send + Sync + 'static) -> Self {
        Self {
            loan: Some(Loan { part: 0..owner.as_ref().len(), owner: Arc::new(owner) }),
            ..Self::new(width, Vec::new())
        }
    }

    pub(super) fn is_borrowed(&self) -> bool {
        self.loan.is_some()
    }

    /// Some rows of a borrowed column, without copying them.
    pub(super) fn view(&self, rows: &Range<usize>) -> Option<Self> {
        let Loan { owner, part } = self.loan.clone()?;
        let part = part.start + rows.start * self.width..part.start + rows.end * self.width;
        Some(Self { loan: Some(Loan { owner, part }), ..Self::new(self.width, Vec::new()) })
    }

    /// The values of the stored vectors.
    #[inline]
    pub fn stored(&self) -> &[f32] {
        self.loan.as_ref().map_or(&self.values, |loan| &(*loan.owner).as_ref()[loan.part.clone()])
    }

    /// One vector for each row, one after the other.
    pub fn into_rows(self) -> Vec<f32> {
        match self.places.is_none() && self.loan.is_none() {
            true => self.values,
            false => (0..self.rows()).map(|row| self.row(row)).collect::<Vec<_>>().concat(),
        }
    }

    /// The vector of one row.
    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        let place = self.places.as_ref().map_or(row, |places| places[row] as usize);
        &self.stored()[place * self.width..][..self.width]
    }

    pub(super) fn rows(&self) -> usize {
        self.places.as_ref().map_or(self.distinct() as usize, Vec::len)
    }

    /// How many vectors are stored.
    pub fn distinct(&self) -> u32 {
        (self.stored().len() / self.width.max(1)) as u32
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
            None => self.values.extend_from_slice(&other.stored()[rows.start * self.width..rows.end * self.width]),
        }
        let added = first..self.distinct();
        self.places.iter_mut().for_each(|places| places.extend(added.clone()));
    }
}
