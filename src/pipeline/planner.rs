//! Plans the drafts one by one: their columns, streams, keys and lineage.

use super::common::By;
use super::draft::{Body, Draft, Wire};
use super::expand::Expansion;
use super::lineage::{Lineage, age};
use super::order::Guard;
use super::plan::{Escort, Lesson};
use super::problem::{File, Problem};
use super::wiring::Selected;
use super::{
    ColumnId, Maker, Pipeline, Plan, PlannedNode, Rollout, Saving, common, identity, loading, name_within, reference,
    resolved,
};
use crate::Result;
use crate::runtime::checkpoint::Folder;
use resflow_operators::{Context, KeyLimits, Listing, Origin, Role, Shape, Type, suggest};
use std::time::Instant;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(crate) struct Planner<'a> {
    pub(crate) graph: Expansion<'a>,
    pub(crate) nodes: Vec<PlannedNode>,
    pub(crate) makers: Vec<Maker>,
    /// For each draft, its node, unless planning it failed.
    pub(crate) planned: Vec<Option<usize>>,
    pub(crate) notes: Vec<String>,
    pub(crate) rollouts: Vec<Rollout>,
    /// Whether the source has partitions, each with a state of its own.
    pub(crate) partitioned: bool,
    seed: u64,
    checkpoints: Option<Folder>,
}

/// The columns that a draft reads.
struct Wired {
    /// Those of `input`, and then those that its keys name.
    inputs: Vec<Selected>,
    /// Only a learner is given its targets.
    targets: Vec<Selected>,
    escort: Escort,
    lesson: Option<Lesson>,
}

pub(crate) fn plan(pipeline: &Pipeline) -> Result<Plan> {
    let (started, mut graph) = (Instant::now(), Expansion::new(pipeline));
    let document = graph.expand().ok_or_else(|| graph.findings.error())?;
    let whole_seed = |seed: &super::value::Value| {
        seed.to_json().as_u64().ok_or_else(|| seed.span.problem("`seed` must be a whole number of at least 0"))
    };
    let seed =
        pipeline.seed.or(document.seed.as_ref().and_then(|seed| graph.findings.ok(whole_seed(seed)))).unwrap_or(1);
    let (order, guards) = graph.order();
    let partitioned =
        graph.drafts.iter().any(|draft| matches!(&draft.body, Body::Operator { entry, .. } if entry.partitioned));
    let mut drafts: Vec<_> = std::mem::take(&mut graph.drafts).into_iter().map(Some).collect();
    let mut planner = Planner {
        graph,
        nodes: Vec::new(),
        makers: Vec::new(),
        planned: vec![None; drafts.len()],
        notes: Vec::new(),
        rollouts: Vec::new(),
        seed,
        partitioned,
        // The processes of a group share the folder.
        checkpoints: pipeline
            .checkpoints
            .as_ref()
            .filter(|_| !partitioned)
            .map(|(path, every)| Folder::open(path, *every))
            .transpose()?,
    };
    let (sources, others): (Vec<_>, Vec<_>) =
        order.into_iter().partition(|&index| drafts[index].iter().all(Draft::is_source));
    let waits: Vec<_> =
        sources.iter().map(|&index| (index, drafts[index].as_ref().and_then(|draft| draft.common.wait))).collect();
    let mut add_all = |planner: &mut Planner, order: Vec<usize>| {
        for index in order {
            let draft = drafts[index].take().expect("each draft is ordered once");
            planner.planned[index] = planner.add(draft, &guards[index]);
        }
    };
    add_all(&mut planner, sources);
    for (index, wait) in waits {
        planner.planned[index].and_then(|source| planner.match_ids(source, wait));
    }
    add_all(&mut planner, others);
    planner.add_scorers();
    planner.select_outputs();
    let savings = planner.savings();
    planner.check_partitions(&savings);

    let Planner { mut graph, nodes, makers, notes, rollouts, checkpoints, .. } = planner;
    // A model may be replaced by what is learned from it, but by nothing else.
    let loads =
        graph.units.iter().filter_map(|unit| Some(unit.common.load.as_ref()?.0.clone())).chain(pipeline.load.clone());
    let loads: Vec<_> =
        loads.filter(|path| savings.iter().all(|saving| identity(&saving.path) != identity(path))).collect();
    let reads = nodes.iter().flat_map(|node| node.shape.reads.clone()).chain(loads);
    graph.files.check(reads, checkpoints.as_ref().map(Folder::file), &mut graph.findings);
    let expectations =
        document.expect.as_ref().map_or(Vec::new(), |table| super::expectation::parse(table, &mut graph.findings));
    if nodes.is_empty() && graph.findings.count() == 0 {
        graph.findings.report(super::problem::Span::default().problem("a pipeline needs at least one node"));
    }
    if graph.findings.count() > 0 {
        return Err(graph.findings.error());
    }
    Ok(Plan {
        nodes,
        makers,
        savings,
        rollouts,
        checkpoints,
        partitioned,
        stop: pipeline.stop.clone(),
        monitor: pipeline.monitor.clone(),
        pace: pipeline.pace,
        resolved: resolved::text(&graph, &document, seed),
        title: [pipeline.name(), document.description.unwrap_or_default()],
        seed,
        notes,
        outputs: graph.files.outputs.into_iter().map(|(_, own, used)| (own, used)).collect(),
        expectations,
        findings: graph.findings,
        planning: started.elapsed(),
    })
}

impl Planner<'_> {
    pub(crate) fn lineage(&self, id: ColumnId) -> &Lineage {
        &self.nodes[id.node].lineage[id.column]
    }

    pub(crate) fn refuse<T>(&mut self, problem: Problem) -> Option<T> {
        self.graph.findings.ok(Err(problem))
    }

    fn wire(&mut self, draft: &Draft, guards: &[Guard]) -> Option<Wired> {
        let (accepts, role) = match &draft.body {
            Body::Operator { entry, .. } => (entry.accepts, Some(entry.role)),
            _ => (Type::ALL, None),
        };
        let (inputs, named) = (self.inputs(draft, accepts, guards), self.select_each(&draft.named));
        let targets = self.targets(&draft.targets, draft.stored().map(|stored| stored.1));
        let by = self.select_each(draft.by.as_slice().get(..usize::from(!draft.is_source())).unwrap_or_default());
        let (mut inputs, targets, by) = ([inputs?, named?].concat(), targets?, by?);
        if let Body::Operator { entry, .. } = &draft.body {
            let lacking = match role {
                Some(Role::Source) => None,
                _ if inputs.is_empty() => Some("`input`"),
                Some(Role::Learner) if draft.targets.is_empty() && draft.stored().is_none() => {
                    Some("`target`, or a model to `load`")
                }
                _ => None,
            };
            if let Some(lacking) = lacking {
                return self.refuse(draft.written.span.problem(format!("`{}` needs {lacking}", entry.name)));
            }
        }
        by.iter().for_each(|by| self.check_type(by, &[Type::Symbol, Type::Text, Type::Number], "a key"));
        if role == Some(Role::Sink) && self.partitioned {
            self.add_origin(draft, &mut inputs)?;
        }
        let targets = if role == Some(Role::Learner) { targets } else { Vec::new() };
        let all: Vec<_> = inputs.iter().chain(&targets).chain(&by).collect();
        self.check_one_stream(&all)?;

        let mut keys = all.iter().filter_map(|column| Some((column, self.nodes[column.id.node].escort.key?)));
        let first = keys.next().map(|first| first.0).or(all.first());
        let mut escort = first.map(|column| self.nodes[column.id.node].escort).unwrap_or_default();
        let inherited = escort.key;
        if let Some((column, other)) =
            keys.find(|other| Some(other.1) != inherited).filter(|_| by.is_empty() && role != Some(Role::Sink))
        {
            let message = format!(
                "this is keyed by `{}`, and an earlier input by `{}`",
                reference(&self.nodes, other),
                reference(&self.nodes, inherited?)
            );
            return self.refuse(column.span.problem(message).help("choose one with `by`".to_owned()));
        }
        if let Some(by) = by.first().filter(|_| escort.label_rows.is_some()) {
            return self
                .refuse(by.span.problem("with `id`, `by` belongs on the source, so that each label finds its key"));
        } else if draft.by.is_some() {
            let most = draft.common.max_keys.unwrap_or(KeyLimits::default().most);
            (escort.key, escort.limits) = (by.first().map(|by| by.id), KeyLimits { expire: draft.common.expire, most });
        }
        let lesson =
            if role == Some(Role::Learner) { Some(self.lesson(draft, &mut inputs, &targets, escort)?) } else { None };
        Some(Wired { inputs, targets, escort, lesson })
    }

    pub(crate) fn check_one_stream(&mut self, columns: &[&Selected]) -> Option<()> {
        let stream = |column: &Selected| self.nodes[column.id.node].stream;
        let Some(other) = columns.iter().find(|column| stream(column) != stream(columns[0])) else { return Some(()) };
        let [(first, its), (second, theirs)] =
            [columns[0], other].map(|column| (reference(&self.nodes, column.id), &self.nodes[stream(column)].name));
        let problem =
            other.span.problem(format!("`{second}` has the rows of `{theirs}`, but `{first}` has those of `{its}`"));
        self.refuse(
            problem.help(
                "a node that changes the rows carries its inputs along: list the column there, and read it from there"
                    .to_owned(),
            ),
        )
    }

    /// Plans one draft, and returns its node.
    fn add(&mut self, mut draft: Draft, guards: &[Guard]) -> Option<usize> {
        if matches!(draft.body, Body::Ensemble) {
            return self.ensemble(draft);
        }
        let (Wired { inputs, targets, mut escort, lesson }, index) = (self.wire(&draft, guards)?, self.nodes.len());
        let names = ["by", "id"].into_iter().flat_map(|key| Wire::all(&draft.written.table, key, &self.graph.findings));
        let names = names.map(|wire| wire.written.trim_start_matches(&format!("{}.", draft.name)).to_owned());
        let stored = draft.stored().map(|(place, stored)| (place, stored.targets.clone(), stored.fingerprint));
        let mut context = Context {
            seed: xxh3_64_with_seed(draft.name.as_bytes(), self.seed),
            inputs: self.fields(&inputs),
            targets: stored
                .as_ref()
                .filter(|_| targets.is_empty())
                .map_or_else(|| self.fields(&targets), |stored| stored.1.clone()),
            labelled: !targets.is_empty(),
            protocol: lesson.as_ref().map(|lesson| lesson.protocol.clone()).unwrap_or_default(),
            shared_seed: self.seed,
            resumable: self.checkpoints.is_some(),
            probed: self.checkpoints.as_ref().and_then(|folder| folder.found.as_ref()?.manifest.probed(&draft.name)),
            threads: self.graph.pipeline.pace.most_threads(),
            pooled: matches!(draft.common.by, Some(By::Pooled(_))),
            frozen: draft.frozen,
            live: inputs.first().is_some_and(|input| self.nodes[self.nodes[input.id.node].stream].context.live),
            name_columns: names.filter(|_| draft.is_source()).collect(),
            ..Context::default()
        };
        let mut escorting: Vec<_> = escort.attach(&mut context).collect();
        let upstream: Vec<_> = inputs.iter().map(|input| self.lineage(input.id).fingerprint).collect();
        let (kind, role, settings, shape, maker) = match std::mem::replace(&mut draft.body, Body::Broken) {
            Body::Broken | Body::Ensemble => return None,
            Body::Collector => ("collect", Role::Sink, Default::default(), Shape::default(), Maker::Collector),
            Body::Fed(mut fields, given) => {
                // As with `read`, only a single column is the main one.
                if fields.iter().filter(|field| field.listing == Listing::Main).count() > 1 {
                    fields
                        .iter_mut()
                        .filter(|field| field.listing == Listing::Main)
                        .for_each(|field| field.listing = Listing::Listed);
                }
                let live = given.is_none() && !self.graph.pipeline.offline;
                ("feed", Role::Source, Default::default(), Shape { live, ..Shape::new(fields) }, Maker::Fed(given))
            }
            Body::Operator { entry, mut configured } => {
                if let Some((_, stored)) = draft.stored() {
                    self.graph.findings.ok(loading::check(&draft, stored, &entry, &context, &upstream))?;
                }
                let shape =
                    self.graph.findings.ok(configured.plan(&context).map_err(|error| draft.written.problem(error)))?;
                self.check_stored(&draft, entry.learns, shape.seeded)?;
                (
                    entry.name,
                    entry.role,
                    loading::without_paths(&entry, &draft.settings),
                    shape,
                    Maker::Operator(configured),
                )
            }
        };
        context.live |= shape.live;
        if let Some(seed) = self.graph.pipeline.variant.weight_seed.filter(|_| shape.seeded) {
            context.seed = xxh3_64_with_seed(draft.name.as_bytes(), seed);
        }
        if role == Role::Sink && !shape.remote || shape.ignores_keys && !shape.new_stream {
            escorting = Escort::default().attach(&mut context).collect();
        } else if shape.new_stream && escort.label_rows.is_some() {
            return self.refuse(
                draft.written.span.problem("a stream with `id` must keep its rows, or the labels would be lost"),
            );
        }
        let extras = lesson.iter().flat_map(|lesson| lesson.marks.into_iter().chain(lesson.time));
        let given = inputs.iter().chain(&targets).map(|column| column.id).chain(extras).chain(escorting).collect();
        if let Some(by) = draft.by.as_ref().filter(|_| role == Role::Source) {
            escort.key = Some(ColumnId { node: index, column: self.own_column(&draft.name, &shape.outputs, by)? });
        } else if shape.new_stream {
            escort.key =
                (context.keyed && !context.pooled).then(|| ColumnId { node: index, column: shape.outputs.len() - 1 });
        }

        let own_weights = || {
            let contents: Vec<_> =
                shape.reads.iter().map(|path| xxh3_64_with_seed(&std::fs::read(path).unwrap_or_default(), 0)).collect();
            xxh3_64_with_seed(
                format!("{kind} {} {upstream:?} {contents:?}", serde_json::json!(settings)).as_bytes(),
                context.seed,
            )
        };
        let fingerprint =
            stored.as_ref().map_or_else(|| if shape.seeded { own_weights() } else { 0 }, |stored| stored.2);
        let lineage = shape.outputs.iter().enumerate().map(|(column, field)| {
            let parents: Vec<_> = match &field.origin {
                Origin::Carried(input) => return self.lineage(inputs[*input].id).clone().in_new_stream(),
                Origin::Input(input) => vec![&inputs[*input]],
                Origin::Inputs(some) => some.iter().map(|&input| &inputs[input]).collect(),
                Origin::All | Origin::Label => inputs.iter().collect(),
            };
            let released =
                if field.origin == Origin::Label { context.protocol.delay } else { context.protocol.unreleased() };
            let parents = parents.iter().map(|input| (input.id, age(input.age.saturating_add(draft.age))));
            let parents: Vec<_> = parents.chain(targets.iter().map(|target| (target.id, age(released)))).collect();
            match self.derive(ColumnId { node: index, column }, &parents, fingerprint) {
                lineage if shape.new_stream => lineage.in_new_stream(),
                lineage if role == Role::Learner => lineage.in_own_terms(),
                lineage => lineage,
            }
        });
        let lineage = lineage.collect();
        let stream =
            inputs.first().filter(|_| !shape.new_stream).map_or(index, |input| self.nodes[input.id.node].stream);
        let stored = draft.loaded.map(|loaded| loaded.model).zip(stored.map(|stored| stored.0));
        let (name, written) = (draft.name, draft.written);
        self.nodes.push(PlannedNode {
            name,
            kind,
            role,
            settings,
            inputs: given,
            context,
            shape,
            stream,
            escort,
            lesson,
            scoring: None,
            lineage,
            fingerprint,
            written,
            stored,
        });
        self.makers.push(maker);
        Some(index)
    }

    /// A node that has something to learn or to draw must be in the model that covers it, and only then be frozen.
    fn check_stored(&mut self, draft: &Draft, learns: bool, seeded: bool) -> Option<()> {
        match &draft.loaded {
            Some(loaded) if draft.stored().is_none() && (learns || seeded) => {
                let help = suggest(&draft.name, loaded.model.manifest.nodes.iter().map(|node| &node.name));
                self.refuse(loaded.span.problem(format!("the model has nothing for `{}`", draft.name)).help(help))
            }
            None if draft.frozen && learns => {
                let problem = draft
                    .written
                    .span_of("learn")
                    .problem(format!("`{}` is frozen, but has no model to load", draft.name));
                self.refuse(problem.help("it would never learn anything; give it `load`, or use `--load`".to_owned()))
            }
            _ => Some(()),
        }
    }

    /// Tells each node which of its outputs anything reads.
    fn select_outputs(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.context.used = vec![false; node.shape.outputs.len()]);
        for id in self.nodes.iter().flat_map(|node| node.inputs.clone()).collect::<Vec<_>>() {
            self.nodes[id.node].context.used[id.column] = true;
        }
        let is_sound = self.graph.findings.count() == 0;
        for (node, maker) in self.nodes.iter().zip(&mut self.makers) {
            if matches!(maker, Maker::Fed(_)) && is_sound && !node.context.used.contains(&true) {
                let help = "name the source that these rows replace".to_owned();
                self.graph
                    .findings
                    .report(node.written.span.problem(format!("nothing reads `{}`", node.name)).help(help));
            }
            if let Maker::Operator(configured) = maker {
                self.graph
                    .findings
                    .ok(configured.select(&node.context.used).map_err(|error| node.written.problem(error)));
            }
        }
    }

    fn savings(&mut self) -> Vec<Saving> {
        let mut savings = Vec::new();
        for unit in &self.graph.units {
            let Some(path) = &unit.common.save else { continue };
            let mut keys = match self.graph.pipeline.registry.get(&unit.kind) {
                Some(entry) => loading::without_paths(entry, &unit.keys),
                None => self.graph.files.without_paths(&unit.keys),
            };
            keys.extend(unit.common_keys.clone().into_iter().filter(|(key, _)| common::STORED.contains(&key.as_str())));
            savings.push(Saving { path: path.0.clone(), unit: unit.name.clone(), kind: Some(unit.kind.clone()), keys });
        }
        if let Some(path) = &self.graph.pipeline.save {
            let span = self.graph.findings.add_file(File::typed("--save", &path.to_string_lossy()));
            let path = self.graph.files.resolve(&self.graph.findings, &span, &path.to_string_lossy(), true).into();
            savings.push(Saving { path, unit: String::new(), kind: None, keys: Default::default() });
        }
        for node in &mut self.nodes {
            node.context.saved = savings.iter().any(|saving| name_within(&node.name, &saving.unit).is_some());
        }
        savings
    }
}
