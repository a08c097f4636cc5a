//! From one node of a file to its drafts: its type, its keys and its copies.

use super::common::{self, Common};
use super::draft::{Body, Draft, Unit, Wire, Written};
use super::expand::Expansion;
use super::modules::Scope;
use super::problem::{File, Problem, Span};
use super::value::{Table, Value};
use super::{builtin, loading, schema};
use resflow_operators::{Entry, Registry, Role, suggest};
use serde_json::{Map, Value as Json};

/// The hidden node that computes the formula of `train`.
pub(crate) const MARKS: &str = "(train)";

impl Expansion<'_> {
    /// `None` after reporting why the node cannot be planned.
    pub(super) fn node(&mut self, name: &str, mut written: Written, scope: &Scope) -> Option<()> {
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
                let known = builtin::types(registry);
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

    pub(super) fn common(&mut self, written: &Written, entry: Option<&Entry>) -> Option<(Common, Map<String, Json>)> {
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
        self.operator(
            &format!("{unit}/{MARKS}"),
            Registry::default().get("expr")?,
            &own,
            &Common::default(),
            &Scope::default(),
        )?;
        Some(Wire::within(unit, MARKS, &own.span))
    }

    fn check(&mut self, schema: &Json, table: &Table, owner: &str, span: &Span) -> Option<Map<String, Json>> {
        let files = &mut self.files;
        schema::check_keys(schema, table, (owner, span), &mut self.findings, &mut |findings, span, path, writes| {
            files.resolve(findings, span, path, writes)
        })
    }

    /// Reports the keys that are not `known`, and returns whether there were none.
    pub(super) fn all_known<'k>(
        &mut self,
        table: &Table,
        owner: &str,
        known: impl Iterator<Item = &'k str> + Clone,
    ) -> bool {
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
}
