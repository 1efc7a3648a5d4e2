//! From publishing a quote row to a reader in another process holding it, and what reading costs each side.

mod channels;
mod costs;

use std::hint::{black_box, spin_loop};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::Ordering::{Acquire, Release};

use anyhow::{Context, bail, ensure};
use hdrhistogram::Histogram;
use tickwell::runtime;
use tickwell_tables::Wait;

use crate::results::Comparison;
use channels::{Iceoryx, Lines, Publisher, Subscriber, Table};

/// The name under which this program is one of the readers.
pub const READER: &str = "ipc-reader";

const PEER: &str = "iceoryx2 0.10";
const PATIENCE_NS: u64 = 10_000_000_000;

#[derive(Clone, Copy)]
enum Channel {
    Tickwell(Wait),
    /// With a subscriber's buffer of this many samples.
    Iceoryx(usize),
    CacheLine,
}

const CONTENDERS: [(&str, Channel); 6] = [
    ("tickwell, spinning", Channel::Tickwell(Wait::Spin)),
    ("iceoryx2, a buffer of 1", Channel::Iceoryx(1)),
    ("iceoryx2, a buffer of 16", Channel::Iceoryx(16)),
    ("one bare cache line", Channel::CacheLine),
    ("tickwell, backing off", Channel::Tickwell(Wait::Backoff)),
    ("tickwell, blocked", Channel::Tickwell(Wait::Block)),
];

/// A run of rows on one channel.
#[derive(Clone, Copy)]
struct Turn {
    contender: usize,
    rows: usize,
    /// The mean pause before each row.
    pause_ns: u64,
}

/// The first of each turn are not timed.
const WARM_UP_ROWS: usize = 20;

/// Both processes follow it. Turns are short, as a virtual machine's cores move, and with them the cost of a transfer.
/// The sleepers go last, since they make the waker attentive.
fn schedule() -> impl Iterator<Item = Turn> {
    let spinning = (0..400).map(|turn| Turn { contender: turn % 4, rows: 1000, pause_ns: 5_000 });
    spinning.chain((4..6).map(|contender| Turn { contender, rows: 2000, pause_ns: 1_000_000 }))
}

/// The processor's counter, once every earlier load has its value.
fn stamp(counter: &quanta::Clock) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_lfence();
    }
    counter.raw()
}

/// Killed when dropped.
struct Reader(Child);

impl Reader {
    fn start(role: &str, dir: &Path, core: usize) -> anyhow::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        Ok(Self(command.arg0(READER).args([role, &core.to_string()]).arg(dir).spawn()?))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn reader_main() -> anyhow::Result<()> {
    let [_, role, core, dir] = &std::env::args().collect::<Vec<_>>()[..] else { bail!("only `ipc` starts readers") };
    runtime::pin(core.parse()?)?;
    if role == "timed" { answer_all(dir.as_ref()) } else { costs::keep_reading(dir.as_ref()) }
}

pub fn ipc(_: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let cores = runtime::allowed_cores();
    let [.., reader_core, writer_core] = cores[..] else { bail!("this benchmark needs two cores") };
    let (dir, reading_in_c) = (tempfile::tempdir_in("/dev/shm")?, costs::build_c_reader()?);
    // The waker stays off the writer's core, as in the server.
    runtime::pin(reader_core)?;
    let (mut table, lines) = (Table::create(dir.path())?, Lines::open(dir.path())?);
    runtime::pin(writer_core)?;
    costs::of_reading(&mut table, dir.path(), &reading_in_c)?;
    costs::of_writing(&mut table, &lines, dir.path(), &cores[..cores.len() - 1])?;

    let timings = time_all(&mut table, &lines, dir.path(), reader_core)?;
    println!("{:<28}{:>10}{:>10}{:>10}{:>10}", "publish to reader, ns", "rows", "p50", "p99", "p99.9");
    for ((name, _), timing) in CONTENDERS.iter().zip(&timings) {
        let cells = [50.0, 99.0, 99.9].map(|at| format!("{:>10}", timing.value_at_percentile(at)));
        println!("{name:<28}{:>10}{}", timing.len(), cells.concat());
    }
    let compare = |(name, at): (&str, f64)| {
        let [ours_ns, short, long] = [0, 1, 2].map(|index| timings[index].value_at_percentile(at) as f64);
        Comparison { name: name.to_owned(), ours_ns, peer_ns: short.min(long), peer: PEER, target: Some(2.0) }
    };
    Ok([("ipc", 50.0), ("ipc_p99", 99.0)].map(compare).into())
}

fn time_all(table: &mut Table, lines: &Lines, dir: &Path, core: usize) -> anyhow::Result<Vec<Histogram<u64>>> {
    let (iceoryx, counter) = (Iceoryx::new(dir)?, quanta::Clock::new());
    let mut timings = vec![Histogram::new(3)?; CONTENDERS.len()];
    let mut reader = Reader::start("timed", dir, core)?;
    for (number, turn) in (1..).zip(schedule()) {
        let mut sender = Sender { lines, counter: &counter, number, turn, timing: &mut timings[turn.contender] };
        match CONTENDERS[turn.contender].1 {
            Channel::Tickwell(_) => sender.send(table),
            Channel::Iceoryx(buffer) => sender.send(&mut iceoryx.publisher(buffer)?),
            Channel::CacheLine => sender.send(&mut &*lines),
        }?;
    }
    ensure!(reader.0.wait()?.success(), "the reader failed");
    Ok(timings)
}

struct Sender<'a> {
    lines: &'a Lines,
    counter: &'a quanta::Clock,
    number: u64,
    turn: Turn,
    timing: &'a mut Histogram<u64>,
}

impl Sender<'_> {
    /// One row at a time: the next waits for the reader's answer, so none queues.
    fn send(&mut self, publisher: &mut impl Publisher) -> anyhow::Result<()> {
        self.spin_until(|| self.lines.ready().load(Acquire) == self.number)?;
        publisher.connect()?;
        for row in 0..self.turn.rows {
            publisher.prepare()?;
            // Uneven, so that it does not fall in step with a sleeper.
            let (paused_at, pause_ns) =
                (self.counter.raw(), self.turn.pause_ns / 2 + fastrand::u64(..self.turn.pause_ns));
            self.spin_until(|| self.counter.delta_as_nanos(paused_at, self.counter.raw()) > pause_ns)?;
            let sent_at = stamp(self.counter);
            publisher.publish(sent_at)?;
            self.spin_until(|| self.lines.held_at().load(Acquire) > sent_at)?;
            if row >= WARM_UP_ROWS {
                self.timing.record(self.counter.delta_as_nanos(sent_at, self.lines.held_at().load(Acquire)))?;
            }
        }
        Ok(())
    }

    fn spin_until(&self, condition: impl Fn() -> bool) -> anyhow::Result<()> {
        let started = self.counter.raw();
        while !condition() {
            ensure!(self.counter.delta_as_nanos(started, self.counter.raw()) < PATIENCE_NS, "the reader is silent");
            spin_loop();
        }
        Ok(())
    }
}

fn answer_all(dir: &Path) -> anyhow::Result<()> {
    let (lines, iceoryx, counter) = (Lines::open(dir)?, Iceoryx::new(dir)?, quanta::Clock::new());
    for (number, turn) in (1..).zip(schedule()) {
        let answerer = Answerer { lines: &lines, counter: &counter, number, rows: turn.rows };
        match CONTENDERS[turn.contender].1 {
            Channel::Tickwell(wait) => answerer.answer((channels::quotes(dir)?, wait)),
            Channel::Iceoryx(buffer) => answerer.answer(iceoryx.subscriber(buffer)?),
            Channel::CacheLine => answerer.answer((&lines, lines.bare().load(Acquire))),
        }
        .context("the timed reader failed")?;
    }
    Ok(())
}

struct Answerer<'a> {
    lines: &'a Lines,
    counter: &'a quanta::Clock,
    number: u64,
    rows: usize,
}

impl Answerer<'_> {
    fn answer(&self, mut subscriber: impl Subscriber) -> anyhow::Result<()> {
        self.lines.ready().store(self.number, Release);
        for _ in 0..self.rows {
            let held = black_box(subscriber.next_row()?);
            self.lines.held_at().store(stamp(self.counter), Release);
            drop(held);
        }
        Ok(())
    }
}
