//! A thread that does nothing but read the clock sees each interruption as a gap between two readings.

use std::time::Duration;

use super::{Cores, Finding, Verdict};
use crate::runtime;

const CHECK: &str = "jitter";

/// Many times what a reading takes.
const GAP_NS: u64 = 1_000;

/// A timer tick is shorter than this, and another task's turn is longer.
const STALL_NS: u64 = 50_000;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Jitter {
    pub elapsed_ns: u64,
    pub gaps: u64,
    pub stalls: u64,
    pub lost_ns: u64,
    pub longest_ns: u64,
}

impl Jitter {
    pub fn watch(duration: Duration, mut now_ns: impl FnMut() -> u64) -> Self {
        let (mut jitter, mut last) = (Self::default(), now_ns());
        while u128::from(jitter.elapsed_ns) < duration.as_nanos().max(1) {
            let now = now_ns();
            let gap = now.saturating_sub(std::mem::replace(&mut last, now));
            jitter.elapsed_ns += gap;
            jitter.longest_ns = jitter.longest_ns.max(gap);
            if gap > GAP_NS {
                jitter.gaps += 1;
                jitter.stalls += u64::from(gap > STALL_NS);
                jitter.lost_ns += gap;
            }
        }
        jitter
    }

    pub fn judge(&self, core: usize) -> Finding {
        let Self { gaps, stalls, .. } = self;
        let (seconds, longest_us) = (self.elapsed_ns as f64 / 1e9, self.longest_ns as f64 / 1e3);
        let found = format!(
            "core {core} lost {:.3}% of {seconds:.1} s: {gaps} gaps over {} µs, {stalls} over {} µs, the longest {longest_us:.1} µs",
            100.0 * self.lost_ns as f64 / self.elapsed_ns as f64,
            GAP_NS / 1000,
            STALL_NS / 1000,
        );
        if *stalls == 0 {
            return Verdict::Ok.on(CHECK, found);
        }
        Verdict::Warn
            .on(CHECK, found)
            .advise("see to isolation and interrupts; what remains is firmware or a hypervisor")
    }

    pub fn not_measured() -> Finding {
        Verdict::Unknown.on(CHECK, "not measured, as that would take the cores from the running appliance")
    }
}

/// Spins on all the cores at once, as the appliance would.
pub fn measure_jitter(cores: &Cores, duration: Duration) -> Vec<Finding> {
    let clock = quanta::Clock::new();
    let start = clock.raw();
    let measure = |core| match runtime::pin(core) {
        Ok(()) => Jitter::watch(duration, || clock.delta_as_nanos(start, clock.raw())).judge(core),
        Err(cause) => Verdict::Fail.on(CHECK, cause.to_string()).advise("choose a core that this process may use"),
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = cores.iter().map(|&core| scope.spawn(move || measure(core))).collect();
        threads.into_iter().map(|thread| thread.join().expect("measuring does not panic")).collect()
    })
}
