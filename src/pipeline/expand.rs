//! Fills in params and opens modules, until only operators are left.

use super::common::{self, Common};
use super::document::Document;
use super::draft::{Body, Draft, Loaded, Unit, Wire, Written};
use super::files::{Files, absolute};
use super::problem::{File, Findings, Problem, Span};
use super::search::Search;
use super::value::{self, Data, Table, Value};
use super::{Pipeline, builtin, loading, schema};
use indexmap::IndexMap;
use resflow_operators::{Entry, Role, suggest};
use serde_json::{Map, Value as Json};

const MAX_DEPTH: usize = 16;
const MAX_NODES: usize = 10_000;
/// The hidden node that computes the formula of `train`.
pub(crate) const MARKS: &str = "(train)";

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

/// What the nodes of a file get from the node that uses it.
#[derive(Clone, Default)]
struct Scope {
    params: Table,
    common: Table,
    frozen: bool,
    loaded: Option<Loaded>,
    marks: Option<Wire>,
    depth: usize,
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
            let mut draft = Draft::new("(collected)".to_owned(), Written::default(), Body::Collector, &self.findings);
            for reference in &pipeline.collected {
                let span = self.findings.add_file(File::typed("collect", reference));
                draft.inputs.push(Wire { written: reference.clone(), span, prefix: String::new(), age: 0 });
            }
            self.drafts.push(draft);
        }
        document.seed = document.seed.and_then(|seed| self.findings.ok(seed.substitute(&scope.params)));
        Some(document)
    }

    /// The keys that can be filled in, with their paths made absolute.
    fn as_written(&self, table: &Table, params: &Table) -> Map<String, Json> {
        let path =
            |item: &Value| item.as_text().map(|text| absolute(&self.findings.path(&text.whole_span(), &text.string)));
        let entry = |(key, (_, value)): (&String, &(Span, Value))| {
            let value = value.substitute(params).ok().filter(|value| !value.is_unset())?;
            let json = match key.as_str() {
                "path" => value.items().iter().filter_map(path).collect(),
                "rejects" => path(&value)?.into(),
                _ => value.to_json(),
            };
            Some((key.clone(), json))
        };
        table.iter().filter_map(entry).collect()
    }

    /// Adds a file's params to `params`: as `given`, or else with their defaults, which may use those before them.
    fn declare(&mut self, defaults: &Table, given: &Table, params: &mut Table) {
        for (name, (span, default)) in defaults {
            let value =
                given.get(name).map(|entry| entry.1.clone()).or_else(|| self.findings.ok(default.substitute(params)));
            params.insert(name.clone(), (span.clone(), value.unwrap_or(default.clone())));
        }
    }

    /// The keys that are set, and whether all params could be filled in.
    fn substituted(&mut self, table: &Table, params: &Table) -> (Table, bool) {
        let before = self.findings.count();
        let entry = |(key, (span, value)): (&String, &(Span, Value))| {
            Some((key.clone(), (span.clone(), self.findings.ok(value.substitute(params))?)))
        };
        let table = table.iter().filter_map(entry).filter(|entry| !entry.1.1.is_unset()).collect();
        (table, self.findings.count() == before)
    }

    /// Reports each key that its operator needs and that a param without a value has left unset.
    fn has_required_params(&mut self, written: &Table, set: &Table) -> bool {
        let entry = set.get("type").and_then(|kind| self.pipeline.registry.get(&kind.1.as_text()?.string));
        let (schema, before) =
            (entry.map(|entry| (entry.schema)().to_value()).unwrap_or_default(), self.findings.count());
        for (_, (_, value)) in
            written.iter().filter(|(key, _)| !set.contains_key(*key) && schema::is_required(&schema, key))
        {
            if let Some(name) = value.as_text().and_then(|text| text.string.strip_prefix("${")?.strip_suffix('}')) {
                self.findings.report(value::unset_param(&value.span, name));
            }
        }
        self.findings.count() == before
    }

    fn add(&mut self, draft: Draft) {
        self.names.insert(draft.name.clone(), self.drafts.len());
        self.drafts.push(draft);
    }

    fn nodes(&mut self, document: &Document, scope: &Scope) {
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

    /// `None` after reporting why the node cannot be planned.
    fn node(&mut self, name: &str, mut written: Written, scope: &Scope) -> Option<()> {
        let registry = &self.pipeline.registry;
        let Some((kind, kind_span)) =
            written.table.shift_remove("type").and_then(|(_, value)| Some((value.as_text()?.clone(), value.span)))
        else {
            let help = "`resflow operators` lists the types".to_owned();
            return self.findings.ok(Err(written.span.problem("this node needs a `type`, as a text").help(help)));
        };
        let entry = registry.get(&kind.string);
        let module = match (entry, builtin::find(builtin::MODULES, &kind.string)) {
            (Some(_), _) => None,
            (None, Some(text)) => Some(File::typed(&format!("built-in module {}", kind.string), text)),
            (None, None) if kind.string.to_lowercase().ends_with(".toml") => {
                let path = self.files.resolve(&self.findings, &kind.whole_span(), &kind.string, false);
                Some(self.findings.ok(File::read(path.as_ref()).map_err(|message| kind_span.problem(message)))?)
            }
            (None, None) => {
                let known = registry
                    .entries()
                    .iter()
                    .map(|entry| entry.name)
                    .chain(builtin::MODULES.iter().map(|module| module.0));
                let help = suggest(&kind.string, known).filter(|help| help.ends_with('?'));
                let help =
                    help.unwrap_or("`resflow operators` lists the types; a module's path ends in `.toml`".to_owned());
                return self
                    .findings
                    .ok(Err(kind_span.problem(format!("there is no operator `{}`", kind.string)).help(help)));
            }
        };
        let has_own_formula = written.table.get("train").is_some_and(|train| train.1.as_text().is_some());
        for (key, given) in &scope.common {
            if common::is_inherited(key, &given.1.to_json(), entry) && common::keys_of(entry).any(|own| own == key) {
                written.table.entry(key.clone()).or_insert(given.clone());
            }
        }
        let (owner, mut checked, mut inner) =
            (format!("`{}`", kind.string), self.common(&written, entry), scope.clone());
        let kind_name = if entry.is_none() && kind.string.contains('.') {
            self.findings.path(&kind.whole_span(), &kind.string).display().to_string()
        } else {
            kind.string
        };
        if let (Some(path), None) = (checked.as_ref().and_then(|checked| checked.0.load.clone()), &scope.loaded) {
            let loaded = self.findings.ok(loading::open(&path.0, name, Some(&kind_name), written.span_of("load")))?;
            loading::fill_in(&loaded, &mut written.table);
            inner.loaded = Some(loaded);
            checked = checked.map(|(_, mut keys)| {
                let stored = common::STORED
                    .iter()
                    .filter_map(|&key| Some((key.to_owned(), written.table.get(key)?.1.to_json())));
                keys.extend(stored);
                (serde_json::from_value(keys.clone().into()).unwrap_or_default(), keys)
            });
        }
        // Planned with defaults in place of faulty keys, a learner would report leaks that are none.
        if checked.is_none() && entry.is_none_or(|entry| entry.role == Role::Learner) {
            let own = entry.map(|entry| (entry.schema)().to_value());
            own.iter().for_each(|schema| _ = self.check(schema, &written.table, &owner, &written.span));
            return None;
        }
        let common = checked.as_ref().map(|checked| checked.0.clone()).unwrap_or_default();
        inner.frozen |= common.learn == Some(false);
        inner.common = written.table.clone();
        inner.common.retain(|key, _| common::keys_of(entry).any(|own| own == key));
        if has_own_formula && inner.common.contains_key("train") {
            inner.marks = Some(self.marks(name, &written)?);
        }

        let (before, mut keys, copies) = (self.findings.count(), None, common.copies.unwrap_or(1));
        for copy in 1..=copies {
            let name = if copies == 1 { name.to_owned() } else { format!("{name}/{copy}") };
            keys = match (entry, &module) {
                (Some(entry), _) => self.operator(&name, entry, &written, &common, &inner),
                (None, module) => self.module(&name, module.clone()?, &owner, &written, inner.clone()),
            };
            // The other copies would have the same faults.
            if copies > 1 && (keys.is_none() || self.findings.count() > before) {
                return None;
            }
        }
        if copies > 1 {
            let span = written.span_of("copies").clone();
            let mut draft = Draft::new(
                name.to_owned(),
                Written { span: span.clone(), table: Table::new() },
                Body::Ensemble,
                &self.findings,
            );
            draft.inputs = (1..=copies).map(|copy| Wire::within(name, &copy.to_string(), &span)).collect();
            self.add(draft);
        }
        let (targets, marks) = (Wire::all(&written.table, "target", &self.findings), inner.marks);
        let (name, common_keys) = (name.to_owned(), checked?.1);
        self.units.push(Unit { name, kind: kind_name, written, common, keys: keys?, common_keys, targets, marks });
        Some(())
    }

    fn common(&mut self, written: &Written, entry: Option<&Entry>) -> Option<(Common, Map<String, Json>)> {
        let mut table = written.table.clone();
        table.retain(|key, _| {
            common::keys_of(entry).any(|own| own == key) || entry.is_none() && ["id", "wait"].contains(&key.as_str())
        });
        let keys = self.check(&common::SCHEMA, &table, "this node", &written.span)?;
        Some((serde_json::from_value(keys.clone().into()).unwrap_or_default(), keys))
    }

    /// Adds the node for the formula of `train`. All learners inside a module, and its score, share that one.
    fn marks(&mut self, unit: &str, written: &Written) -> Option<Wire> {
        let renamed = [("formula", "train"), ("input", "target")];
        let table = renamed.iter().filter_map(|(own, key)| Some((own.to_string(), written.table.get(*key)?.clone())));
        let own = Written { span: written.span_of("train").clone(), table: table.collect() };
        let entry = self.pipeline.registry.get("expr")?;
        self.operator(&format!("{unit}/{MARKS}"), entry, &own, &Common::default(), &Scope::default())?;
        Some(Wire::within(unit, MARKS, &own.span))
    }

    fn check(&mut self, schema: &Json, table: &Table, owner: &str, span: &Span) -> Option<Map<String, Json>> {
        let files = &mut self.files;
        schema::check_keys(schema, table, (owner, span), &mut self.findings, &mut |findings, span, path, writes| {
            files.resolve(findings, span, path, writes)
        })
    }

    /// Reports the keys that are not `known`, and returns whether there were none.
    fn all_known<'k>(&mut self, table: &Table, owner: &str, known: impl Iterator<Item = &'k str> + Clone) -> bool {
        let unknown = table.iter().filter(|(key, _)| !known.clone().any(|own| own == *key));
        let problems: Vec<Problem> =
            unknown.map(|(key, (span, _))| schema::unknown_key(span, key, owner, known.clone())).collect();
        problems.into_iter().map(|problem| self.findings.report(problem)).count() == 0
    }

    fn operator(
        &mut self,
        name: &str,
        entry: &Entry,
        written: &Written,
        common: &Common,
        scope: &Scope,
    ) -> Option<Map<String, Json>> {
        let (schema, owner) = ((entry.schema)().to_value(), format!("`{}`", entry.name));
        let known = schema::properties(&schema)
            .map(|(key, _)| key.as_str())
            .chain(common::keys_of(Some(entry)).map(|key| -> &str { key }));
        let all_known = self.all_known(&written.table, &owner, known);
        let settings = self.check(&schema, &written.table, &owner, &written.span)?;
        if entry.role == Role::Source && scope.depth > 0 {
            return self.findings.ok(Err(written.span.problem("a module cannot have a source; it reads `${input}`")));
        }
        let configured =
            (entry.configure)(settings.clone().into()).and_then(|configured| Ok((configured.needs()?, configured)));
        let ((references, age), configured) = self.findings.ok(configured.map_err(|error| written.problem(error)))?;
        let body = Body::Operator { entry: entry.clone(), configured };
        let mut draft = Draft::new(name.to_owned(), written.clone(), body, &self.findings);
        // A formula's names depend on the file that it is used in, so a model stores and compares only the rest of it.
        let mut comparable = settings.clone();
        for (number, reference) in references.iter().enumerate().rev() {
            if let Some(Json::String(text)) = comparable.get_mut(reference.key) {
                text.replace_range(reference.span.clone(), &format!("column{}", number + 1));
            }
        }
        for reference in references {
            let default = Value::from_json(&settings[reference.key], &written.span);
            let text = written.table.get(reference.key).map_or(&default, |entry| &entry.1).as_text()?;
            draft
                .named
                .push(Wire { age: reference.age, ..Wire::new(text, reference.span, &reference.name, &self.findings) });
        }
        // A misspelt key may be one that planning would miss, which would be a second error for one fault.
        if !all_known
            && (draft.inputs.is_empty() || entry.role == Role::Learner && draft.targets.is_empty())
            && entry.role != Role::Source
        {
            draft.body = Body::Broken;
        }
        let (common, loaded) = (common.clone(), scope.loaded.clone());
        let marks = scope.marks.clone().filter(|_| entry.role == Role::Learner);
        self.add(Draft { common, marks, settings: comparable, age, frozen: scope.frozen, loaded, ..draft });
        Some(settings)
    }

    fn module(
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
