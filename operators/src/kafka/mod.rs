//! `kafka`: JSON messages from a topic. The keys and the checks are in every build, and the client only with the feature.
#![cfg_attr(not(feature = "kafka"), allow(dead_code))]

#[cfg(not(feature = "kafka"))]
mod absent;
#[cfg(feature = "kafka")]
mod connection;
#[cfg(feature = "kafka")]
mod consumer;
#[cfg(feature = "kafka")]
mod producer;
mod settings;
mod write;

#[cfg(not(feature = "kafka"))]
use absent::{Producer, subscribe};
pub(crate) use write::KafkaWrite;
#[cfg(feature = "kafka")]
use {consumer::subscribe, producer::Producer};

use crate::*;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use settings::{Client, check_name};
use std::path::Path;

/// Reads JSON messages from a Kafka topic, as one of any number of processes in a consumer group.
///
/// Yields the fields that `types` names, and `partition`, `offset` and `timestamp`, which `*` leaves out. It needs
/// `--checkpoint`, with a folder that all processes share: each partition's state is kept there with its offset. A bad
/// message is set aside and holds nothing up.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Kafka {
    #[serde(flatten)]
    client: Client,
    /// The topic to read, from its beginning.
    topic: String,
    /// The consumer group.
    group: String,
    /// The fields to read, as in `{ device = "symbol", load = "number" }`. Times are in ISO 8601.
    types: IndexMap<String, Type>,
    /// The file to which bad messages are appended. By default each partition has one among its checkpoints.
    rejects: Option<OutputPath>,
    /// A topic for bad messages, in place of a file.
    rejects_topic: Option<String>,
    /// End once every partition of this process is read to its end, in place of waiting for more.
    #[serde(default)]
    stop_at_end: bool,
}

impl Config for Kafka {
    const NAME: &str = "kafka";
    const GROUP: Group = Group::Sources;
    const ACCEPTS: &[Type] = &[];
    const EXAMPLE: &str = r#"
[nodes.example]
type = "kafka"
brokers = "127.0.0.1:9092"
topic = "readings"
group = "forecasts"
types = { device = "symbol", load = "number" }
by = "device"
"#;
}

impl Kafka {
    /// A field of the messages that is called `timestamp` takes the place of ours.
    fn fields(&self) -> Vec<Field> {
        let declared =
            self.types.iter().map(|(name, &kind)| Field { listing: Listing::Listed, ..Field::new(name, kind) });
        let own = [("partition", Type::Number), ("offset", Type::Number), ("timestamp", Type::Time)].into_iter();
        let own = own.filter(|own| !self.types.contains_key(own.0));
        declared.chain(own.map(|(name, kind)| Field { listing: Listing::Extra, ..Field::new(name, kind) })).collect()
    }
}

impl Subscribe for Kafka {
    fn plan(&self, _: &Context) -> Result<Shape> {
        self.client.check()?;
        check_name("topic", &self.topic)?;
        check_name("group", &self.group)?;
        self.rejects_topic.iter().try_for_each(|topic| check_name("rejects_topic", topic))?;
        let (key, fault) = match &self.rejects_topic {
            _ if self.types.is_empty() => ("types", "name at least one field"),
            _ if self.types.values().any(|&kind| kind == Type::Vector) => {
                ("types", "a message's fields cannot be vectors")
            }
            _ if self.types.keys().any(|name| name == "partition" || name == "offset") => {
                ("types", "`partition` and `offset` are Kafka's own columns")
            }
            Some(_) if self.rejects.is_some() => ("rejects", "set either `rejects` or `rejects_topic`"),
            Some(topic) if *topic == self.topic => ("rejects_topic", "bad messages would be read again without end"),
            _ => return Ok(Shape { cost: 1000.0, ..Shape::new(self.fields()) }),
        };
        Err(Error::new(fault).at(key))
    }

    fn open(&self, context: &Context, checkpoints: &Path) -> Result<Box<dyn Subscription>> {
        subscribe(self, context, checkpoints)
    }
}
