//! The vector type that all kernels share, the run-time choice of instructions, and `tanh`.
//!
//! Results are the same on every CPU because the width is fixed, sums keep their order, and multiply-adds are always
//! fused. Functions that take a [`Simd`] token are `#[inline(always)]`, so that they are compiled for the level that
//! [`vectorized!`] picked.

pub(crate) use fearless_simd::prelude::*;
pub(crate) use fearless_simd::{Level, f32x16, i32x16, u32x16};

/// Values in one vector.
pub(crate) const LANES: usize = 16;

/// Runs an expression with the best instructions that this CPU has.
macro_rules! vectorized {
    ($simd:pat => $kernel:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $kernel)
    };
}

#[cfg(not(test))]
#[inline]
pub(crate) fn level() -> Level {
    Level::new()
}

#[cfg(test)]
pub(crate) use levels::{at_every_level, level};

/// `values` as whole vectors; a remainder is left out.
#[inline(always)]
pub(crate) fn lanes(values: &[f32]) -> &[[f32; LANES]] {
    values.as_chunks().0
}

#[inline(always)]
pub(crate) fn lanes_mut(values: &mut [f32]) -> &mut [[f32; LANES]] {
    values.as_chunks_mut().0
}

/// The first `length` items of a list, which grows if it has to. The compiler knows the length of the result.
#[inline(always)]
pub(crate) fn fit<T: Clone + Default>(list: &mut Vec<T>, length: usize) -> &mut [T] {
    if list.len() < length {
        list.resize(length, T::default());
    }
    &mut list[..length]
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32; LANES]) -> f32x16<S> {
    f32x16::load_array_ref(simd, values)
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f32) -> f32x16<S> {
    f32x16::splat(simd, value)
}

/// `sum += factor * values`, over whole vectors.
#[inline(always)]
pub(crate) fn add_scaled<S: Simd>(simd: S, sum: &mut [f32], factor: f32, values: &[f32]) {
    let factor = splat(simd, factor);
    for (sum, values) in lanes_mut(sum).iter_mut().zip(lanes(values)) {
        load(simd, values).mul_add_precise(factor, load(simd, sum)).store_array(sum);
    }
}

/// The inner product, over whole vectors.
#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let mut sum = splat(simd, 0.0);
    for (a, b) in lanes(a).iter().zip(lanes(b)) {
        sum = load(simd, a).mul_add_precise(load(simd, b), sum);
    }
    sum.reduce_sum()
}

/// The hyperbolic tangent within 5e-7, as `x P(x²) / Q(x²)`: a minimax fit of the relative error on [-8, 8].
#[inline(always)]
pub(crate) fn tanh<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    const P: [f32; 5] = [1.529_244_8e-8, 2.193_911_5e-5, 0.003_574_312_7, 0.134_467_94, 1.0];
    const Q: [f32; 5] = [8.547_688_7e-7, 0.000_341_571_78, 0.026_174_802, 0.467_801_24, 1.0];
    let x = x.max(-8.0).min(8.0);
    let square = x * x;
    let (mut p, mut q) = (splat(simd, P[0]), splat(simd, Q[0]));
    for degree in 1..P.len() {
        p = p.mul_add_precise(square, P[degree]);
        q = q.mul_add_precise(square, Q[degree]);
    }
    (x * p / q).max(-1.0).min(1.0)
}

#[cfg(test)]
mod levels {
    use super::*;
    use std::cell::Cell;

    thread_local!(static FORCED: Cell<Option<Level>> = const { Cell::new(None) });

    pub(crate) fn level() -> Level {
        FORCED.get().unwrap_or_else(Level::new)
    }

    /// Runs `job` at each level that this CPU has, and returns the result on which they must all agree.
    pub(crate) fn at_every_level<T: PartialEq>(mut job: impl FnMut() -> T) -> T {
        let best = job();
        #[cfg(target_arch = "x86_64")]
        for lower in [
            Level::new().as_avx2().map(Level::Avx2),
            Level::new().as_sse4_2().map(Level::Sse4_2),
            Level::new().as_sse2().map(Level::Sse2),
        ] {
            FORCED.set(lower);
            assert!(job() == best, "{lower:?} gives other bits");
        }
        FORCED.set(None);
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tanh_is_within_half_a_millionth() {
        let inputs: Vec<f32> = (-800_000..800_000).map(|i| i as f32 / 65_536.0).collect();
        let outputs = at_every_level(|| {
            let apply = |x| vectorized!(simd => tanh(simd, load(simd, x)).to_array());
            lanes(&inputs).iter().flat_map(apply).collect::<Vec<_>>()
        });
        for (x, y) in inputs.into_iter().zip(outputs) {
            assert!((f64::from(x).tanh() - f64::from(y)).abs() < 5e-7 && y.abs() <= 1.0, "tanh({x}) = {y}");
        }
    }
}
