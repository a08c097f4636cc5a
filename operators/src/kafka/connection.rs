//! What the consumer and the producer have in common: their settings, their first contact and their complaints.

use super::settings::Client;
use crate::{Error, Result};
use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long the brokers have to answer at the start.
pub(super) const FIRST_CONTACT: Duration = Duration::from_secs(5);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Hears what a client complains of, and keeps the secrets out of all that it passes on.
pub(super) struct Complaints {
    secrets: Vec<String>,
    brokers: String,
    latest: Mutex<String>,
    /// When the next warning may be printed; `None` before the first contact.
    quiet_until: Mutex<Option<Instant>>,
}

/// `defaults` yield to the user's settings.
pub(super) fn configure(client: &Client, defaults: &[(&str, &str)]) -> Result<(ClientConfig, Complaints)> {
    let ((settings, secrets), mut config) = (client.resolved()?, ClientConfig::new());
    let common =
        [("client.id", "resflow"), ("allow.auto.create.topics", "false"), ("reconnect.backoff.max.ms", "2000")];
    common.iter().chain(defaults).for_each(|(name, value)| _ = config.set(*name, *value));
    config.extend(settings);
    Ok((
        config,
        Complaints {
            secrets,
            brokers: client.brokers.join(", "),
            latest: Mutex::default(),
            quiet_until: Mutex::default(),
        },
    ))
}

/// librdkafka's own text for a faulty setting repeats its value, which may be a secret.
pub(super) fn refused(client: &Client, error: KafkaError) -> Error {
    let cause = match error {
        KafkaError::ClientConfig(_, cause, name, _) => format!("`{name}`: {cause}"),
        other => other.to_string(),
    };
    configure(client, &[])
        .map_or_else(|error| error, |own| own.1.error(format!("the client's settings are refused: {cause}")))
}

impl Complaints {
    fn clean(&self, text: String) -> String {
        self.secrets.iter().fold(text, |text, secret| text.replace(secret, "***"))
    }

    pub(super) fn error(&self, message: String) -> Error {
        Error::new(self.clean(message))
    }

    /// A connection that fails is only logged.
    pub(super) fn hear_log(&self, facility: &str, line: &str) {
        if facility == "FAIL" {
            self.note(line.rsplit_once("]: ").map_or(line, |parts| parts.1));
        }
    }

    /// The client mends such faults itself, so they are only warnings.
    pub(super) fn hear(&self, error: &KafkaError, reason: &str) {
        // These two say less than the complaints before them.
        if !matches!(
            error.rdkafka_error_code(),
            Some(RDKafkaErrorCode::AllBrokersDown | RDKafkaErrorCode::PartitionEOF)
        ) {
            self.note(reason);
        }
    }

    fn note(&self, reason: &str) {
        let reason = self.clean(reason.to_owned());
        if let Some(until) = locked(&self.quiet_until).as_mut().filter(|until| Instant::now() >= **until) {
            _ = writeln!(std::io::stderr(), "warning: Kafka: {reason}");
            *until = Instant::now() + BETWEEN_WARNINGS;
        }
        *locked(&self.latest) = reason;
    }

    pub(super) fn unreachable(&self) -> String {
        let latest = locked(&self.latest);
        format!("no broker answers at {}{}{latest}", self.brokers, if latest.is_empty() { "" } else { ": " })
    }

    /// Checks the brokers' answer about a topic that `key` names. `listen` lets the client's complaints come in.
    pub(super) fn first_contact(
        &self,
        answer: KafkaResult<Metadata>,
        key: &'static str,
        listen: impl FnOnce(),
    ) -> Result<()> {
        let Ok(metadata) = answer else {
            listen();
            return Err(Error::new(self.unreachable()).at("brokers"));
        };
        *locked(&self.quiet_until) = Some(Instant::now());
        let fault =
            metadata.topics().iter().find_map(|topic| Some((topic.name(), RDKafkaErrorCode::from(topic.error()?))));
        match fault {
            None | Some((_, RDKafkaErrorCode::LeaderNotAvailable)) => Ok(()),
            Some((topic, RDKafkaErrorCode::UnknownTopicOrPartition)) => {
                Err(Error::new(format!("there is no topic `{topic}` at {}", self.brokers)).at(key))
            }
            Some((topic, code)) => Err(Error::new(format!("cannot use the topic `{topic}`: {code}")).at(key)),
        }
    }
}
