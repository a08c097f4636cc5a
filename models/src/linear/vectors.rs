//! Sums over double-precision vectors, with the same bits at every SIMD level.

use crate::simd::*;
pub(super) use fearless_simd::f64x8;

/// Values in one vector. Slices are padded with zeros to a multiple of it.
pub(super) const WIDE: usize = 8;

#[inline(always)]
pub(super) fn wide(values: &[f64]) -> &[[f64; WIDE]] {
    values.as_chunks().0
}

#[inline(always)]
pub(super) fn wide_mut(values: &mut [f64]) -> &mut [[f64; WIDE]] {
    values.as_chunks_mut().0
}

#[inline(always)]
pub(super) fn get<S: Simd>(simd: S, values: &[f64; WIDE]) -> f64x8<S> {
    f64x8::load_array_ref(simd, values)
}

/// Over the shorter of the two.
#[inline(always)]
pub(super) fn inner<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let length = wide(a).len().min(wide(b).len());
    let ((a, a_rest), (b, b_rest)) = (wide(a)[..length].as_chunks::<4>(), wide(b)[..length].as_chunks::<4>());
    let mut sums = [f64x8::splat(simd, 0.0); 4];
    for (a, b) in a.iter().zip(b) {
        for (part, sum) in sums.iter_mut().enumerate() {
            *sum = get(simd, &a[part]).mul_add_precise(get(simd, &b[part]), *sum);
        }
    }
    for (a, b) in a_rest.iter().zip(b_rest) {
        sums[0] = get(simd, a).mul_add_precise(get(simd, b), sums[0]);
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
}

/// `sum += factor * values`, over the shorter of the two.
#[inline(always)]
pub(super) fn add_multiple<S: Simd>(simd: S, sum: &mut [f64], factor: f64, values: &[f64]) {
    for (sum, values) in wide_mut(sum).iter_mut().zip(wide(values)) {
        get(simd, values).mul_add_precise(factor, get(simd, sum)).store_array(sum);
    }
}
