//! The matrix P of recursive least squares: the inverse of λI plus the sum of the rows' outer products.
//!
//! The work is bound by memory traffic. So only one triangle is kept, a row reads it once and writes nothing, and the
//! rank-one updates wait in a list until a block of them is applied in one pass:
//!
//! ```text
//! P = scale × (triangle − Σ g gᵀ)
//! ```
//!
//! The list serves a second purpose. A gain does not depend on the label, so targets and horizons that learn the same
//! rows later take it from there.

use super::vectors::*;
use crate::simd::*;
use serde::{Deserialize, Serialize};

/// The updates that are applied in one pass.
pub(super) const BLOCK: usize = 16;
/// Forgetting may make a term this many times more uncertain than it was at the start.
const SLACK: f64 = 4.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(align(64))]
struct Tile([[f64; WIDE]; WIDE]);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Inverse {
    /// Row after row of tiles, each up to and including the one on the diagonal.
    tiles: Vec<Tile>,
    /// The length of a vector, padded.
    width: usize,
    /// Each term's first diagonal entry: the inverse of its penalty. 0 until the term has varied.
    priors: Vec<f64>,
    /// Of the bracket, with all updates.
    diagonal: Vec<f64>,
    updates: Vec<Update>,
    /// The g of each update.
    vectors: Vec<f64>,
    /// The scale before the first update in the list.
    first_scale: f64,
    /// The updates that have left the list.
    applied: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Update {
    /// The number of its row; none for one that only bounds the matrix.
    row: Option<u64>,
    /// γ + uᵀPu.
    spread: f64,
    /// The gain is this times g.
    factor: f64,
    /// The scale after it.
    scale: f64,
}

/// What one row teaches, whatever its label.
pub(super) struct Gain<'a> {
    pub(super) vector: &'a [f64],
    pub(super) factor: f64,
    /// The variance of the row's error, in units of the noise.
    pub(super) spread: f64,
}

fn tile_rows(tiles: &[Tile]) -> impl Iterator<Item = &[Tile]> {
    (0..).map_while(|row| tiles.get(row * (row + 1) / 2..(row + 1) * (row + 2) / 2))
}

impl Inverse {
    pub(super) fn new() -> Self {
        let (tiles, width, priors, diagonal, updates, vectors, applied) = Default::default();
        Self { tiles, width, priors, diagonal, updates, vectors, first_scale: 1.0, applied }
    }

    fn scale(&self) -> f64 {
        self.updates.last().map_or(self.first_scale, |update| update.scale)
    }

    /// The number of the next update.
    pub(super) fn end(&self) -> u64 {
        self.applied + self.updates.len() as u64
    }

    /// Whether the update of this number, if it is there yet, is for another row.
    pub(super) fn differs(&self, next: u64, row: u64) -> bool {
        self.updates.get((next - self.applied) as usize).is_some_and(|update| update.row != Some(row))
    }

    /// The gain of update `next`, which then moves on to the next row's.
    #[inline(always)]
    pub(super) fn take(&self, next: &mut u64) -> Gain<'_> {
        let index = (*next - self.applied) as usize;
        *next += 1 + self.updates[index + 1..].iter().take_while(|update| update.row.is_none()).count() as u64;
        let Update { spread, factor, .. } = self.updates[index];
        Gain { vector: &self.vectors[index * self.width..][..self.width], factor, spread }
    }

    /// The matrix as it was before update `next`.
    pub(super) fn before(&self, next: u64) -> Self {
        let (mut earlier, kept) = (self.clone(), (next - self.applied) as usize);
        earlier.updates.truncate(kept);
        for vector in earlier.vectors.split_off(kept * self.width).chunks(self.width.max(1)) {
            earlier.diagonal.iter_mut().zip(vector).for_each(|(entry, g)| *entry += g * g);
        }
        earlier
    }

    /// Makes room for new terms, and gives each its penalty when it first varies.
    fn admit(&mut self, u: &[f64], lambda: f64) {
        if u.len() > self.width {
            let mut vectors = vec![0.0; self.updates.len() * u.len()];
            let pairs = vectors.chunks_mut(u.len()).zip(self.vectors.chunks(self.width.max(1)));
            pairs.for_each(|(new, old)| new[..old.len()].copy_from_slice(old));
            (self.vectors, self.width) = (vectors, u.len());
            self.tiles.resize(u.len() / WIDE * (u.len() / WIDE + 1) / 2, Tile::default());
            self.priors.resize(u.len(), 0.0);
            self.diagonal.resize(u.len(), 0.0);
        }
        for (term, u) in u.iter().enumerate() {
            if self.priors[term] == 0.0 && *u != 0.0 {
                // A smaller penalty than this would be lost in rounding, and take the first update's precision with it.
                self.priors[term] = 1.0 / lambda.max(1e-10 * u * u);
                let (row, lane) = (term / WIDE, term % WIDE);
                self.diagonal[term] = self.priors[term] / self.scale();
                self.tiles[row * (row + 3) / 2].0[lane][lane] = self.diagonal[term];
            }
        }
    }

    /// Adds the update for a row with the centred terms `u`.
    #[inline(always)]
    pub(super) fn add<S: Simd>(
        &mut self,
        simd: S,
        row: u64,
        u: &[f64],
        [lambda, forgetting]: [f64; 2],
        unit: &mut Vec<f64>,
    ) {
        self.admit(u, lambda);
        let scale = self.scale();
        let spread = forgetting + scale * inner(simd, u, self.multiply(simd, u)).max(0.0);
        let factor = (scale / spread).sqrt();
        self.push(Update { row: Some(row), spread, factor, scale: scale / forgetting }, factor);
        if forgetting == 1.0 {
            return;
        }
        // Where the rows say nothing, forgetting makes P grow without end. Such a term gets its penalty back, centred
        // on its present weight. A few terms a row keep up with that, and no row has to do them all.
        for _ in 0..=(2.0 * self.width as f64 * (1.0 - forgetting)) as usize {
            let excess =
                self.diagonal.iter().zip(&self.priors).map(|(entry, prior)| self.scale() * entry / prior).enumerate();
            let Some((term, excess)) = excess.filter(|term| term.1 > SLACK).max_by(|a, b| a.1.total_cmp(&b.1)) else {
                break;
            };
            unit.clear();
            unit.resize(self.width, 0.0);
            unit[term] = 1.0;
            let entry = self.multiply(simd, unit)[term];
            self.diagonal[term] = entry;
            let factor = if entry > 0.0 { ((1.0 - 1.0 / excess) / entry).sqrt() } else { 0.0 };
            self.push(Update { row: None, spread: 1.0, factor, scale: self.scale() }, factor);
        }
    }

    /// Turns the latest product into the g of an update.
    #[inline(always)]
    fn push(&mut self, update: Update, factor: f64) {
        for (g, entry) in self.vectors[self.updates.len() * self.width..].iter_mut().zip(&mut self.diagonal) {
            *g *= factor;
            *entry -= *g * *g;
        }
        self.updates.push(update);
    }

    /// Appends the bracket times `u` to the vectors.
    #[inline(always)]
    fn multiply<S: Simd>(&mut self, simd: S, u: &[f64]) -> &[f64] {
        let start = self.vectors.len();
        self.vectors.resize(start + self.width, 0.0);
        let (earlier, product) = self.vectors.split_at_mut(start);
        for (row, (tiles, own)) in tile_rows(&self.tiles).zip(wide(u)).enumerate() {
            // A tile serves its own rows, and transposed it serves those of its mirror image.
            let (mut sums, own) = ([f64x8::splat(simd, 0.0); WIDE], own.map(|x| f64x8::splat(simd, x)));
            for ((tile, u), product) in tiles.iter().zip(wide(u)).zip(wide_mut(product)) {
                let (u, mut mirrored) = (get(simd, u), [get(simd, product), f64x8::splat(simd, 0.0)]);
                for lane in 0..WIDE {
                    let entries = get(simd, &tile.0[lane]);
                    sums[lane] = entries.mul_add_precise(u, sums[lane]);
                    mirrored[lane % 2] = entries.mul_add_precise(own[lane], mirrored[lane % 2]);
                }
                (mirrored[0] + mirrored[1]).store_array(product);
            }
            // This replaces what the tile on the diagonal has just added for a second time.
            for (product, sum) in wide_mut(product)[row].iter_mut().zip(sums) {
                *product = sum.reduce_sum();
            }
        }
        for g in earlier.chunks_exact(self.width.max(1)) {
            add_multiple(simd, product, -inner(simd, g, u), g);
        }
        product
    }

    /// Applies whole blocks of the updates before `next`, which everyone has taken.
    #[inline(always)]
    pub(super) fn apply_before<S: Simd>(&mut self, simd: S, next: u64, packed: &mut Vec<f64>) {
        while next - self.applied >= BLOCK as u64 {
            // Side by side, the parts of all vectors that one tile needs are read in order.
            packed.clear();
            for column in 0..self.width / WIDE {
                (0..BLOCK)
                    .for_each(|update| packed.extend_from_slice(&wide(&self.vectors[update * self.width..])[column]));
            }
            let (parts, mut tiles) = (wide(packed).as_chunks::<BLOCK>().0, self.tiles.iter_mut());
            for (row, own) in parts.iter().enumerate() {
                for (part, tile) in parts[..=row].iter().zip(&mut tiles) {
                    let mut sums = [f64x8::splat(simd, 0.0); WIDE];
                    for (own, part) in own.iter().zip(part) {
                        let part = get(simd, part);
                        for lane in 0..WIDE {
                            sums[lane] = part.mul_add_precise(own[lane], sums[lane]);
                        }
                    }
                    for (entries, sum) in tile.0.iter_mut().zip(sums) {
                        (get(simd, entries) - sum).store_array(entries);
                    }
                }
            }
            self.first_scale = self.updates.drain(..BLOCK).next_back().map_or(1.0, |update| update.scale);
            self.vectors.drain(..BLOCK * self.width);
            self.applied += BLOCK as u64;
        }
        if self.first_scale > 1e6 {
            self.absorb_scale();
        }
    }

    #[cold]
    fn absorb_scale(&mut self) {
        let scale = std::mem::replace(&mut self.first_scale, 1.0);
        let entries = self.tiles.iter_mut().flat_map(|tile| tile.0.as_flattened_mut());
        // Entries that only ever shrink would end as subnormal numbers, which are slow.
        entries.for_each(|entry| *entry = if entry.abs() < 1e-100 { 0.0 } else { *entry * scale });
        self.diagonal.iter_mut().for_each(|entry| *entry *= scale);
        self.vectors.iter_mut().for_each(|g| *g *= scale.sqrt());
        for update in &mut self.updates {
            (update.factor, update.scale) = (update.factor / scale.sqrt(), update.scale / scale);
        }
    }
}
