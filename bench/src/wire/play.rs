//! One core sends a script and spins until it holds each row; the other runs the stack.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use anyhow::{Context, ensure};
use hdrhistogram::Histogram;
use tickwell::runtime;

use super::script::{Script, Table};
use super::server::{Accepted, Server};

const GIVE_UP_NS: u64 = 2_000_000_000;

/// The work of the second core, which lasts until `stop`. It notes the counter whenever a read has returned bytes.
pub struct Run<'a> {
    pub server: &'a Server,
    pub script: &'a Script<'a>,
    pub stop: &'a AtomicBool,
    pub counter: quanta::Clock,
    pub reads: &'a mut Vec<u64>,
}

/// Something that turns frames into rows on the other core.
pub trait Stack: Sync {
    /// Sends the address at which to read it, once it is connected and ready.
    fn serve(&self, run: Run, ready: mpsc::Sender<String>) -> anyhow::Result<()>;
    fn reader(&self, address: &str) -> anyhow::Result<Box<dyn Reader>>;
}

pub trait Reader {
    /// Tries once to take the row of step `number`.
    fn holds(&mut self, number: usize, table: Table) -> anyhow::Result<bool>;

    /// Reads on while nothing is awaited, as a strategy would, so that rows which are not timed do not pile up.
    fn idle(&mut self) -> anyhow::Result<()> {
        [Table::Quotes, Table::Trades, Table::Books]
            .into_iter()
            .try_for_each(|table| self.holds(1 << 40, table).map(drop))
    }
}

#[derive(Clone)]
pub struct Timings {
    pub from_read: Histogram<u64>,
    pub from_send: Histogram<u64>,
}

pub fn play(
    script: &Script,
    server: &Server,
    stack: &dyn Stack,
    core: usize,
    timings: &mut Timings,
) -> anyhow::Result<()> {
    let (stop, counter) = (AtomicBool::new(false), quanta::Clock::new());
    let mut reads = vec![u64::MAX; 8 * script.steps.len()];
    reads.clear();
    let run = Run { server, script, stop: &stop, counter: counter.clone(), reads: &mut reads };
    let sent = std::thread::scope(|scope| {
        let (ready, address) = mpsc::channel();
        let serving = scope.spawn(move || runtime::pin(core).and_then(|()| stack.serve(run, ready)));
        let mut socket = server.accept()?;
        let sent = (|| send_all(script, &mut socket, &mut *stack.reader(&address.recv()?)?, &counter))();
        stop.store(true, Ordering::Relaxed);
        serving.join().expect("a panic ends the process").and(sent)
    })?;
    for Sent { overdue_ns, at, held_at } in sent {
        let read_at = *reads.get(reads.partition_point(|&read_at| read_at < at)).context("a frame was never read")?;
        timings.from_read.record(overdue_ns + counter.delta_as_nanos(read_at, held_at))?;
        timings.from_send.record(overdue_ns + counter.delta_as_nanos(at, held_at))?;
    }
    Ok(())
}

struct Sent {
    /// For how long earlier frames kept this one from being sent on schedule. Leaving it out would hide every stall.
    overdue_ns: u64,
    at: u64,
    held_at: u64,
}

fn send_all(
    script: &Script,
    accepted: &mut Accepted,
    reader: &mut dyn Reader,
    counter: &quanta::Clock,
) -> anyhow::Result<Vec<Sent>> {
    let (mut sent, mut wire, mut numbers) = (Vec::with_capacity(script.steps.len()), Vec::new(), 0..);
    let (started, since) = (counter.raw(), |moment| counter.delta_as_nanos(moment, counter.raw()));
    for (steps, due_ns) in script.writes().zip((0..).map(|write| write * script.period_ns)) {
        wire.clear();
        steps.iter().try_for_each(|step| accepted.encode(&step.wire, &mut wire))?;
        let overdue_ns = since(started).saturating_sub(due_ns);
        while since(started) < due_ns {
            reader.idle()?;
        }
        let at = counter.raw();
        accepted.socket.write_all(&wire)?;
        for (step, number) in steps.iter().zip(&mut numbers) {
            let Some(table) = step.table else { continue };
            let mut tries = 0_u32;
            while !reader.holds(number, table)? {
                tries += 1;
                ensure!(!tries.is_multiple_of(1 << 16) || since(at) < GIVE_UP_NS, "frame {number} gave no row");
            }
            let held_at = counter.raw();
            sent.extend(step.is_timed.then_some(Sent { overdue_ns, at, held_at }));
        }
    }
    Ok(sent)
}
