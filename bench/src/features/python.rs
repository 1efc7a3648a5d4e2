//! `peers.py`, in a process that shares this thread's core and works only while this one waits for it.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, ensure};

pub struct Peers {
    child: Child,
    _prices: tempfile::NamedTempFile,
}

fn source(name: &str) -> PathBuf {
    crate::root().join("bench/src/features").join(name)
}

fn succeed(command: &mut Command) -> anyhow::Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// Installs the peers from PyPI, unless they are there.
fn install(environment: &Path) -> anyhow::Result<()> {
    if !environment.exists() {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(environment))?;
    }
    let mut python = Command::new(environment.join("bin/python"));
    succeed(
        python
            .args(["-m", "pip", "install", "-q", "--disable-pip-version-check", "-r"])
            .arg(source("requirements.txt")),
    )
}

impl Peers {
    pub fn start(prices: &[f64]) -> anyhow::Result<Self> {
        let (environment, file) = (crate::root().join("target/bench-python"), tempfile::NamedTempFile::new()?);
        install(&environment)?;
        std::fs::write(&file, bytemuck::cast_slice(prices))?;
        let mut python = Command::new(environment.join("bin/python"));
        python.arg(source("peers.py")).arg(file.path()).env("POLARS_MAX_THREADS", "1");
        Ok(Self { child: python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?, _prices: file })
    }

    /// Nanoseconds a row, and the results for the last row.
    pub fn time(&mut self, peer: &str) -> anyhow::Result<(f64, Vec<f64>)> {
        let (input, output) = self.child.stdin.as_mut().zip(self.child.stdout.as_mut()).context("no pipes")?;
        writeln!(input, "{peer}")?;
        let answer = BufReader::new(output).lines().next().with_context(|| format!("{peer} gave no answer"))??;
        Ok(serde_json::from_str(&answer)?)
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        // This closes its input, at which it ends.
        let _ = self.child.wait();
    }
}
