//! The simulated exchange, seen through ordinary sockets.

mod binance;
mod support;
