//! Least-squares readouts in double precision: [`Ridge`] solves now and then, and [`Rls`] after every row.
//!
//! Both minimise ‖y − Xw − b‖² + λ‖w‖², and leave the intercept b unpenalised. Classes are learned one-hot.

mod blend;
mod dual;
mod inverse;
mod primal;
mod problem;
mod ridge;
mod rls;
mod rows;
mod terms;
#[cfg(test)]
mod tests;
mod vectors;

pub use ridge::{Ridge, RidgeSettings};
pub use rls::{Rls, RlsSettings};
pub use terms::{Inputs, Renaming};

/// One output of a linear model.
pub struct Equation {
    /// The target that it predicts.
    pub target: usize,
    /// The class whose score it is; 0 for a number.
    pub class: usize,
    /// Its penalty, or one for each part.
    pub lambdas: Vec<f64>,
    /// Its value where all terms are zero.
    pub intercept: f64,
    /// Each term's place among the padded values and then the symbol ids, and its weight.
    pub weights: Vec<(usize, f64)>,
}

/// Working memory.
#[derive(Default)]
pub struct Scratch {
    /// What each rival of an [`Rls`] has said. It goes from a row's prediction to its learning.
    pub guesses: Vec<f64>,
    raw: Vec<f64>,
    terms: Vec<f64>,
    centred: Vec<f64>,
    coming: Vec<f64>,
    spare: Vec<f64>,
}
