//! `[kafka]`. The configuration is recorded, so it must hold no credential. Faults of `settings` are shown at the
//! section's first line, since their own may hold one.

use std::sync::Arc;
use std::time::Duration;

use toml::de::{DeTable, DeValue};

use super::Surroundings;
use super::record::size;
use super::section::{Section, unknown};
use super::value::{choice, digits, duration, expected, string};
use crate::feed::Feed;
use crate::market::{MILLISECOND, MINUTE, SECOND};
use crate::pipeline::Plan;
use crate::poll::{Poll, Template};

pub const NOT_BUILT_IN: &str =
    "this tickwell was built without Kafka; install the .deb, or build it with `--features kafka`";

const MAX_SINKS: usize = 32;
const MAX_NAME_BYTES: usize = 249;

/// What is promised about order, repeats, losses and memory rests on these.
const OWN_SETTINGS: [&str; 17] = [
    "acks",
    "auto.offset.reset",
    "bootstrap.servers",
    "delivery.report.only.error",
    "delivery.timeout.ms",
    "enable.auto.commit",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "message.timeout.ms",
    "metadata.broker.list",
    "partitioner",
    "queue.buffering.max.kbytes",
    "queue.buffering.max.messages",
    "queued.max.messages.kbytes",
    "request.required.acks",
    "transactional.id",
];

/// How the names of librdkafka's credentials end, and Java's, which people paste.
const SECRET_ENDINGS: [&str; 6] = ["password", "passphrase", "secret", "key.pem", "oauthbearer.config", "jaas.config"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kafka {
    pub sinks: Vec<Sink>,
    pub fixed: Fixed,
}

/// What a reload cannot change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fixed {
    /// Separated by commas.
    pub brokers: String,
    pub settings: Vec<(String, Setting)>,
    /// For each topic.
    pub buffer_bytes: u64,
    /// The topic that gets every input.
    pub forward: Option<String>,
    /// How often the venues are asked for whole books, for followers that lack them.
    pub refresh: Duration,
    /// The topic that gives every input.
    pub follow: Option<String>,
    pub max_lag: i64,
    pub group: String,
    /// Where the group has no offset.
    pub starts_at_earliest: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Setting {
    Plain(String),
    /// By its name.
    Secret(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sink {
    pub table: String,
    pub topic: String,
}

impl super::Config {
    /// Whether its inputs come from another appliance, so that it dials no venue and loads no poll.
    pub fn follows(&self) -> bool {
        self.kafka.as_ref().is_some_and(|kafka| kafka.fixed.follow.is_some())
    }

    pub fn dialled_feeds(&self) -> &[Feed] {
        if self.follows() { &[] } else { &self.feeds }
    }

    /// The polls that load from a server or a file here.
    pub fn scheduled_polls(&self) -> Vec<Arc<Poll>> {
        self.polls.iter().filter(|poll| !self.follows() && poll.source.topic().is_none()).cloned().collect()
    }

    /// The polls that read a topic here, each with that topic.
    pub fn topic_polls(&self) -> Vec<(&Arc<Poll>, &str)> {
        self.polls.iter().filter(|_| !self.follows()).filter_map(|poll| Some((poll, poll.source.topic()?))).collect()
    }
}

pub fn read(root: &Section, plan: &Plan, polls: &[Poll], around: &Surroundings) -> Option<Kafka> {
    let polled: Vec<_> = polls.iter().filter_map(|poll| poll.source.topic()).collect();
    let Some(section) = root.section("kafka") else {
        if !polled.is_empty() && !root.has("kafka") {
            root.error("poll", "a poll with a `topic` needs a [kafka] section, with `brokers` and `group`");
        }
        return None;
    };
    if !cfg!(feature = "kafka") {
        section.problems.warning(section.span.clone(), NOT_BUILT_IN);
    }
    let follow = section.get("follow", name);
    let mut taken: Vec<_> = polled.iter().map(|topic| topic.to_string()).chain(follow.clone()).collect();
    if !taken.is_empty() && !section.has("group") {
        section.error("group", "`group` is missing: it names this appliance's offsets, so give each its own");
    }
    let mut own_topic = |value: &DeValue| match name(value)? {
        topic if taken.contains(&topic) => Err("this configuration already reads or writes that topic".into()),
        topic => Ok(taken.push_mut(topic).clone()),
    };
    let fixed = Fixed {
        brokers: brokers(&section),
        settings: settings(&section, around),
        buffer_bytes: section.get("buffer", size(1 << 20, 1 << 30)).unwrap_or(32 << 20),
        forward: section.get("forward", &mut own_topic),
        refresh: Duration::from_nanos(section.get("refresh", duration(SECOND)).unwrap_or(5 * MINUTE) as u64),
        follow,
        max_lag: section.get("max_lag", duration(100 * MILLISECOND)).unwrap_or(2 * SECOND),
        group: section.get("group", name).unwrap_or_default(),
        starts_at_earliest: section.get("start", choice(&[("latest", false), ("earliest", true)])) == Some(true),
    };
    let sinks = section.section("sinks").map(|sinks| self::sinks(&sinks, plan, own_topic)).unwrap_or_default();
    section.finish();
    Some(Kafka { sinks, fixed })
}

/// Of a topic or a group.
pub(super) fn name(value: &DeValue) -> Result<String, String> {
    let (name, is_allowed) = (string(value)?, |c: char| c.is_ascii_alphanumeric() || "._-".contains(c));
    match (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed) && ![".", ".."].contains(&name) {
        true => Ok(name.to_owned()),
        false => Err(format!("a name in Kafka is 1 to {MAX_NAME_BYTES} letters, digits, `.`, `_` and `-`")),
    }
}

fn sinks(section: &Section, plan: &Plan, mut topic: impl FnMut(&DeValue) -> Result<String, String>) -> Vec<Sink> {
    let known: Vec<_> = plan.tables.iter().map(|table| table.name.as_str()).collect();
    if let Some(table) = section.keys().nth(MAX_SINKS) {
        section.error(table, format!("more than {MAX_SINKS} sinks"));
    }
    let sink = |table: &str| {
        if !known.contains(&table) {
            section.error(table, unknown("table", table, &known));
        }
        Some(Sink { table: table.to_owned(), topic: section.get(table, &mut topic)? })
    };
    section.keys().take(MAX_SINKS).filter_map(sink).collect()
}

fn brokers(section: &Section) -> String {
    let is_broker = |text: &&str| {
        let is_host = |host: &str| host.chars().all(|c| c.is_ascii_alphanumeric() || "._-[]:".contains(c));
        text.rsplit_once(':')
            .is_some_and(|(host, port)| !host.is_empty() && is_host(host) && port.parse::<u16>().is_ok())
    };
    let brokers = section.require("brokers", |value| {
        let items = value.as_array().ok_or_else(|| expected("a list such as [\"kafka-1:9092\"]", value))?;
        let all: Option<Vec<_>> = items.iter().map(|item| item.get_ref().as_str().filter(is_broker)).collect();
        all.filter(|all| !all.is_empty()).ok_or("expected one or more of \"host:port\"".into())
    });
    brokers.unwrap_or_default().join(",")
}

fn settings(section: &Section, around: &Surroundings) -> Vec<(String, Setting)> {
    let mut found = Vec::new();
    match section.raw("settings").map(|value| value.get_ref().as_table()) {
        Some(Some(table)) => flatten("", table, &mut found),
        Some(None) => section.error("", "`settings`: expected a table of librdkafka's settings"),
        None => {}
    }
    let read = |(key, value): (String, &DeValue)| {
        let setting = setting(&key, value, around);
        let setting = setting.map_err(|cause| section.error("", format!("`settings`: {key:.80}: {cause}"))).ok()?;
        Some((key, setting))
    };
    let settings: Vec<_> = found.into_iter().filter_map(read).collect();
    let is_bare = |value: &Setting| matches!(value, Setting::Plain(it) if it.eq_ignore_ascii_case("sasl_plaintext"));
    if settings.iter().any(|(key, value)| key == "security.protocol" && is_bare(value)) {
        let warning = "anyone on the way can alter sasl_plaintext traffic, and read a PLAIN password; use sasl_ssl";
        section.problems.warning(section.span.clone(), warning);
    }
    settings
}

/// To TOML, a name with points and without quotes is tables within tables.
fn flatten<'a>(prefix: &str, table: &'a DeTable<'a>, found: &mut Vec<(String, &'a DeValue<'a>)>) {
    for (key, value) in table {
        let key = format!("{prefix}{}", key.get_ref());
        match value.get_ref() {
            DeValue::Table(inner) => flatten(&(key + "."), inner, found),
            value => found.push((key, value)),
        }
    }
}

/// An error quotes no credential.
fn setting(key: &str, value: &DeValue, around: &Surroundings) -> Result<Setting, String> {
    if OWN_SETTINGS.contains(&key.trim_start_matches("topic.")) {
        return Err("tickwell sets this itself".into());
    }
    let text = match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Boolean(flag) => flag.to_string(),
        _ => digits(value).map_err(|_| expected("text, a number, true or false", value))?.to_owned(),
    };
    if text.contains("{secret:") {
        let template = Template::parse(&text)?;
        let name = template.secrets().next().filter(|name| text == format!("{{secret:{name}}}"));
        return name.map(|name| Setting::Secret(name.to_owned())).ok_or("a secret must be the whole value".into());
    }
    if SECRET_ENDINGS.iter().any(|ending| key.to_ascii_lowercase().ends_with(ending)) {
        return Err("this is a credential; write {secret:NAME} in its place".into());
    }
    let is_path = key.ends_with(".location") && text != "probe";
    let text = if is_path { around.path(&text).to_string_lossy().into_owned() } else { text };
    #[cfg(feature = "kafka")]
    if !around.is_recorded() {
        rdkafka::ClientConfig::new().set(key, &text).create_native_config().map_err(|error| match error {
            rdkafka::error::KafkaError::ClientConfig(_, why, ..) => why,
            other => other.to_string(),
        })?;
    }
    Ok(Setting::Plain(text))
}
