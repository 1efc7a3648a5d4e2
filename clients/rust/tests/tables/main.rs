//! The crate through its public interface, on real files.

mod bad_files;
mod folder;
mod instruments;
mod layout;
mod processes;
mod reading;
mod restarts;
mod support;
mod typed;
