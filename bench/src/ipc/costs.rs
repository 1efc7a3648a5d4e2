//! The time per row of a reader in Rust and in C, and of a writer that has readers.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use bytemuck::Zeroable;
use tickwell_tables::rows::Quote;
use tickwell_tables::{Poll, Wait, Waited};

use super::channels::{self, LOG_ROWS, Lines, Publisher, Table};
use super::{PATIENCE_NS, Reader};

const ROUNDS: usize = 101;
const CHUNK_ROWS: usize = 256;

fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// `reading.c`, against the shared library as it is installed.
pub fn build_c_reader() -> anyhow::Result<PathBuf> {
    let (root, prefix) = (crate::root(), crate::root().join("bench/target/c"));
    output(Command::new("make").arg("install").env("PREFIX", &prefix).current_dir(root.join("clients/c")))?;
    let mut cc = Command::new("cc");
    cc.args(["-O2", "-Iinclude", "-o", "reading"]).arg(root.join("bench/src/ipc/reading.c"));
    cc.args([format!("-DROUNDS={ROUNDS}"), format!("-DCHUNK_ROWS={CHUNK_ROWS}")]);
    output(cc.args(["-Llib", "-ltickwell", "-Wl,-rpath,$ORIGIN/lib"]).current_dir(&prefix))?;
    Ok(prefix.join("reading"))
}

/// The median over rounds that each handle a whole log.
fn ns_per_row(mut round: impl FnMut() -> anyhow::Result<()>) -> anyhow::Result<f64> {
    let timed = |_| {
        let started = Instant::now();
        round().map(|()| started.elapsed())
    };
    let mut times = (0..ROUNDS).map(timed).collect::<anyhow::Result<Vec<_>>>()?;
    Ok(times.select_nth_unstable(ROUNDS / 2).1.as_nanos() as f64 / LOG_ROWS as f64)
}

fn fill(table: &mut Table) -> anyhow::Result<()> {
    (0..LOG_ROWS as u64).try_for_each(|value| table.publish(black_box(value)))
}

/// On a table that has had no rows yet.
pub fn of_reading(table: &mut Table, dir: &Path, c_reader: &Path) -> anyhow::Result<()> {
    fill(table)?;
    let (mut quotes, mut chunk) = (channels::quotes(dir)?, [Quote::zeroed(); CHUNK_ROWS]);
    let mut time = |in_chunks: bool| {
        ns_per_row(|| {
            quotes.seek(0, 0)?;
            let mut rows = 0;
            if in_chunks {
                while let Poll::Row(count) = quotes.read_chunk(black_box(&mut chunk))? {
                    rows += count;
                }
            } else {
                while let Poll::Row(quote) = quotes.poll()? {
                    black_box(&quote);
                    rows += 1;
                }
            }
            ensure!(rows == LOG_ROWS, "the reader got {rows} rows");
            Ok(())
        })
    };
    let (single, chunked) = (time(false)?, time(true)?);
    println!("{:<28}{:>10}{:>10}", "reading, ns a row", "poll", "chunk");
    println!("{:<28}{single:>10.1}{chunked:>10.1}", "Rust");
    println!("{:<28}{}\n", "C, shared library", output(Command::new(c_reader).arg(dir).arg(LOG_ROWS.to_string()))?);
    Ok(())
}

/// The readers spin, spread over `cores`.
pub fn of_writing(table: &mut Table, lines: &Lines, dir: &Path, cores: &[usize]) -> anyhow::Result<()> {
    let mut readers = Vec::new();
    println!("writing back to back, ns a row; the readers have {} cores", cores.len());
    for count in [0, 1, 8] {
        while readers.len() < count {
            readers.push(Reader::start("untimed", dir, cores[readers.len() % cores.len()])?);
        }
        let started = Instant::now();
        while lines.started().load(Acquire) < count as u64 {
            ensure!(started.elapsed() < Duration::from_nanos(PATIENCE_NS), "a reader did not start");
            std::thread::sleep(Duration::from_millis(1));
        }
        println!("{:<28}{:>10.1}", format!("{count} readers"), ns_per_row(|| fill(table))?);
    }
    println!();
    Ok(())
}

pub fn keep_reading(dir: &Path) -> anyhow::Result<()> {
    let mut quotes = channels::quotes(dir)?;
    Lines::open(dir)?.started().fetch_add(1, AcqRel);
    while quotes.wait(Wait::Spin, Duration::MAX)? != Waited::WriterDead {
        black_box(quotes.poll()?);
    }
    Ok(())
}
