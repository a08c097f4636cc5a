//! Params, and the modules whose keys they are.

use super::common;
use super::document::Document;
use super::draft::{Loaded, Wire, Written};
use super::expand::Expansion;
use super::problem::{File, Span};
use super::schema;
use super::value::{self, Table, Value};
use resflow_operators::suggest;
use serde_json::{Map, Value as Json};

const MAX_DEPTH: usize = 16;

/// What the nodes of a file get from the node that uses it.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) params: Table,
    pub(super) common: Table,
    pub(super) frozen: bool,
    pub(super) loaded: Option<Loaded>,
    pub(super) marks: Option<Wire>,
    pub(super) depth: usize,
}

impl Expansion<'_> {
    /// Adds a file's params to `params`: as `given`, or else with their defaults, which may use those before them.
    pub(super) fn declare(&mut self, defaults: &Table, given: &Table, params: &mut Table) {
        for (name, (span, default)) in defaults {
            let value =
                given.get(name).map(|entry| entry.1.clone()).or_else(|| self.findings.ok(default.substitute(params)));
            params.insert(name.clone(), (span.clone(), value.unwrap_or(default.clone())));
        }
    }

    /// The keys that are set, and whether all params could be filled in.
    pub(super) fn substituted(&mut self, table: &Table, params: &Table) -> (Table, bool) {
        let before = self.findings.count();
        let entry = |(key, (span, value)): (&String, &(Span, Value))| {
            Some((key.clone(), (span.clone(), self.findings.ok(value.substitute(params))?)))
        };
        let table = table.iter().filter_map(entry).filter(|entry| !entry.1.1.is_unset()).collect();
        (table, self.findings.count() == before)
    }

    /// Reports each key that its operator needs and that a param without a value has left unset.
    pub(super) fn has_required_params(&mut self, written: &Table, set: &Table) -> bool {
        let (schema, before) = (self.schema_of(set), self.findings.count());
        for (_, (_, value)) in
            written.iter().filter(|(key, _)| !set.contains_key(*key) && schema::is_required(&schema, key))
        {
            if let Some(name) = value.as_text().and_then(|text| text.string.strip_prefix("${")?.strip_suffix('}')) {
                self.findings.report(value::unset_param(&value.span, name));
            }
        }
        self.findings.count() == before
    }

    pub(super) fn module(
        &mut self,
        name: &str,
        file: File,
        owner: &str,
        written: &Written,
        mut scope: Scope,
    ) -> Option<Map<String, Json>> {
        if scope.depth == MAX_DEPTH {
            let message = format!("modules are nested more than {MAX_DEPTH} deep; does one use itself?");
            return self.findings.ok(Err(written.span.problem(message)));
        }
        let reads_input = file.text.contains("${input}");
        let whole =
            self.findings.add_file(File { prefix: format!("{name}/"), used_at: Some(written.span.clone()), ..file });
        let document = Document::parse(&whole, &mut self.findings)?;
        let known = document.params.keys().map(String::as_str).chain(common::keys_of(None).map(|key| -> &str { key }));
        let all_known = self.all_known(&written.table, owner, known);
        if reads_input && !written.table.contains_key("input") && !document.params.contains_key("input") {
            return self
                .findings
                .ok(Err(written.span.problem(format!("{owner} needs `input`"))))
                .filter(|_: &Map<_, _>| all_known);
        }

        let unset = (written.span.clone(), Value::from_json(&Json::Null, &written.span));
        scope.params = common::keys_of(None)
            .map(|key| (key.to_owned(), written.table.get(key).unwrap_or(&unset).clone()))
            .collect();
        self.declare(&document.params, &written.table, &mut scope.params);
        scope.depth += 1;
        self.nodes(&document, &scope);

        let start = Span { file: whole.file, bytes: 0..0 };
        let output = document
            .output
            .as_ref()
            .ok_or_else(|| start.problem("a module needs `output`, the node whose columns it yields"));
        let output = self.findings.ok(output.and_then(|output| output.substitute(&scope.params)))?;
        let inner = output.as_text().map_or("", |text| &text.string);
        let absent =
            || output.span.problem(format!("there is no node `{inner}`")).help(suggest(inner, document.nodes.keys()));
        let draft = self.findings.ok(self.names.get(&format!("{name}/{inner}")).copied().ok_or_else(absent))?;
        self.names.insert(name.to_owned(), draft);
        Some(document.params.keys().map(|key| (key.clone(), self.files.as_resolved(&scope.params[key].1))).collect())
    }
}
