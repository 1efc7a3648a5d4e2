//! Checks of how well a host suits the appliance. They change nothing.

mod cores;
mod host;
mod jitter;
mod memory;

use std::fmt;

pub use cores::Cores;
pub use host::Host;
pub use jitter::{Jitter, measure_jitter};
pub use memory::{Room, memory_lock};

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Ok,
    /// It cannot be told from here.
    Unknown,
    /// It costs latency.
    Warn,
    /// The appliance would not start.
    Fail,
}

#[derive(Debug)]
pub struct Finding {
    pub check: &'static str,
    pub verdict: Verdict,
    pub found: String,
    /// What to change; empty if nothing.
    pub advice: String,
}

impl Verdict {
    fn on(self, check: &'static str, found: impl Into<String>) -> Finding {
        Finding { check, verdict: self, found: found.into(), advice: String::new() }
    }
}

impl Finding {
    fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = format!("{:?}", self.verdict).to_lowercase();
        write!(f, "{verdict:<8}{:<13}{}", self.check, self.found.replace(char::is_control, " "))?;
        self.advice.lines().try_for_each(|line| write!(f, "\n{:21}> {line}", ""))
    }
}

pub fn nothing_pinned(stand_in: &Cores) -> Finding {
    Verdict::Warn
        .on("pinning", format!("no thread is pinned; the checks below take core {stand_in}"))
        .advise(format!("add a [[shard]] with feed_core = {stand_in}"))
}
