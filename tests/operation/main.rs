//! A running appliance: its recording, reloads and restarts, and the faults of its host.

#[path = "../support/mod.rs"]
mod support;

mod hosts;
mod recording;
mod reload;
mod restart;
mod site;
mod stored;
