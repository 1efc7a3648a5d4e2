//! Kafka. Only the tests in `brokers` need the feature; they use librdkafka's mock cluster on loopback.

#[cfg(feature = "kafka")]
#[path = "../operation/site.rs"]
#[allow(dead_code, reason = "it also serves the tests of operation")]
mod site;
#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "kafka")]
mod brokers;
mod configuration;
mod inlet;
mod json;
mod lines;
