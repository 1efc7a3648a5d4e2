//! One suite for every venue: `tickwell run` against the simulated exchange over loopback, with each fault in turn.
//! The cases that need exact inputs are in `written`, without sockets.

#[path = "../research/stored.rs"]
#[allow(dead_code, reason = "it also serves the tests of research")]
mod parquet_rows;
#[path = "../poll/server.rs"]
#[allow(dead_code, reason = "it also serves the tests of polls")]
mod poll_server;
#[path = "../support/mod.rs"]
mod support;

mod books;
mod connections;
mod groups;
mod handovers;
mod harness;
mod listings;
mod old_snapshots;
mod perpetuals;
mod scale;
mod soak;
mod succession;
mod trades;
mod unordered_trades;
mod written;
