//! Sending messages, so that each arrives or the run fails.

use super::connection::{Complaints, FIRST_CONTACT, configure, locked, refused};
use super::settings::Client;
use crate::Result;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};
use std::sync::Mutex;
use std::time::Duration;

const SETTINGS: [(&str, &str); 6] = [
    ("enable.idempotence", "true"),
    // Never give a message up.
    ("message.timeout.ms", "0"),
    // As Java's clients do.
    ("partitioner", "murmur2_random"),
    ("delivery.report.only.error", "true"),
    ("compression.type", "lz4"),
    ("queue.buffering.max.kbytes", "65536"),
];
const BREATHER: Duration = Duration::from_millis(2);

struct Watcher {
    complaints: Complaints,
    /// Why a message was not delivered.
    failure: Mutex<Option<KafkaError>>,
}

impl ClientContext for Watcher {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        self.complaints.hear_log(facility, line);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.hear(&error, reason);
    }
}

impl ProducerContext for Watcher {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, _)) = result {
            locked(&self.failure).get_or_insert(error.clone());
        }
    }
}

pub(super) struct Producer {
    producer: ThreadedProducer<Watcher>,
    topic: String,
}

impl Producer {
    /// `key` is the one that names the topic.
    pub(super) fn open(client: &Client, topic: &str, key: &'static str) -> Result<Self> {
        let (config, complaints) = configure(client, &SETTINGS)?;
        let watcher = Watcher { complaints, failure: Mutex::default() };
        let producer: ThreadedProducer<_> =
            config.create_with_context(watcher).map_err(|error| refused(client, error))?;
        producer.context().complaints.first_contact(
            producer.client().fetch_metadata(Some(topic), FIRST_CONTACT),
            key,
            || (),
        )?;
        Ok(Self { producer, topic: topic.to_owned() })
    }

    fn failed(&self, error: &KafkaError) -> crate::Error {
        self.producer.context().complaints.error(format!("cannot send to the topic `{}`: {error}", self.topic))
    }

    /// Waits while the queue is full.
    pub(super) fn send(&self, key: Option<&[u8]>, text: &str) -> Result<()> {
        let mut record = BaseRecord { key, ..BaseRecord::to(&self.topic).payload(text) };
        while let Err((error, unsent)) = self.producer.send(record) {
            if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                return Err(self.failed(&error));
            }
            std::thread::sleep(BREATHER);
            record = self.check().map(|()| unsent)?;
        }
        Ok(())
    }

    /// Fails if any message so far has.
    pub(super) fn check(&self) -> Result<()> {
        locked(&self.producer.context().failure).as_ref().map_or(Ok(()), |error| Err(self.failed(error)))
    }

    /// Waits until the brokers have every message. A message counts as under way until its failure has been noted.
    pub(super) fn flush(&self) -> Result<()> {
        while self.producer.in_flight_count() > 0 {
            std::thread::sleep(BREATHER);
        }
        self.check()
    }
}
