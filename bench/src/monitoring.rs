//! What the hot path pays for the recording, the histograms and a running `top`, and for the kernel's timestamps.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use tickwell::config::{Config, Record};
use tickwell::monitor::Monitor;
use tickwell::monitor::top::Top;
use tickwell::net::{self, Backend};
use tickwell::pipeline::Core;
use tickwell::recording::{Recorder, Shelf, Tap};
use tickwell::runtime;

use crate::input::Input;
use crate::results::{Comparison, alternate};
use crate::throughput::{LiveStages, full_config, pin_to_last_core};

const ROUNDS: usize = 15;
const READS: u32 = 20_000;

/// As the cold thread does.
const VISIT_EVERY: Duration = Duration::from_millis(5);

/// Five times as often as `top` does by default, so that every round has its share.
const TOP_EVERY: Duration = Duration::from_millis(50);

pub fn monitoring(capture: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let (input, config) = (Input::binance(capture)?, full_config()?);
    let time = |is_watched| time_pipeline(&input, &config, is_watched);
    let [ours_ns, peer_ns] = alternate(ROUNDS, || time(true), || time(false))?;
    println!(
        "the recording, histograms and top add {:.1}% to the pipeline (target: under 10%)",
        (ours_ns / peer_ns - 1.0) * 100.0
    );
    let peer = "the pipeline, unrecorded and with its samples thrown away";
    let mut comparisons = vec![Comparison { name: "monitoring".into(), ours_ns, peer_ns, peer, target: None }];

    pin_to_last_core()?;
    for backend in [Backend::Mio, Backend::IoUring] {
        let Ok(poller) = net::poller(backend, false) else { continue };
        let [ours_ns, peer_ns] = alternate(ROUNDS, || time_reads(backend, true), || time_reads(backend, false))?;
        let (name, peer) = (format!("kernel_timestamps_{}", poller.name()), "a send and its read, without timestamps");
        comparisons.push(Comparison { name, ours_ns, peer_ns, peer, target: None });
    }
    Ok(comparisons)
}

/// Nanoseconds a frame on the last core, while the first does the cold work. Drawing `top` is left out, as it touches
/// nothing that the pipeline does.
fn time_pipeline(input: &Input, config: &Config, is_watched: bool) -> anyhow::Result<f64> {
    let (LiveStages { mut stage, mut outlets, folder, dir }, counter) =
        (LiveStages::new(config)?, quanta::Clock::new());
    let (mut monitor, mut top) = (Monitor::new(&folder, dir.path(), 1)?, Top::open(dir.path(), None)?);
    let first_core = *runtime::allowed_cores().first().context("no core to run on")?;
    let disk = tempfile::tempdir()?;
    let (tap, recorder) = is_watched.then(|| record(config, disk.path(), first_core)).transpose()?.unzip();
    stage.tap = tap;
    let time = std::thread::scope(|scope| {
        let hot = scope.spawn(move || {
            pin_to_last_core()?;
            let started = Instant::now();
            input.lines().try_for_each(|line| stage.input(&line, counter.raw()))?;
            Ok(started.elapsed().as_nanos() as f64 / input.frames().count() as f64)
        });
        let cold = scope.spawn(move || {
            runtime::pin(first_core)?;
            let mut next_top = Instant::now();
            while !hot.is_finished() {
                if is_watched {
                    monitor.take(0, &mut outlets.samples, &outlets.meters);
                    monitor.visit();
                } else {
                    outlets.samples.read_chunk(outlets.samples.slots())?.commit_all();
                }
                if is_watched && next_top <= Instant::now() {
                    top.refresh();
                    next_top += TOP_EVERY;
                }
                std::thread::sleep(VISIT_EVERY);
            }
            hot.join().expect("a panic ends the process")
        });
        cold.join().expect("a panic ends the process")
    });
    recorder.iter().for_each(Recorder::finish);
    ensure!(
        recorder.is_none_or(|it| it.report().inputs_dropped == 0),
        "the input is too large for the recorder's ring"
    );
    time
}

/// The recorder is slower than a pipeline that runs flat out, so its ring has room for a whole capture.
fn record(config: &Config, dir: &Path, core: usize) -> anyhow::Result<(Tap, Recorder)> {
    let shelf = Shelf::claim(&Record { buffer_bytes: 256 << 20, ..Record::new(dir.to_owned()) }, 1)?;
    // Its threads stay on the core of the one that starts them.
    let start = || runtime::pin(core).and_then(|()| shelf.start(1, config, 0, &Core::new(Vec::new())));
    std::thread::scope(|scope| scope.spawn(start).join().expect("a panic ends the process"))
}

/// Nanoseconds to send a quote's worth of bytes over loopback and read them.
fn time_reads(backend: Backend, kernel_timestamps: bool) -> anyhow::Result<f64> {
    let (listener, mut poller) = (TcpListener::bind("127.0.0.1:0")?, net::poller(backend, kernel_timestamps)?);
    let (mut sender, socket) = (TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
    sender.set_nodelay(true)?;
    socket.set_nonblocking(true)?;
    poller.add(0, &socket)?;
    // The kernel turns its stamping on and off in the background.
    std::thread::sleep(Duration::from_millis(20));
    let started = Instant::now();
    for _ in 0..READS {
        sender.write_all(&[0; 200])?;
        let mut read = None;
        while read.is_none() {
            poller.poll(Duration::ZERO, &mut |_, bytes, _| read = Some(bytes.map(<[u8]>::len)))?;
        }
        read.transpose().map_err(|cause| anyhow!("cannot read from loopback: {cause}"))?;
    }
    Ok(started.elapsed().as_nanos() as f64 / f64::from(READS))
}
