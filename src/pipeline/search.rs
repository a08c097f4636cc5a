//! The `[sweep]` table: what is varied, and the settings that follow from it.

use super::document::Document;
use super::problem::{File, Findings, Problem, Span};
use super::value::{Data, Table, Value, plain_number};
use super::{Pipeline, schema};
use indexmap::{IndexMap, IndexSet};
use resflow_models::random::{Random, derive};
use resflow_operators::{OneOrMany, Registry, suggest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use std::sync::LazyLock;
use toml::de::DeValue;

const MAX_TRIALS: usize = 100_000;
const DRAWS: usize = 20;
const SEEDS: usize = 3;
const RANGES: [&str; 6] = ["steps", "log_steps", "uniform", "log_uniform", "integers", "choice"];

/// A value for each name that is varied.
pub(crate) type Setting = IndexMap<String, Json>;

/// What `resflow sweep` varies, and how it chooses.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// For each param or `node.key`: a list, or a range such as `"uniform(0, 1)"`.
    #[expect(dead_code, reason = "it is taken from the file's own values, which know their places")]
    vary: Option<Map<String, Json>>,
    /// How many times the random ranges are drawn. The default is 20.
    #[schemars(range(min = 1))]
    draws: Option<usize>,
    /// How many seeds each setting is run with. The default is 3.
    #[schemars(range(min = 1))]
    seeds: Option<usize>,
    /// Varied names that are compared, and not chosen: each of their values gets a selection of its own.
    each: Option<OneOrMany<String>>,
    /// The score to go by, if the pipeline has several.
    pub(crate) score: Option<String>,
    /// The measure to go by. The default is `accuracy` for classes and `mae` for numbers.
    pub(crate) metric: Option<Metric>,
    /// The share of the rows by which settings are chosen. `false` ranks them on the pipeline's own score.
    pub(crate) validation: Option<Validation>,
    /// With `folds`, how many folds each fold's training rows are dealt into. The default is 3.
    #[schemars(range(min = 2, max = 100))]
    pub(crate) inner_folds: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Metric {
    Mae,
    Rmse,
    Loss,
    IntervalScore,
    Accuracy,
    MacroF1,
    Kappa,
    KappaTemporal,
    Auc,
}

impl Metric {
    pub(crate) fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }

    /// A value as something to be made small.
    pub(crate) fn cost(self, value: f64) -> f64 {
        if matches!(self, Self::Mae | Self::Rmse | Self::Loss | Self::IntervalScore) { value } else { -value }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Validation {
    Share(#[schemars(extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))] f64),
    Without(
        #[schemars(extend("const" = false))]
        #[expect(dead_code, reason = "it can only be false")]
        bool,
    ),
}

pub(crate) static SCHEMA: LazyLock<Json> = LazyLock::new(|| Registry::schema_of::<Keys>().to_value());

/// The values of one varied name.
#[derive(Clone)]
enum Axis {
    /// Every one is tried with every other.
    Grid(Vec<Json>),
    Choice(Vec<Json>),
    Between {
        ends: [f64; 2],
        log: bool,
    },
    Integers([i64; 2]),
}

/// A checked `[sweep]` table.
#[derive(Clone, Default)]
pub(crate) struct Search {
    pub(crate) keys: Keys,
    axes: IndexMap<String, Axis>,
}

impl Search {
    /// Also gives the document the values of the pipeline's variant.
    pub(super) fn parse(document: &mut Document, pipeline: &Pipeline, findings: &mut Findings) -> Option<Self> {
        let (mut table, mut varied, before) = (std::mem::take(&mut document.sweep), Table::new(), findings.count());
        flatten("", table.get("vary").map(|entry| &entry.1), &mut varied);
        // `--set` pins what the file varies.
        let is_set = |name: &str| pipeline.overrides.iter().any(|set| set.starts_with(&format!("{name}=")));
        varied.retain(|name, _| !is_set(name));
        for assignment in &pipeline.sweep_keys {
            let own = assignment.strip_prefix("vary.");
            let (label, text, into) = match own {
                Some(own) => ("--vary", own, &mut varied),
                None => ("command line", assignment.as_str(), &mut table),
            };
            let (whole, (key, written)) = (findings.add_file(File::typed(label, text)), text.split_once('=')?);
            let part = |bytes| Span { file: whole.file, bytes };
            let value = findings.ok(typed(written, part(key.len() + 1..text.len())))?;
            if own.is_some() && is_set(key) {
                findings.report(whole.problem(format!("`{key}` is both set and varied")));
            }
            into.insert(key.to_owned(), (part(0..key.len()), value));
        }
        let known = schema::properties(&SCHEMA).map(|entry| entry.0.as_str());
        for (key, (span, _)) in table.iter().filter(|entry| SCHEMA["properties"].get(entry.0).is_none()) {
            let problem = schema::unknown_key(span, key, "`[sweep]`", known.clone());
            let is_varied = document.place(key, span).is_ok();
            findings.report(if is_varied { problem.help("put it under `[sweep.vary]`".to_owned()) } else { problem });
        }
        let mut axes = IndexMap::new();
        for (name, (span, value)) in &varied {
            let (place, axis) = (findings.ok(document.place(name, span)), findings.ok(Axis::parse(value)));
            if let Some(((own, key), json)) = place.zip(pipeline.variant.values.get(name)) {
                own.insert(key.to_owned(), (span.clone(), Value::from_json(json, &value.span)));
            }
            axes.extend(axis.map(|axis| (name.clone(), axis)));
        }
        let start = Span::default();
        let keys =
            schema::check_keys(&SCHEMA, &table, ("`[sweep]`", &start), findings, &mut |_, _, path, _| path.into())?;
        let search = Self { keys: serde_json::from_value(keys.into()).ok()?, axes };
        for name in table.get("each").into_iter().flat_map(|entry| entry.1.items()) {
            let text = &name.as_text()?.string;
            let is_pinned = !varied.contains_key(text) && document.place(text, &name.span).is_ok();
            if !is_pinned && !matches!(search.axes.get(text), Some(Axis::Grid(_))) && findings.count() == before {
                let help = suggest(text, varied.keys().filter(|other| *other != text));
                findings.report(name.span.problem(format!("`{text}` is not varied over a list")).help(help));
            }
        }
        if search.trials() > MAX_TRIALS as f64 {
            let span = varied.values().chain(table.values()).next().map_or(&start, |entry| &entry.0);
            findings.report(
                span.problem(format!("this makes {:.0} trials, and the limit is {MAX_TRIALS}", search.trials())),
            );
        }
        Some(search)
    }

    pub(crate) fn seeds(&self) -> usize {
        self.keys.seeds.unwrap_or(SEEDS)
    }

    /// The varied names that are compared, and not chosen.
    pub(crate) fn each(&self) -> Vec<String> {
        let names = self.keys.each.iter().flat_map(|names| names.iter());
        names.filter(|name| self.axes.contains_key(*name)).cloned().collect()
    }

    fn draws(&self) -> usize {
        let is_random = self.axes.values().any(|axis| !matches!(axis, Axis::Grid(_)));
        if is_random { self.keys.draws.unwrap_or(DRAWS) } else { 1 }
    }

    fn trials(&self) -> f64 {
        let sizes = self.axes.values().map(|axis| if let Axis::Grid(values) = axis { values.len() } else { 1 });
        sizes.chain([self.draws(), self.seeds()]).map(|size| size as f64).product()
    }

    /// Each draw with each point of the grid. A draw depends on its name alone, so more draws or names keep the others.
    pub(crate) fn settings(&self, seed: u64) -> Vec<Setting> {
        let mut settings = Vec::new();
        for draw in 0..self.draws() {
            let extended = |settings: Vec<Setting>, (name, axis): (&String, &Axis)| {
                let values = axis.values(&mut Random::new(derive(seed, &format!("{name} {draw}"))));
                let with = |setting: &Setting, value: &Json| {
                    setting.clone().into_iter().chain([(name.clone(), value.clone())]).collect()
                };
                settings.iter().flat_map(|setting| values.iter().map(move |value| with(setting, value))).collect()
            };
            settings.extend(self.axes.iter().fold(vec![Setting::new()], extended));
        }
        let mut seen = IndexSet::new();
        settings.retain(|setting| seen.insert(Vec::from_iter(setting.values().map(Json::to_string))));
        settings
    }
}

/// TOML reads `state.units = …` as a table within a table.
fn flatten(prefix: &str, value: Option<&Value>, into: &mut Table) {
    let Some(Data::Table(table)) = value.map(|value| &value.data) else { return };
    for (key, entry) in table {
        match entry.1.data {
            Data::Table(_) => flatten(&format!("{prefix}{key}."), Some(&entry.1), into),
            _ => _ = into.insert(format!("{prefix}{key}"), entry.clone()),
        }
    }
}

/// A value from the command line: TOML, or items with commas between them, or a text.
fn typed(written: &str, span: Span) -> Result<Value, Problem> {
    match DeValue::parse(written) {
        Ok(parsed) => Value::from_toml(&parsed, written, &span),
        Err(_) if written.contains(',') && !written.contains(['(', '[']) => {
            Ok(Value::from_json(&items(written).into(), &span))
        }
        Err(_) => Ok(Value::text(written, span)),
    }
}

/// Items with commas between them. Words need no quotes.
fn items(text: &str) -> Vec<Json> {
    let item = |item: &str| match (item.parse::<f64>(), item.parse::<bool>()) {
        (Ok(value), _) if value.is_finite() => plain_number(value),
        (_, Ok(value)) => value.into(),
        _ => item.trim_matches(['"', '\'']).into(),
    };
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(item).collect()
}

/// The value at `share` of the way between the ends, with about `digits` digits that tell it from its neighbours.
fn between([low, high]: [f64; 2], log: bool, share: f64, digits: i32) -> Json {
    let value = if log { (low.ln() + share * (high.ln() - low.ln())).exp() } else { low + share * (high - low) };
    let scale = if log { value.min(high - low) } else { high - low };
    let own_digits = digits - 1 + value.abs().log10().floor().max(-400.0) as i32 - scale.log10().floor() as i32;
    let rounded = usize::try_from(own_digits).map_or(Ok(0.0), |digits| format!("{value:.digits$e}").parse());
    plain_number(rounded.unwrap_or(value).clamp(low, high))
}

impl Axis {
    fn parse(value: &Value) -> Result<Self, Problem> {
        let call = value.as_text().and_then(|text| text.string.trim().strip_suffix(')')?.split_once('('));
        let Some((name, arguments)) = call.map(|(name, arguments)| (name.trim(), items(arguments))) else {
            let values = Vec::from_iter(value.items().iter().map(Value::to_json));
            return if values.is_empty() {
                Err(value.span.problem("there are no values to try"))
            } else {
                Ok(Self::Grid(values))
            };
        };
        let (numbers, log) = (arguments.iter().map(Json::as_f64).collect::<Option<Vec<_>>>(), name.starts_with("log_"));
        let is_range = |low: f64, high: f64| low < high && (high - low).is_finite() && (!log || low > 0.0);
        let expected = match (name, numbers.as_deref()) {
            ("choice", _) if !arguments.is_empty() => return Ok(Self::Choice(arguments)),
            ("uniform" | "log_uniform", Some(&[low, high])) if is_range(low, high) => {
                return Ok(Self::Between { ends: [low, high], log });
            }
            ("integers", Some(&[low, high]))
                if is_range(low, high) && high - low < 1e9 && arguments.iter().all(Json::is_i64) =>
            {
                return Ok(Self::Integers([low as i64, high as i64]));
            }
            ("steps" | "log_steps", Some(&[low, high, count]))
                if is_range(low, high) && arguments[2].is_u64() && (2.0..=1000.0).contains(&count) =>
            {
                let step = |step: u32| between([low, high], log, f64::from(step) / (count - 1.0), 6);
                return Ok(Self::Grid((0..count as u32).map(step).collect()));
            }
            ("choice", _) => "its values",
            ("uniform" | "log_uniform", _) => "a lower and a higher number",
            ("integers", _) => "a lower and a higher whole number",
            ("steps" | "log_steps", _) => "a lower number, a higher one, and a count from 2 to 1000",
            _ => return Err(value.span.problem(format!("there is no range `{name}`")).help(suggest(name, RANGES))),
        };
        let help = log.then(|| "on a logarithmic scale the ends must be above 0".to_owned());
        Err(value.span.problem(format!("`{name}` takes {expected}")).help(help))
    }

    /// All values of a grid, or else one draw.
    fn values(&self, random: &mut Random) -> Vec<Json> {
        vec![match *self {
            Self::Grid(ref values) => return values.clone(),
            Self::Choice(ref values) => values[random.below(values.len())].clone(),
            Self::Between { ends, log } => between(ends, log, random.uniform(), if log { 3 } else { 4 }),
            Self::Integers([low, high]) => (low + random.below((high - low + 1) as usize) as i64).into(),
        }]
    }
}
