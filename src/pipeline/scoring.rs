//! The nodes that score predictions against their targets, and those that feed them back.

use super::common::{LEARNING, SCORING};
use super::draft::Unit;
use super::plan::Lesson;
use super::planner::Planner;
use super::selecting::Selected;
use super::{ColumnId, PlannedNode, Rollout, name_within, schema};
use resflow_operators::{Context, Latest, Listing, Prediction, Protocol, Role, Scorer, Scoring, Shape, Type};

const TOLERANCE: f64 = 0.5;
const WINDOW: usize = 1000;

/// A column to score, with what goes with it.
type Scored = (Selected, Prediction);

impl Planner<'_> {
    /// Scores each node of the top file that has a target, or whose module's output has.
    pub(crate) fn add_scorers(&mut self) {
        let units = std::mem::take(&mut self.graph.units);
        for unit in units.iter().filter(|unit| !unit.name.contains('/')) {
            self.score(unit);
        }
        self.graph.units = units;
    }

    /// Refuses the first of `keys` that a unit sets to no effect.
    fn refuse_idle(&mut self, unit: &Unit, keys: &[&str], lacking: &str) -> Option<()> {
        let own =
            self.graph.pipeline.registry.get(&unit.kind).map(|entry| (entry.schema)().to_value()).unwrap_or_default();
        let is_own =
            |key: &str| unit.keys.contains_key(key) || schema::properties(&own).any(|property| property.0 == key);
        match keys.iter().find(|&&key| unit.written.table.contains_key(key) && !is_own(key)) {
            Some(key) => {
                self.refuse(unit.written.span_of(key).problem(format!("`{key}` has no effect without {lacking}")))
            }
            None => Some(()),
        }
    }

    fn score(&mut self, unit: &Unit) -> Option<()> {
        let index = self.planned[self.graph.names[&unit.name]]?;
        if !unit.written.table.contains_key("by") {
            self.refuse_idle(unit, &["expire", "max_keys"], "`by` beside it")?;
        }
        if !unit.written.table.contains_key("id") {
            self.refuse_idle(unit, &["wait"], "`id`")?;
        }
        if !self.nodes.iter().any(|node| node.lesson.is_some() && name_within(&node.name, &unit.name).is_some()) {
            self.refuse_idle(unit, &LEARNING, "a learner")?;
        }
        let at_unit =
            |id: ColumnId, name: &str| Selected { id, name: name.to_owned(), span: unit.written.span.clone(), age: 0 };
        let (own, escort) = (self.nodes[index].lesson.clone(), self.nodes[index].escort);
        let targets = match own.as_ref().filter(|own| unit.targets.is_empty() || own.targets.is_empty()) {
            Some(own) => own.targets.iter().map(|&id| at_unit(id, &self.field(id).name)).collect(),
            None => self.targets(&unit.targets, None)?,
        };
        if targets.is_empty() {
            let keys = [&SCORING[..], &["tolerance", "window", "rollout"]].concat();
            return own.map_or_else(|| self.refuse_idle(unit, &keys, "a `target`"), |_| None);
        }
        let is_learner = self.nodes[index].role == Role::Learner && unit.kind == self.nodes[index].kind;
        let lesson = match own {
            Some(own) => own,
            None => {
                let marks = self.select_each(unit.marks.as_slice())?.pop();
                marks.iter().for_each(|marks| self.check_type(marks, &[Type::Number], "a condition"));
                let split = self.graph.pipeline.variant.split.clone();
                let protocol = Protocol { folds: None, interval: None, split, ..unit.common.protocol() };
                self.check_protocol(&unit.written, &protocol, &targets, escort)?;
                Lesson { targets: Vec::new(), marks: marks.map(|marks| marks.id), time: None, protocol }
            }
        };
        let (horizons, outputs) = (&lesson.protocol.horizons, &self.nodes[index].shape.outputs);
        let main = outputs.iter().enumerate().filter(|(_, field)| field.listing == Listing::Main);
        if main.clone().count() != targets.len() * horizons.len() {
            let each =
                if horizons.len() > 1 { format!(" at each of {} horizons", horizons.len()) } else { String::new() };
            let message = format!(
                "`{}` yields {} columns to score, but has {} targets{each}",
                unit.name,
                main.count(),
                targets.len()
            );
            return self.refuse(unit.written.span_of("target").problem(message));
        }
        let scored = main.enumerate().map(|(place, (column, field))| {
            let plain = Prediction {
                target: place % targets.len(),
                horizon: horizons[place / targets.len()],
                ..Prediction::default()
            };
            (at_unit(ColumnId { node: index, column }, &field.name), field.prediction.unwrap_or(plain))
        });
        let scored: Vec<Scored> = scored.collect();
        // A learner's inputs have been checked, with a more exact place.
        if !is_learner && self.graph.findings.count() == 0 {
            let predictions: Vec<_> = scored.iter().map(|scored| scored.0.clone()).collect();
            self.check_leaks(&predictions, &targets, lesson.protocol.unreleased()).then_some(())?;
        }
        scored.iter().try_for_each(|scored| self.add_scorer(unit, scored, &targets, &lesson))?;
        unit.common.rollout.map_or(Some(()), |steps| self.add_rollout(unit, steps, &scored, &targets, &lesson))
    }

    fn add_scorer(
        &mut self,
        unit: &Unit,
        (column, prediction): &Scored,
        targets: &[Selected],
        lesson: &Lesson,
    ) -> Option<()> {
        let (target, node) = (&targets[prediction.target], column.id.node);
        self.check_one_stream(&[column, target])?;
        let (kind, mut inputs) = (self.field(target.id).kind, vec![column.id, target.id]);
        self.check_type(column, &[kind], "a prediction of this target");
        let mut place = |id: Option<ColumnId>| id.map(|id| (inputs.len(), inputs.push(id)).0);
        let own = |column: Option<usize>| column.map(|column| ColumnId { node, column });
        let (interval, _) = (place(own(prediction.interval)), place(own(prediction.interval.map(|lower| lower + 1))));
        let mut scoring = Scoring {
            target: target.name.clone(),
            classes: kind == Type::Symbol,
            horizon: prediction.horizon,
            tolerance: unit.common.tolerance.unwrap_or(TOLERANCE),
            window: unit.common.window.unwrap_or(WINDOW),
            class_scores: place(own(prediction.class_scores)),
            interval,
            due: place(own(prediction.due).filter(|_| lesson.protocol.timed)),
            fold: place(own(prediction.fold)),
            marks: place(lesson.marks),
            context: Context { protocol: lesson.protocol.clone(), ..Context::default() },
        };
        inputs.extend(self.nodes[node].escort.attach(&mut scoring.context));
        let suffix = lesson.protocol.suffix(prediction.horizon);
        let name = match targets {
            [_] => format!("{}{suffix}", unit.name),
            _ => format!("{}.{}{suffix}", unit.name, column.name.trim_end_matches(&suffix)),
        };
        let memory_for_a_key = 370.0 + 110.0 * (lesson.protocol.delay + prediction.horizon).next_multiple_of(4) as f64;
        let (shape, written) = (Shape { cost: 20.0, memory_for_a_key, ..Shape::default() }, unit.written.clone());
        let (context, settings) = (scoring.context.clone(), unit.common_keys.clone());
        let settings =
            settings.into_iter().filter(|(key, _)| ["tolerance", "window"].contains(&key.as_str())).collect();
        let node = PlannedNode {
            name,
            kind: "score",
            role: Role::Sink,
            settings,
            inputs,
            context,
            shape,
            written,
            scoring: Some(scoring.clone()),
            ..PlannedNode::default()
        };
        self.add_hidden(node, Scorer::new(scoring), |_| Vec::new());
        Some(())
    }

    fn add_rollout(
        &mut self,
        unit: &Unit,
        steps: u64,
        scored: &[Scored],
        targets: &[Selected],
        lesson: &Lesson,
    ) -> Option<()> {
        let next: Vec<_> = scored.iter().filter(|scored| scored.1.horizon == 1).collect();
        let PlannedNode { stream, escort, .. } = self.nodes[scored[0].0.id.node];
        let fed = |id: ColumnId| id.node == stream;
        let fault = match &lesson.protocol {
            protocol if next.is_empty() || protocol.unreleased() > 0 => {
                "needs `horizon = 1`, with no `delay` and no horizon 0"
            }
            protocol if protocol.known > 0 => "does not go with `known`, which has no values after the last row",
            _ if !targets.iter().map(|target| target.id).chain(escort.key).all(fed) => {
                "needs targets and keys that are columns of the source, which is where they are fed back"
            }
            _ => "",
        };
        if !fault.is_empty() {
            return self.refuse(unit.written.span_of("rollout").problem(format!("`rollout` {fault}")));
        }
        let due = next[0].1.due.map(|column| ColumnId { node: next[0].0.id.node, column });
        let predictions = next.iter().map(|(column, prediction)| (column.id, targets[prediction.target].id));
        let others = due.zip(lesson.time.filter(|&time| fed(time))).into_iter().chain(escort.key.zip(escort.key));
        let (inputs, into) = predictions.chain(others).unzip();
        let (name, written) = (format!("{}/(rollout)", unit.name), unit.written.clone());
        let node = PlannedNode { name, kind: "rollout", inputs, written, ..PlannedNode::default() };
        let latest = self.add_hidden(node, Latest::new(escort.key.is_some()), |_| Vec::new());
        self.rollouts.push(Rollout { steps, latest, into, targets: targets.len() });
        Some(())
    }
}
