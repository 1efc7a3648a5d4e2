//! The C interface to `tickwell-tables`. It converts arguments and results, and holds no reading logic.
//!
//! Every function's caller promises that each pointer is null or valid for what its name and length say.
#![allow(clippy::missing_safety_doc, reason = "the contract is the same for all, and stated above")]
#![allow(clippy::enum_variant_names, reason = "C has one namespace for all enumerators")]

#[cfg(panic = "abort")]
compile_error!("a panic must unwind to the boundary, or it would end the caller's process");

mod arguments;
mod books;
mod follower;
mod layout;
mod reader;
mod status;
mod tables;
mod view;
