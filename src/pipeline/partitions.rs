//! What a pipeline must keep to when its partitions are run apart.

use super::draft::Draft;
use super::planner::Planner;
use super::selecting::Selected;
use super::{ColumnId, Plan, PlannedNode, Saving};
use crate::{Error, Result};
use resflow_operators::Role;
use std::path::Path;

impl Planner<'_> {
    /// Gives a sink the partition and the offset of each row, by which its reader can drop repeats.
    pub(crate) fn add_origin(&mut self, draft: &Draft, inputs: &mut Vec<Selected>) -> Option<()> {
        let (stream, span) = (self.nodes[inputs[0].id.node].stream, &draft.written.span);
        for name in ["partition", "offset"] {
            let Some(column) = self.nodes[stream].shape.outputs.iter().position(|field| field.name == name) else {
                let (own, source) = (&self.nodes[stream].name, &self.nodes[0].name);
                let help = format!("add `{source}.partition` and `{source}.offset` to the input of `{own}`");
                return self.refuse(span.problem(format!("the rows of `{own}` have lost their `{name}`")).help(help));
            };
            let id = ColumnId { node: stream, column };
            if inputs.iter().all(|input| input.id != id) {
                inputs.push(Selected { id, name: name.to_owned(), span: span.clone(), age: 0 });
            }
        }
        Some(())
    }

    /// Refuses what the processes of a group could not share.
    pub(crate) fn check_partitions(&mut self, savings: &[Saving]) {
        if !self.partitioned {
            return;
        }
        let sources = self.nodes.iter().filter(|node| node.role == Role::Source);
        let mut problems = Vec::from_iter(
            sources.skip(1).map(|node| node.written.span.problem("a source with partitions must be the only one")),
        );
        for (span, path, _) in &self.graph.files.outputs {
            let is_at = |node: &PlannedNode| {
                node.written
                    .table
                    .values()
                    .any(|entry| entry.1.as_text().is_some_and(|text| text.whole_span() == *span))
            };
            let help = match self.nodes.iter().any(|node| node.role == Role::Sink && is_at(node)) {
                _ if savings.iter().any(|saving| saving.path == *path) => {
                    "each partition's state is in the folder of the checkpoints"
                }
                true if path != Path::new("-") => "use `kafka_write`, or write to `-` and append that to a file",
                _ => continue,
            };
            problems.push(span.problem("each process of the group would replace this file").help(help.to_owned()));
        }
        problems.into_iter().for_each(|problem| self.graph.findings.report(problem));
    }
}

impl Plan {
    /// Checks that separate runs, each on some of the keys, give what one run on all of them would, and that they would
    /// not write over each other.
    #[doc(hidden)]
    pub fn check_partitioned(&self) -> Result<()> {
        let source_key = self.nodes.iter().find(|node| node.role == Role::Source).and_then(|node| node.escort.key);
        let has_own_key = |node: &PlannedNode| {
            node.escort.key.is_some_and(|key| Some(key) == source_key || self.nodes[key.node].shape.new_stream)
        };
        let is_shared = |node: &PlannedNode| match node.role {
            Role::Sink => false,
            _ => {
                node.context.pooled
                    || !has_own_key(node)
                    || node.escort.limits.expire.is_some()
                    || node.escort.label_rows.is_some()
            }
        };
        match (self.nodes.iter().position(is_shared), self.outputs.first()) {
            (Some(node), _) => {
                let help = "partitions go neither with another `by`, nor with `expire` or `id`".to_owned();
                Err(self
                    .invalid(node, resflow_operators::Error::new("this depends on the rows of other keys").help(help)))
            }
            (_, Some((path, _))) => {
                Err(Error::invalid(format!("each partition would write `{}`; collect the columns", path.display())))
            }
            _ => Ok(()),
        }
    }
}
