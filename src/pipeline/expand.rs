//! Fills in params and opens modules, until only operators are left.

use super::document::Document;
use super::draft::{Body, Draft, Unit, Wire, Written};
use super::files::{Files, absolute};
use super::modules::Scope;
use super::problem::{File, Findings, Span};
use super::search::Search;
use super::value::{Data, Table, Value};
use super::{Pipeline, loading, schema};
use indexmap::IndexMap;
use serde_json::{Map, Value as Json};

/// The hidden node that keeps columns for the caller.
pub(crate) const COLLECTOR: &str = "(collected)";
const MAX_NODES: usize = 10_000;

/// The flattened graph.
pub(crate) struct Expansion<'a> {
    pub(crate) pipeline: &'a Pipeline,
    pub(crate) findings: Findings,
    pub(crate) files: Files<'a>,
    pub(crate) drafts: Vec<Draft>,
    pub(crate) units: Vec<Unit>,
    /// For each full name, of modules too, the draft that yields its columns.
    pub(crate) names: IndexMap<String, usize>,
    /// What the file says of the sources that the caller's rows replace.
    pub(crate) replaced: IndexMap<String, Map<String, Json>>,
}

impl<'a> Expansion<'a> {
    pub(crate) fn new(pipeline: &'a Pipeline) -> Self {
        let (findings, files) = (Findings::default(), Files::new(pipeline));
        Self {
            pipeline,
            findings,
            files,
            drafts: Vec::new(),
            units: Vec::new(),
            names: IndexMap::new(),
            replaced: IndexMap::new(),
        }
    }

    /// The top file, with all that was set from outside.
    pub(crate) fn document(&mut self) -> Option<Document> {
        let (pipeline, whole) = (self.pipeline, self.findings.add_file(self.pipeline.file.clone()));
        let mut document = Document::parse(&whole, &mut self.findings)?;
        for (name, ..) in &pipeline.fed {
            let span = self.findings.add_file(File::typed("the caller's rows", name));
            document
                .nodes
                .entry(name.clone())
                .or_insert((span.clone(), Value { data: Data::Table(Table::new()), span }));
        }
        for assignment in &pipeline.overrides {
            let span = self.findings.add_file(File::typed("--set", assignment));
            self.findings.ok(document.set(&span, assignment));
        }
        document.search = Search::parse(&mut document, pipeline, &mut self.findings).unwrap_or_default();
        Some(document)
    }

    /// Returns the top file, with its params filled into its seed.
    pub(crate) fn expand(&mut self) -> Option<Document> {
        let (pipeline, mut document) = (self.pipeline, self.document()?);
        if let Some(output) = &document.output {
            let help = format!("use it in a pipeline, as `type = {:?}`; that checks it too", pipeline.file.name);
            return self.findings.ok(Err(output
                .span
                .problem("a file with `output` is a module, and has no rows of its own")
                .help(help)));
        }
        let mut scope = Scope { frozen: pipeline.frozen, ..Scope::default() };
        self.declare(&document.params, &Table::new(), &mut scope.params);
        if let Some(path) = &pipeline.load {
            let span = self.findings.add_file(File::typed("--load", &path.to_string_lossy()));
            scope.loaded = Some(self.findings.ok(loading::open(path, "", None, &span))?);
        }
        for (name, fields, given) in &pipeline.fed {
            let mut written = Written::default();
            if let Some((span, Value { data: Data::Table(mut table), .. })) = document.nodes.shift_remove(name) {
                written.span = span;
                self.replaced.insert(name.clone(), self.as_written(&table, &scope.params));
                table.retain(|key, _| ["by", "expire", "max_keys", "id", "wait"].contains(&key.as_str()));
                written.table = self.substituted(&table, &scope.params).0;
            }
            let common = self.common(&written, None).map(|checked| checked.0).unwrap_or_default();
            self.add(Draft {
                common,
                ..Draft::new(name.clone(), written, Body::Fed(fields.clone(), given.clone()), &self.findings)
            });
        }
        self.nodes(&document, &scope);
        if !pipeline.collected.is_empty() {
            let mut draft = Draft::new(COLLECTOR.to_owned(), Written::default(), Body::Collector, &self.findings);
            for reference in &pipeline.collected {
                let span = self.findings.add_file(File::typed("collect", reference));
                draft.inputs.push(Wire { written: reference.clone(), span, prefix: String::new(), age: 0 });
            }
            self.drafts.push(draft);
        }
        document.seed = document.seed.and_then(|seed| self.findings.ok(seed.substitute(&scope.params)));
        Some(document)
    }

    /// Of the operator that a node's `type` names; empty for a module.
    pub(super) fn schema_of(&self, node: &Table) -> Json {
        let entry = node.get("type").and_then(|kind| self.pipeline.registry.get(&kind.1.as_text()?.string));
        entry.map(|entry| (entry.schema)().to_value()).unwrap_or_default()
    }

    /// The keys that can be filled in, with their paths made absolute.
    fn as_written(&self, table: &Table, params: &Table) -> Map<String, Json> {
        let own = self.schema_of(table);
        let path =
            |item: &Value| item.as_text().map(|text| absolute(&self.findings.path(&text.whole_span(), &text.string)));
        let entry = |(key, (_, value)): (&String, &(Span, Value))| {
            let value = value.substitute(params).ok().filter(|value| !value.is_unset())?;
            let json = match &value.data {
                _ if !schema::is_path(&own["properties"][key]) => value.to_json(),
                Data::List(items) => items.iter().filter_map(path).collect(),
                _ => path(&value)?.into(),
            };
            Some((key.clone(), json))
        };
        table.iter().filter_map(entry).collect()
    }

    pub(super) fn add(&mut self, draft: Draft) {
        self.names.insert(draft.name.clone(), self.drafts.len());
        self.drafts.push(draft);
    }

    pub(super) fn nodes(&mut self, document: &Document, scope: &Scope) {
        for (name, (span, value)) in &document.nodes {
            if self.drafts.len() >= MAX_NODES {
                return self.findings.report(span.problem(format!("a pipeline may have at most {MAX_NODES} nodes")));
            }
            let full_name = format!("{}{name}", self.findings.file(span).prefix);
            let mut written = Written { span: span.clone(), table: Table::new() };
            let mut sound = false;
            match &value.data {
                _ if name.is_empty()
                    || !name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter)) =>
                {
                    self.findings.report(span.problem("a node's name may have only letters, digits, `_` and `-`"));
                }
                Data::Table(table) => {
                    (written.table, sound) = self.substituted(table, &scope.params);
                    sound &= scope.depth > 0 || self.has_required_params(table, &written.table);
                }
                _ => self.findings.report(span.problem(format!("a node is a table, written `[nodes.{name}]`"))),
            }
            if !sound || self.node(&full_name, written.clone(), scope).is_none() {
                self.add(Draft::new(full_name, written, Body::Broken, &self.findings));
            }
        }
    }
}
