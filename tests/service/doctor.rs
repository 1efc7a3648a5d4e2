use std::time::Duration;
use std::{fs, io};

use tickwell::doctor::{Cores, Finding, Host, Jitter, Room, Verdict, memory_lock};

use crate::Site;
use crate::support::assert_contains;
use crate::support::process::Scratch;

/// Eight cores, of which 2 and 3 are set up well. `cpu/` and `clock/` stand for their folders in `/sys`.
const TUNED: &[(&str, &str)] = &[
    ("cpu/online", "0-7"),
    ("cpu/isolated", "2-3,6-7"),
    ("cpu/nohz_full", "2-3"),
    ("cpu/cpu2/topology/thread_siblings_list", "2,6"),
    ("cpu/cpu3/topology/thread_siblings_list", "3,7"),
    ("cpu/cpu0/cpufreq/scaling_governor", "powersave"),
    ("cpu/cpu2/cpufreq/scaling_governor", "performance"),
    ("cpu/cpu3/cpufreq/scaling_governor", "performance"),
    ("clock/current_clocksource", "tsc"),
    ("clock/available_clocksource", "tsc hpet acpi_pm "),
    ("proc/irq/default_smp_affinity", "ff"),
    ("proc/irq/7/smp_affinity_list", "0-7"),
    ("proc/irq/41/eth0-rx-0/.keep", ""),
    ("proc/irq/41/smp_affinity_list", "0-7"),
    ("proc/irq/41/effective_affinity_list", "1"),
];

fn examine(files: &[(&str, &str)], cores: &str) -> Vec<Finding> {
    let scratch = Scratch::new();
    for (name, content) in files {
        let name = name.replacen("cpu/", "sys/devices/system/cpu/", 1);
        let name = name.replace("clock/", "sys/devices/system/clocksource/clocksource0/");
        fs::create_dir_all(scratch.path(&name).parent().unwrap()).unwrap();
        scratch.write(&name, format!("{content}\n"));
    }
    let (host, cores) = (Host::at(scratch.path("")), cores.parse().unwrap());
    vec![
        host.isolation(&cores),
        host.siblings(&cores),
        host.governor(&cores),
        host.clock_source(),
        host.interrupts(&cores),
    ]
}

/// What is not in order once `changes` are made to the tuned host.
fn complaints(changes: &[(&str, &str)], cores: &str) -> Vec<String> {
    let findings = examine(&[TUNED, changes].concat(), cores);
    findings.iter().filter(|finding| finding.verdict != Verdict::Ok).map(ToString::to_string).collect()
}

#[test]
fn a_tuned_host_has_no_complaints() {
    assert_eq!(complaints(&[], "2-3"), [""; 0]);
    assert_eq!(complaints(&[("cpu/isolated", ""), ("sys/fs/cgroup/cpuset.cpus.isolated", "2,6")], "2"), [""; 0]);
}

#[test]
fn each_fault_is_found_alone_and_comes_with_its_remedy() {
    let check = |changes: &[(&str, &str)], expected: &[&str]| {
        let complaints = complaints(changes, "2,3");
        assert_eq!(complaints.len(), 1, "{complaints:?}");
        assert_contains(&complaints[0], expected);
    };
    check(&[("cpu/isolated", "2,6-7")], &["warn", "scheduled on core 3", "isolcpus=managed_irq,domain,2-3"]);
    check(&[("cpu/nohz_full", "(null)")], &["tick interrupts core 2-3", "nohz_full=2-3"]);
    check(&[("cpu/online", "0-2")], &["fail", "not online: core 3", "among cores 0-2"]);
    check(&[("cpu/online", "2-3")], &["no core is left"]);
    check(&[("cpu/isolated", "2-3,6")], &["shared with core 7", "nosmt"]);
    check(&[("cpu/cpu2/topology/thread_siblings_list", "2-3")], &["shared with core 3"]);
    check(&[("cpu/cpu3/cpufreq/scaling_governor", "schedutil")], &["schedutil on core 3", "cpupower --cpu 3 "]);
    check(&[("clock/current_clocksource", "hpet")], &["hpet", "clocksource=tsc"]);
    check(&[("clock/current_clocksource", "hpet"), ("clock/available_clocksource", "hpet")], &["dmesg"]);
    check(&[("proc/irq/41/effective_affinity_list", "3")], &["41 (eth0-rx-0)", "echo 0-1,4-7 > /proc/irq/41/"]);
    check(&[("proc/irq/41/effective_affinity_list", "")], &["41 (eth0-rx-0)", "irqaffinity=0-1,4-7"]);
}

#[test]
fn what_cannot_be_read_is_not_called_fine() {
    assert!(examine(&[], "2").iter().all(|finding| finding.verdict == Verdict::Unknown));
}

#[test]
fn lists_of_cores_are_read_as_the_kernel_writes_them() {
    assert_eq!("5, 0-2,4".parse(), Ok(Cores::from_iter([0, 1, 2, 4, 5])));
    for wrong in ["", "a", "3-1", "1,", "-1", "0-99999999999"] {
        assert!(wrong.parse::<Cores>().is_err(), "{wrong}");
    }
}

#[test]
fn io_uring_matters_only_if_it_is_configured() {
    let scratch = Scratch::new();
    let (host, denied) = (Host::at(scratch.path("")), || Err(io::ErrorKind::PermissionDenied.into()));
    assert_eq!([host.io_uring(Ok(()), true).verdict, host.io_uring(denied(), false).verdict], [Verdict::Ok; 2]);
    assert_contains(&host.io_uring(denied(), true).to_string(), &["warn", "seccomp"]);
    fs::create_dir_all(scratch.path("proc/sys/kernel")).unwrap();
    scratch.write("proc/sys/kernel/io_uring_disabled", "2\n");
    assert_contains(&host.io_uring(denied(), true).advice, &["kernel.io_uring_disabled=0"]);
}

#[test]
fn memory_needs_a_lock_without_a_limit_and_tmpfs_for_two_sets_of_tables() {
    assert_eq!(memory_lock(true, true).verdict, Verdict::Ok);
    assert_contains(&memory_lock(true, false).advice, &["LimitMEMLOCK=infinity"]);
    assert_contains(&memory_lock(false, true).advice, &["[memory]"]);
    let verdict = |is_tmpfs, mib: u64| Room { dir: "t".into(), is_tmpfs, bytes: mib << 20 }.judge(50 << 20).verdict;
    let verdicts = [verdict(true, 49), verdict(true, 99), verdict(true, 100), verdict(false, 100)];
    assert_eq!(verdicts, [Verdict::Fail, Verdict::Warn, Verdict::Ok, Verdict::Warn]);
    assert!(Room::of("/dev/shm/no/such/folder".as_ref()).unwrap().is_tmpfs);
    assert!(!Room::of("/proc".as_ref()).unwrap().is_tmpfs);
}

#[test]
fn jitter_is_the_gaps_between_readings_of_the_clock() {
    let mut readings = [500, 520, 3_520, 3_540, 203_540, 203_560, 999_999].into_iter();
    let jitter = Jitter::watch(Duration::from_nanos(203_050), || readings.next().unwrap());
    assert_eq!(jitter, Jitter { elapsed_ns: 203_060, gaps: 2, stalls: 1, lost_ns: 203_000, longest_ns: 200_000 });
    assert_contains(&jitter.judge(3).to_string(), &["warn", "core 3 lost 99.970%", "200.0 µs"]);
    assert_eq!(Jitter { stalls: 0, ..jitter }.judge(3).verdict, Verdict::Ok);
}

#[test]
fn the_command_checks_the_configuration_against_this_host() {
    let (scratch, doctor) = (Scratch::new(), "doctor --tables tables --duration 10ms");
    let checks =
        ["pinning", "isolation", "governor", "clock source", "interrupts", "memory lock", "io_uring", " lost "];
    assert_contains(&scratch.exits(0, doctor).stdout(), &checks);
    scratch.exits(1, &format!("{doctor} --strict"));
    scratch.exits(2, &format!("{doctor} --cores many"));
    scratch.write("tickwell.toml", "[[shard]]\nfeed_core = 1023\n[book]\nlevels = 200\n[tables]\nrows = 1073741824");
    assert_contains(&scratch.exits(1, doctor).stdout(), &["not online: core 1023", "fail    tables"]);
    assert!(!scratch.path("tables").exists());
}

#[test]
fn it_takes_no_core_from_a_running_appliance() {
    let site = Site::new("");
    let mut process = site.run("env");
    process.wait_for_log("publishing");
    assert_contains(&site.scratch.exits(0, "doctor --tables tables --duration 1h").stdout(), &["not measured"]);
}
