//! `tickwell batch`, as a process, from a CSV file in the page cache to Parquet.

mod trades;

use std::collections::HashMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::ensure;
use tickwell::config::DEFAULTS;

use crate::results::{Comparison, alternate};
use crate::{python, root};

const ROWS: u64 = 20_000_000;
const BARS_ONLY: &str = "[[bar]]\ntype = \"time\"\ninterval = \"1s\"\n[store]\ntables = [\"cdm_time_bars\"]\n";

struct Site {
    dir: tempfile::TempDir,
    csv: PathBuf,
}

impl Site {
    fn new(rows: u64) -> anyhow::Result<Self> {
        fs::create_dir_all(root().join("target"))?;
        let dir = tempfile::tempdir_in(root().join("target"))?;
        let csv = dir.path().join("BTCUSDT-aggTrades-2024-10.csv");
        trades::write(&csv, rows).map(|()| Self { dir, csv })
    }

    fn store(&self) -> PathBuf {
        self.dir.path().join("store")
    }

    /// Into an empty store. Gives the seconds, and the most MiB that were resident.
    fn batch(&self, config: &str) -> anyhow::Result<(f64, f64)> {
        fs::write(self.dir.path().join("tickwell.toml"), config)?;
        let _ = fs::remove_dir_all(self.store());
        let (mut command, started) = (Command::new(std::env::current_exe()?), Instant::now());
        command.arg0("tickwell").args(["batch", "--venue", "binance-usdm"]).arg(&self.csv).current_dir(&self.dir);
        let mut child = command.stderr(Stdio::null()).spawn()?;
        let status = format!("/proc/{}/status", child.id());
        let watcher = std::thread::spawn(move || {
            let peak =
                || fs::read_to_string(&status).ok()?.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok();
            std::iter::from_fn(peak).inspect(|_| std::thread::sleep(Duration::from_millis(20))).fold(0.0, f64::max)
        });
        ensure!(child.wait()?.success(), "{command:?} failed");
        Ok((started.elapsed().as_secs_f64(), watcher.join().unwrap_or(0.0) / 1024.0))
    }

    /// Each peer checks its bars against those in the store.
    fn peers(&self) -> anyhow::Result<HashMap<String, f64>> {
        let here = root().join("bench/src/batch");
        let mut python = python::with(&["-r".as_ref(), here.join("requirements.txt").as_os_str()])?;
        python.arg(here.join("peers.py")).args([&self.csv, &self.dir.path().join("peer.parquet"), &self.store()]);
        let output = python.stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "the peers failed, or their bars are not ours");
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

pub fn batch_bars(_: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let site = Site::new(ROWS)?;
    let faster_peer = || {
        let seconds = site.peers()?;
        println!("Polars {:.2} s, DuckDB {:.2} s", seconds["Polars"], seconds["DuckDB"]);
        Ok(seconds.into_values().fold(f64::INFINITY, f64::min))
    };
    let ours = || {
        site.batch(BARS_ONLY)
            .inspect(|(seconds, peak)| println!("tickwell {seconds:.2} s, {peak:.0} MiB"))
            .map(|it| it.0)
    };
    let [ours_ns, peer_ns] = alternate(7, ours, faster_peer)?.map(|seconds| seconds * 1e9 / ROWS as f64);
    let (seconds, peak) = site.batch(DEFAULTS)?;
    println!("the default configuration, every table: {seconds:.2} s, {peak:.0} MiB");
    Ok(vec![Comparison {
        name: "batch_bars".into(),
        ours_ns,
        peer_ns,
        peer: "the faster of Polars and DuckDB",
        target: Some(2.0),
    }])
}

/// It needs 14 GB of disk.
pub fn batch_memory(_: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    for rows in [ROWS, 10 * ROWS] {
        let (seconds, peak) = Site::new(rows)?.batch(BARS_ONLY)?;
        println!("{rows} rows: {seconds:.2} s, and at most {peak:.0} MiB resident (target 512)");
    }
    Ok(Vec::new())
}
