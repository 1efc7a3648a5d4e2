//! What `/sys` and `/proc` say.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Cores, Finding, Verdict};

const CPU: &str = "sys/devices/system/cpu";
const CLOCK: &str = "sys/devices/system/clocksource/clocksource0";

const MAX_INTERRUPTS_SHOWN: usize = 5;

pub struct Host {
    root: PathBuf,
}

impl Host {
    /// `root` holds `sys` and `proc`.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    fn read(&self, path: impl AsRef<Path>) -> Option<String> {
        Some(fs::read_to_string(self.root.join(path)).ok()?.trim().to_owned())
    }

    /// For no cores the kernel has no file, an empty one, or `(null)`.
    fn cores(&self, path: impl AsRef<Path>) -> Cores {
        self.read(path).and_then(|list| list.parse().ok()).unwrap_or_default()
    }

    fn online(&self) -> Cores {
        self.cores(format!("{CPU}/online"))
    }

    /// At boot, or by a partition of the control groups.
    fn isolated(&self) -> Cores {
        let lists = [self.cores(format!("{CPU}/isolated")), self.cores("sys/fs/cgroup/cpuset.cpus.isolated")];
        lists.iter().flat_map(|cores| cores.iter().copied()).collect()
    }

    pub fn isolation(&self, cores: &Cores) -> Finding {
        const CHECK: &str = "isolation";
        let online = self.online();
        if online.is_empty() {
            return Verdict::Unknown.on(CHECK, format!("/{CPU}/online cannot be read"));
        }
        if !cores.is_subset(&online) {
            let found = format!("not online: core {}", cores.without(&online));
            return Verdict::Fail.on(CHECK, found).advise(format!("choose among cores {online}"));
        }
        if online == *cores {
            return Verdict::Warn
                .on(CHECK, "no core is left for the kernel, the cold threads or a strategy")
                .advise("pin fewer cores, and leave core 0");
        }
        let (shared, ticking) =
            (cores.without(&self.isolated()), cores.without(&self.cores(format!("{CPU}/nohz_full"))));
        let found = match (shared.is_empty(), ticking.is_empty()) {
            (true, true) => {
                return Verdict::Ok.on(CHECK, format!("core {cores}: isolated, and without the timer tick"));
            }
            (true, false) => format!("the timer tick interrupts core {ticking}"),
            (false, _) => format!("other tasks are scheduled on core {shared}"),
        };
        Verdict::Warn
            .on(CHECK, found)
            .advise(format!("boot with isolcpus=managed_irq,domain,{cores} nohz_full={cores} rcu_nocbs={cores}"))
    }

    /// Two hardware threads of one core slow each other.
    pub fn siblings(&self, cores: &Cores) -> Finding {
        let lists =
            cores.iter().map(|&core| (core, self.cores(format!("{CPU}/cpu{core}/topology/thread_siblings_list"))));
        let lists: Vec<_> = lists.filter(|(_, list)| !list.is_empty()).collect();
        if lists.is_empty() {
            return Verdict::Unknown.on("siblings", "the cores' topology cannot be read");
        }
        let idle = self.isolated().without(cores);
        let siblings = lists.iter().flat_map(|(core, list)| list.iter().filter(move |sibling| *sibling != core));
        let busy = siblings.copied().collect::<Cores>().without(&idle);
        if busy.is_empty() {
            return Verdict::Ok.on("siblings", "no other hardware thread competes");
        }
        Verdict::Warn
            .on("siblings", format!("a physical core is shared with core {busy}"))
            .advise("pin one hardware thread of each core and isolate the other, or boot with nosmt")
    }

    pub fn governor(&self, cores: &Cores) -> Finding {
        let governor = |&core: &usize| Some((core, self.read(format!("{CPU}/cpu{core}/cpufreq/scaling_governor"))?));
        let mut governors: Vec<_> = cores.iter().filter_map(governor).collect();
        if governors.is_empty() {
            return Verdict::Unknown.on("governor", "the firmware or a hypervisor sets the frequency");
        }
        governors.retain(|(_, governor)| governor != "performance");
        let Some((_, name)) = governors.first() else { return Verdict::Ok.on("governor", "performance") };
        let slow: Cores = governors.iter().map(|(core, _)| *core).collect();
        Verdict::Warn
            .on("governor", format!("{name} on core {slow}"))
            .advise(format!("cpupower --cpu {slow} frequency-set --governor performance"))
    }

    pub fn clock_source(&self) -> Finding {
        const CHECK: &str = "clock source";
        let Some(current) = self.read(format!("{CLOCK}/current_clocksource")) else {
            return Verdict::Unknown.on(CHECK, format!("/{CLOCK} cannot be read"));
        };
        if ["tsc", "arch_sys_counter"].contains(&current.as_str()) {
            return Verdict::Ok.on(CHECK, current);
        }
        let available = self.read(format!("{CLOCK}/available_clocksource")).unwrap_or_default();
        let advice = if available.split(' ').any(|source| source == "tsc") {
            "boot with clocksource=tsc"
        } else {
            "the kernel does not trust the processor's counter, which times every message: see `dmesg | grep -i tsc`"
        };
        Verdict::Warn.on(CHECK, format!("{current}, not the processor's counter")).advise(advice)
    }

    pub fn interrupts(&self, cores: &Cores) -> Finding {
        const CHECK: &str = "interrupts";
        let Ok(entries) = fs::read_dir(self.root.join("proc/irq")) else {
            return Verdict::Unknown.on(CHECK, "/proc/irq cannot be read");
        };
        let mut landing: Vec<_> =
            entries.flatten().filter_map(|it| self.interrupt_on(&it.file_name(), cores)).collect();
        landing.sort();
        if landing.is_empty() {
            return Verdict::Ok.on(CHECK, format!("no device interrupts core {cores}"));
        }
        let shown: Vec<_> =
            landing.iter().take(MAX_INTERRUPTS_SHOWN).map(|(number, device)| format!("{number} ({device})")).collect();
        let more = landing.len() - shown.len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        let others = self.online().without(cores);
        let advice = if others.is_empty() {
            "leave a core for them".to_owned()
        } else {
            format!(
                "boot with irqaffinity={others}; until then, echo {others} > /proc/irq/{}/smp_affinity_list and so on\n\
                 if irqbalance runs, give it IRQBALANCE_BANNED_CPULIST={cores}",
                landing[0].0
            )
        };
        Verdict::Warn.on(CHECK, format!("core {cores} takes {}{more}", shown.join(", "))).advise(advice)
    }

    /// The interrupt's number and device, if one of `cores` takes it.
    fn interrupt_on(&self, name: &std::ffi::OsStr, cores: &Cores) -> Option<(u32, String)> {
        let number = name.to_str()?.parse().ok()?;
        let dir = Path::new("proc/irq").join(name);
        // Each handler has a folder, so an interrupt without one is not in use.
        let device = fs::read_dir(self.root.join(&dir)).ok()?.flatten().find(|entry| entry.path().is_dir())?;
        let lists = ["effective_affinity_list", "smp_affinity_list"].map(|file| self.cores(dir.join(file)));
        let takers = lists.into_iter().find(|list| !list.is_empty())?;
        (!takers.is_disjoint(cores)).then(|| (number, device.file_name().to_string_lossy().into_owned()))
    }

    /// `attempt` is the outcome of setting up that back end.
    pub fn io_uring(&self, attempt: io::Result<()>, is_configured: bool) -> Finding {
        let Err(cause) = attempt else { return Verdict::Ok.on("io_uring", "available") };
        if !is_configured {
            return Verdict::Ok.on("io_uring", format!("not available, and not configured: {cause}"));
        }
        let advice = match self.read("proc/sys/kernel/io_uring_disabled").as_deref() {
            Some("1" | "2") => "sysctl kernel.io_uring_disabled=0",
            _ => "it needs Linux 6.1, and a seccomp filter that allows it, which a container's seldom does",
        };
        Verdict::Warn.on("io_uring", format!("not available, so mio would be used: {cause}")).advise(advice)
    }
}
