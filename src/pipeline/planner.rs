//! Plans the drafts one by one: their columns, streams, keys and lineage.

use super::common::By;
use super::draft::{Body, Draft, Wire};
use super::expand::Expansion;
use super::order::Guard;
use super::plan::Escort;
use super::problem::Problem;
use super::wiring::Wired;
use super::{ColumnId, Maker, Pipeline, Plan, PlannedNode, Rollout, identity, loading, resolved};
use crate::Result;
use crate::runtime::checkpoint::Folder;
use resflow_operators::{Context, Listing, Role, Shape};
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
    pub(crate) fn refuse<T>(&mut self, problem: Problem) -> Option<T> {
        self.graph.findings.ok(Err(problem))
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
            escort.key = context.per_key().then(|| ColumnId { node: index, column: shape.outputs.len() - 1 });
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
        let lineage = self.lineages(&shape, [&inputs, &targets], draft.age, &context.protocol, fingerprint);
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
}
