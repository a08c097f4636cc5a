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

/// Up to this width the matrix stays in the second-level cache, where a pass is cheap. Its blocks are then small, so
/// that no row has to wait long for one.
const SMALL: usize = 440;
/// A pass takes so many rows of each tile. The sums of all of them would not fit in the registers of AVX2.
const HALF: usize = WIDE / 2;
/// Forgetting may make a term this many times more uncertain than it was at the start.
const SLACK: f64 = 4.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(align(64))]
struct Tile([[f64; WIDE]; WIDE]);

/// The tiles before a row of tiles.
fn before_row(row: usize) -> usize {
    row * (row + 1) / 2
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Inverse {
    /// Row after row of tiles, each up to and including the one on the diagonal.
    tiles: Vec<Tile>,
    /// The length of a vector, padded.
    width: usize,
    /// Each term's first diagonal entry: the inverse of its penalty. 0 until the term has varied.
    priors: Vec<f64>,
    /// The terms that have not varied yet.
    flat: Vec<usize>,
    /// Of the bracket, with all updates.
    diagonal: Vec<f64>,
    updates: Vec<Update>,
    /// The g of each update.
    vectors: Vec<f64>,
    /// The scale before the first update in the list.
    first_scale: f64,
    /// The updates that have left the list.
    applied: u64,
    /// A vector that is expected next, and its product with the present triangle.
    #[serde(skip)]
    foreseen: [Vec<f64>; 2],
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

/// Multiplies the triangle by each of `vectors`. A vector gets the same bits alone as beside another.
#[inline(always)]
fn add_products<S: Simd, const N: usize>(
    simd: S,
    tiles: &[Tile],
    backwards: bool,
    vectors: [&[f64]; N],
    products: [&mut [f64]; N],
) {
    let (rows, products) = (vectors[0].len() / WIDE, products.map(wide_mut));
    for row in (0..rows).map(|row| if backwards { rows - 1 - row } else { row }) {
        let tiles = &tiles[before_row(row)..][..=row];
        for index in 0..N {
            let (vector, product) = (&wide(vectors[index])[..=row], &mut products[index][..=row]);
            let mut own = product[row];
            for half in [0, HALF] {
                let mut sums = [f64x8::splat(simd, 0.0); HALF];
                // A tile serves its own rows, and transposed it serves those of its mirror image.
                for ((tile, u), product) in tiles.iter().zip(vector).zip(&mut *product) {
                    let (u, mut mirrored) = (get(simd, u), get(simd, product));
                    for lane in 0..HALF {
                        let entries = get(simd, &tile.0[half + lane]);
                        sums[lane] = entries.mul_add_precise(u, sums[lane]);
                        mirrored = entries.mul_add_precise(vector[row][half + lane], mirrored);
                    }
                    mirrored.store_array(product);
                }
                for lane in 0..HALF {
                    own[half + lane] += sums[lane].reduce_sum();
                }
            }
            // This replaces what the tile on the diagonal has just added for a second time.
            product[row] = own;
        }
    }
}

/// The parts of a tile's row that each fill one register.
#[inline(always)]
fn parts<S: Simd>() -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..WIDE / S::f64s::LEN).map(|part| part * S::f64s::LEN..(part + 1) * S::f64s::LEN)
}

impl Inverse {
    pub(super) fn new() -> Self {
        let (tiles, width, priors, flat, diagonal, updates, vectors, applied, foreseen) = Default::default();
        Self { tiles, width, priors, flat, diagonal, updates, vectors, first_scale: 1.0, applied, foreseen }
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

    /// The row of update `next`, if that is there yet.
    pub(super) fn row_of(&self, next: u64) -> Option<u64> {
        self.updates.get((next - self.applied) as usize)?.row
    }

    /// The oldest row in the list.
    pub(super) fn first_row(&self) -> Option<u64> {
        self.updates.iter().find_map(|update| update.row)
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
        earlier.foreseen[0].clear();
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
            self.tiles.resize(before_row(u.len() / WIDE), Tile::default());
            self.flat.extend(self.priors.len()..u.len());
            self.priors.resize(u.len(), 0.0);
            self.diagonal.resize(u.len(), 0.0);
        }
        let scale = self.scale();
        for term in self.flat.extract_if(.., |term| u[*term] != 0.0) {
            self.foreseen[0].clear();
            // A smaller penalty than this would be lost in rounding, and take the first update's precision with it.
            self.priors[term] = 1.0 / lambda.max(1e-10 * u[term] * u[term]);
            self.diagonal[term] = self.priors[term] / scale;
            self.tiles[before_row(term / WIDE + 1) - 1].0[term % WIDE][term % WIDE] = self.diagonal[term];
        }
    }

    /// Adds the update for a row with the centred terms `u`. Those of the next row are `coming`, if they are known.
    #[inline(always)]
    pub(super) fn add<S: Simd>(
        &mut self,
        simd: S,
        row: u64,
        [u, coming]: [&[f64]; 2],
        [lambda, forgetting]: [f64; 2],
        unit: &mut Vec<f64>,
    ) {
        self.admit(u, lambda);
        let scale = self.scale();
        let spread = forgetting + scale * inner(simd, u, self.multiply(simd, u, coming)).max(0.0);
        let factor = (scale / spread).sqrt();
        self.push(Update { row: Some(row), spread, factor, scale: scale / forgetting }, factor);
        if forgetting == 1.0 {
            return;
        }
        // Where the rows say nothing, forgetting makes P grow without end. Such a term gets its penalty back, centred
        // on its present weight. A few terms a row keep up with that, and no row has to do them all.
        for _ in 0..=(2.0 * self.width as f64 * (1.0 - forgetting)) as usize {
            if !self
                .diagonal
                .iter()
                .zip(&self.priors)
                .fold(false, |any, (entry, prior)| any | (scale / forgetting * entry > SLACK * prior))
            {
                break;
            }
            let excess =
                self.diagonal.iter().zip(&self.priors).map(|(entry, prior)| self.scale() * entry / prior).enumerate();
            let Some((term, excess)) = excess.filter(|term| term.1 > SLACK).max_by(|a, b| a.1.total_cmp(&b.1)) else {
                break;
            };
            unit.clear();
            unit.resize(self.width, 0.0);
            unit[term] = 1.0;
            let entry = self.multiply(simd, unit, &[])[term];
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

    /// Whether the next row's pass over the triangle would also serve the row after it, if that were known.
    pub(super) fn looks_ahead(&self) -> bool {
        self.width > SMALL && self.end().is_multiple_of(2)
    }

    /// Appends the bracket times `u` to the vectors. `coming` is what `u` is expected to be next time, if anything.
    #[inline(always)]
    fn multiply<S: Simd>(&mut self, simd: S, u: &[f64], coming: &[f64]) -> &[f64] {
        // Every other pair of passes runs backwards, and starts with the part that the last one left in the cache.
        let backwards = self.end() / if self.width > SMALL { 2 } else { 1 } % 2 == 1;
        let (start, looks_ahead) = (self.vectors.len(), self.looks_ahead() && coming.len() == u.len());
        self.vectors.resize(start + self.width, 0.0);
        let ((earlier, product), [foreseen, its_product]) = (self.vectors.split_at_mut(start), &mut self.foreseen);
        if foreseen[..] == *u {
            product.copy_from_slice(its_product);
        } else if looks_ahead {
            its_product.clear();
            its_product.resize(self.width, 0.0);
            add_products(simd, &self.tiles, backwards, [u, coming], [product, its_product]);
        } else {
            add_products(simd, &self.tiles, backwards, [u], [product]);
        }
        foreseen.clear();
        foreseen.extend_from_slice(if looks_ahead { coming } else { &[] });
        for g in earlier.chunks_exact(self.width.max(1)) {
            add_multiple(simd, product, -inner(simd, g, u), g);
        }
        product
    }

    /// Applies whole blocks of the updates before `next`, which everyone has taken.
    #[inline(always)]
    pub(super) fn apply_before<S: Simd>(&mut self, simd: S, next: u64, packed: &mut Vec<f64>) {
        if self.width <= SMALL {
            self.apply::<S, 6>(simd, next, packed)
        } else {
            self.apply::<S, 16>(simd, next, packed)
        }
        if self.first_scale > 1e6 {
            self.absorb_scale();
        }
    }

    #[inline(always)]
    fn apply<S: Simd, const BLOCK: usize>(&mut self, simd: S, next: u64, packed: &mut Vec<f64>) {
        while next - self.applied >= BLOCK as u64 {
            // Side by side, the parts of all vectors that one tile needs are read in order.
            packed.clear();
            for column in 0..self.width / WIDE {
                (0..BLOCK)
                    .for_each(|update| packed.extend_from_slice(&wide(&self.vectors[update * self.width..])[column]));
            }
            let columns = wide(packed).as_chunks::<BLOCK>().0;
            for (row, own) in columns.iter().enumerate() {
                for (column, tile) in columns[..=row].iter().zip(&mut self.tiles[before_row(row)..]) {
                    for part in parts::<S>() {
                        let mut sums = [S::f64s::splat(simd, 0.0); WIDE];
                        for (own, column) in own.iter().zip(column) {
                            let column = S::f64s::from_slice(simd, &column[part.clone()]);
                            for lane in 0..WIDE {
                                sums[lane] = column.mul_add_precise(own[lane], sums[lane]);
                            }
                        }
                        for (entries, sum) in tile.0.iter_mut().map(|entries| &mut entries[part.clone()]).zip(sums) {
                            (S::f64s::from_slice(simd, entries) - sum).store_slice(entries);
                        }
                    }
                }
            }
            self.first_scale = self.updates.drain(..BLOCK).next_back().map_or(1.0, |update| update.scale);
            self.vectors.drain(..BLOCK * self.width);
            self.applied += BLOCK as u64;
            self.foreseen[0].clear();
        }
    }

    #[cold]
    fn absorb_scale(&mut self) {
        self.foreseen[0].clear();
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
