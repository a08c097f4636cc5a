//! `rollout`: the predictions that become the next inputs.

use crate::framework::node::stateful_in;
use crate::*;
use indexmap::IndexMap;

/// Keeps each key's latest row of its inputs. The keys are the last of them, if `keyed`.
pub struct Latest {
    keyed: bool,
    rows: IndexMap<Symbol, Batch, foldhash::fast::RandomState>,
}

impl Latest {
    /// One that has seen no row.
    pub fn new(keyed: bool) -> Self {
        Self { keyed, rows: IndexMap::default() }
    }
}

impl Node for Latest {
    fn step(&mut self, input: &Batch, _: &mut Meter) -> Result<Batch> {
        let keys = input.columns.last().filter(|_| self.keyed);
        for row in if self.keyed { 0 } else { input.rows - 1 }..input.rows {
            let own = Batch::new(input.columns.iter().map(|column| column.slice(row..row + 1)));
            self.rows.insert(keys.map(|keys| keys.symbol(row)).unwrap_or_default(), own);
        }
        Ok(Batch { rows: input.rows, columns: Vec::new() })
    }

    fn latest(&self) -> Batch {
        let mut all = Batch::default();
        self.rows.values().for_each(|row| all.append(row.clone()));
        all
    }
}

stateful_in!(Latest, rows);
