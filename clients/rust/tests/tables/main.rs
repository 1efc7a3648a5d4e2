//! The crate through its public interface, on real files.

mod bad_files;
mod books;
mod exact;
mod folder;
mod following;
mod instruments;
mod layout;
mod processes;
mod reading;
mod replacing;
mod restarts;
mod starting;
mod support;
mod typed;
mod views;
mod waiting;
