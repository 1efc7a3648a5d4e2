//! Whether `tickwell.deephaven` keeps up with a replay. The script does the measuring.

use std::path::Path;

use anyhow::ensure;
use tickwell::capture::FIRST_LINE;

use crate::input::Input;
use crate::results::Comparison;

pub fn deephaven(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    // As plain text, or unpacking it would set the fastest pace.
    let mut text = format!("{FIRST_LINE}\n").into_bytes();
    for line in Input::binance(capture)?.lines() {
        line.write(&mut text)?;
    }
    let dir = tempfile::tempdir_in("/dev/shm")?;
    let input = dir.path().join("input.cap");
    std::fs::write(&input, text)?;

    let mut python = crate::python::with(&[crate::root().join("clients/python[deephaven]").as_ref()])?;
    let script = crate::root().join("bench/src/deephaven/keep_up.py");
    let status = python.arg(script).arg(std::env::current_exe()?).arg(&input).status()?;
    ensure!(status.success(), "keep_up.py failed");
    Ok(Vec::new())
}
