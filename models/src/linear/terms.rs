//! From a row's features to the terms of a linear model.

use super::Scratch;
use super::vectors::WIDE;
use crate::example::{Features, NO_SYMBOL};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

/// One row for a linear model.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// Its values and symbols.
    pub features: Features<'a>,
    /// The first of its values, in full precision.
    pub numbers: &'a [f64],
    /// Tells it from every other row.
    pub number: u64,
}

/// How the numbers of a model that has seen other rows become a model's own.
#[derive(Default)]
pub struct Renaming {
    /// What to add to each of the first values, which were measured from another origin.
    pub shifts: Vec<f64>,
    /// How many values a row has, with the padding.
    pub values: u32,
    /// The own id for each symbol id.
    pub symbols: Vec<u32>,
    /// For each target, the own number of each class.
    pub classes: Vec<Vec<usize>>,
}

/// A value this many times larger than any before, and than 1, is taken for a fault unless it persists.
const WILD: f64 = 1e6;

/// Values and one-hot symbols become terms in the order in which they first differ from zero. So a model grows with
/// the symbols that it meets, and a column that is always zero costs nothing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Terms {
    /// For each term, its place among the values and then the symbol ids.
    places: Vec<u32>,
    /// How many of the first terms are in their own place.
    in_order: usize,
    /// The places that are no term yet, of the first `known`.
    dormant: Vec<u32>,
    known: u32,
    /// What stands in for a missing value.
    means: Vec<f64>,
    limits: Vec<f64>,
    rows: f64,
}

impl Terms {
    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    pub(super) fn placed(&self, weights: &[f64]) -> Vec<(usize, f64)> {
        self.places.iter().zip(weights).map(|(&place, &weight)| (place as usize, weight)).collect()
    }

    /// Each term's part, where the parts after the first begin at `starts`.
    pub(super) fn parts(&self, starts: &[usize]) -> Vec<usize> {
        self.places.iter().map(|&place| starts.partition_point(|&start| start <= place as usize)).collect()
    }

    /// Adds the terms of another model, and those that its shifts make differ from zero. Returns the own term for each of
    /// the other's.
    pub(super) fn merge(&mut self, other: &Self, renaming: &Renaming) -> Vec<usize> {
        let own_place = |place: u32| {
            place.checked_sub(renaming.values).map_or(place, |id| renaming.values + renaming.symbols[id as usize])
        };
        let (mut places, rows) =
            (IndexSet::<u32>::from_iter(self.places.iter().copied()), (self.rows + other.rows).max(1.0));
        let terms: Vec<_> = other.places.iter().map(|&place| places.insert_full(own_place(place)).0).collect();
        places.extend(renaming.shifts.iter().zip(0..).filter(|pair| *pair.0 != 0.0).map(|pair| pair.1));
        self.known = places.iter().map(|place| place + 1).fold(self.known, u32::max);
        self.dormant = (0..self.known).filter(|place| !places.contains(place)).collect();
        self.places = places.into_iter().collect();
        self.in_order = self.places.iter().zip(0..).take_while(|(place, term)| **place == *term).count();
        self.means.resize(self.places.len(), 0.0);
        self.limits.resize(self.places.len(), WILD);
        let mut means = self.shifts(renaming);
        for (&term, (mean, limit)) in terms.iter().zip(other.means.iter().zip(&other.limits)) {
            means[term] += mean;
            self.limits[term] = self.limits[term].max(*limit).max(WILD * means[term].abs());
        }
        self.means.iter_mut().zip(means).for_each(|(own, its)| *own += (its - *own) * other.rows / rows);
        self.rows += other.rows;
        terms
    }

    /// What to add to each term of another model's rows.
    pub(super) fn shifts(&self, renaming: &Renaming) -> Vec<f64> {
        self.places.iter().map(|&place| renaming.shifts.get(place as usize).copied().unwrap_or(0.0)).collect()
    }

    /// Puts the row's terms in `scratch.terms`, padded with zeros.
    pub(super) fn fill(&self, inputs: Inputs, scratch: &mut Scratch) {
        self.spread(inputs, &mut scratch.raw);
        self.gather(scratch);
        vectorized!(_ => {
            for ((term, mean), limit) in scratch.terms.iter_mut().zip(&self.means).zip(&self.limits) {
                *term = if term.abs() <= *limit { *term } else { *mean };
            }
        });
    }

    /// As [`Terms::fill`], for a row that is about to be learned.
    pub(super) fn learn(&mut self, inputs: Inputs, scratch: &mut Scratch) {
        self.spread(inputs, &mut scratch.raw);
        self.dormant.extend(self.known..scratch.raw.len() as u32);
        self.known = scratch.raw.len() as u32;
        let woken = self.dormant.extract_if(.., |place| scratch.raw[*place as usize].abs() > 0.0);
        self.places.extend(woken);
        self.in_order += self
            .places
            .iter()
            .enumerate()
            .skip(self.in_order)
            .take_while(|(term, place)| *term == **place as usize)
            .count();
        for &place in &self.places[self.means.len()..] {
            self.limits.push(WILD * scratch.raw[place as usize].abs().max(1.0));
        }
        self.means.resize(self.places.len(), 0.0);
        self.gather(scratch);
        self.rows += 1.0;
        let share = 1.0 / self.rows;
        vectorized!(_ => {
            for ((term, mean), limit) in scratch.terms.iter_mut().zip(&mut self.means).zip(&mut self.limits) {
                let size = term.abs();
                *term = if size <= *limit { *term } else { *mean };
                *mean += share * (*term - *mean);
                let raised = if size > *limit { 1e3 * *limit } else { WILD * size };
                *limit = if raised > *limit { raised } else { *limit };
            }
        });
    }

    fn spread(&self, Inputs { features, numbers, .. }: Inputs, raw: &mut Vec<f64>) {
        raw.clear();
        raw.extend_from_slice(numbers);
        vectorized!(_ => raw.extend(features.values[numbers.len()..].iter().map(|&value| f64::from(value))));
        raw.resize(raw.len().max(self.known as usize), 0.0);
        for &symbol in features.symbols.iter().filter(|&&symbol| symbol != NO_SYMBOL) {
            let place = features.values.len() + symbol as usize;
            raw.resize(raw.len().max(place + 1), 0.0);
            raw[place] = 1.0;
        }
    }

    fn gather(&self, Scratch { raw, terms, .. }: &mut Scratch) {
        terms.clear();
        terms.extend_from_slice(&raw[..self.in_order]);
        terms.extend(self.places[self.in_order..].iter().map(|&place| raw[place as usize]));
        terms.resize(self.len().next_multiple_of(WIDE), 0.0);
    }
}
