//! The order in which nodes are planned and run.

use super::draft::{Draft, Wire};
use super::expand::Expansion;
use super::lineage::age;

/// A target that a node's output helps to predict.
#[derive(Clone)]
pub(crate) struct Guard {
    pub(crate) target: Wire,
    /// How many of its latest values the node's inputs must not show: those not yet released, less the lags on the way.
    pub(crate) unreleased: isize,
}

impl Expansion<'_> {
    pub(crate) fn draft_of(&self, wire: &Wire) -> Option<usize> {
        self.names.get(&wire.node()).copied().filter(|_| !wire.parts().0.contains('/'))
    }

    fn needs(&self, draft: usize) -> impl Iterator<Item = usize> {
        self.drafts[draft].wires().filter_map(|wire| self.draft_of(wire))
    }

    /// Sources first, and every node after those that it reads. Cycles are reported.
    ///
    /// A node with a wildcard also comes after the targets that it must leave out, unless those depend on it.
    pub(crate) fn order(&mut self) -> (Vec<usize>, Vec<Vec<Guard>>) {
        let mut needs: Vec<Vec<usize>> = (0..self.drafts.len()).map(|draft| self.needs(draft).collect()).collect();
        let (order, cycles) = sorted(&self.drafts, &needs);
        for cycle in &cycles {
            let names: Vec<_> =
                cycle.iter().chain(&cycle[..1]).rev().map(|&draft| format!("`{}`", self.drafts[draft].name)).collect();
            let last = &self.drafts[cycle[cycle.len() - 1]];
            let span = last
                .wires()
                .find(|wire| self.draft_of(wire) == Some(cycle[0]))
                .map_or(&last.written.span, |wire| &wire.span);
            let help = "data flows one way; for a node's own earlier values, use `previous` in an `expr`".to_owned();
            self.findings.report(span.problem(format!("these nodes form a cycle: {}", names.join(" → "))).help(help));
        }
        let guards = self.guards(&order);
        for (draft, guards) in guards.iter().enumerate() {
            if cycles.is_empty() && self.drafts[draft].inputs.iter().any(|wire| wire.parts().1 == Some("*")) {
                for target in guards.iter().filter_map(|guard| self.draft_of(&guard.target)) {
                    if !reaches(&needs, target, draft) {
                        needs[draft].push(target);
                    }
                }
            }
        }
        (sorted(&self.drafts, &needs).0, guards)
    }

    /// For each draft, the targets downstream.
    fn guards(&self, order: &[usize]) -> Vec<Vec<Guard>> {
        let mut guards = vec![Vec::<Guard>::new(); self.drafts.len()];
        for unit in &self.units {
            let unreleased = age(unit.common.protocol().unreleased());
            guards[self.names[&unit.name]]
                .extend(unit.targets.iter().map(|target| Guard { target: target.clone(), unreleased }));
        }
        for &index in order.iter().rev() {
            let draft = &self.drafts[index];
            guards[index]
                .iter_mut()
                .for_each(|guard| guard.unreleased = guard.unreleased.saturating_sub(age(draft.age)));
            for (wire, upstream) in
                draft.inputs.iter().chain(&draft.named).filter_map(|wire| Some((wire, self.draft_of(wire)?)))
            {
                for Guard { target, unreleased } in guards[index].clone() {
                    let unreleased = unreleased.saturating_sub(age(wire.age));
                    match guards[upstream].iter_mut().find(|known| known.target.span == target.span) {
                        Some(known) => known.unreleased = known.unreleased.max(unreleased),
                        None => guards[upstream].push(Guard { target, unreleased }),
                    }
                }
            }
        }
        guards
    }
}

fn reaches(needs: &[Vec<usize>], from: usize, to: usize) -> bool {
    let (mut waiting, mut seen) = (vec![from], vec![false; needs.len()]);
    while let Some(next) = waiting.pop() {
        if !std::mem::replace(&mut seen[next], true) {
            waiting.extend(&needs[next]);
        }
    }
    seen[to]
}

/// A depth-first order, which keeps a chain's nodes together, and the cycles that were cut to get it.
fn sorted(drafts: &[Draft], needs: &[Vec<usize>]) -> (Vec<usize>, Vec<Vec<usize>>) {
    let (mut order, mut cycles, mut visited) = (Vec::new(), Vec::new(), vec![false; drafts.len()]);
    let sources = (0..drafts.len()).filter(|&draft| drafts[draft].is_source());
    for root in sources.chain(0..drafts.len()) {
        let mut path: Vec<(usize, std::slice::Iter<usize>)> = Vec::new();
        let mut next = Some(root);
        loop {
            match next {
                Some(draft) if !std::mem::replace(&mut visited[draft], true) => path.push((draft, needs[draft].iter())),
                Some(draft) => {
                    let start = path.iter().position(|step| step.0 == draft);
                    cycles.extend(start.map(|start| path[start..].iter().map(|step| step.0).collect()));
                }
                None => order.extend(path.pop().map(|step| step.0)),
            }
            let Some((_, rest)) = path.last_mut() else { break };
            next = rest.next().copied();
        }
    }
    (order, cycles)
}
