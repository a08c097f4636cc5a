//! Checkpoints: the state of every node after the same rows.
//!
//! A barrier travels down the chain of stages between two packets. Each node adds its state as the barrier passes, and
//! the last stage writes the file. No stage waits for another.

use super::join::Early;
use super::stage::{Slot, fault};
use crate::pipeline::{PlannedNode, reference};
use crate::store::{self, Blob, Manifest, Stored, Writer};
use crate::{Error, ErrorKind, Plan, Result};
use resflow_operators::{Extent, Role};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

const FILE: &str = "checkpoint";

#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    rows: u64,
    /// For the state of a partition, the offset to go on from.
    pub(super) offset: Option<i64>,
    nodes: Vec<NodeCheckpoint>,
}

impl Manifest for Checkpoint {
    const CONTENT: &str = "checkpoint";
}

#[derive(Serialize, Deserialize)]
struct NodeCheckpoint {
    name: String,
    /// All that its state depends on, other than the rows.
    identity: Map<String, Json>,
    probed: Option<usize>,
    state: Blob,
    early: Vec<Early>,
    held: Option<usize>,
}

impl Checkpoint {
    /// [`Shape::probed`](resflow_operators::Shape::probed) of a source.
    pub(crate) fn probed(&self, name: &str) -> Option<usize> {
        self.nodes.iter().find(|node| node.name == name)?.probed
    }
}

/// The states of the nodes that it has passed.
#[derive(Default)]
pub(super) struct Barrier {
    pub(super) rows: u64,
    pub(super) offset: Option<i64>,
    writer: Writer,
    states: Vec<(Blob, Vec<Early>, Option<usize>)>,
}

impl Barrier {
    pub(super) fn after(rows: u64) -> Self {
        Self { rows, ..Self::default() }
    }

    pub(super) fn pass(&mut self, slots: &mut [Slot]) -> Result<()> {
        for slot in slots {
            let state = slot.stateful().map_or(Ok(Vec::new()), |node| node.save(Extent::Checkpoint));
            self.states.push((
                self.writer.add(state.map_err(|error| fault(&slot.name, error))?),
                slot.join.early.clone(),
                slot.held,
            ));
        }
        Ok(())
    }

    pub(super) fn write(self, identities: &Identities, mut out: &mut dyn std::io::Write) -> std::io::Result<()> {
        let nodes = identities.0.iter().cloned().zip(self.states);
        let nodes = nodes.map(|((name, identity, probed), (state, early, held))| NodeCheckpoint {
            name,
            identity,
            probed,
            state,
            early,
            held,
        });
        self.writer.write(&Checkpoint { rows: self.rows, offset: self.offset, nodes: nodes.collect() }, &mut out)
    }
}

/// What a checkpoint says of each node of the plan.
pub(super) struct Identities(Vec<(String, Map<String, Json>, Option<usize>)>);

impl Identities {
    pub(super) fn of(plan: &Plan) -> Self {
        let identity = |node: &PlannedNode| {
            let (context, mut identity) = (&node.context, Map::from_iter([("type".to_owned(), node.kind.into())]));
            let inputs: Vec<_> = node.inputs.iter().map(|&id| reference(&plan.nodes, id)).collect();
            let used = node.shape.outputs.iter().zip(&context.used).filter(|pair| *pair.1 && node.role == Role::Source);
            let types: Vec<_> = used.map(|(field, _)| format!("{}: {}", field.name, field.type_name())).collect();
            let others = json!({
                "seed": context.shared_seed, "input": inputs, "learn": !context.frozen, "pooled": context.pooled,
                "expire": context.key_limits.expire, "wait": context.label_rows,
            });
            identity.extend(node.settings.clone());
            identity.extend(
                [json!(context.protocol), others].into_iter().filter_map(|json| json.as_object().cloned()).flatten(),
            );
            identity.extend([("weights".to_owned(), node.fingerprint.into()), ("columns".to_owned(), types.into())]);
            identity
        };
        let name = |node: &PlannedNode| {
            if node.scoring.is_some() { format!("score of {}", node.name) } else { node.name.clone() }
        };
        Self(plan.nodes.iter().map(|node| (name(node), identity(node), node.shape.probed)).collect())
    }

    /// The first thing in which the pipeline differs from that of the checkpoint. A node's own keys come before the
    /// columns of a source, which change with what the other nodes read.
    fn change(&self, stored: &[NodeCheckpoint]) -> Option<String> {
        let before = |name: &str| stored.iter().find(|node| node.name == name);
        let added =
            self.0.iter().find(|own| before(&own.0).is_none()).map(|own| format!("the node `{}` is new", own.0));
        let gone = stored.iter().find(|node| self.0.iter().all(|own| own.0 != node.name));
        let changed = |columns: bool| {
            self.0.iter().find_map(|(name, now, _)| {
                let earlier = &before(name)?.identity;
                let key = now
                    .keys()
                    .chain(earlier.keys())
                    .find(|&key| (key == "columns") == columns && now.get(key) != earlier.get(key))?;
                let [was, is] = [earlier, now].map(|keys| {
                    keys.get(key).filter(|json| !json.is_null()).map_or("unset".to_owned(), Json::to_string)
                });
                Some(format!("`{key}` of `{name}` was {was}, and is now {is}"))
            })
        };
        added
            .or(gone.map(|node| format!("the node `{}` is gone", node.name)))
            .or_else(|| changed(false))
            .or_else(|| changed(true))
    }

    /// The stored nodes in the order of the plan, if the pipeline is the same.
    fn nodes<'a>(&self, stored: &'a Stored<Checkpoint>) -> Result<Vec<&'a NodeCheckpoint>, String> {
        self.change(&stored.manifest.nodes)
            .map_or(Ok(()), |change| Err(format!("the pipeline has changed: {change}")))?;
        Ok(self.0.iter().filter_map(|own| stored.manifest.nodes.iter().find(|node| node.name == own.0)).collect())
    }

    pub(super) fn states<'a>(&self, stored: &'a Stored<Checkpoint>) -> Result<Vec<&'a [u8]>, String> {
        Ok(self.nodes(stored)?.into_iter().map(|node| stored.blob(&node.state)).collect())
    }

    /// Returns the rows that had been read.
    pub(super) fn restore(&self, slots: &mut [Slot], stored: &Stored<Checkpoint>) -> Result<u64, String> {
        // Sources come first, so a changed input is found before any output is cut back.
        for (slot, node) in slots.iter_mut().zip(self.nodes(stored)?) {
            let restored =
                slot.stateful().map_or(Ok(()), |own| own.restore(Extent::Checkpoint, stored.blob(&node.state)));
            restored.map_err(|error| format!("node `{}`: {error}", node.name))?;
            (slot.join.early, slot.held) = (node.early.clone(), node.held);
        }
        Ok(stored.manifest.rows)
    }
}

/// The folder of `--checkpoint`, which this run has to itself for as long as it lives.
pub(crate) struct Folder {
    path: PathBuf,
    pub(super) every: Duration,
    _lock: File,
    /// The checkpoint that was there, until it is restored.
    pub(crate) found: Option<Stored<Checkpoint>>,
}

impl Folder {
    pub(crate) fn open(path: &Path, every: Duration) -> Result<Self> {
        let lock = std::fs::create_dir_all(path)
            .and_then(|()| File::options().append(true).create(true).open(path.join(".lock")));
        let lock =
            lock.map_err(|error| Error::invalid(format!("cannot keep checkpoints in `{}`: {error}", path.display())))?;
        store::own(&lock, path).map_err(Error::invalid)?;
        // A run that was killed while it wrote has left its temporary file.
        let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&format!(".{FILE}."))) {
            _ = std::fs::remove_file(entry.path());
        }
        let mut folder = Self { path: path.to_owned(), every, _lock: lock, found: None };
        folder.found = folder
            .file()
            .exists()
            .then(|| Stored::read(&folder.file()))
            .transpose()
            .map_err(|cause| folder.refusal(cause))?;
        Ok(folder)
    }

    pub(crate) fn file(&self) -> PathBuf {
        Self::file_in(&self.path)
    }

    pub(crate) fn file_in(folder: &Path) -> PathBuf {
        folder.join(FILE)
    }

    pub(super) fn refusal(&self, cause: String) -> Error {
        let help = format!("to start afresh, remove `{}` or name another folder", self.file().display());
        Error::new(ErrorKind::Invalid, format!("cannot resume from `{}`: {cause}", self.path.display()), Some(help))
    }

    pub(super) fn keep(&self, barrier: Barrier, identities: &Identities) -> Result<()> {
        store::replace(&self.file(), |file| barrier.write(identities, file)).map_err(Error::fault)
    }
}
