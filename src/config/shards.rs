//! `[[shard]]`

use toml::de::DeValue;

use super::section::Section;
use super::value::{boolean, choice, whole};
use crate::net::Backend;

const MAX_SHARDS: usize = 64;

/// Where a thread runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Core {
    Any,
    Pinned(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub feed: Core,
    /// `None` runs the stage on the thread of the stage before it.
    pub state: Option<Core>,
    pub features: Option<Core>,
    /// Pinned threads poll without sleeping. Others never do.
    pub spin: bool,
    pub backend: Backend,
    /// Measures how long data waits in the kernel.
    pub kernel_timestamps: bool,
}

impl Shard {
    /// One thread, which sleeps when idle.
    pub const UNPINNED: Self = Self {
        feed: Core::Any,
        state: None,
        features: None,
        spin: false,
        backend: Backend::DEFAULT,
        kernel_timestamps: false,
    };

    pub fn pinned_cores(&self) -> impl Iterator<Item = usize> + use<> {
        let cores = [Some(self.feed), self.state, self.features].into_iter();
        cores.filter_map(|core| if let Some(Core::Pinned(core)) = core { Some(core) } else { None })
    }

    pub fn spins_on(&self, core: Core) -> bool {
        self.spin && core != Core::Any
    }
}

/// At least one.
pub fn read(root: &Section) -> Vec<Shard> {
    let (mut shards, mut taken) = (Vec::new(), Vec::new());
    for section in root.sections("shard") {
        let mut previous = None;
        let [feed, state, features] = ["feed_core", "state_core", "feature_core"].map(|key| {
            let core = section.get(key, core).filter(|&core| core == Core::Any || Some(core) != previous)?;
            if core != Core::Any && taken.contains(&core) {
                section.error(key, "another thread has this core; only stages that follow each other can share one");
            }
            taken.push(core);
            previous = Some(core);
            Some(core)
        });
        let spin = section.get("spin", boolean).unwrap_or(true);
        let backends = [("mio", Backend::Mio), ("io-uring", Backend::IoUring)];
        let backend = section.get("backend", choice(&backends)).unwrap_or(Backend::DEFAULT);
        let kernel_timestamps = section.get("kernel_timestamps", boolean).unwrap_or(false);
        if shards.len() == MAX_SHARDS {
            section.error("", format!("more than {MAX_SHARDS} shards"));
        }
        shards.push(Shard { feed: feed.unwrap_or(Core::Any), state, features, spin, backend, kernel_timestamps });
        section.finish();
    }
    shards.truncate(MAX_SHARDS);
    if shards.is_empty() {
        shards.push(Shard::UNPINNED);
    }
    shards
}

fn core(value: &DeValue) -> Result<Core, String> {
    match value.as_str() {
        Some("any") => Ok(Core::Any),
        Some(_) => Err("expected a core's number, or \"any\"".into()),
        None => whole(0..=1023)(value).map(Core::Pinned),
    }
}
