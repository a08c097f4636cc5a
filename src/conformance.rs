//! The checks that every operator must pass. Run them on your own with [`check`].

use crate::pipeline::{ColumnId, reference};
use crate::{Column, Field, Pipeline, Plan, Registry, Rows, Type};
use resflow_operators::{Batch, Role};
use std::path::PathBuf;

type Checked<T = ()> = Result<T, Box<dyn std::error::Error>>;

const NODE: &str = "example";

/// Runs the example of the operator `name` in many ways, and says which promise it breaks, if any.
///
/// The promises: the same seed gives the same output, at any batch size and thread count, and across a checkpoint; a
/// saved model gives what it gave before; each key gets what its own run would give; empty input and missing values
/// are no fault; and no prediction depends on its own label or on a later one. An operator that needs a service is only
/// planned.
pub fn check(registry: &Registry, name: &str) -> Result<(), String> {
    let checks = || -> Checked {
        let entry = registry.get(name).ok_or("it is not registered")?;
        let (pipeline, _folder) = Pipeline::from_text(entry.example).registry(registry.clone()).sandboxed()?;
        let plan = pipeline.plan()?;
        let node = plan
            .nodes
            .iter()
            .position(|node| node.name == NODE && node.kind == name)
            .ok_or("its example has no such node `example`")?;
        if plan.partitioned || plan.nodes[node].shape.remote {
            return Ok(());
        }
        let files = plan.outputs.iter().map(|output| output.1.clone()).collect();
        let pipeline = if entry.role == Role::Sink { pipeline } else { pipeline.collect("example.*") };
        let subject = Subject { pipeline, files, is_sink: entry.role == Role::Sink };
        subject.repeats(entry.role == Role::Source || plan.nodes[node].shape.seeded)?;
        if entry.role == Role::Source {
            Ok(())
        } else {
            Fed::new(&subject, &plan, node, entry.example, registry)?.check()
        }
    };
    checks().map_err(|failure| format!("`{name}`: {failure}"))
}

fn require(holds: bool, failure: &str) -> Checked {
    if holds { Ok(()) } else { Err(failure.into()) }
}

/// Each row as text, which tells all values apart.
fn lines(rows: &Rows) -> Vec<String> {
    let count = rows.values().map(Column::len).max().unwrap_or(0);
    (0..count).map(|row| rows.values().map(|column| column.symbol(row)).collect::<Vec<_>>().join("|")).collect()
}

struct Subject {
    pipeline: Pipeline,
    files: Vec<PathBuf>,
    is_sink: bool,
}

impl Subject {
    /// The collected rows, and the content of each file that was written.
    fn output(&self, pipeline: &Pipeline) -> Checked<Vec<String>> {
        let mut output = lines(&pipeline.run()?.collected);
        output.extend(self.files.iter().filter_map(|path| std::fs::read(path).ok()).map(|bytes| format!("{bytes:?}")));
        Ok(output)
    }

    fn repeats(&self, may_be_random: bool) -> Checked {
        let pipeline = || self.pipeline.clone();
        let expected = self.output(&pipeline().threads(1))?;
        require(!expected.is_empty(), "its example yields nothing")?;
        for (batch, threads) in [(1, 1), (7, 2), (1000, 8)] {
            let same = self.output(&pipeline().batch(batch).threads(threads))? == expected;
            require(same, &format!("batches of {batch} on {threads} threads give other output"))?;
        }
        if may_be_random {
            require(
                self.output(&pipeline().seed(77))? == self.output(&pipeline().seed(77))?,
                "one seed gives two outputs",
            )?;
        }
        for stop in [0, 1, expected.len() as u64 / 2].into_iter().filter(|_| !self.is_sink) {
            let mut first = pipeline().start()?;
            let before = lines(&first.advance(stop)?);
            let mut second = pipeline().start()?;
            second.restore(first.checkpoint()?)?;
            let after = lines(&second.finish()?.collected);
            require(
                [before, after].concat() == lines(&pipeline().run()?.collected),
                &format!("a checkpoint after {stop} rows changes the output"),
            )?;
        }
        Ok(())
    }
}

/// The example's node alone, with its inputs recorded, so that they can be changed and pushed into it.
struct Fed {
    pipeline: Pipeline,
    /// The node that it reads.
    source: String,
    fields: Vec<Field>,
    columns: Vec<Column>,
    /// The columns that are targets.
    labels: Vec<usize>,
    keeps_rows: bool,
    is_sink: bool,
}

impl Fed {
    fn new(subject: &Subject, plan: &Plan, index: usize, example: &str, registry: &Registry) -> Checked<Self> {
        let node = &plan.nodes[index];
        let upstream = node.inputs[0].node;
        require(node.inputs.iter().all(|id| id.node == upstream), "its example must read a single node")?;
        let ids: Vec<_> =
            (0..plan.nodes[upstream].shape.outputs.len()).map(|column| ColumnId { node: upstream, column }).collect();
        let mut recorder = Pipeline::from_text(example).registry(registry.clone());
        recorder.sandbox.clone_from(&subject.pipeline.sandbox);
        let columns: Vec<_> = ids
            .iter()
            .fold(recorder, |recorder, &id| recorder.collect(&reference(&plan.nodes, id)))
            .run()?
            .collected
            .into_values()
            .collect();
        let targets = &node.inputs[node.context.inputs.len()..][..node.context.targets.len()];
        let (source, fields) =
            (plan.nodes[upstream].name.clone(), ids.iter().map(|&id| plan.field(id).clone()).collect());
        let labels = targets.iter().map(|id| id.column).collect();
        Ok(Self {
            pipeline: subject.pipeline.clone(),
            source,
            fields,
            columns,
            labels,
            keeps_rows: !node.shape.new_stream,
            is_sink: subject.is_sink,
        })
    }

    fn run(&self, pipeline: Pipeline, columns: Vec<Column>) -> Checked<Vec<String>> {
        let (name, fields) = (&self.source, &self.fields);
        let mut session = pipeline.feed(name, fields.clone()).start()?;
        let pushed = lines(&session.push(name, columns)?);
        Ok([pushed, lines(&session.finish()?.collected)].concat())
    }

    /// The recorded columns with only some rows, where `None` is a missing value.
    fn rows(
        &self,
        pick: impl Fn(usize, usize) -> Option<usize>,
        rows: impl Iterator<Item = usize> + Clone,
    ) -> Vec<Column> {
        let column = |(index, all): (usize, &Column)| {
            let mut column = all.slice(0..0);
            for row in rows.clone() {
                match pick(index, row) {
                    Some(row) => column.extend_from(all, row..row + 1),
                    None => column.push_missing(1),
                }
            }
            column
        };
        self.columns.iter().enumerate().map(column).collect()
    }

    fn check(&self) -> Checked {
        let (count, pipeline) = (Batch::new(self.columns.clone()).rows, || self.pipeline.clone());
        let (saving, expected) = (pipeline().save("model"), self.run(pipeline(), self.columns.clone())?);
        let model = saving.plan()?.savings.pop().ok_or("it cannot be saved")?.path;
        self.run(saving, self.columns.clone())?;
        require(self.run(pipeline(), self.rows(|_, row| Some(row), 0..0))?.is_empty(), "it makes rows out of none")?;
        for gaps in [1, 3] {
            let output = self
                .run(pipeline(), self.rows(|column, row| Some(row).filter(|_| (row + column) % gaps != 0), 0..count))?;
            require(
                self.is_sink || !self.keeps_rows || output.len() == count,
                "missing values change the number of rows",
            )?;
        }
        if self.is_sink {
            return Ok(());
        }
        let loaded = |seed| self.run(pipeline().seed(seed).load(&model).frozen(), self.columns.clone());
        require(loaded(5)? == loaded(6)?, "a loaded model depends on the seed")?;
        for changed in [1, count / 2].into_iter().filter(|_| !self.labels.is_empty()) {
            let relabel = |column, row| {
                Some(if row >= changed && self.labels.contains(&column) { (row * 7 + 3) % count } else { row })
            };
            let output = self.run(pipeline(), self.rows(relabel, 0..count))?;
            require(
                output[..=changed] == expected[..=changed],
                "a prediction depends on its own label or on a later one",
            )?;
            require(output != expected, "it does not learn from its labels")?;
        }
        self.keeps_keys_apart(count)
    }

    fn keeps_keys_apart(&self, count: usize) -> Checked {
        let key = |row: usize| if row % 5 < 2 || row.is_multiple_of(7) { "a" } else { "b" };
        let (name, fields) = (&self.source, &self.fields);
        // The keys come from a second column of the source, which wildcards must not pick up.
        let mut keyed_fields = fields.clone();
        keyed_fields
            .push(Field { listing: resflow_operators::Listing::Extra, ..Field::new("conformance key", Type::Text) });
        let pipeline =
            self.pipeline.clone().feed(name, keyed_fields).set("example.by", format!("{name}.conformance key"));
        let mut session = pipeline.collect(if self.keeps_rows { "example.*" } else { "example.key" }).start()?;
        let keys = Column::from((0..count).map(key).collect::<Vec<_>>());
        let pushed = lines(&session.push(name, self.columns.iter().cloned().chain([keys]))?);
        let together = [pushed, lines(&session.finish()?.collected)].concat();
        for own in ["a", "b"] {
            let alone = self
                .run(self.pipeline.clone(), self.rows(|_, row| Some(row), (0..count).filter(|&row| key(row) == own)))?;
            let its_rows = together.iter().enumerate().filter_map(|(row, line)| match self.keeps_rows {
                true => (key(row) == own).then_some(line.as_str()),
                false => line.strip_suffix(&format!("|{own}")),
            });
            require(its_rows.eq(alone.iter().map(String::as_str)), "a key does not get what its own run gives")?;
        }
        Ok(())
    }
}
