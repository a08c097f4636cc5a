//! Targets: their types, the check for leaks, and the nodes that score predictions against them.

use super::draft::{Unit, Wire};
use super::planner::Planner;
use super::wiring::Selected;
use super::{ColumnId, Maker, PlannedNode, reference};
use crate::store::StoredNode;
use resflow_operators::{Listing, Role, Scoring, Type};

const TOLERANCE: f64 = 0.5;
const WINDOW: usize = 1000;

impl Planner<'_> {
    /// The columns of `target`. A loaded learner does without when new data lacks the columns that it was learned on.
    pub(crate) fn targets(&mut self, wires: &[Wire], stored: Option<&StoredNode>) -> Option<Vec<Selected>> {
        let is_absent = |wire: &Wire| {
            let was_learned = stored
                .is_some_and(|stored| stored.targets.iter().any(|target| Some(target.name.as_str()) == wire.parts().1));
            was_learned && self.graph.draft_of(wire).is_some() && matches!(self.select(wire), Err(Some(_)))
        };
        if let Some(wire) = wires.first().filter(|_| wires.iter().all(is_absent)) {
            let note = format!("the input has no `{}`, so it is predicted without scoring or learning", wire.written);
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
            return Some(Vec::new());
        }
        let (targets, before) = (self.select_all(wires)?.concat(), self.graph.findings.count());
        targets.iter().for_each(|target| self.check_type(target, &[Type::Number, Type::Symbol], "a target"));
        (self.graph.findings.count() == before).then_some(targets)
    }

    /// Reports each of `columns` that depends on a label which is not released yet.
    pub(crate) fn check_leaks(&mut self, columns: &[Selected], targets: &[Selected]) -> bool {
        let before = self.graph.findings.count();
        for column in columns.iter().filter(|column| column.age == 0) {
            if let Some(target) = targets.iter().find(|target| self.lineage(column.id).sees(self.lineage(target.id), 1))
            {
                let [name, label] = [column, target].map(|column| reference(&self.nodes, column.id));
                let message = match self.lineage(column.id).identity == self.lineage(target.id).identity {
                    true => format!("`{name}` is the target, so it cannot be an input"),
                    false => format!("`{name}` is computed from this row's `{label}`, which is the target"),
                };
                let help = format!(
                    "the label would leak into its own prediction; for its earlier values, pass `{label}` through a `lag`"
                );
                self.graph.findings.report(column.span.problem(message).help(help));
            }
        }
        self.graph.findings.count() == before
    }

    /// Scores each node of the top file that has a target, or whose module's output has.
    pub(crate) fn add_scorers(&mut self) {
        let units = std::mem::take(&mut self.graph.units);
        for unit in units.iter().filter(|unit| !unit.name.contains('/')) {
            self.score(unit);
        }
        self.graph.units = units;
    }

    fn score(&mut self, unit: &Unit) -> Option<()> {
        let index = self.planned[self.graph.names[&unit.name]]?;
        let node = &self.nodes[index];
        let (is_learner, key, stream) = (node.role == Role::Learner, node.key, node.stream);
        let at_unit =
            |id: ColumnId, name: &str| Selected { id, name: name.to_owned(), span: unit.written.span.clone(), age: 0 };
        let main = node.shape.outputs.iter().enumerate().filter(|(_, field)| field.listing == Listing::Main);
        let predictions: Vec<_> =
            main.map(|(column, field)| at_unit(ColumnId { node: index, column }, &field.name)).collect();
        let targets = if unit.targets.is_empty() || is_learner && !node.context.labelled {
            let own = node.inputs[node.context.inputs.len()..]
                .iter()
                .zip(&node.context.targets)
                .filter(|_| node.context.labelled);
            own.map(|(&id, field)| at_unit(id, &field.name)).collect()
        } else {
            self.targets(&unit.targets, None)?
        };
        if targets.is_empty() {
            let unused = ["tolerance", "window"]
                .into_iter()
                .find(|&key| unit.written.table.contains_key(key) && unit.common.load.is_none())?;
            return self
                .refuse(unit.written.span_of(unused).problem(format!("`{unused}` has no effect without a `target`")));
        }
        if predictions.len() != targets.len() {
            let message = format!(
                "`{}` yields {} columns to score, but has {} targets",
                unit.name,
                predictions.len(),
                targets.len()
            );
            return self.refuse(unit.written.span_of("target").problem(message));
        }
        // A learner's inputs have been checked, with a more exact place.
        (is_learner && unit.kind == self.nodes[index].kind
            || self.graph.findings.count() > 0
            || self.check_leaks(&predictions, &targets))
        .then_some(())?;
        for (prediction, target) in predictions.iter().zip(&targets) {
            self.check_one_stream(&[prediction, target])?;
            let kind = self.field(target.id).kind;
            self.check_type(prediction, &[kind], "a prediction of this target");
            let class_scores = self.field(prediction.id).class_scores.map(|column| ColumnId { node: index, column });
            let inputs = [prediction.id, target.id].into_iter().chain(class_scores).chain(key).collect();
            let name =
                if targets.len() == 1 { unit.name.clone() } else { format!("{}.{}", unit.name, prediction.name) };
            self.nodes.push(PlannedNode::scorer(name, inputs, stream, unit.written.clone()));
            self.makers.push(Maker::Scorer(Scoring {
                classes: kind == Type::Symbol,
                class_scores: class_scores.is_some(),
                keyed: key.is_some(),
                tolerance: unit.common.tolerance.unwrap_or(TOLERANCE),
                window: unit.common.window.unwrap_or(WINDOW),
            }));
        }
        Some(())
    }
}
