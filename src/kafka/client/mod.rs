//! librdkafka's clients, as the configuration sets them up.

mod consumer;
mod offsets;
mod producer;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::anyhow;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::BaseProducer;
use rdkafka::{ClientConfig, ClientContext};

use super::{Batch, Inflow, Ledger, Outflow};
use crate::config::kafka::{Fixed, Setting};
use crate::poll::look_up_secret;

/// Brokers that have not answered for this long are reported.
const SILENCE: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_millis(250);

/// It has no `Debug`, so that its secrets cannot be printed.
pub struct Cluster {
    fixed: Fixed,
    settings: Vec<(String, String)>,
    secrets: Arc<[String]>,
}

impl Cluster {
    /// Reads the secrets, and has librdkafka check the settings and read the certificates.
    pub fn new(fixed: &Fixed) -> anyhow::Result<Self> {
        let (mut settings, mut secrets) = (Vec::new(), Vec::new());
        for (key, setting) in &fixed.settings {
            let value = match setting {
                Setting::Plain(text) => text,
                Setting::Secret(name) => {
                    secrets.push_mut(look_up_secret(name).map_err(|why| anyhow!("[kafka]: the secret {name} {why}"))?)
                }
            };
            settings.push((key.clone(), value.clone()));
        }
        let cluster = Self { fixed: fixed.clone(), settings, secrets: secrets.into() };
        // Without brokers it dials nothing.
        let trial = cluster.config(&[]).remove("bootstrap.servers").create::<BaseProducer>();
        trial.map_err(|error| anyhow!("[kafka]: {}", cluster.listener().describe(&error)))?;
        Ok(cluster)
    }

    /// The user's settings take the place of `own`, as far as the configuration allows them.
    fn config(&self, own: &[(&str, &str)]) -> ClientConfig {
        let usual = [("bootstrap.servers", &*self.fixed.brokers), ("client.id", "tickwell"), RECONNECT];
        let users = self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let all = usual.into_iter().chain(own.iter().copied()).chain(users);
        let mut config: ClientConfig = all.map(|(key, value)| (usual_name(key).to_owned(), value.to_owned())).collect();
        config.set_log_level(RDKafkaLogLevel::Debug);
        config
    }

    fn listener(&self) -> Listener {
        Listener { secrets: self.secrets.clone(), complaint: Mutex::default() }
    }

    /// Returns when `ledger` says to stop, and all has been confirmed or reported.
    pub fn produce(&self, flow: impl Outflow, ledger: &Arc<Ledger>) {
        producer::run(self, flow, ledger);
    }

    /// Returns when `ledger` says to stop, and what has been published has been committed.
    pub fn consume(&self, group: &str, flow: impl Inflow, deliver: &dyn Fn(Batch), ledger: &Ledger) {
        consumer::run(self, group, flow, deliver, ledger);
    }

    /// Tries until it succeeds or is to stop.
    fn keep_trying<T>(&self, ledger: &Ledger, mut create: impl FnMut() -> Result<T, KafkaError>) -> Option<T> {
        loop {
            match create() {
                Ok(client) => return Some(client),
                Err(error) => ledger.set_error(Some(&self.listener().describe(&error))),
            }
            if ledger.is_stopping.load(Relaxed) {
                return None;
            }
            std::thread::sleep(RETRY_EVERY);
        }
    }
}

/// librdkafka would wait for up to 10 s.
const RECONNECT: (&str, &str) = ("reconnect.backoff.max.ms", "2000");

/// Settings reach librdkafka in no order, so one with two names must be given under one.
fn usual_name(key: &str) -> &str {
    match key {
        "queue.buffering.max.ms" => "linger.ms",
        "compression.codec" => "compression.type",
        key => key,
    }
}

/// Hears what a client has to say, and takes the secrets out of it.
struct Listener {
    secrets: Arc<[String]>,
    /// The last that names a cause.
    complaint: Mutex<String>,
}

impl Listener {
    fn conceal(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    fn describe(&self, error: &KafkaError) -> String {
        match (error, error.rdkafka_error_code()) {
            // librdkafka may quote part of the value.
            (KafkaError::ClientConfig(_, _, key, _), _) => format!("librdkafka refuses the setting {key}"),
            (_, Some(code)) => code.to_string(),
            _ => self.conceal(&error.to_string()),
        }
    }

    /// Why the brokers may be silent.
    fn explain(&self, what: &str) -> String {
        match &**self.complaint.lock().unwrap_or_else(PoisonError::into_inner) {
            "" => what.to_owned(),
            complaint => format!("{what}: {complaint}"),
        }
    }

    fn forget(&self) {
        self.complaint.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

impl ClientContext for Listener {
    /// Only what the setting `debug` asks for, since errors also come to [`Self::error`].
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if matches!(level, RDKafkaLogLevel::Debug) {
            tracing::info!(topic = facility, "librdkafka: {facility}: {}", self.conceal(message));
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            // What follows differs with each try, and each new error is logged.
            let lasting = reason.split(" (after ").next().unwrap_or(reason);
            *self.complaint.lock().unwrap_or_else(PoisonError::into_inner) = self.conceal(lasting);
        }
    }
}
