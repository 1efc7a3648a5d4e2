use std::thread::{self, JoinHandle};

use anyhow::{bail, ensure};
use core_affinity::CoreId;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::config::Core;

/// The cores that this thread may run on.
pub fn allowed_cores() -> Vec<usize> {
    core_affinity::get_core_ids().unwrap_or_default().iter().map(|core| core.id).collect()
}

pub fn pin(core: usize) -> anyhow::Result<()> {
    ensure!(core_affinity::set_for_current(CoreId { id: core }), "cannot pin a thread to core {core}");
    Ok(())
}

/// Checks that threads can be pinned to `cores`, and moves this thread off them if any other is left.
pub fn keep_off(cores: &[usize]) -> anyhow::Result<()> {
    let allowed = sched_getaffinity(None)?;
    let mut others = allowed;
    for &core in cores {
        // Isolated cores are not in the default set and can still be asked for, so only trying tells.
        if core >= CpuSet::MAX_CPU || pin(core).is_err() {
            sched_setaffinity(None, &allowed)?;
            bail!("core {core} does not exist, or this process may not use it");
        }
        others.unset(core);
    }
    Ok(sched_setaffinity(None, if others.count() > 0 { &others } else { &allowed })?)
}

pub fn spawn_on(
    core: Core,
    name: String,
    work: impl FnOnce() -> anyhow::Result<()> + Send + 'static,
) -> std::io::Result<JoinHandle<anyhow::Result<()>>> {
    thread::Builder::new().name(name).spawn(move || {
        if let Core::Pinned(core) = core {
            pin(core)?;
        }
        work()
    })
}
