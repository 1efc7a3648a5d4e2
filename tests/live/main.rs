//! The `tickwell` binary as users run it, over loopback sockets and with its tables in temporary folders.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod lifecycle;
mod playback;
mod sockets;
mod threads;
