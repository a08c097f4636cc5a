//! Ridge from the sums of products of all terms and outputs: the form for more rows than terms.

use super::problem::{Problem, Solution, add_outer_products, factor, spectrum};
use super::rows::Rows;
use faer::linalg::solvers::Solve;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

/// Means and centred sums of products, over the terms and then the outputs. They are combined as Chan, Golub and
/// LeVeque combine variances, which stays exact far from zero.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Scatter {
    count: f64,
    terms: usize,
    means: Vec<f64>,
    /// By columns. Only the lower triangle is kept up.
    products: Vec<f64>,
}

impl Scatter {
    pub(super) fn is_empty(&self) -> bool {
        self.count == 0.0
    }

    fn products(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.products, self.means.len(), self.means.len())
    }

    /// With this many terms and these outputs. What it has not had so far was zero.
    pub(super) fn reshape(&mut self, terms: usize, outputs: impl Iterator<Item = usize>) {
        let size = self.means.len();
        let own_terms = (0..terms).map(|term| if term < self.terms { term } else { size });
        let sources: Vec<usize> = own_terms.chain(outputs.map(|output| size.min(self.terms + output))).collect();
        if terms == self.terms && sources.iter().copied().eq(0..size) {
            return;
        }
        let mut products = vec![0.0; sources.len() * sources.len()];
        for (column, &source) in products.chunks_mut(sources.len().max(1)).zip(&sources).filter(|pair| *pair.1 < size) {
            let old = &self.products[source * size..][..size];
            column.iter_mut().zip(&sources).for_each(|(new, &row)| *new = old.get(row).copied().unwrap_or(0.0));
        }
        self.means = sources.iter().map(|&source| self.means.get(source).copied().unwrap_or(0.0)).collect();
        (self.terms, self.products) = (terms, products);
    }

    pub(super) fn keep_outputs(&mut self, kept: &[usize]) {
        self.reshape(self.terms, kept.iter().copied());
    }

    /// Takes over the count and means of further rows, and returns the vector whose outer product accounts for the
    /// difference of the means.
    fn shift(&mut self, count: f64, means: &[f64]) -> Vec<f64> {
        let (root, share) = ((self.count * count / (self.count + count)).sqrt(), count / (self.count + count));
        self.count += count;
        let moved = |(own, other): (&mut f64, &f64)| {
            let difference = other - *own;
            *own += share * difference;
            root * difference
        };
        self.means.iter_mut().zip(means).map(moved).collect()
    }

    pub(super) fn add(&mut self, rows: &Rows, terms: usize, centred: &mut Vec<f64>) {
        self.reshape(terms, 0..rows.wanted().len());
        let (means, size) = (rows.means(terms), self.means.len());
        centred.resize(rows.len() * size, 0.0);
        for (row, centred) in centred.chunks_exact_mut(size).enumerate() {
            rows.centre(row, 0, &means, &mut centred[..terms]);
            for (place, output) in (terms..).zip(rows.wanted()) {
                centred[place] = output[row].count().sqrt() * (output[row].mean() - means[place]);
                self.products[place * (size + 1)] += output[row].count() * output[row].variance();
            }
        }
        centred.extend(self.shift(rows.weights().sum(), &means));
        self.add_outer_products(centred);
    }

    /// Takes in another's sums. `places` and `outputs` say where its terms and outputs are here, and `shifts` what to add
    /// to each term.
    pub(super) fn merge(&mut self, other: &Self, places: &[usize], shifts: &[f64], outputs: &[Option<usize>]) {
        let (size, mut means) = (self.means.len(), shifts.to_vec());
        means.resize(size, 0.0);
        let outputs = outputs.iter().map(|output| output.map(|output| self.terms + output));
        let all = places[..other.terms].iter().copied().map(Some).chain(outputs).take(other.means.len());
        let pairs: Vec<_> = all.enumerate().filter_map(|(its, own)| Some((its, own?))).collect();
        for (index, &(its, own)) in pairs.iter().enumerate() {
            means[own] += other.means[its];
            for &(its_row, own_row) in &pairs[index..] {
                self.products[own.min(own_row) * size + own.max(own_row)] += other.products()[(its_row, its)];
            }
        }
        let difference = self.shift(other.count, &means);
        self.add_outer_products(&difference);
    }

    fn add_outer_products(&mut self, vectors: &[f64]) {
        let size = self.means.len();
        let products = MatMut::from_column_major_slice_mut(&mut self.products, size, size);
        add_outer_products(products, MatRef::from_column_major_slice(vectors, size, vectors.len() / size));
    }
}

pub(super) struct Primal<'a> {
    pub(super) scatter: &'a Scatter,
    /// Each term's part, and how many parts there are.
    pub(super) parts: &'a [usize],
    pub(super) count: usize,
}

impl Primal<'_> {
    fn matrix(&self) -> MatRef<'_, f64> {
        self.scatter.products().submatrix(0, 0, self.parts.len(), self.parts.len())
    }

    fn right_side(&self) -> MatRef<'_, f64> {
        self.scatter.products().get(self.parts.len().., ..self.parts.len()).transpose()
    }

    fn squares_of_output(&self, output: usize) -> f64 {
        self.scatter.products()[(self.parts.len() + output, self.parts.len() + output)]
    }

    fn sum_by_part(&self, of_term: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        self.parts.iter().enumerate().for_each(|(term, &part)| sums[part] += of_term(term));
        sums
    }
}

impl Problem for Primal<'_> {
    fn means(&self) -> &[f64] {
        &self.scatter.means
    }

    fn count(&self) -> f64 {
        self.scatter.count
    }

    fn sizes(&self) -> Vec<f64> {
        self.sum_by_part(|term| self.matrix()[(term, term)])
    }

    fn solve(&self, lambdas: &[f64], judged: bool) -> Option<Solution> {
        let (terms, lambda) = (self.parts.len(), |term: usize| lambdas[self.parts[term]]);
        let factors = factor(self.matrix().to_owned(), lambda)?;
        let (weights, mut freedoms) = (factors.solve(self.right_side()), Vec::new());
        if judged {
            let mut inverse = Mat::zeros(terms, terms);
            invert_lower_triangular(inverse.as_mut(), factors.L(), Par::Seq);
            freedoms = self.sum_by_part(|term| 1.0 - lambda(term) * inverse.get(term.., term).squared_norm_l2());
        }
        let explained = |term, output| {
            weights[(term, output)] * (self.right_side()[(term, output)] + lambda(term) * weights[(term, output)])
        };
        let residual = |output| {
            (self.squares_of_output(output) - (0..terms).map(|term| explained(term, output)).sum::<f64>()).max(0.0)
        };
        Some(Solution { residuals: (0..weights.ncols()).map(residual).collect(), weights, freedoms })
    }

    /// Generalised cross-validation (Golub, Heath and Wahba, 1979), since the rows themselves are gone.
    fn errors(&self, lambdas: &[f64]) -> Option<Mat<f64>> {
        let (values, vectors, least) = spectrum(self.matrix())?;
        let along = vectors.transpose() * self.right_side();
        Some(Mat::from_fn(lambdas.len(), along.ncols(), |lambda, output| {
            let lambda = lambdas[lambda].max(least);
            let freedom = 1.0 + values.iter().map(|value| value / (value + lambda)).sum::<f64>();
            let explained = values.iter().zip(along.col(output).iter());
            let explained =
                explained.map(|(value, along)| along * along * (value + 2.0 * lambda) / (value + lambda).powi(2));
            let residual = (self.squares_of_output(output) - explained.sum::<f64>()).max(0.0);
            residual / (1.0 - freedom / self.scatter.count).max(1e-12).powi(2)
        }))
    }
}
