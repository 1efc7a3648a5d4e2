//! Latency over loopback, from the socket to a reader on another core.

mod floor;
mod ours;
mod peer;
mod play;
mod script;
mod server;

use std::path::Path;

use hdrhistogram::Histogram;
use tickwell::net::{self, Backend};
use tickwell::runtime;

use crate::input::Input;
use crate::results::Comparison;
use play::{Reader, Run, Stack, Timings, play};
use script::{Script, Table};
use server::Server;

const LARGE_BYTES: usize = 4096;
const BURST: usize = 60;

/// How far above the floor tickwell may be from `send`, at the median.
const MOST_OVER_FLOOR: f64 = 1.25;

struct Trial<'a> {
    name: &'a str,
    script: Script<'a>,
    rounds: usize,
    has_tls: bool,
    /// Each socket back end, also among idle sockets; otherwise just the default.
    tries_all: bool,
    has_targets: bool,
}

impl<'a> Trial<'a> {
    fn new(name: &'a str, script: Script<'a>) -> Self {
        Self { name, script, rounds: 3, has_tls: false, tries_all: false, has_targets: false }
    }

    fn steady(name: &'a str, input: &'a Input) -> anyhow::Result<Self> {
        Ok(Self { rounds: 5, has_targets: true, ..Self::new(name, Script::new(input, 10_000, 100_000)?) })
    }
}

pub fn read_to_reader(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    Trial { tries_all: true, ..Trial::steady("read_to_reader", &Input::binance(capture)?)? }.run()
}

pub fn read_to_reader_tls(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    Trial { has_tls: true, ..Trial::steady("read_to_reader_tls", &Input::binance(capture)?)? }.run()
}

/// Each frame comes after a quiet millisecond.
pub fn lone_message(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    Trial::new("lone_message", Script::new(&Input::binance(capture)?, 2_500, 1_050_000)?).run()
}

/// Times the small frames that follow a large one, each sent in the same write as that.
pub fn behind_large(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let input = Input::binance(capture)?;
    let (mut script, mut was_large) = (Script::new(&input, 20_000, 100_000)?, false);
    for step in &mut script.steps {
        let is_large = step.wire.len() >= LARGE_BYTES;
        step.follows = std::mem::replace(&mut was_large, is_large) && !is_large;
        step.is_timed &= step.follows;
    }
    Trial::new("behind_large", script).run()
}

/// A market of 60 instruments, 60 frames to a write. Each frame is timed from the start of its burst.
pub fn burst_60(_: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let input = Input::coins(0..BURST, 120)?;
    let mut script = Script::new(&input, 1_500 * BURST, 1_000_000)?;
    for (number, step) in script.steps.iter_mut().enumerate() {
        step.follows = number % BURST > 0;
    }
    Trial::new("burst_60", script).run()
}

impl Trial<'_> {
    /// The peer, then tickwell and its floor with the default back end, then any others.
    fn stacks(&self) -> Vec<(String, Box<dyn Stack>)> {
        let longest_burst = self.script.writes().map(<[_]>::len).max().unwrap_or(0);
        let mut stacks: Vec<(String, Box<dyn Stack>)> =
            vec![(peer::NAME.into(), Box::new(peer::Peer { longest_burst }))];
        let others =
            [Backend::Mio, Backend::IoUring].into_iter().filter(|&it| self.tries_all && it != Backend::DEFAULT);
        for backend in [Backend::DEFAULT].into_iter().chain(others) {
            let Ok(name) = net::poller(backend, false).map(|poller| poller.name()) else { continue };
            stacks.push((format!("tickwell, {name}"), Box::new(ours::Ours { backend, idle_sockets: 0 })));
            stacks.push((format!("floor, {name}"), Box::new(floor::Floor::new(backend))));
            if self.tries_all {
                let ours = Box::new(ours::Ours { backend, idle_sockets: 7 });
                stacks.push((format!("tickwell, {name}, among 8 sockets"), ours));
            }
        }
        stacks
    }

    fn run(self) -> anyhow::Result<Vec<Comparison>> {
        let [.., sender_core, stack_core] = runtime::allowed_cores()[..] else {
            anyhow::bail!("this benchmark needs two cores")
        };
        let (server, stacks, empty) = (Server::new(self.has_tls)?, self.stacks(), Histogram::new(3)?);
        let mut timings = vec![Timings { from_read: empty.clone(), from_send: empty }; stacks.len()];
        runtime::pin(sender_core)?;
        for _ in 0..self.rounds {
            for ((_, stack), timings) in stacks.iter().zip(&mut timings) {
                play(&self.script, &server, &**stack, stack_core, timings)?;
            }
        }

        println!("{:<46}{:^27}{:^27}", "ns", "from the read", "from send");
        println!(
            "{:<46}{}",
            format!("{} rows each", timings[0].from_read.len()),
            "      p50      p99    p99.9".repeat(2)
        );
        for ((name, _), Timings { from_read, from_send }) in stacks.iter().zip(&timings) {
            let cells = [from_read, from_send]
                .map(|it| [50.0, 99.0, 99.9].map(|at| format!(" {:>8}", it.value_at_percentile(at))).concat());
            println!("{name:<46}{}", cells.concat());
        }

        let [peer, ours, floor, ..] = &timings[..] else { anyhow::bail!("the default back end does not work") };
        anyhow::ensure!(!ours.from_read.is_empty(), "the input has no frame to time");
        let compare = |suffix, peer, [ours, theirs]: [&Histogram<u64>; 2], at, target: Option<f64>| Comparison {
            name: format!("{}{suffix}", self.name),
            ours_ns: ours.value_at_percentile(at) as f64,
            peer_ns: theirs.value_at_percentile(at) as f64,
            peer,
            target: target.filter(|_| self.has_targets),
        };
        let (from_read, from_send) = ([&ours.from_read, &peer.from_read], [&ours.from_send, &floor.from_send]);
        let floor = compare("_from_send", "the floor", from_send, 50.0, Some(1.0 / MOST_OVER_FLOOR));
        println!("from send, tickwell takes {:.2} times the floor", floor.ours_ns / floor.peer_ns);
        Ok(vec![
            compare("", peer::NAME, from_read, 50.0, Some(3.0)),
            compare("_p99", peer::NAME, from_read, 99.0, Some(2.0)),
            compare("_p999", peer::NAME, from_read, 99.9, None),
            floor,
        ])
    }
}
