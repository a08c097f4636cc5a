//! Drift: alarms at inner nodes, and the contest between a subtree and its alternate.
//!
//! An alarm tells the subtree's leaves to relearn quickly, and starts an alternate from nothing. Both learn every row,
//! and the one with the smaller faded error answers. Right after a drift a fresh leaf nearly always leads, although
//! the old splits often still serve once their leaves have caught up. So a subtree that loses the lead is not dropped
//! at once: it stays in the contest until each of its leaves has had time to adapt.

use super::{Leaf, Node, NodeId, Settings, Tree};
use crate::page_hinkley::ErrorMonitor;
use serde::{Deserialize, Serialize};

/// Rows between comparisons of a subtree with its alternate.
const COMPARE_EVERY: u64 = 150;
/// The fading of their squared errors.
const FADING: f64 = 0.995;
/// An alternate that does not lead after this many rows was a false alarm.
const TRIAL_ROWS: u64 = 1500;
/// The further rows that the old subtree gets for each of its leaves, to win the lead back.
const ROWS_PER_LEAF: u64 = 150;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Contest {
    /// The old subtree and its alternate.
    pub(super) rivals: [NodeId; 2],
    alternate_leads: bool,
    rows: u64,
    last_row: u64,
    /// The leader's faded squared error less the other's.
    doubt: f64,
    monitor: ErrorMonitor,
}

impl Contest {
    #[inline]
    pub(super) fn leader(&self) -> NodeId {
        self.rivals[usize::from(self.alternate_leads)]
    }

    fn challenger(&self) -> NodeId {
        self.rivals[usize::from(!self.alternate_leads)]
    }
}

impl Tree {
    /// Shows a row's error to the nodes on its path, as far as the first contest, so that a row never trains more than
    /// two leaves.
    #[inline]
    pub(super) fn watch(&mut self, path: &[NodeId], loss: f64) -> Watch {
        let error = loss.sqrt().min(1e30) as f32;
        for (depth, &id) in path.iter().enumerate() {
            let (monitor, challenger) = match &mut self.nodes[id as usize] {
                Node::Inner(inner) => (&mut inner.monitor, None),
                Node::Contest(contest) => {
                    (&mut contest.monitor, Some(contest.rivals[usize::from(!contest.alternate_leads)]))
                }
                Node::Leaf(_) | Node::Free => continue,
            };
            if monitor.alarms(error) {
                return Watch::Alarm(id);
            }
            if let Some(challenger) = challenger {
                return Watch::Contest { depth, challenger };
            }
        }
        Watch::Quiet
    }

    #[cold]
    pub(super) fn start_contest(&mut self, settings: &Settings, id: NodeId) {
        let mut leaves = 0;
        let mut waiting = vec![id];
        while let Some(next) = waiting.pop() {
            self.end_contest(next);
            match &mut self.nodes[next as usize] {
                Node::Inner(inner) => {
                    inner.monitor = ErrorMonitor::default();
                    waiting.extend(inner.children);
                }
                Node::Leaf(leaf) => {
                    leaf.relearn();
                    self.budget.charge(leaf);
                    leaves += 1;
                }
                Node::Contest(_) => waiting.push(next),
                Node::Free => {}
            }
        }
        let rivals = [self.vacancy(), self.insert(Leaf::new(settings))];
        let (last_row, monitor) = (TRIAL_ROWS + ROWS_PER_LEAF * leaves, ErrorMonitor::default());
        let contest = Contest { rivals, alternate_leads: false, rows: 0, last_row, doubt: 0.0, monitor };
        self.nodes[rivals[0] as usize] = Node::Contest(Box::new(contest));
        self.nodes.swap(id as usize, rivals[0] as usize);
        self.events.alarms += 1;
    }

    /// Counts by how much the challenger did better on one row, and ends the contest when its time is up.
    pub(super) fn judge(&mut self, id: NodeId, advantage: f64) {
        let Node::Contest(contest) = &mut self.nodes[id as usize] else { return };
        contest.rows += 1;
        // The alternate's first answer comes from no data at all, and would count against it for long.
        if contest.rows > 1 {
            contest.doubt = FADING * contest.doubt + advantage;
        }
        if contest.rows % COMPARE_EVERY == 0 && contest.doubt > 0.0 {
            (contest.alternate_leads, contest.doubt) = (!contest.alternate_leads, -contest.doubt);
        }
        if contest.rows >= if contest.alternate_leads { contest.last_row } else { TRIAL_ROWS } {
            self.end_contest(id);
        }
    }

    /// If `id` is a contest, its leader takes its place.
    fn end_contest(&mut self, id: NodeId) {
        let Node::Contest(contest) = &self.nodes[id as usize] else { return };
        let (leader, challenger) = (contest.leader(), contest.challenger());
        self.events.replacements += u64::from(contest.alternate_leads);
        self.nodes[id as usize] = std::mem::replace(&mut self.nodes[leader as usize], Node::Free);
        self.free.push(leader);
        self.remove(challenger);
    }
}

/// What a row's error set off.
pub(super) enum Watch {
    Quiet,
    Alarm(NodeId),
    Contest { depth: usize, challenger: NodeId },
}
