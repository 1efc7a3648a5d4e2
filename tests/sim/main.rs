//! The simulated exchange, seen through ordinary sockets.

mod binance;
mod client;
mod faults;
mod history;
mod perpetuals;
mod support;
mod venues;
