//! Every command and Python call beside a floor. The script makes the inputs, and starts this program as `tickwell`.

use std::path::Path;

use anyhow::ensure;

use crate::results::Comparison;
use crate::{python, root};

pub fn commands(_: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let mut python = python::with(&[root().join("clients/python").as_ref(), "polars".as_ref()])?;
    python.arg(root().join("bench/src/commands/main.py")).arg(std::env::current_exe()?);
    ensure!(python.status()?.success(), "{python:?} failed");
    Ok(Vec::new())
}
