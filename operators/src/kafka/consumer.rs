//! One member of a consumer group.

use super::connection::{Complaints, FIRST_CONTACT, configure, locked, refused};
use super::{Kafka, Producer};
use crate::framework::unwritable;
use crate::read::Messages;
use crate::*;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{BorrowedMessage, Message};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, Statistics, TopicPartitionList};
use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

const SETTINGS: [(&str, &str); 8] = [
    // The offsets that count are those in the checkpoints.
    ("enable.auto.commit", "false"),
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    ("statistics.interval.ms", "1000"),
    // Only the partitions that move have to be stored and loaded.
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("session.timeout.ms", "45000"),
    // By default a full queue stops the fetching for a second, in which we would empty it several times.
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
];
const MOST_MESSAGES: usize = 8192;
/// Of a bad message, so many bytes are kept. As JSON they still fit in a message.
const REJECTED_BYTES: usize = 100_000;

struct Watcher {
    complaints: Complaints,
    topic: String,
    /// The changes that wait for an answer; `None` once there is nobody to give one.
    changes: Mutex<Option<VecDeque<Event>>>,
    status: Mutex<Status>,
}

impl ClientContext for Watcher {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        self.complaints.hear_log(facility, line);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.hear(&error, reason);
    }

    fn stats(&self, statistics: Statistics) {
        let partitions = statistics.topics.get(&self.topic).into_iter().flat_map(|topic| topic.partitions.values());
        let ends = partitions.filter(|own| own.hi_offset >= 0).map(|own| (own.partition, own.hi_offset)).collect();
        let is_connected =
            statistics.brokers.values().any(|broker| broker.state == "UP" && broker.source != "internal");
        *locked(&self.status) =
            Status { ends, rejected: 0, trouble: (!is_connected).then(|| self.complaints.unreachable()) };
    }
}

impl ConsumerContext for Watcher {
    /// The group waits for the answer, which lets the runtime store or load the states first.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, change: RDKafkaRespErr, list: &mut TopicPartitionList) {
        let is_assigned = change == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        let partitions = list.elements().iter().map(|own| own.partition()).collect();
        match locked(&self.changes).as_mut() {
            Some(changes) => {
                changes.push_back(if is_assigned { Event::Assigned(partitions) } else { Event::Revoked(partitions) })
            }
            None => _ = answer(consumer, is_assigned, list),
        }
    }
}

fn answer(consumer: &BaseConsumer<Watcher>, is_assigned: bool, list: &TopicPartitionList) -> KafkaResult<()> {
    match (matches!(consumer.rebalance_protocol(), RebalanceProtocol::Cooperative), is_assigned) {
        (true, true) => consumer.incremental_assign(list),
        (true, false) => consumer.incremental_unassign(list),
        (false, true) => consumer.assign(list),
        (false, false) => consumer.unassign(),
    }
}

enum Rejects {
    Topic(Producer),
    /// One file, or else one for each partition. Those with unsynced lines are open.
    Files(Option<PathBuf>, BTreeMap<PathBuf, File>),
}

/// Where it is in a partition that it has.
#[derive(Default)]
struct Place {
    next: i64,
    at_end: bool,
    /// The columns of the messages since the last event; none if there was no message.
    columns: Vec<Column>,
}

struct Member {
    consumer: BaseConsumer<Watcher>,
    folder: PathBuf,
    notice: Duration,
    stop_at_end: bool,
    places: BTreeMap<i32, Place>,
    fields: Vec<Field>,
    declared: usize,
    messages: Messages,
    rejects: Rejects,
    rejected: u64,
}

pub(super) fn subscribe(keys: &Kafka, context: &Context, checkpoints: &Path) -> Result<Box<dyn Subscription>> {
    let (mut config, complaints) = configure(&keys.client, &SETTINGS)?;
    let notice =
        Duration::from_millis(config.get("session.timeout.ms").and_then(|text| text.parse().ok()).unwrap_or(0));
    let watcher = Watcher {
        complaints,
        topic: keys.topic.clone(),
        changes: Mutex::new(Some(VecDeque::new())),
        status: Mutex::default(),
    };
    let consumer: BaseConsumer<_> = config
        .set("group.id", &keys.group)
        .create_with_context(watcher)
        .map_err(|error| refused(&keys.client, error))?;
    let (complaints, listen) =
        (&consumer.context().complaints, || (0..100).for_each(|_| _ = consumer.poll(Duration::ZERO)));
    complaints.first_contact(consumer.fetch_metadata(Some(&keys.topic), FIRST_CONTACT), "topic", listen)?;
    let rejects = match &keys.rejects_topic {
        Some(topic) => Rejects::Topic(Producer::open(&keys.client, topic, "rejects_topic")?),
        None => Rejects::Files(keys.rejects.clone().map(|path| path.0), BTreeMap::new()),
    };
    consumer.subscribe(&[&keys.topic]).map_err(|error| complaints.error(format!("cannot join the group: {error}")))?;
    let (fields, declared, folder) = (keys.fields(), keys.types.len(), checkpoints.join(&keys.group).join(&keys.topic));
    let (messages, stop_at_end) = (Messages::new(&fields[..declared], &context.used), keys.stop_at_end);
    Ok(Box::new(Member {
        consumer,
        folder,
        notice,
        stop_at_end,
        places: BTreeMap::new(),
        fields,
        declared,
        messages,
        rejects,
        rejected: 0,
    }))
}

impl Rejects {
    fn add(&mut self, message: &BorrowedMessage, fault: &str, folder: &Path) -> Result<()> {
        let (bytes, partition, offset) = (message.payload().unwrap_or_default(), message.partition(), message.offset());
        let row = String::from_utf8_lossy(&bytes[..bytes.len().min(REJECTED_BYTES)]);
        let text = serde_json::json!({"topic": message.topic(), "partition": partition, "offset": offset, "error": fault, "row": row});
        let (path, files) = match self {
            Self::Topic(producer) => return producer.send(None, &text.to_string()),
            Self::Files(path, files) => {
                (path.clone().unwrap_or(folder.join(format!("{partition}.rejects.jsonl"))), files)
            }
        };
        let file = files.remove(&path).map_or_else(|| File::options().append(true).create(true).open(&path), Ok);
        // In one piece, so that the lines of several processes do not mix.
        let file = file.and_then(|mut file| file.write_all(format!("{text}\n").as_bytes()).map(|()| file));
        files.insert(path.clone(), file.map_err(|error| unwritable(&path, error))?);
        Ok(())
    }
}

impl Member {
    fn failed(&self, what: &str, error: KafkaError) -> Error {
        self.consumer.context().complaints.error(format!("{what}: {error}"))
    }

    fn list(&self, offsets: impl IntoIterator<Item = (i32, Option<i64>)>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            _ = list.add_partition_offset(
                &self.consumer.context().topic,
                partition,
                offset.map_or(Offset::Beginning, Offset::Offset),
            );
        }
        list
    }

    /// Reads the messages that are there into their places.
    fn read(&mut self, mut patience: Duration) -> Result<()> {
        for _ in 0..MOST_MESSAGES {
            let message = match self.consumer.poll(std::mem::take(&mut patience)) {
                None => break,
                Some(Ok(message)) => message,
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    self.places.get_mut(&partition).into_iter().for_each(|place| place.at_end = true);
                    continue;
                }
                Some(Err(error @ KafkaError::MessageConsumption(Code::AutoOffsetReset | Code::OffsetOutOfRange))) => {
                    let help = format!(
                        "the topic was made anew, or messages expired unread; to start afresh, remove `{}`",
                        self.folder.display()
                    );
                    return Err(self.failed("the topic no longer has the offset to go on from", error).help(help));
                }
                Some(Err(
                    error @ (KafkaError::MessageConsumptionFatal(_)
                    | KafkaError::MessageConsumption(
                        Code::TopicAuthorizationFailed
                        | Code::GroupAuthorizationFailed
                        | Code::InvalidSessionTimeout
                        | Code::InconsistentGroupProtocol,
                    )),
                )) => return Err(self.failed("cannot read the topic", error)),
                Some(Err(_)) => continue,
            };
            let place = self.places.get_mut(&message.partition());
            let Some(place) = place.filter(|place| message.offset() >= place.next) else { continue };
            (place.next, place.at_end) = (message.offset() + 1, false);
            if place.columns.is_empty() {
                place.columns = self.fields.iter().map(|field| field.column(0)).collect();
            }
            let (declared, own) = place.columns.split_at_mut(self.declared);
            if let Err(fault) = self.messages.push(message.payload().unwrap_or_default(), declared) {
                self.rejected += 1;
                self.rejects.add(&message, &fault, &self.folder)?;
                continue;
            }
            own[0].numbers_mut().push(message.partition().into());
            own[1].numbers_mut().push(message.offset() as f64);
            let time = message.timestamp().to_millis().and_then(|millis| millis.checked_mul(1000));
            own.get_mut(2).into_iter().for_each(|times| times.times_mut().push(time.unwrap_or(MISSING_TIME)));
        }
        Ok(())
    }
}

impl Subscription for Member {
    fn folder(&self) -> PathBuf {
        self.folder.clone()
    }

    fn poll(&mut self, patience: Duration) -> Result<Event> {
        if let Some(change) = locked(&self.consumer.context().changes).as_mut().and_then(VecDeque::pop_front) {
            return Ok(change);
        }
        if self.stop_at_end && !self.places.is_empty() && self.places.values().all(|place| place.at_end) {
            return Ok(Event::End);
        }
        self.read(patience)?;
        let filled = self.places.iter_mut().filter(|(_, place)| !place.columns.is_empty());
        let delivery = |(&partition, place): (_, &mut Place)| Delivery {
            partition,
            rows: Batch::new(place.columns.drain(..)),
            next: place.next,
        };
        Ok(Event::Rows(filled.map(delivery).collect()))
    }

    fn accept(&mut self, starts: &[(i32, Option<i64>)]) -> Result<()> {
        let place = |&(partition, start): &(i32, Option<i64>)| {
            (partition, Place { next: start.unwrap_or(0), ..Place::default() })
        };
        self.places.extend(starts.iter().map(place));
        answer(&self.consumer, true, &self.list(starts.iter().copied()))
            .map_err(|error| self.failed("cannot take partitions on", error))
    }

    fn release(&mut self, partitions: &[i32]) -> Result<()> {
        self.places.retain(|own, _| !partitions.contains(own));
        let list = self.list(partitions.iter().map(|&partition| (partition, None)));
        answer(&self.consumer, false, &list).map_err(|error| self.failed("cannot give partitions up", error))
    }

    fn rewind(&mut self, partition: i32, start: Option<i64>) -> Result<()> {
        self.places.insert(partition, Place { next: start.unwrap_or(0), ..Place::default() });
        let (topic, offset) = (&self.consumer.context().topic, start.map_or(Offset::Beginning, Offset::Offset));
        self.consumer
            .seek(topic, partition, offset, 6 * FIRST_CONTACT)
            .map_err(|error| self.failed("cannot go back in a partition", error))
    }

    fn secure(&mut self) -> Result<()> {
        match &mut self.rejects {
            Rejects::Topic(producer) => producer.flush(),
            Rejects::Files(_, files) => std::mem::take(files)
                .into_iter()
                .filter(|own| own.0.is_file())
                .try_for_each(|(path, file)| file.sync_data().map_err(|error| unwritable(&path, error))),
        }
    }

    fn announce(&mut self, partition: i32, next: i64) {
        _ = self.consumer.commit(&self.list([(partition, Some(next))]), CommitMode::Async);
    }

    fn notice(&self) -> Duration {
        self.notice
    }

    fn status(&self) -> Status {
        let status = locked(&self.consumer.context().status);
        Status { ends: status.ends.clone(), rejected: self.rejected, trouble: status.trouble.clone() }
    }
}

impl Drop for Member {
    /// Leaving the group takes an answer to each change.
    fn drop(&mut self) {
        let changes = locked(&self.consumer.context().changes).take();
        for change in changes.into_iter().flatten() {
            let (is_assigned, partitions) = match change {
                Event::Assigned(partitions) => (true, partitions),
                Event::Revoked(partitions) => (false, partitions),
                Event::Rows(_) | Event::End => continue,
            };
            _ = answer(
                &self.consumer,
                is_assigned,
                &self.list(partitions.into_iter().map(|partition| (partition, None))),
            );
        }
    }
}
