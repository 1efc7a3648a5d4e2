//! Whether `tickwell.deephaven` keeps up with a replay. The script does the measuring.

use std::path::Path;

use anyhow::ensure;

use crate::input::Input;
use crate::results::Comparison;

pub fn deephaven(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let input = Input::binance(capture)?.to_plain_file()?;
    let mut python = crate::python::with(&[crate::root().join("clients/python[deephaven]").as_ref()])?;
    let script = crate::root().join("bench/src/deephaven/keep_up.py");
    let status = python.arg(script).arg(std::env::current_exe()?).arg(input.path()).status()?;
    ensure!(status.success(), "keep_up.py failed");
    Ok(Vec::new())
}
