//! Python environments under `target/`.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Context, ensure};

fn succeed(command: &mut Command) -> anyhow::Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// An interpreter that has what `pip install` makes of `packages`.
pub fn with(packages: &[&OsStr]) -> anyhow::Result<Command> {
    let environment = crate::root().join("target/bench-python");
    if !environment.exists() {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    }
    let python = || Command::new(environment.join("bin/python"));
    let install = ["-m", "pip", "install", "-q", "--disable-pip-version-check"];
    succeed(python().args(install).args(packages).env("CARGO_TARGET_DIR", crate::root().join("target")))?;
    Ok(python())
}
