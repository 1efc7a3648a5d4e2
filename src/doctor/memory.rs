use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Finding, Verdict};

pub fn memory_lock(is_configured: bool, is_unlimited: bool) -> Finding {
    const CHECK: &str = "memory lock";
    const LIFT: &str = "the packaged unit sets LimitMEMLOCK=infinity; elsewhere, `ulimit -l unlimited`";
    const TURN_ON: &str = "set lock = \"on-fault\" under [memory]";
    match (is_configured, is_unlimited) {
        (true, true) => Verdict::Ok.on(CHECK, "on, and without a limit"),
        // The service's limit is not this process's, so this is no proof that it would not start.
        (true, false) => Verdict::Warn.on(CHECK, "on, but `run` would refuse this shell's limit").advise(LIFT),
        (false, true) => Verdict::Warn.on(CHECK, "off, so pages can be evicted").advise(TURN_ON),
        (false, false) => Verdict::Warn.on(CHECK, "off, and limited").advise(format!("{TURN_ON}\n{LIFT}")),
    }
}

/// The file system that the tables would be on.
pub struct Room {
    pub dir: PathBuf,
    pub is_tmpfs: bool,
    /// What is free, and what the last run's tables take.
    pub bytes: u64,
}

impl Room {
    /// `dir` need not exist yet.
    pub fn of(dir: &Path) -> anyhow::Result<Self> {
        let dir = std::path::absolute(dir)?;
        let system = dir.ancestors().find_map(|it| rustix::fs::statfs(it).ok()).context("no file system answers")?;
        let files = std::fs::read_dir(&dir).into_iter().flatten().flatten();
        let taken: u64 = files.filter_map(|file| file.metadata().ok()).map(|file| file.blocks() * 512).sum();
        let is_tmpfs = system.f_type == libc::TMPFS_MAGIC;
        // A tmpfs without a size reports no blocks at all.
        let free = if is_tmpfs && system.f_blocks == 0 { u64::MAX } else { system.f_bavail * system.f_bsize as u64 };
        Ok(Self { dir, is_tmpfs, bytes: free.saturating_add(taken) })
    }

    pub fn judge(&self, needed_bytes: u64) -> Finding {
        const CHECK: &str = "tables";
        let (needed, room) = (needed_bytes.div_ceil(1 << 20), self.bytes >> 20);
        let found = format!("{} needs {needed} MiB and has {room} MiB", self.dir.display());
        let enlarge = format!(
            "make room for {} MiB (mount -o remount,size=...), or lower `rows` under [tables]",
            needed.saturating_mul(2)
        );
        if room < needed {
            Verdict::Fail.on(CHECK, found).advise(enlarge)
        } else if !self.is_tmpfs {
            Verdict::Warn
                .on(CHECK, found + ", but not on tmpfs, so page faults return after each writeback")
                .advise("put `dir` under [tables] on tmpfs, such as /dev/shm")
        } else if room < 2 * needed {
            Verdict::Warn
                .on(CHECK, found + ", too little for a restart while readers hold the old files")
                .advise(enlarge)
        } else {
            Verdict::Ok.on(CHECK, found + " of tmpfs")
        }
    }
}
