//! The mathematics behind resflow. Slices go in and slices come out: nothing here knows of files, threads or batches.
//!
//! Every kernel is written once over 16-lane vectors and gives the same bits at every SIMD level.
//!
//! This crate is a part of `resflow`, and may change with any release.

#[macro_use]
mod simd;

pub mod deep_tesn;
pub mod example;
pub mod fimtdd;
pub mod forest;
pub mod friedman;
pub mod interval;
pub mod linear;
pub mod matrix;
pub mod moments;
pub mod movement;
mod nlms;
pub mod page_hinkley;
pub mod perceptron;
pub mod random;
pub mod reservoir;
pub mod seasons;
pub mod series;
mod spectral;

/// Reads one value from each cache line of a state, or of the start of a large one, to have it loaded.
#[inline]
pub fn touch(values: &[f32]) -> f32 {
    let mut bits = values.last().map_or(0, |value| value.to_bits());
    for line in values[..values.len().min(1024)].as_chunks::<16>().0 {
        bits ^= line[0].to_bits();
    }
    f32::from(bits as u8)
}
