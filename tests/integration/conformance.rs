use resflow::operators::{Config, Context, Group, Operator, Result, Shape, Step};
use resflow::{Field, Registry, Type, conformance};
use serde::{Deserialize, Serialize};

#[test]
fn every_operator_conforms() {
    let registry = Registry::default();
    let failures: Vec<_> =
        registry.entries().iter().filter_map(|entry| conformance::check(&registry, entry.name).err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// An operator with one of several faults.
#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Faulty<const FAULT: u8> {}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Forgetful {
    #[serde(skip)]
    rows: f64,
}

impl<const FAULT: u8> Config for Faulty<FAULT> {
    const NAME: &str = "faulty";
    const GROUP: Group = Group::Transforms;
    const ACCEPTS: &[Type] = &[Type::Number];
    const EXAMPLE: &str = "nodes.data.type = 'friedman'\nnodes.example = { type = 'faulty', input = 'data.y' }";
}

impl<const FAULT: u8> Operator for Faulty<FAULT> {
    type Config = Self;
    type State = Forgetful;

    fn plan(_: &Self, _: &Context) -> Result<Shape> {
        Ok(Shape::new([Field::new("value", Type::Number)]))
    }

    fn build(_: &Self, _: &Context) -> Result<Self> {
        Ok(Self {})
    }

    fn start(&self) -> Forgetful {
        Forgetful::default()
    }

    fn step(&self, state: &mut Forgetful, step: Step) -> Result<()> {
        for row in step.rows.filter(|&row| FAULT != 2 || !step.inputs[0].is_missing(row)) {
            state.rows += 1.0;
            step.outputs[0].numbers_mut().push([row as f64, state.rows, 1.0][usize::from(FAULT)]);
        }
        Ok(())
    }
}

#[test]
fn the_suite_finds_faults() {
    fn failure<const FAULT: u8>() -> String {
        conformance::check(&Registry::default().operator::<Faulty<FAULT>>(), "faulty").unwrap_err()
    }
    assert!(failure::<0>().contains("batches of 1"));
    assert!(failure::<1>().contains("checkpoint"));
    assert!(failure::<2>().contains("fewer than it took"));
}
