//! The tickwell appliance as a library, for its binary, tests and benchmarks.
//! Strategies use the `tickwell-tables` crate instead.

pub mod capture;
pub mod formula;
pub mod sim;
