//! `assemble_trees`: trees from rows that each describe one node.

use crate::*;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Builds trees from rows of tree id, node id, parent id and label, such as tracing spans. The rows may come in any
/// order, and those of several trees may be mixed.
///
/// It starts a new stream with a row for each tree, and yields `tree`, `id` and, if it is named, `class`. The numbers
/// of `input` become each node's attributes. A node whose parent is not there is a root; several roots get a blank
/// node above them, and are counted.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// The column that says which tree a row belongs to.
    tree: String,
    /// The column with the node's id.
    node: String,
    /// The column with its parent's id.
    parent: String,
    /// The column with its label.
    label: String,
    /// A column with the tree's class or other target: the root's value, or else the first that is there.
    class: Option<String>,
    /// A tree is finished once this many rows have passed without one of its own.
    #[serde_inline_default(100_000)]
    #[schemars(range(min = 1))]
    idle: u64,
}

impl Config for Keys {
    const NAME: &str = "assemble_trees";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Number];
    const EXAMPLE: &str = r#"
[nodes.spans]
type = "read"
path = "fixtures/spans.csv"

[nodes.example]
type = "assemble_trees"
tree = "spans.trace"
node = "spans.span"
parent = "spans.parent"
label = "spans.operation"
class = "spans.status"
input = "spans.millis"
"#;

    fn references(&self) -> Result<Vec<Reference>> {
        let named = [("tree", &self.tree), ("node", &self.node), ("parent", &self.parent), ("label", &self.label)];
        let named = named.into_iter().chain(self.class.as_ref().map(|class| ("class", class)));
        Ok(named.map(|(key, name)| Reference::whole(key, name)).collect())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct AssembleTrees {
    /// Where the columns of the keys start among the inputs.
    first: usize,
    attributes: Vec<(usize, Symbol)>,
    class: Option<Field>,
    idle: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Unfinished {
    trees: IndexMap<Symbol, Parts, foldhash::fast::RandomState>,
    rows: u64,
    without_ids: u64,
    with_several_roots: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Parts {
    /// By id: the parent's id, and the label.
    nodes: IndexMap<Symbol, (Symbol, Symbol), foldhash::fast::RandomState>,
    attributes: Vec<f64>,
    classes: Option<Column>,
    latest_row: u64,
}

impl AssembleTrees {
    /// Returns whether the tree had several roots.
    fn assemble(&self, id: Symbol, parts: &Parts, builder: &mut TreeBuilder, outputs: &mut [Column]) -> Result<bool> {
        // The last list holds the roots.
        let (count, before) = (parts.nodes.len(), builder.nodes());
        let mut children = vec![Vec::new(); count + 1];
        for (node, (parent, _)) in parts.nodes.values().enumerate() {
            children[parts.nodes.get_index_of(parent).filter(|&parent| parent != node).unwrap_or(count)].push(node);
        }
        let (roots, mut path) = (&children[count], vec![children[count].iter()]);
        while let Some(rest) = path.last_mut() {
            let Some(&node) = rest.next() else {
                builder.close();
                path.pop();
                continue;
            };
            let label = parts.nodes[node].1.as_str();
            builder.open(if label.is_empty() { TreeBuilder::BLANK } else { label });
            for ((_, name), &value) in self.attributes.iter().zip(&parts.attributes[node * self.attributes.len()..]) {
                builder.attribute(name.clone(), value);
            }
            path.push(children[node].iter());
        }
        if builder.nodes() - before < count {
            return Err(Error::new(format!("the parents in tree `{id}` form a cycle")));
        }
        if roots.len() > 1 {
            builder.above(TreeBuilder::BLANK, roots.len());
        }
        builder.end_row();
        outputs[1].symbols_mut().push(id);
        if let Some(classes) = &parts.classes {
            let row = roots.iter().copied().chain(0..count).find(|&row| !classes.is_missing(row)).unwrap_or(0);
            outputs[2].extend_from(classes, row..row + 1);
        }
        Ok(roots.len() > 1)
    }

    /// Yields the trees that have had no row after `row`, in the order in which they began.
    fn release(&self, state: &mut Unfinished, row: u64, outputs: &mut [Column]) -> Result<()> {
        let mut builder = TreeBuilder::default();
        for (id, parts) in state.trees.extract_if(.., |_, parts| parts.latest_row <= row) {
            state.with_several_roots += u64::from(self.assemble(id, &parts, &mut builder, outputs)?);
        }
        builder.finish(outputs[0].trees_mut());
        Ok(())
    }
}

impl Operator for AssembleTrees {
    type Config = Keys;
    type State = Unfinished;

    fn plan(keys: &Keys, context: &Context) -> Result<Shape> {
        let Self { first, attributes, class, .. } = Self::build(keys, context)?;
        let parts = attributes.iter().map(|attribute| attribute.0).chain(first..first + 4).collect();
        let tree = Field { origin: Origin::Inputs(parts), ..Field::new("tree", Type::Tree) };
        let id = Field { listing: Listing::Listed, origin: Origin::Input(first), ..Field::new("id", Type::Text) };
        Ok(Shape { cost: 200.0, new_stream: true, ..Shape::new([tree, id].into_iter().chain(class)) })
    }

    fn build(keys: &Keys, context: &Context) -> Result<Self> {
        let (inputs, named) = context.inputs.split_at(context.inputs.len() - keys.references()?.len());
        // A wildcard also brings the ids and the class, which are no attributes.
        let attributes = inputs.iter().enumerate().filter(|(_, input)| named.iter().all(|own| own.name != input.name));
        let class = named.get(4).map(|class| Field {
            name: "class".to_owned(),
            listing: Listing::Listed,
            ..class.derived(Origin::Carried(inputs.len() + 4))
        });
        let attributes = attributes.map(|(index, input)| (index, Symbol::new(&input.name))).collect();
        Ok(Self { first: inputs.len(), attributes, class, idle: keys.idle })
    }

    fn start(&self) -> Unfinished {
        Unfinished::default()
    }

    fn step(&self, state: &mut Unfinished, step: Step) -> Result<()> {
        for row in step.rows {
            let [tree, node, parent, label] = [0, 1, 2, 3].map(|key| step.inputs[self.first + key].symbol(row));
            state.rows += 1;
            if tree.is_empty() || node.is_empty() {
                state.without_ids += 1;
            } else {
                let parts = state.trees.entry(tree.clone()).or_insert_with(|| Parts {
                    nodes: IndexMap::default(),
                    attributes: Vec::new(),
                    classes: self.class.as_ref().map(|class| class.column(0)),
                    latest_row: 0,
                });
                if parts.nodes.insert(node.clone(), (parent, label)).is_some() {
                    return Err(Error::new(format!("row {}: tree `{tree}` has a node `{node}` already", state.rows)));
                }
                parts.attributes.extend(self.attributes.iter().map(|(input, _)| step.inputs[*input].numbers()[row]));
                parts.classes.iter_mut().for_each(|all| all.extend_from(&step.inputs[self.first + 4], row..row + 1));
                parts.latest_row = state.rows;
            }
            if state.rows.is_multiple_of(self.idle.div_ceil(8)) {
                self.release(state, state.rows.saturating_sub(self.idle), step.outputs)?;
            }
            step.meter.row(1);
        }
        Ok(())
    }

    fn finish(&self, state: &mut Unfinished, step: Step) -> Result<()> {
        self.release(state, u64::MAX, step.outputs)
    }

    fn facts(&self, state: &Unfinished) -> Vec<Fact> {
        vec![
            Fact::count("rows_without_ids", state.without_ids),
            Fact::count("trees_with_several_roots", state.with_several_roots),
        ]
    }
}
