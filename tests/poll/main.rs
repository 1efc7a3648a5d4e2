//! Polled sources. They poll only `sim`, a server of the test's own on loopback, and files.

#[path = "../operation/site.rs"]
#[allow(dead_code, reason = "it also serves the tests of operation")]
mod site;
#[path = "../support/mod.rs"]
mod support;

mod appliance;
mod configuration;
mod features;
mod offline;
mod repeats;
mod replies;
mod rig;
mod schedule;
mod secrets;
mod series;
mod server;
mod streams;
