//! `status`, `top`, the metrics, the log and the latency reports.

#[path = "../support/mod.rs"]
mod support;

mod appliance;
mod kernel;
mod latency;
mod logs;
mod metrics;
mod status;
mod top;
