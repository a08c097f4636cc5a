//! `kafka_write`: rows to a topic.

use super::Producer;
use super::settings::{Client, check_name};
use crate::shared::cells::JsonRow;
use crate::*;
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::Arc;

/// Sends each row to a Kafka topic as a JSON object, at least once.
///
/// With `by` upstream, the key is the message's key. Rows that came from `kafka` also get their `partition` and `offset`,
/// by which a reader can drop repeats. While the brokers are away it waits.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    #[serde(flatten)]
    client: Client,
    /// The topic to write, which must exist.
    topic: String,
}

impl Config for Keys {
    const NAME: &str = "kafka_write";
    const GROUP: Group = Group::Sinks;
    const ACCEPTS: &[Type] = Type::ALL;
    const EXAMPLE: &str = r#"
[nodes.data]
type = "friedman"

[nodes.example]
type = "kafka_write"
input = "data.*"
brokers = "127.0.0.1:9092"
topic = "readings"
"#;
}

pub(crate) struct KafkaWrite {
    producer: Producer,
    json: JsonRow,
    keyed: bool,
    text: String,
}

impl Sink for KafkaWrite {
    type Config = Keys;
    type Position = ();

    fn plan(keys: &Keys, _: &Context) -> Result<Shape> {
        keys.client.check().and(check_name("topic", &keys.topic))?;
        Ok(Shape { cost: 1000.0, remote: true, ..Shape::default() })
    }

    fn open(keys: &Keys, context: &Context) -> Result<Self> {
        let producer = Producer::open(&keys.client, &keys.topic, "topic")?;
        Ok(Self { producer, json: JsonRow::new(&context.inputs), keyed: context.keyed, text: String::new() })
    }

    fn write(&mut self, inputs: &[Arc<Column>], rows: usize, meter: &mut Meter) -> Result<()> {
        for row in 0..rows {
            self.text.clear();
            self.json.write(inputs, row, &mut self.text);
            let key = inputs.last().filter(|_| self.keyed).map(|keys| keys.symbol(row));
            self.producer.send(key.as_ref().map(|key| key.as_bytes()), &self.text)?;
            meter.row(inputs.len());
        }
        self.producer.check()
    }

    fn position(&mut self) -> Result<()> {
        self.producer.flush()
    }

    fn seek(&mut self, (): ()) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.producer.flush()
    }
}
