use std::io::{self, Write};
use std::time::Duration;

use anyhow::ensure;
use tickwell_tables::{Tables, WriterState};

use super::{TablesArg, duration};
use crate::config::MemoryLock;
use crate::doctor::{self, Cores, Finding, Host, Jitter, Room, Verdict};
use crate::net::{self, Backend};
use crate::{runtime, service};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: TablesArg,
    /// The cores to check, such as 2,4-5 [default: those of the configuration, or else the last]
    #[arg(long, value_name = "LIST")]
    cores: Option<Cores>,
    /// For how long to measure jitter
    #[arg(long, value_name = "D", default_value = "2s", value_parser = duration)]
    duration: Duration,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.place.config.load_or_defaults()?;
    let (host, dir) = (Host::at("/"), args.place.dir_for(Some(&config)));
    let mut cores = args.cores.unwrap_or_else(|| config.shards.iter().flat_map(|it| it.pinned_cores()).collect());
    let mut findings = Vec::new();
    if cores.is_empty() {
        cores = runtime::allowed_cores().pop().into_iter().collect();
        findings.push(doctor::nothing_pinned(&cores));
    }
    let wants_uring = config.shards.iter().any(|shard| shard.backend == Backend::IoUring);
    findings.extend([
        host.isolation(&cores),
        host.siblings(&cores),
        host.governor(&cores),
        host.clock_source(),
        host.interrupts(&cores),
        doctor::memory_lock(config.memory_lock != MemoryLock::Off, service::may_lock_without_limit()?),
        Room::of(&dir)?.judge(config.table_bytes()),
        host.io_uring(net::poller(Backend::IoUring, false).map(drop), wants_uring),
    ]);
    if Tables::open(&dir).is_ok_and(|tables| tables.writer() != WriterState::Dead) {
        findings.push(Jitter::not_measured());
    } else {
        findings.extend(doctor::measure_jitter(&cores, args.duration));
    }

    let mut out = io::stdout().lock();
    findings.iter().try_for_each(|finding| writeln!(out, "{finding}"))?;
    let bad = if args.strict { Verdict::Warn } else { Verdict::Fail };
    let failed = findings.iter().filter(|Finding { verdict, .. }| *verdict >= bad).count();
    ensure!(failed == 0, "{failed} of {} checks did not pass", findings.len());
    Ok(())
}
