//! Which rows a setting is chosen by, and which it is then tested on.

use super::merge::{self, Merged};
use crate::pipeline::search::{Keys, Validation};
use crate::pipeline::{ColumnId, Maker, PlannedNode};
use crate::report::count;
use crate::{Error, ErrorKind, Plan, Result, Type};
use resflow_operators::{Protocol, Role, Score, Scorer, Scoring, Split, Train};
use std::collections::HashMap;
use xxhash_rust::xxh3::xxh3_64;

const STREAM_SHARE: f64 = 0.5;
const HOLD_OUT_SHARE: f64 = 0.3;
const INNER_FOLDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Selection {
    /// Settings are ranked by the pipeline's own score, and nothing is tested.
    Unsplit,
    /// By a stream's first rows.
    Span { rows: u64, of: u64, share: f64 },
    /// By the last training rows: those from `first` on, which are `rows` of all.
    Training { first: u64, rows: u64, of: u64, share: f64 },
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
        let nodes: Vec<&PlannedNode> = merge::needed_by(&plan, scorer).iter().map(|&node| &plan.nodes[node]).collect();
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
            (_, Some(_)) if has_trees && !has_order && nodes.iter().copied().any(learns) => {
                Self::Stratified(share.unwrap_or(HOLD_OUT_SHARE))
            }
            (_, Some(Train::First(of))) => {
                let share = share.unwrap_or(HOLD_OUT_SHARE);
                let rows = (of as f64 * share).round() as u64;
                Self::Training { first: of - rows.min(of), rows, of, share }
            }
            (_, Some(Train::Marked)) => {
                let (share, score) =
                    (share.unwrap_or(HOLD_OUT_SHARE), against_itself(plan, scorer, Split::Training(0))?);
                let (of, learned) = (score.overall.count, (score.overall.count as f64 * (1.0 - share)) as u64);
                let end = score.curve.iter().min_by_key(|point| point.rows.abs_diff(learned));
                Self::Training {
                    first: end.map_or(0, |end| end.stream_rows),
                    rows: of - end.map_or(0, |end| end.rows),
                    of,
                    share,
                }
            }
            _ => {
                let (share, score) = (share.unwrap_or(STREAM_SHARE), against_itself(plan, scorer, Split::Whole)?);
                let of = score.overall.count + score.skipped;
                Self::Span { rows: (of as f64 * share).round() as u64, of, share }
            }
        })
    }

    /// The runs of a trial. Settings are ranked by the first, and chosen for each fold by the others.
    pub(super) fn choosing(self) -> Vec<Split> {
        match self {
            Self::Unsplit => vec![Split::Whole],
            Self::Span { rows, .. } => vec![Split::Span(0..rows)],
            Self::Training { first, .. } => vec![Split::Training(first)],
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

    /// What the ranking is by, and what the test is on. Counts are given only if they hold `for_all` settings.
    pub(super) fn in_words(self, for_all: bool) -> [String; 2] {
        let held_out = "the held-out rows, after learning all training rows".to_owned();
        match self {
            Self::Unsplit => ["all scored rows, which flatters the best setting".to_owned(), String::new()],
            Self::Span { rows, of, .. } if for_all => {
                [format!("the first {} rows", count(rows)), format!("the other {} rows", count(of - rows))]
            }
            Self::Span { share, .. } => {
                [format!("the first {:.0}% of the rows", 100.0 * share), "the other rows".to_owned()]
            }
            Self::Training { rows, of, .. } if for_all => {
                [format!("the last {} of {} training rows", count(rows), count(of)), held_out]
            }
            Self::Training { share, .. } => [format!("the last {:.0}% of the training rows", 100.0 * share), held_out],
            Self::Nested { .. } if !for_all => {
                ["folds".to_owned(), "each fold, after choosing within the others".to_owned()]
            }
            Self::Stratified(share) => [format!("{:.0}% of each class of the training rows", 100.0 * share), held_out],
            Self::Nested { outer, inner } => [
                format!("{outer} folds, which flatters the best setting"),
                format!("each fold, after choosing by {inner} folds within the others"),
            ],
        }
    }
}

fn learns(node: &PlannedNode) -> bool {
    node.role == Role::Learner && node.context.labelled && !node.context.frozen
}

/// What decides the values of each of `nodes`, whatever it is called. For a file that is the file, and not how it is read.
fn origins(plan: &Plan, nodes: impl Iterator<Item = usize>) -> HashMap<usize, u64> {
    let mut origins = HashMap::new();
    for index in nodes {
        let PlannedNode { kind, settings, shape, inputs, context, role, .. } = &plan.nodes[index];
        let parents = Vec::from_iter(inputs.iter().map(|id| (origins[&id.node], id.column)));
        let own = if *role == Role::Source && !shape.reads.is_empty() {
            format!("{:?}", shape.reads)
        } else {
            format!("{settings:?}")
        };
        origins.insert(
            index,
            xxh3_64(format!("{kind} {own} {parents:?} {:?}", shape.draws.then_some(context.seed)).as_bytes()),
        );
    }
    origins
}

/// Which rows a plan scores, and how it divides them. It fails if some learner divides them otherwise.
pub(super) fn division(plan: &Plan, scorer: usize) -> Result<u64> {
    let (nodes, own) = (merge::needed_by(plan, scorer), &plan.nodes[scorer]);
    let origins = origins(plan, nodes.iter().copied());
    let division = |node: &PlannedNode, marks: Option<ColumnId>| {
        (node.context.protocol.train, node.context.protocol.folds, marks.map(|marks| origins[&marks.node]))
    };
    let scored = division(own, own.scoring.as_ref().and_then(|scoring| Some(own.inputs[scoring.marks?])));
    let mut learners = nodes.iter().map(|&index| &plan.nodes[index]).filter(|node| learns(node));
    if let Some(other) =
        learners.find(|node| division(node, node.lesson.as_ref().and_then(|lesson| lesson.marks)) != scored)
    {
        let message = format!(
            "`{}` has another `train` or `folds` than `{}`, so it would learn from the test rows",
            other.name, own.name
        );
        return Err(Error::new(ErrorKind::Invalid, message, Some("give both the same".to_owned())));
    }
    // Folds are dealt by the target.
    let target = own.inputs[1];
    let dealt_by = scored.1.map(|_| (origins[&target.node], target.column));
    Ok(xxh3_64(format!("{scored:?} {dealt_by:?} {}", origins[&plan.nodes[target.node].stream]).as_bytes()))
}

/// Counts the rows of a stream, or its training rows, by scoring the target against itself.
fn against_itself(mut plan: Plan, scorer: usize, split: Split) -> Result<Score> {
    let node = &mut plan.nodes[scorer];
    let own = node.scoring.take().unwrap_or_default();
    let marks = own.marks.map(|place| node.inputs[place]);
    node.inputs = [node.inputs[1]; 2].into_iter().chain(marks).collect();
    let mut scoring = Scoring { classes: own.classes, window: 1, marks: marks.map(|_| 2), ..Scoring::default() };
    scoring.context.protocol = Protocol { train: own.context.protocol.train, split, ..Protocol::default() };
    plan.makers[scorer] = Maker::Ready(Box::new(Scorer::new(scoring)));
    let mut merged = Merged::default();
    let name = merged.add(plan, scorer, false);
    Ok(merged.finish().expect("it has a plan").start()?.finish()?.scores[&name].clone())
}
