//! All that one node reads: its inputs, its targets and its keys, which must be of one stream.

use super::draft::{Body, Draft};
use super::order::Guard;
use super::plan::{Escort, Lesson};
use super::planner::Planner;
use super::reference;
use super::selecting::Selected;
use resflow_operators::{KeyLimits, Role, Type};

/// The columns that a draft reads.
pub(super) struct Wired {
    /// Those of `input`, and then those that its keys name.
    pub(super) inputs: Vec<Selected>,
    /// Only a learner is given its targets.
    pub(super) targets: Vec<Selected>,
    pub(super) escort: Escort,
    pub(super) lesson: Option<Lesson>,
}

impl Planner<'_> {
    pub(super) fn wire(&mut self, draft: &Draft, guards: &[Guard]) -> Option<Wired> {
        let (accepts, role) = match &draft.body {
            Body::Operator { entry, .. } => (entry.accepts, Some(entry.role)),
            _ => (Type::ALL, None),
        };
        let (inputs, named) = (self.inputs(draft, accepts, guards), self.select_each(&draft.named));
        let targets = self.targets(&draft.targets, draft.stored().map(|stored| stored.1));
        let by = self.select_each(draft.by.as_slice().get(..usize::from(!draft.is_source())).unwrap_or_default());
        let (mut inputs, targets, by) = ([inputs?, named?].concat(), targets?, by?);
        if let Body::Operator { entry, .. } = &draft.body {
            let lacking = match role {
                Some(Role::Source) => None,
                _ if inputs.is_empty() => Some("`input`"),
                Some(Role::Learner) if draft.targets.is_empty() && draft.stored().is_none() => {
                    Some("`target`, or a model to `load`")
                }
                _ => None,
            };
            if let Some(lacking) = lacking {
                return self.refuse(draft.written.span.problem(format!("`{}` needs {lacking}", entry.name)));
            }
        }
        by.iter().for_each(|by| self.check_type(by, &[Type::Symbol, Type::Text, Type::Number], "a key"));
        if role == Some(Role::Sink) && self.partitioned {
            self.add_origin(draft, &mut inputs)?;
        }
        let targets = if role == Some(Role::Learner) { targets } else { Vec::new() };
        let all: Vec<_> = inputs.iter().chain(&targets).chain(&by).collect();
        self.check_one_stream(&all)?;

        let mut keys = all.iter().filter_map(|column| Some((column, self.nodes[column.id.node].escort.key?)));
        let first = keys.next().map(|first| first.0).or(all.first());
        let mut escort = first.map(|column| self.nodes[column.id.node].escort).unwrap_or_default();
        let inherited = escort.key;
        if let Some((column, other)) =
            keys.find(|other| Some(other.1) != inherited).filter(|_| by.is_empty() && role != Some(Role::Sink))
        {
            let message = format!(
                "this is keyed by `{}`, and an earlier input by `{}`",
                reference(&self.nodes, other),
                reference(&self.nodes, inherited?)
            );
            return self.refuse(column.span.problem(message).help("choose one with `by`".to_owned()));
        }
        if let Some(by) = by.first().filter(|_| escort.label_rows.is_some()) {
            return self
                .refuse(by.span.problem("with `id`, `by` belongs on the source, so that each label finds its key"));
        } else if draft.by.is_some() {
            let most = draft.common.max_keys.unwrap_or(KeyLimits::default().most);
            (escort.key, escort.limits) = (by.first().map(|by| by.id), KeyLimits { expire: draft.common.expire, most });
        }
        let lesson =
            if role == Some(Role::Learner) { Some(self.lesson(draft, &mut inputs, &targets, escort)?) } else { None };
        Some(Wired { inputs, targets, escort, lesson })
    }

    pub(crate) fn check_one_stream(&mut self, columns: &[&Selected]) -> Option<()> {
        let stream = |column: &Selected| self.nodes[column.id.node].stream;
        let Some(other) = columns.iter().find(|column| stream(column) != stream(columns[0])) else { return Some(()) };
        let [(first, its), (second, theirs)] =
            [columns[0], other].map(|column| (reference(&self.nodes, column.id), &self.nodes[stream(column)].name));
        let problem =
            other.span.problem(format!("`{second}` has the rows of `{theirs}`, but `{first}` has those of `{its}`"));
        self.refuse(
            problem.help(
                "a node that changes the rows carries its inputs along: list the column there, and read it from there"
                    .to_owned(),
            ),
        )
    }
}
