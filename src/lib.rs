//! The tickwell appliance as a library, for its binary, tests and benchmarks.
//! Strategies use the `tickwell-tables` crate instead.

pub mod archive;
pub mod capture;
pub mod cells;
pub mod cli;
pub mod config;
pub mod doctor;
pub mod feed;
pub mod formula;
pub mod json;
pub mod kafka;
pub mod library;
pub mod market;
pub mod monitor;
pub mod net;
pub mod os;
pub mod pipeline;
pub mod poll;
pub mod recording;
pub mod report;
pub mod research;
pub mod runtime;
pub mod service;
pub mod sim;
pub mod state;
pub mod stream;
pub mod venue;
