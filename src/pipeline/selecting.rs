//! From references to columns.

use super::draft::{Draft, Wire};
use super::order::Guard;
use super::planner::Planner;
use super::problem::{Problem, Span};
use super::{ColumnId, reference, schema};
use resflow_operators::{Field, Listing, Type, suggest};

/// A column that a reference selected.
#[derive(Clone)]
pub(crate) struct Selected {
    pub(crate) id: ColumnId,
    /// What the node that reads it calls it.
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) age: usize,
}

/// The problem with a reference. `None` if its node could not be planned, which has been reported.
pub(crate) type Unwired = Option<Problem>;

/// The field with this name, or else the only one with it in another letter case.
pub(crate) fn find_field(fields: &[Field], name: &str) -> Option<usize> {
    let mut similar = (0..fields.len()).filter(|&index| fields[index].name.to_lowercase() == name.to_lowercase());
    fields.iter().position(|field| field.name == name).or_else(|| similar.next().filter(|_| similar.next().is_none()))
}

impl Planner<'_> {
    pub(crate) fn field(&self, id: ColumnId) -> &Field {
        &self.nodes[id.node].shape.outputs[id.column]
    }

    /// The columns of one reference.
    pub(crate) fn select(&self, wire: &Wire) -> Result<Vec<Selected>, Unwired> {
        let (name, column) = wire.parts();
        let draft = self.graph.draft_of(wire).ok_or_else(|| self.unknown_node(wire))?;
        let node = self.planned[draft].ok_or(None)?;
        let fields = &self.nodes[node].shape.outputs;
        let listed = |listings: &[Listing]| {
            (0..fields.len()).filter(|&index| listings.contains(&fields[index].listing)).collect()
        };
        let columns: Vec<usize> = match column {
            _ if fields.is_empty() => return Err(Some(wire.span.problem(format!("`{name}` yields no columns")))),
            None => listed(&[Listing::Main]),
            Some("*") => listed(&[Listing::Main, Listing::Listed]),
            Some(column) => {
                let help = suggest(column, fields.iter().map(|field| &field.name));
                vec![
                    find_field(fields, column)
                        .ok_or_else(|| wire.span.problem(format!("`{name}` has no column `{column}`")).help(help))?,
                ]
            }
        };
        if columns.is_empty() {
            let help = format!("name one, as in `{name}.{}`, or take all with `{name}.*`", fields[0].name);
            return Err(Some(wire.span.problem(format!("`{name}` has no main column")).help(help)));
        }
        let named_by_node = column.is_none() && columns.len() == 1;
        let selected = |column: usize| {
            let name = if named_by_node { name } else { &fields[column].name };
            Selected { id: ColumnId { node, column }, name: name.to_owned(), span: wire.span.clone(), age: wire.age }
        };
        Ok(columns.into_iter().map(selected).collect())
    }

    fn unknown_node(&self, wire: &Wire) -> Problem {
        let visible =
            self.graph.names.iter().filter_map(|(name, &draft)| Some((name.strip_prefix(&wire.prefix)?, draft)));
        let visible = visible.filter(|(name, _)| !name.contains('/'));
        let owner = visible.clone().find(|&(_, draft)| {
            self.planned[draft].is_some_and(|node| find_field(&self.nodes[node].shape.outputs, &wire.written).is_some())
        });
        let help = match owner {
            Some((name, _)) => Some(format!("did you mean `{name}.{}`?", wire.written)),
            None => suggest(wire.parts().0, visible.map(|entry| entry.0)),
        };
        wire.span.problem(format!("there is no node `{}`", wire.parts().0)).help(help)
    }

    /// The columns of some references; `None` after reporting their problems.
    pub(crate) fn select_all(&mut self, wires: &[Wire]) -> Option<Vec<Vec<Selected>>> {
        let results: Vec<_> = wires.iter().map(|wire| self.select(wire)).collect();
        results
            .iter()
            .filter_map(|result| result.clone().err().flatten())
            .for_each(|problem| self.graph.findings.report(problem));
        results.into_iter().map(Result::ok).collect()
    }

    /// One column for each reference.
    pub(crate) fn select_each(&mut self, wires: &[Wire]) -> Option<Vec<Selected>> {
        let single = |(wire, mut columns): (&Wire, Vec<Selected>)| match columns.len() {
            1 => Ok(columns.remove(0)),
            count => {
                let help = format!("name one, as in `{}.{}`", wire.parts().0, columns[0].name);
                Err(wire
                    .span
                    .problem(format!("`{}` stands for {count} columns, and one is needed here", wire.written))
                    .help(help))
            }
        };
        let columns = wires.iter().zip(self.select_all(wires)?).map(single).collect();
        self.graph.findings.ok(columns)
    }

    /// The columns of `input`, less those of `exclude`. A wildcard passes over what the node cannot or must not take.
    pub(crate) fn inputs(&mut self, draft: &Draft, accepts: &[Type], guards: &[Guard]) -> Option<Vec<Selected>> {
        let (groups, excluded) = (self.select_all(&draft.inputs), self.select_all(&draft.excluded));
        let excluded: Vec<_> = excluded?.concat().into_iter().map(|column| column.id).collect();
        let guarded: Vec<_> = guards
            .iter()
            .filter(|guard| guard.unreleased > 0)
            .flat_map(|guard| self.select(&guard.target).into_iter().flatten().map(|target| (target, guard.unreleased)))
            .collect();
        let (mut inputs, mut seen, before) =
            (Vec::new(), std::collections::HashSet::new(), self.graph.findings.count());
        for (wire, mut columns) in draft.inputs.iter().zip(groups?) {
            columns.retain(|column| !excluded.contains(&column.id));
            if wire.parts().1 == Some("*") {
                columns.retain(|column| accepts.contains(&self.field(column.id).kind));
                let gives_away = |column: &Selected, (target, unreleased): &(Selected, isize)| {
                    let (column, target) = (self.lineage(column.id), self.lineage(target.id));
                    column.sees(target, *unreleased) || target.sees(column, 1)
                };
                columns.retain(|column| !guarded.iter().any(|target| gives_away(column, target)));
                self.as_stored(draft, &mut columns);
            }
            for column in columns.into_iter().filter(|column| seen.insert(column.id)) {
                self.check_type(&column, accepts, "an input here");
                inputs.push(column);
            }
        }
        if let (Some(wire), true) = (draft.inputs.first(), inputs.is_empty()) {
            let help = "`*` leaves out the targets downstream, the columns that they are computed from, and types that this node does not take";
            self.graph.findings.report(wire.span.problem("no column is left as an input").help(help.to_owned()));
        }
        (self.graph.findings.count() == before).then_some(inputs)
    }

    pub(crate) fn check_type(&mut self, column: &Selected, accepts: &[Type], role: &str) {
        let (kind, name) = (self.field(column.id).kind, reference(&self.nodes, column.id));
        if !accepts.contains(&kind) {
            let wanted = schema::either(accepts.iter().map(|kind| format!("a {kind}")));
            let help = match kind {
                Type::Text if self.nodes[column.id.node].kind == "read" => Some(format!(
                    "if it holds categories, read it with `types = {{ {:?} = \"symbol\" }}`",
                    self.field(column.id).name
                )),
                _ => None,
            };
            self.graph
                .findings
                .report(column.span.problem(format!("`{name}` is a {kind}, but {role} must be {wanted}")).help(help));
        }
    }

    /// The fields of some columns under their names, which are made longer where two would be the same.
    pub(crate) fn fields(&self, columns: &[Selected]) -> Vec<Field> {
        let mut counts = std::collections::HashMap::<_, std::collections::BTreeSet<_>>::new();
        columns.iter().for_each(|column| _ = counts.entry(&column.name).or_default().insert(column.id));
        let field = |column: &Selected| {
            let name = if counts[&column.name].len() > 1 { self.long_name(column) } else { column.name.clone() };
            Field { name, ..self.field(column.id).clone() }
        };
        columns.iter().map(field).collect()
    }

    /// With its node, but not with the modules round that, which may be named otherwise where a model is loaded.
    fn long_name(&self, column: &Selected) -> String {
        let full = reference(&self.nodes, column.id);
        full[self.nodes[column.id.node].name.rfind('/').map_or(0, |slash| slash + 1)..].to_owned()
    }

    /// For a loaded node, a wildcard means the columns that the model was learned on, in their order. New data may
    /// have them in another order, or have further ones, such as the target.
    fn as_stored(&self, draft: &Draft, columns: &mut Vec<Selected>) {
        // The columns of a node that is loaded too are the same as then, whatever they are now called.
        let is_loaded = columns.iter().all(|column| self.nodes[column.id.node].stored.is_some());
        let Some((_, stored)) = draft.stored().filter(|_| !is_loaded) else { return };
        let place = |column: &Selected| {
            let (names, long_name) = (|| stored.inputs.iter().map(|field| &field.name), self.long_name(column));
            let is_it = |name: &String| {
                *name == column.name || name.split_once('.').is_some_and(|parts| parts.1 == column.name)
            };
            names().position(|name| *name == long_name).or_else(|| names().position(is_it))
        };
        if columns.iter().any(|column| place(column).is_some()) {
            columns.retain(|column| place(column).is_some());
            columns.sort_by_key(place);
        }
    }
}
