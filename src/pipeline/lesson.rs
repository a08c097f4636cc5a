//! What a learner is taught, and the checks that keep a label from reaching its own prediction.

use super::draft::{Draft, Wire, Written};
use super::lineage::age;
use super::plan::{Escort, Lesson};
use super::planner::Planner;
use super::reference;
use super::selecting::Selected;
use crate::store::StoredNode;
use resflow_operators::{Protocol, Role, Split, Type};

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

    /// Reports each of `columns` that depends on one of the `unreleased` latest labels, and returns whether none does.
    pub(crate) fn check_leaks(&mut self, columns: &[Selected], targets: &[Selected], unreleased: usize) -> bool {
        let before = self.graph.findings.count();
        for column in columns {
            let sees = |target: &Selected, rows| {
                self.lineage(column.id).sees(self.lineage(target.id), age(rows) - age(column.age))
            };
            let Some(target) = targets.iter().find(|target| sees(target, unreleased)) else { continue };
            let [name, label] = [column, target].map(|column| reference(&self.nodes, column.id));
            let message = match self.lineage(column.id).identity == self.lineage(target.id).identity {
                true => format!("`{name}` is the target, so it cannot be an input"),
                false if sees(target, 1) => {
                    format!("`{name}` is computed from this row's `{label}`, which is the target")
                }
                false => format!("`{name}` is computed from a value of `{label}` that is not released yet"),
            };
            let steps = if unreleased > 1 { format!(" of at least {unreleased} steps") } else { String::new() };
            let help = format!(
                "the label would leak into its own prediction; for its earlier values, pass `{label}` through a `lag`{steps}"
            );
            self.graph.findings.report(column.span.problem(message).help(help));
        }
        self.graph.findings.count() == before
    }

    /// Refuses common keys that contradict each other, or that would do nothing.
    pub(crate) fn check_protocol(
        &mut self,
        written: &Written,
        protocol: &Protocol,
        targets: &[Selected],
        escort: Escort,
    ) -> Option<()> {
        let is_set = |key: &str| {
            written.table.get(key).is_some_and(|entry| entry.1.to_json() != false && entry.1.to_json() != 0)
        };
        let has_numbers = targets.iter().any(|target| self.field(target.id).kind == Type::Number);
        let is_computed = |target: &&Selected| self.nodes[target.id.node].role != Role::Source;
        let ordered = ["horizon", "delay", "warmup", "train", "interval", "change", "time"]
            .into_iter()
            .filter(|&key| key != "change" || has_numbers);
        let (span, message) = if let Some(key) = ordered.into_iter().find(|key| is_set(key) && protocol.folds.is_some())
        {
            (written.span_of(key), format!("`{key}` depends on the order of the rows, which `folds` gives up"))
        } else if protocol.interval.is_some() && !has_numbers && !targets.is_empty() {
            (
                written.span_of("interval"),
                "an interval needs a number as its target; a class has `class_scores`".to_owned(),
            )
        } else if escort.label_rows.is_none() {
            return Some(());
        } else if let Some(key) = ["horizon", "delay", "folds"].into_iter().find(|key| is_set(key)) {
            (
                written.span_of(key),
                format!("`{key}` does not go with `id`, where the rows themselves say when a label is released"),
            )
        } else if let Some(target) = targets.iter().find(is_computed) {
            (
                &target.span,
                "with `id`, a target must be a column of the source, because no other node sees a label's row"
                    .to_owned(),
            )
        } else {
            return Some(());
        };
        self.refuse(span.problem(message))
    }

    /// Checks a learner's labels against its inputs, and adds the columns of `known` to those.
    pub(crate) fn lesson(
        &mut self,
        draft: &Draft,
        inputs: &mut Vec<Selected>,
        targets: &[Selected],
        escort: Escort,
    ) -> Option<Lesson> {
        let (known, marks) = (self.select_all(&draft.known), self.select_each(draft.marks.as_slice()));
        let (time, mut protocol) = (self.select_each(draft.time.as_slice()), draft.common.protocol());
        let (known, marks, time, before) = (known?.concat(), marks?, time?, self.graph.findings.count());
        known.iter().for_each(|column| self.check_type(column, Type::FEATURES, "an input here"));
        marks.iter().for_each(|column| self.check_type(column, &[Type::Number], "a condition"));
        time.iter().for_each(|column| self.check_type(column, &[Type::Time], "`time`"));
        self.check_one_stream(&inputs.iter().chain(&known).chain(&marks).chain(&time).collect::<Vec<_>>())?;
        self.check_leaks(inputs, targets, protocol.unreleased());
        self.check_leaks(&known, targets, protocol.longest_wait() - protocol.delay + protocol.unreleased());
        self.check_protocol(&draft.written, &protocol, targets, escort)?;
        let stored_numbers =
            draft.stored().is_some_and(|stored| stored.1.targets.iter().any(|field| field.kind == Type::Number));
        if protocol.change.is_some() && targets.is_empty() && stored_numbers {
            return self.refuse(
                draft.written.span.problem("the model predicts a change, so it needs `target` for the last value"),
            );
        } else if self.graph.findings.count() > before {
            return None;
        }
        if protocol.horizons == [0] {
            inputs.extend(known);
        } else if !known.is_empty() {
            protocol.known = known.len();
            inputs.extend(self.lead(draft, &known, &protocol.horizons, escort.key));
        }
        protocol.split = self.graph.pipeline.variant.split.clone();
        if matches!(protocol.split, Split::Stratified(_)) {
            // The validation rows are drawn as a fold is.
            protocol.folds = Some(2);
        }
        if targets.is_empty() || draft.frozen {
            protocol.folds = None;
        }
        let [marks, time] = [marks, time].map(|columns| columns.first().map(|column| column.id));
        Some(Lesson { targets: targets.iter().map(|target| target.id).collect(), marks, time, protocol })
    }
}
