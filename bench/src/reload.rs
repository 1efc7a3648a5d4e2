//! For how long a reload keeps a shard of 100 instruments from its sockets.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use tickwell::capture::{Kind, Line};
use tickwell::config::{Config, Shard};
use tickwell::pipeline::Change;
use tickwell::runtime::{self, FeedStage, Reloading, TablePlace};
use tickwell_tables::write::Folder;

use crate::input::Input;
use crate::results::Comparison;
use crate::throughput::{full_config, pin_to_last_core};

const INSTRUMENTS: usize = 100;
const ROUNDS: usize = 9;

const FEATURE: &str = "[[feature]]\nname = 'more'\ninput = 'cdm_trade_enriched'\nformula = 'rolling_sum(size, 500)'\n";
const BAR: &str = "[[bar]]\ntype = 'time'\nname = 'minutes'\ninterval = '1m'\n";

/// `pipeline`'s configuration for the first `count` coins, and `more`.
fn config(count: usize, more: &str) -> anyhow::Result<Config> {
    let symbols: Vec<_> = (0..count).map(|number| format!("COIN{number}USDT")).collect();
    let text = format!("[[feed]]\nvenue = 'binance-usdm'\nsymbols = {symbols:?}\n{}{more}", full_config()?.source.text);
    Ok(Config::parse(&text, Path::new("bench"))?)
}

pub fn reload(_: Option<&Path>) -> anyhow::Result<Vec<Comparison>> {
    let (input, running) = (Input::coins(0..INSTRUMENTS, 5)?, config(INSTRUMENTS, "")?);
    println!(
        "{:<26}{:>10}{:>22}{:>18}  (µs, medians; target: under 1,000 each)",
        "change", "the switch", "the longest copy after", "all the copies"
    );
    for (name, next) in [
        ("none", config(INSTRUMENTS, "")?),
        ("10 more symbols", config(INSTRUMENTS + 10, "")?),
        ("10 fewer symbols", config(INSTRUMENTS - 10, "")?),
        ("a bar", config(INSTRUMENTS, BAR)?),
        ("a feature", config(INSTRUMENTS, FEATURE)?),
        ("symbols, bar and feature", config(INSTRUMENTS + 10, &format!("{BAR}{FEATURE}"))?),
    ] {
        let rounds = (0..ROUNDS).map(|_| time_reload(&input, &running, &next)).collect::<anyhow::Result<Vec<_>>>()?;
        let [switch, longest, all] = [0, 1, 2].map(|part| {
            let mut times: Vec<_> = rounds.iter().map(|round| round[part]).collect();
            times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64() * 1e6
        });
        println!("{name:<26}{switch:>10.0}{longest:>22.0}{all:>18.0}");
    }
    Ok(Vec::new())
}

/// As in the appliance, another core prepares the reload. The switch includes the tick that follows it.
fn time_reload(input: &Input, running: &Config, next: &Config) -> anyhow::Result<[Duration; 3]> {
    let (dir, counter, slots) = (tempfile::tempdir_in("/dev/shm")?, quanta::Clock::new(), running.slots(0));
    let folder = Folder::claim(dir.path())?;
    let (mut stage, _outlets) =
        FeedStage::new(&running.plan, slots, running.wanted(None), &folder, 0, &Shard::UNPINNED)?;
    let (place, mut reloading) = (TablePlace { folder: &folder, shard: 0, slots }, Reloading::new(&running.plan));
    let reload = on_core(pin_to_first_core, || {
        reloading.prepare(place, Change::new(&running.plan, &next.plan, next.wanted(None)))
    })?;
    let times = on_core(pin_to_last_core, || {
        input.lines().try_for_each(|line| stage.input(&line, counter.raw()))?;
        let tick = Line { connection: 0, kind: Kind::Tick, payload: "", ..input.lines().last().context("no input")? };
        let (beats, started) = (reload.beats, Instant::now());
        stage.reload(reload, None, tick.recv_time, counter.raw());
        stage.input(&tick, counter.raw())?;
        let switch = started.elapsed();
        let copies: Vec<_> = (0..beats).map(|_| (Instant::now(), stage.beat()).0.elapsed()).collect();
        Ok([switch, copies.iter().copied().max().unwrap_or_default(), copies.iter().sum()])
    })?;
    reloading.publish(&folder)?.for_each(drop);
    Ok(times)
}

fn pin_to_first_core() -> anyhow::Result<()> {
    runtime::pin(*runtime::allowed_cores().first().context("no core to run on")?)
}

fn on_core<T: Send>(
    pin: fn() -> anyhow::Result<()>,
    work: impl FnOnce() -> anyhow::Result<T> + Send,
) -> anyhow::Result<T> {
    std::thread::scope(|scope| scope.spawn(|| pin().and_then(|()| work())).join().expect("a panic ends the process"))
}
