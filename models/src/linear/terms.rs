//! From a row's features to the terms of a linear model.

use super::Scratch;
use super::vectors::WIDE;
use crate::example::{Features, NO_SYMBOL};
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

    /// Whether the shorter of the two has the other's first terms.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.places.iter().zip(&other.places).all(|(own, other)| own == other)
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
