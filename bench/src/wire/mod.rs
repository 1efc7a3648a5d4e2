//! Latency over loopback. One core sends a frame and then spins until it holds the row; the other runs the stack.

mod floor;
mod ours;
mod peer;

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use anyhow::{Context, ensure};
use hdrhistogram::Histogram;
use tickwell::capture::{Kind, Line};
use tickwell::net::{self, Backend};
use tickwell::pipeline::Core;
use tickwell::runtime;
use tickwell::state::{BOOKS, QUOTES, TRADES};
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::barter;
use crate::input::Input;
use crate::results::Comparison;
use crate::throughput::bare_config;

const FRAMES: usize = 10_000;
const PERIOD_NS: u64 = 100_000;
const ROUNDS: usize = 5;
const WARM_UP_FRAMES: usize = 500;
const GIVE_UP_NS: u64 = 2_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Quotes,
    Trades,
    Books,
}

/// What is sent, and what it should give.
pub struct Script<'a> {
    input: &'a Input,
    steps: Vec<Step>,
}

pub struct Step {
    wire: Vec<u8>,
    /// The frame's own table, if it gets a row there. Other frames are sent and not timed.
    table: Option<Table>,
}

/// The work of the second core, which lasts until `stop`. It notes the counter whenever a read has returned bytes.
pub struct Run<'a> {
    url: String,
    script: &'a Script<'a>,
    stop: &'a AtomicBool,
    counter: quanta::Clock,
    reads: &'a mut Vec<u64>,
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

struct Timings {
    from_read: Histogram<u64>,
    from_send: Histogram<u64>,
}

impl<'a> Script<'a> {
    fn new(input: &'a Input) -> anyhow::Result<Self> {
        let (config, mut core, mut script) = (bare_config()?, Core::new(Vec::new()), Self { input, steps: Vec::new() });
        script.set_up().try_for_each(|line| core.input(&config.plan, &line).map(drop))?;
        for line in input.frames().take(FRAMES) {
            let own = match barter::Frame::unwrap(line.payload) {
                barter::Frame::Quote(_) => Some((QUOTES, Table::Quotes)),
                barter::Frame::Trade(_) => Some((TRADES, Table::Trades)),
                barter::Frame::Delta(_) => Some((BOOKS, Table::Books)),
                barter::Frame::Other => None,
            };
            let rows = &mut core.input(&config.plan, &line)?.rows[0];
            let table = own.filter(|own| rows.iter_mut().any(|(place, _)| place.table == own.0)).map(|own| own.1);
            let mut wire = Vec::new();
            Frame::message(line.payload.to_owned(), OpCode::Data(Data::Text), true).format(&mut wire)?;
            script.steps.push(Step { wire, table });
        }
        Ok(script)
    }

    /// The metadata and first snapshots, which every stack gets before the first frame.
    fn set_up(&self) -> impl Iterator<Item = Line<'a>> + use<'a> {
        let lines = self.input.lines().take(FRAMES);
        lines.filter(|line| line.kind == Kind::Http)
    }
}

pub fn read_to_reader(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let input = Input::binance(capture)?;
    let (script, cores) = (Script::new(&input)?, runtime::allowed_cores());
    let [.., sender_core, stack_core] = cores[..] else { anyhow::bail!("this benchmark needs two cores") };
    let default = net::poller(Backend::DEFAULT, false)?.name();
    let mut stacks: Vec<(String, Box<dyn Stack>)> = vec![(peer::NAME.into(), Box::new(peer::Peer))];
    for (backend, name) in
        [Backend::Mio, Backend::IoUring].into_iter().filter_map(|it| Some((it, net::poller(it, false).ok()?.name())))
    {
        stacks.push((format!("tickwell, {name}"), Box::new(ours::Ours { backend, idle_sockets: 0 })));
        stacks.push((format!("tickwell, {name}, among 8 sockets"), Box::new(ours::Ours { backend, idle_sockets: 7 })));
        stacks.push((format!("floor, {name}"), Box::new(floor::Floor::new(backend))));
    }
    let empty = Histogram::new(3)?;
    let mut timings: Vec<_> =
        stacks.iter().map(|_| Timings { from_read: empty.clone(), from_send: empty.clone() }).collect();
    runtime::pin(sender_core)?;
    for _ in 0..ROUNDS {
        for ((_, stack), timings) in stacks.iter().zip(&mut timings) {
            play(&script, &**stack, stack_core, timings)?;
        }
    }

    println!("{:<46}{:^27}{:^27}", "ns", "from the read", "from send");
    println!("{:<46}{}", format!("{} rows each", timings[0].from_read.len()), "      p50      p99    p99.9".repeat(2));
    for ((name, _), Timings { from_read, from_send }) in stacks.iter().zip(&timings) {
        let cells = [from_read, from_send]
            .map(|it| [50.0, 99.0, 99.9].map(|at| format!("{:>9}", it.value_at_percentile(at))).concat());
        println!("{name:<46}{}", cells.concat());
    }
    let ours =
        stacks.iter().position(|stack| stack.0 == format!("tickwell, {default}")).context("no default back end")?;
    let compare = |(suffix, at, target): (&str, f64, _)| {
        let [ours_ns, peer_ns] = [ours, 0].map(|index| timings[index].from_read.value_at_percentile(at) as f64);
        Comparison { name: format!("read_to_reader{suffix}"), ours_ns, peer_ns, peer: peer::NAME, target }
    };
    Ok([("", 50.0, Some(2.0)), ("_p99", 99.0, None), ("_p999", 99.9, None)].map(compare).into())
}

fn play(script: &Script, stack: &dyn Stack, core: usize, timings: &mut Timings) -> anyhow::Result<()> {
    let (listener, stop, counter) = (TcpListener::bind("127.0.0.1:0")?, AtomicBool::new(false), quanta::Clock::new());
    let mut reads = vec![0; 8 * FRAMES];
    reads.clear();
    let run = Run {
        url: format!("ws://{}/", listener.local_addr()?),
        script,
        stop: &stop,
        counter: counter.clone(),
        reads: &mut reads,
    };
    let sent = std::thread::scope(|scope| {
        let (ready, address) = mpsc::channel();
        let serving = scope.spawn(move || runtime::pin(core).and_then(|()| stack.serve(run, ready)));
        let socket = listener.accept()?.0;
        let sent = (|| {
            socket.set_nodelay(true)?;
            tungstenite::accept(&socket).map_err(|cause| anyhow::anyhow!("{cause}"))?;
            send_all(script, &socket, &mut *stack.reader(&address.recv()?)?, &counter)
        })();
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
    mut socket: &TcpStream,
    reader: &mut dyn Reader,
    counter: &quanta::Clock,
) -> anyhow::Result<Vec<Sent>> {
    let (mut sent, started) = (Vec::with_capacity(script.steps.len()), counter.raw());
    let since = |moment| counter.delta_as_nanos(moment, counter.raw());
    for (number, Step { wire, table }) in script.steps.iter().enumerate() {
        let due_ns = number as u64 * PERIOD_NS;
        let overdue_ns = since(started).saturating_sub(due_ns);
        while since(started) < due_ns {
            reader.idle()?;
        }
        let at = counter.raw();
        socket.write_all(wire)?;
        let Some(table) = *table else { continue };
        let mut tries = 0_u32;
        while !reader.holds(number, table)? {
            tries += 1;
            ensure!(!tries.is_multiple_of(1 << 16) || since(at) < GIVE_UP_NS, "frame {number} gave no row");
        }
        let held_at = counter.raw();
        sent.extend((number >= WARM_UP_FRAMES).then_some(Sent { overdue_ns, at, held_at }));
    }
    Ok(sent)
}
