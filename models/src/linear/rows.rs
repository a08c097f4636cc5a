//! Training rows that are not yet summed up. Equal ones are kept once, with a weight.

use crate::moments::Moments;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Rows {
    /// By a 128-bit hash of the terms.
    distinct: IndexMap<[u64; 2], Span, foldhash::fast::RandomState>,
    terms: Vec<f64>,
    /// For each output, what was wanted of it in each distinct row. A late class starts with zeros.
    wanted: Vec<Vec<Moments>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Span {
    terms: std::ops::Range<usize>,
    weight: f64,
}

impl Rows {
    pub(super) fn len(&self) -> usize {
        self.distinct.len()
    }

    pub(super) fn clear(&mut self) {
        self.distinct.clear();
        self.terms.clear();
        self.wanted.iter_mut().for_each(Vec::clear);
    }

    pub(super) fn add_output(&mut self) {
        self.wanted.push(self.weights().map(Moments::of_zeros).collect());
    }

    pub(super) fn keep_outputs(&mut self, kept: &[usize]) {
        self.wanted = kept.iter().map(|&output| self.wanted[output].clone()).collect();
    }

    pub(super) fn add(&mut self, terms: &[f64], wanted: impl Iterator<Item = f64>) {
        let row = self.weigh(terms, 1.0);
        self.wanted.iter_mut().zip(wanted).for_each(|(output, wanted)| output[row].add(wanted));
    }

    /// Takes in another's rows, as [`Scatter::merge`](super::primal::Scatter::merge) takes in sums.
    pub(super) fn merge(&mut self, other: &Self, places: &[usize], shifts: &[f64], outputs: &[Option<usize>]) {
        let sources: Vec<_> =
            (0..self.wanted.len()).map(|own| outputs.iter().position(|&its| its == Some(own))).collect();
        for (its, weight) in other.weights().enumerate() {
            let mut terms = shifts.to_vec();
            places.iter().zip(other.terms(its)).for_each(|(&place, term)| terms[place] += term);
            let row = self.weigh(&terms, weight);
            for (output, source) in self.wanted.iter_mut().zip(&sources) {
                output[row].merge(source.map_or(Moments::of_zeros(weight), |source| other.wanted[source][its]));
            }
        }
    }

    /// Adds to the weight of the row with these terms, which may be new, and returns that row.
    fn weigh(&mut self, terms: &[f64], weight: f64) -> usize {
        // Terms are added over time, so trailing zeros must not make a row look new.
        let terms = &terms[..terms.iter().rposition(|&term| term != 0.0).map_or(0, |last| last + 1)];
        let hash = xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(terms));
        let entry = self.distinct.entry([hash as u64, (hash >> 64) as u64]);
        let row = entry.index();
        let span = entry.or_insert_with(|| {
            self.terms.extend_from_slice(terms);
            self.wanted.iter_mut().for_each(|output| output.push(Moments::default()));
            Span { terms: self.terms.len() - terms.len()..self.terms.len(), weight: 0.0 }
        });
        span.weight += weight;
        row
    }

    /// Terms beyond the end are zero.
    pub(super) fn terms(&self, row: usize) -> &[f64] {
        &self.terms[self.distinct[row].terms.clone()]
    }

    pub(super) fn weights(&self) -> impl Iterator<Item = f64> {
        self.distinct.values().map(|span| span.weight)
    }

    /// By output, and then by row.
    pub(super) fn wanted(&self) -> &[Vec<Moments>] {
        &self.wanted
    }

    /// The mean of each of `terms` terms, and then of each output.
    pub(super) fn means(&self, terms: usize) -> Vec<f64> {
        let (mut means, total) = (vec![0.0; terms], self.weights().sum::<f64>());
        vectorized!(_ => {
            for (row, weight) in self.weights().enumerate() {
                means.iter_mut().zip(self.terms(row)).for_each(|(sum, term)| *sum += weight * term);
            }
        });
        means.extend(self.wanted.iter().map(|output| output.iter().map(|row| row.count() * row.mean()).sum::<f64>()));
        means.iter_mut().for_each(|sum| *sum /= total);
        means
    }

    /// Writes √weight × (term − mean) for the terms from `first` on.
    pub(super) fn centre(&self, row: usize, first: usize, means: &[f64], centred: &mut [f64]) {
        let (root, terms) = (self.distinct[row].weight.sqrt(), self.terms(row).get(first..).unwrap_or_default());
        let (own, beyond) = centred.split_at_mut(terms.len().min(centred.len()));
        let (means, further) = means[first..].split_at(own.len());
        vectorized!(_ => own.iter_mut().zip(terms).zip(means).for_each(|((x, term), mean)| *x = root * (term - mean)));
        beyond.iter_mut().zip(further).for_each(|(x, mean)| *x = -root * mean);
    }
}
