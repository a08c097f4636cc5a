//! Which rows a setting is chosen by, and which it is then tested on.

use super::merge::{self, Merged};
use crate::pipeline::search::{Keys, Validation};
use crate::pipeline::{Maker, PlannedNode};
use crate::report::count;
use crate::{Error, ErrorKind, Plan, Result, Type};
use resflow_operators::{Protocol, Role, Scorer, Scoring, Split};
use serde::{Deserialize, Serialize};

const STREAM_SHARE: f64 = 0.5;
const HOLD_OUT_SHARE: f64 = 0.3;
const INNER_FOLDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Selection {
    /// Settings are ranked by the pipeline's own score, and nothing is tested.
    Unsplit,
    /// By a stream's first rows.
    Span { rows: u64, of: u64 },
    /// By the training rows that follow each key's first ones.
    Training { learned: u64, of: u64 },
    /// By a share of each class of the training rows.
    Stratified(f64),
    /// For each fold, by cross-validation within the others.
    Nested { outer: usize, inner: usize },
}

impl Selection {
    /// The selection that suits how a plan is scored.
    pub(super) fn of(plan: Plan, scorer: usize, keys: &Keys) -> Result<Self> {
        let share = match keys.validation {
            Some(Validation::Without(_)) => return Ok(Self::Unsplit),
            Some(Validation::Share(share)) => Some(share),
            None => None,
        };
        let protocol = plan.nodes[scorer].context.protocol.clone();
        let nodes: Vec<&PlannedNode> = merge::identities(&plan, scorer).keys().map(|&node| &plan.nodes[node]).collect();
        let learners =
            nodes.iter().filter(|node| node.role == Role::Learner && node.context.labelled && !node.context.frozen);
        if let Some(other) = learners.clone().find(|node| evaluation(&node.context.protocol) != evaluation(&protocol)) {
            let message = format!(
                "`{}` has another `train` or `folds` than `{}`, so it would learn from the test rows",
                other.name, plan.nodes[scorer].name
            );
            return Err(Error::new(ErrorKind::Invalid, message, Some("give both the same".to_owned())));
        }
        let has_trees = nodes.iter().flat_map(|node| &node.shape.outputs).any(|field| field.kind == Type::Tree);
        let has_order = protocol.longest_wait() > 0
            || protocol.change.is_some()
            || protocol.interval.is_some()
            || protocol.timed
            || plan.nodes[scorer].context.label_rows.is_some();
        Ok(match (protocol.folds, protocol.train) {
            (Some(_), _) if share.is_some() => {
                return Err(Error::invalid("with `folds` there is no share of validation rows; set `inner_folds`"));
            }
            (Some(outer), _) => Self::Nested { outer, inner: keys.inner_folds.unwrap_or(INNER_FOLDS) },
            _ if keys.inner_folds.is_some() => {
                return Err(Error::invalid("`inner_folds` has no effect without `folds` on the learner"));
            }
            (_, Some(_)) if has_trees && !has_order && learners.count() > 0 => {
                Self::Stratified(share.unwrap_or(HOLD_OUT_SHARE))
            }
            (_, Some(_)) => {
                let of = rows_in(plan, scorer, Split::Training(0))?;
                Self::Training { learned: (of as f64 * (1.0 - share.unwrap_or(HOLD_OUT_SHARE))).round() as u64, of }
            }
            _ => {
                let of = rows_in(plan, scorer, Split::Whole)?;
                Self::Span { rows: (of as f64 * share.unwrap_or(STREAM_SHARE)).round() as u64, of }
            }
        })
    }

    /// The runs of a trial. Settings are ranked by the first, and chosen for each fold by the others.
    pub(super) fn choosing(self) -> Vec<Split> {
        match self {
            Self::Unsplit => vec![Split::Whole],
            Self::Span { rows, .. } => vec![Split::Span(0..rows)],
            Self::Training { learned, .. } => vec![Split::Training(learned)],
            Self::Stratified(share) => vec![Split::Stratified(share)],
            Self::Nested { outer, inner } => {
                [Split::Whole].into_iter().chain((0..outer).map(|outer| Split::Inner { outer, folds: inner })).collect()
            }
        }
    }

    /// The run of a setting that has been chosen.
    pub(super) fn testing(self) -> Option<Split> {
        match self {
            Self::Unsplit => None,
            Self::Span { rows, .. } => Some(Split::Span(rows..u64::MAX)),
            _ => Some(Split::Whole),
        }
    }

    /// What the ranking is by, and what the test is on.
    pub(super) fn in_words(self) -> [String; 2] {
        let held_out = "the held-out rows, after learning all training rows".to_owned();
        match self {
            Self::Unsplit => ["all scored rows, which flatters the best setting".to_owned(), String::new()],
            Self::Span { rows, of } => {
                [format!("the first {} rows", count(rows)), format!("the other {} rows", count(of - rows))]
            }
            Self::Training { learned, of } => {
                [format!("the last {} of {} training rows", count(of - learned), count(of)), held_out]
            }
            Self::Stratified(share) => [format!("{:.0}% of each class of the training rows", 100.0 * share), held_out],
            Self::Nested { outer, inner } => [
                format!("{outer} folds, which flatters the best setting"),
                format!("each fold, after choosing by {inner} folds within the others"),
            ],
        }
    }
}

/// How a learner's rows are divided.
pub(super) fn evaluation(protocol: &Protocol) -> String {
    format!("{:?}", (protocol.train, protocol.folds))
}

/// Counts the rows of a stream, or the training rows of a mean key, by scoring the target against itself.
fn rows_in(mut plan: Plan, scorer: usize, split: Split) -> Result<u64> {
    let node = &mut plan.nodes[scorer];
    let own = node.scoring.take().unwrap_or_default();
    let key = node.inputs.last().filter(|_| own.context.keyed && split != Split::Whole).copied();
    let marks = own.marks.map(|place| node.inputs[place]);
    node.inputs = [node.inputs[1]; 2].into_iter().chain(marks).chain(key).collect();
    let mut scoring = Scoring { classes: own.classes, window: 1, marks: marks.map(|_| 2), ..Scoring::default() };
    scoring.context.protocol = Protocol { train: own.context.protocol.train, split, ..Protocol::default() };
    (scoring.context.keyed, scoring.context.key_limits) = (key.is_some(), own.context.key_limits);
    plan.makers[scorer] = Maker::Ready(Box::new(Scorer::new(scoring)));
    let mut merged = Merged::default();
    let name = merged.add(plan, scorer, false);
    let summary = merged.finish().expect("it has a plan").start()?.finish()?;
    let score = &summary.scores[&name];
    Ok((score.overall.count + score.skipped) / score.keys.len().max(1) as u64)
}
