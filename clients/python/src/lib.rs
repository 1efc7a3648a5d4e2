//! `tickwell._native`: the reader crate's calls, and its rows as NumPy and Arrow. The Python side adds the loops.

mod arrow;
mod books;
mod errors;
mod follower;
mod names;
mod numpy;
mod reader;
mod rows;
mod source;
mod tables;
mod view;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    const DEFAULT_DIR: &str = tickwell_tables::DEFAULT_DIR;

    #[pymodule_export]
    use crate::{
        books::Books,
        follower::Follower,
        reader::Reader,
        rows::Rows,
        source::Wait,
        tables::{Instrument, Tables},
        view::View,
    };
}
