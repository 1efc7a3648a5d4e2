use std::io;

use anyhow::{Context, ensure};
use rustix::mm::{MlockAllFlags, mlockall};
use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};

use crate::config::MemoryLock;

/// Keeps this process's memory from being paged out, now and from now on.
pub fn lock_memory(lock: MemoryLock) -> anyhow::Result<()> {
    let when = match lock {
        MemoryLock::Off => return Ok(()),
        MemoryLock::OnFault => MlockAllFlags::ONFAULT,
        MemoryLock::All => MlockAllFlags::empty(),
    };
    // Under any limit, some later allocation would fail and end the process.
    ensure!(
        may_lock_without_limit()?,
        "`lock` under [memory] needs no limit on locked memory: set LimitMEMLOCK=infinity, or `ulimit -l unlimited`"
    );
    mlockall(MlockAllFlags::CURRENT | MlockAllFlags::FUTURE | when).context("cannot lock the memory")
}

pub fn may_lock_without_limit() -> io::Result<bool> {
    Ok(getrlimit(Resource::Memlock).current.is_none()
        || capabilities(None)?.effective.contains(CapabilitySet::IPC_LOCK))
}
