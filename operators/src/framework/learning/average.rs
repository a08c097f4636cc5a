//! `copies`: the outputs of an ensemble.

use crate::framework::node::stateful_in;
use crate::*;

/// Takes all outputs of each copy in turn, and yields their averages. A predicted class is the one with the highest
/// mean score, and any other symbol the most frequent one.
pub struct Average {
    fields: Vec<Field>,
    nothing: (),
}

impl Average {
    /// `fields` are the outputs of one copy.
    pub fn new(fields: &[Field]) -> Self {
        Self { fields: fields.to_vec(), nothing: () }
    }
}

/// Of the values that are there. Equal values give exactly that value.
fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let present = values.filter(|value| !value.is_nan()).zip(1..);
    present.fold(
        f64::NAN,
        |mean, (value, count)| if count == 1 { value } else { mean + (value - mean) / f64::from(count) },
    )
}

fn add_up(scores: impl Iterator<Item = (Symbol, f32)>) -> Vec<(Symbol, f32)> {
    let mut totals: Vec<(Symbol, f32)> = Vec::new();
    for (class, score) in scores.filter(|score| !score.0.is_empty()) {
        match totals.iter_mut().find(|total| total.0 == class) {
            Some(total) => total.1 += score,
            None => totals.push((class, score)),
        }
    }
    totals
}

impl Node for Average {
    fn step(&mut self, input: &Batch, _: &mut Meter) -> Result<Batch> {
        let copies = |output: usize| input.columns.iter().skip(output).step_by(self.fields.len());
        let share = self.fields.len() as f32 / input.columns.len() as f32;
        let scores = |output, row| {
            add_up(
                copies(output)
                    .flat_map(|copy| copy.class_scores().row(row))
                    .map(|(class, score)| (class.clone(), share * score)),
            )
        };
        let mut outputs: Vec<_> = self.fields.iter().map(|field| field.column(input.rows)).collect();
        for (index, (output, field)) in outputs.iter_mut().zip(&self.fields).enumerate() {
            for row in 0..input.rows {
                match output {
                    Column::Numbers(values) => values.push(mean(copies(index).map(|copy| copy.numbers()[row]))),
                    Column::Vectors(vectors) => vectors.values.extend(
                        (0..field.width)
                            .map(|place| mean(copies(index).map(|copy| copy.vectors().row(row)[place].into())) as f32),
                    ),
                    Column::ClassScores(all) => all.push(scores(index, row)),
                    Column::Symbols(symbols) => {
                        let totals = match field.prediction.and_then(|prediction| prediction.class_scores) {
                            Some(column) => scores(column, row),
                            None => add_up(copies(index).map(|copy| (copy.symbol(row), 1.0))),
                        };
                        let best = totals.into_iter().reduce(|best, next| if next.1 > best.1 { next } else { best });
                        symbols.push(best.map(|best| best.0).unwrap_or_default());
                    }
                    Column::Times(_) | Column::Trees(_) => output.extend_from(&input.columns[index], row..row + 1),
                }
            }
        }
        Ok(Batch::new(outputs))
    }
}

stateful_in!(Average, nothing);
