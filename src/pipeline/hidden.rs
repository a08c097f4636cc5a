//! The nodes that common keys bring with them, and that stand in no file.

use super::draft::{Draft, Wire, Written};
use super::lineage::age;
use super::planner::Planner;
use super::selecting::{Selected, find_field};
use super::{ColumnId, Maker, PlannedNode};
use resflow_operators::{Average, Field, Lead, Listing, MatchIds, Node, Shape, Type, suggest};

const WAIT: u64 = 100_000;

impl Planner<'_> {
    /// Adds a node in the stream of its first input. Each output is computed from the inputs that `parents` gives, each
    /// read so many rows back.
    pub(crate) fn add_hidden(
        &mut self,
        node: PlannedNode,
        work: impl Node + 'static,
        parents: impl Fn(usize) -> Vec<(ColumnId, isize)>,
    ) -> usize {
        let (index, first) = (self.nodes.len(), &self.nodes[node.inputs[0].node]);
        let lineage = (0..node.shape.outputs.len())
            .map(|column| self.derive(ColumnId { node: index, column }, &parents(column), 0));
        self.nodes.push(PlannedNode { stream: first.stream, escort: first.escort, lineage: lineage.collect(), ..node });
        self.makers.push(Maker::Ready(Box::new(work)));
        index
    }

    /// The column of a source that its key `by` or `id` names.
    pub(crate) fn own_column(&mut self, source: &str, outputs: &[Field], wire: &Wire) -> Option<usize> {
        let name = wire.written.trim_start_matches(&format!("{source}."));
        let help = suggest(name, outputs.iter().map(|field| &field.name));
        let absent = || wire.span.problem(format!("`{source}` has no column `{name}`")).help(help);
        self.graph.findings.ok(find_field(outputs, name).ok_or_else(absent))
    }

    /// For a source with `id`: tells the rows that only bring a label from the others.
    pub(crate) fn match_ids(&mut self, source: usize, wait: Option<u64>) -> Option<()> {
        let PlannedNode { name, written, shape, escort, .. } = &self.nodes[source];
        let (name, written, outputs, key) = (name.clone(), written.clone(), shape.outputs.clone(), escort.key);
        let wire = Wire::all(&written.table, "id", &self.graph.findings).pop()?;
        let id = ColumnId { node: source, column: self.own_column(&name, &outputs, &wire)? };
        self.nodes[source].shape.outputs[id.column].listing = Listing::Extra;
        let targets =
            self.graph.units.iter().flat_map(|unit| &unit.targets).flat_map(|wire| self.select(wire)).flatten();
        let targets: std::collections::BTreeSet<_> =
            targets.map(|target| target.id).filter(|id| id.node == source).collect();
        let (inputs, wait) = (Vec::from_iter([id].into_iter().chain(targets.clone()).chain(key)), wait.unwrap_or(WAIT));
        let shape = Shape {
            memory: 200.0 * wait as f64,
            ..Shape::new([Field::new("row", Type::Number), Field::new("key", Type::Symbol)])
        };
        let node =
            PlannedNode { name: format!("{name}/(id)"), kind: "id", inputs, shape, written, ..PlannedNode::default() };
        let node = self.add_hidden(node, MatchIds::new(wait, targets.len()), |_| Vec::new());
        let escort = &mut self.nodes[source].escort;
        (escort.label_rows, escort.key) =
            (Some((ColumnId { node, column: 0 }, wait)), key.map(|_| ColumnId { node, column: 1 }));
        Some(())
    }

    /// The columns of `known` as they are in the predicted row, for each horizon in turn.
    pub(crate) fn lead(
        &mut self,
        draft: &Draft,
        known: &[Selected],
        horizons: &[usize],
        key: Option<ColumnId>,
    ) -> Vec<Selected> {
        let fields = self.fields(known);
        let outputs = horizons.iter().flat_map(|horizon| {
            fields.iter().map(move |field| Field { name: format!("{}@{horizon}", field.name), ..field.clone() })
        });
        let (name, inputs) =
            (format!("{}/(known)", draft.name), known.iter().map(|column| column.id).chain(key).collect());
        let (shape, written) = (Shape::new(outputs), draft.written.clone());
        let node = PlannedNode { name, kind: "known", inputs, shape, written, ..PlannedNode::default() };
        let parent = |column: usize| vec![(known[column % known.len()].id, -age(horizons[column / known.len()]))];
        let node = self.add_hidden(node, Lead::new(horizons, &fields, key.is_some()), parent);
        let selected = |(column, field): (usize, &Field)| Selected {
            id: ColumnId { node, column },
            name: field.name.clone(),
            ..known[column % known.len()].clone()
        };
        self.nodes[node].shape.outputs.iter().enumerate().map(selected).collect()
    }

    /// The node that averages the copies.
    pub(crate) fn ensemble(&mut self, Draft { name, written, inputs, .. }: Draft) -> Option<usize> {
        let copies = inputs.iter().map(|wire| self.planned[self.graph.draft_of(wire)?]).collect::<Option<Vec<_>>>()?;
        let first = &self.nodes[copies[0]];
        let is_own = |node: &PlannedNode| super::name_within(&node.name, &name).is_some();
        if !self.nodes.iter().any(|node| is_own(node) && node.shape.seeded) {
            let help = "put `copies` on a module that holds the reservoir too".to_owned();
            return self.refuse(
                written.span.problem("this has no random weights, so its copies would all be the same").help(help),
            );
        } else if self.nodes[first.stream].name.starts_with(&format!("{name}/")) {
            return self.refuse(written.span.problem("this changes the rows, so its copies cannot be averaged"));
        }
        let (outputs, lesson) = (first.shape.outputs.clone(), first.lesson.clone());
        let of_each = |column| copies.iter().map(move |&node| ColumnId { node, column });
        let inputs =
            copies.iter().flat_map(|&node| (0..outputs.len()).map(move |column| ColumnId { node, column })).collect();
        let (shape, written) = (Shape::new(outputs.clone()), Written { span: written.span, ..Written::default() });
        let node = PlannedNode { name, kind: "copies", inputs, shape, written, lesson, ..PlannedNode::default() };
        Some(self.add_hidden(node, Average::new(&outputs), |column| of_each(column).map(|id| (id, 0)).collect()))
    }
}
