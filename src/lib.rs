//! The tickwell appliance as a library, for its binary, tests and benchmarks.
//! Strategies use the `tickwell-tables` crate instead.

pub mod capture;
pub mod formula;
pub mod json;
pub mod market;
pub mod sim;
pub mod state;
pub mod venue;
