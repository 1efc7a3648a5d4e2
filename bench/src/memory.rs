//! The resident memory of `tickwell run`, tables included, with the default configuration against the simulator.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use tickwell::config::DEFAULTS;
use tickwell::sim::{Options, Server, Source, Synthetic};

use crate::results::Comparison;

const LIMIT_MIB: f64 = 256.0;
const SPEED: f64 = 30.0;
const READINGS: u32 = 5;
const BETWEEN_READINGS: Duration = Duration::from_secs(4);

pub fn memory(_: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let market = Synthetic { seed: 1, markets: tickwell::cli::default_markets(), duration: None };
    let server = Server::start(Options { tls: true, speed: SPEED, ..Options::new(Source::Synthetic(market)) })?;
    let dir = tempfile::tempdir_in("/dev/shm")?;
    let feeds = tickwell::cli::feed_sections(&server, Some(&dir.path().join("ca.pem")))?;
    std::fs::write(dir.path().join("tickwell.toml"), feeds + DEFAULTS)?;
    let mut command = Command::new(std::env::current_exe()?);
    let mut run =
        command.arg0("tickwell").args(["run", "--tables", "tables"]).current_dir(&dir).stderr(Stdio::null()).spawn()?;
    let readings = (1..=READINGS).map(|reading| {
        std::thread::sleep(BETWEEN_READINGS);
        let status = std::fs::read_to_string(format!("/proc/{}/status", run.id()))?;
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
        let (mib, minutes) = (
            kib.context("the appliance has ended")? / 1024.0,
            (BETWEEN_READINGS * reading).as_secs_f64() * SPEED / 60.0,
        );
        println!("after {minutes:>2} minutes of market, {:>7} frames: {mib:.1} MiB", server.stats().frames);
        Ok(mib)
    });
    let readings: anyhow::Result<Vec<f64>> = readings.collect();
    run.kill()?;
    run.wait()?;
    println!("under {LIMIT_MIB} MiB: {}", if readings?.iter().all(|&mib| mib < LIMIT_MIB) { "met" } else { "MISSED" });
    Ok(Vec::new())
}
