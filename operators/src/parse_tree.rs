//! `parse_tree`: trees from a column of texts.

use crate::shared::trees::{Format, Options, parse_whole};
use crate::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

/// Parses each text of a column as one tree.
///
/// Yields `tree`, and `class` where the text gives one. A missing text is a missing tree.
#[serde_inline_default]
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ParseTree {
    /// By default it follows from each text.
    format: Option<Format>,
    /// The XML attribute or JSON key of the root that holds the class. It is left out of the tree.
    class: Option<String>,
    /// Whether to keep XML attributes, JSON values and Newick branch lengths. By default all but XML's are kept.
    attributes: Option<bool>,
    /// `false` blanks the inner labels of s-expressions and makes the root's label the class, as a treebank needs.
    #[serde_inline_default(true)]
    inner_labels: bool,
    /// What becomes of a text that is no tree.
    #[serde_inline_default(Malformed::Stop)]
    malformed: Malformed,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Malformed {
    /// It stops the run.
    Stop,
    /// It is counted, and its tree is missing.
    Missing,
}

impl Config for ParseTree {
    const NAME: &str = "parse_tree";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Text, Type::Symbol];
    const EXAMPLE: &str = r#"
[nodes.glycan]
type = "random_symbols"
alphabet = ["Gal(b1-4)Glc", "Gal(b1-4)[Fuc(a1-3)]GlcNAc"]
rows = 20

[nodes.example]
type = "parse_tree"
input = "glycan"
format = "iupac"
"#;
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    rows: u64,
    malformed: u64,
}

impl ParseTree {
    fn options(&self) -> Options {
        Options {
            attributes: self.attributes,
            inner_labels: self.inner_labels,
            class: self.class.clone(),
            record: None,
        }
    }
}

impl Operator for ParseTree {
    type Config = Self;
    type State = Counts;

    fn plan(keys: &Self, context: &Context) -> Result<Shape> {
        context.single_input()?;
        let class = Field { listing: Listing::Listed, ..Field::new("class", Type::Symbol) };
        Ok(Shape { cost: 1000.0, ignores_keys: true, ..Shape::new([keys.options().field(keys.format), class]) })
    }

    fn build(keys: &Self, _: &Context) -> Result<Self> {
        Ok(keys.clone())
    }

    fn start(&self) -> Counts {
        Counts::default()
    }

    fn step(&self, counts: &mut Counts, step: Step) -> Result<()> {
        let (options, builder) = (self.options(), step.scratch.get::<TreeBuilder>());
        for text in &step.inputs[0].symbols()[step.rows] {
            counts.rows += 1;
            let parsed = parse_whole(text, self.format, &options, builder);
            if let (Err(fault), Malformed::Stop) = (&parsed, self.malformed) {
                let help = "with `malformed = \"missing\"`, such rows are counted and have no tree".to_owned();
                return Err(Error::new(format!("row {}, {fault}", counts.rows)).help(help));
            }
            counts.malformed += u64::from(parsed.is_err());
            builder.end_row();
            step.outputs[1].symbols_mut().push(parsed.unwrap_or_default());
            step.meter.row(text.len());
        }
        builder.finish(step.outputs[0].trees_mut());
        Ok(())
    }

    fn facts(&self, counts: &Counts) -> Vec<Fact> {
        vec![Fact::count("malformed", counts.malformed)]
    }
}
