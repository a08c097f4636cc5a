//! The keys that say how to reach a cluster.

use crate::{Error, OneOrMany, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

/// The settings on which it rests that nothing is lost or learned twice, with their other names.
const RESERVED: [&str; 14] = [
    "acks",
    "auto.offset.reset",
    "bootstrap.servers",
    "delivery.timeout.ms",
    "enable.auto.commit",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "message.timeout.ms",
    "metadata.broker.list",
    "request.required.acks",
    "statistics.interval.ms",
    "topic.auto.offset.reset",
    "transactional.id",
];
/// The parts of a setting's name that mark it as a secret.
const SECRET: [&str; 6] = ["password", "passphrase", "secret", "key.pem", "jaas", "oauthbearer.config"];

#[derive(Deserialize, JsonSchema)]
pub(super) struct Client {
    /// `host:port`, or a list of them.
    pub(super) brokers: OneOrMany<String>,
    /// Settings of librdkafka, as in `{ "security.protocol" = "SASL_SSL" }`.
    client: Option<Map<String, Json>>,
    /// For each setting that is a secret, the environment variable that holds it, as in `{ "sasl.password" = "KAFKA_KEY" }`.
    secrets: Option<Map<String, Json>>,
}

/// TOML reads a name with dots and no quotes as tables within each other.
fn flattened(table: &Option<Map<String, Json>>) -> IndexMap<String, String> {
    let (mut flat, mut waiting) = (IndexMap::new(), Vec::from_iter(table.clone().into_iter().flatten()));
    while let Some((name, value)) = waiting.pop() {
        match value {
            Json::Object(inner) => {
                waiting.extend(inner.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)))
            }
            Json::String(text) => _ = flat.insert(name, text),
            other => _ = flat.insert(name, other.to_string()),
        }
    }
    flat
}

impl Client {
    /// Its errors point at the node, because the line of the key might show a secret.
    pub(super) fn check(&self) -> Result<()> {
        let (plain, secrets) = (flattened(&self.client), flattened(&self.secrets));
        if let Some(name) = plain.keys().find(|name| SECRET.iter().any(|part| name.to_lowercase().contains(part))) {
            let help =
                format!("put it in the environment, and write `secrets = {{ {name:?} = \"NAME_OF_THE_VARIABLE\" }}`");
            return Err(Error::new(format!("`{name}` is a secret, and does not belong in `client`")).help(help));
        }
        match plain.keys().chain(secrets.keys()).find(|name| RESERVED.contains(&name.as_str())) {
            Some(name) => Err(Error::new(format!("resflow sets `{name}` itself"))),
            None => Ok(()),
        }
    }

    /// All settings, and the values of those that are secrets.
    pub(super) fn resolved(&self) -> Result<(IndexMap<String, String>, Vec<String>)> {
        let (mut all, mut hidden) = (flattened(&self.client), Vec::new());
        for (name, variable) in flattened(&self.secrets) {
            // What stands there may be the secret itself.
            let unset = || Error::new(format!("the environment variable that `secrets` names for `{name}` is not set"));
            hidden.push(std::env::var(variable).ok().filter(|value| !value.is_empty()).ok_or_else(unset)?);
            all.extend(hidden.last().map(|value| (name, value.clone())));
        }
        all.insert("bootstrap.servers".to_owned(), self.brokers.join(","));
        Ok((all, hidden))
    }
}

/// Kafka's rule for topics, which also makes a name safe as that of a folder.
pub(super) fn check_name(key: &'static str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
    if is_plain && name.len() < 250 && !["", ".", ".."].contains(&name) {
        return Ok(());
    }
    Err(Error::new(format!("`{key}` may have up to 249 letters, digits, `.`, `_` and `-`")).at(key))
}
