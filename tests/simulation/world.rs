//! One run: a storm of troubles, a calm in which everything must recover, and the close of the market.

use std::ops::Range;

use fastrand::Rng;
use tempfile::TempDir;
use tickwell::sim::{Exchange, Scale};

use crate::appliance::Appliance;
use crate::checks;
use crate::inputs::{Inputs, time};
use crate::network::Network;
use crate::scenario::{self, Setup, Trouble, pick};
use crate::source::Source;
use crate::support::rows::Published;
use crate::support::{MS, SECOND, config};

/// No trouble lasts longer.
const LONGEST_TROUBLE: i64 = 4 * SECOND;

/// Longer than the patience with a silent channel can grow in a storm, and than any venue's budget takes to return.
const RECOVERY: i64 = 1800 * SECOND;

pub const CLOCK_ERRORS: Range<i64> = -20 * SECOND..20 * SECOND;

struct World {
    rng: Rng,
    now: i64,
    exchange: Exchange,
    network: Network,
    setup: Setup,
    appliance: Appliance,
    stalled_until: i64,
    tells: bool,
}

/// Panics unless every check holds. If it `tells`, it prints each trouble, input and row.
pub fn simulate(seed: u64, tells: bool) -> Published {
    let mut rng = Rng::with_seed(seed);
    let market = scenario::market(seed, &mut rng);
    let exchange = Exchange::open(&market, Scale::Miniature).unwrap();
    // In memory, as the archiver syncs each file.
    let folder = TempDir::new_in("/dev/shm").unwrap();
    let setup = Setup::new(exchange.feeds(), &folder.path().join("store"), &mut rng);
    let (troubles, now) = (scenario::troubles(&market, &setup, &mut rng), Exchange::BEFORE_START);
    if tells {
        println!("{}{troubles:?}", setup.text());
    }
    let inputs = Inputs::new(config(&setup.text()), folder.path().join("tables"), now, rng.i64(CLOCK_ERRORS), tells);
    let network = Network::new(Source::new(&exchange.feeds()[0].symbols, now, rng.fork()), rng.fork());
    let appliance = Appliance::start(inputs, Default::default(), rng.fork());
    let mut world = World { rng, now, exchange, network, setup, appliance, stalled_until: 0, tells };

    world = world.storm(&troubles);
    world.exchange.disarm();
    world.appliance.set_paused(false);
    if world.setup.take_every_instrument() {
        world.reload();
    }
    world.run_until("reloaded", |world| !world.appliance.is_reloading());
    world.setup.streams().iter().for_each(|stream| world.appliance.set_stream_paused(stream.name, false));
    world.setup.polls().iter().for_each(|poll| world.appliance.set_poll_paused(poll.name(), false));
    world.run_for(LONGEST_TROUBLE);
    let mut flow = checks::Flow::since(world.rows(), &market);
    world.run_until("flowed again", |world| flow.has_resumed(world.rows()));

    world.exchange.close_market();
    world.network.source.is_closed = true;
    world.run_for(SECOND);
    let mut truths = world.exchange.take_truths();
    world.run_until("caught up with the close", |world| checks::has_caught_up(world.rows(), &truths));
    world.run_until("polled all", World::has_polled_all);

    assert_eq!(world.exchange.stats().last_violation, None);
    let zeroed = checks::never_fetched(world.rows(), &world.exchange.stats().zeroed_trades);
    for truth in &mut truths {
        truth.forget_trades(&zeroed);
        checks::assert_rows_are_true(&world.appliance.inputs, truth);
    }

    world.appliance.stop(&mut world.network);
    let inputs = &mut world.appliance.inputs;
    world.setup.polls().iter().for_each(|poll| poll.assert_rows_are_true(inputs, &world.network.source));
    world.setup.streams().iter().for_each(|it| it.assert_rows_follow_from_input(inputs, &inputs.births[it.name]));
    if let Some(archive) = inputs.archive.take() {
        let may_lose = |it: &Trouble| matches!(it, Trouble::AtArchive(_) | Trouble::Crash);
        archive.assert_has_each_row_once_or_a_gap(troubles.iter().any(may_lose) || world.setup.has_short_log());
    }
    std::mem::take(&mut inputs.sink.published)
}

impl World {
    fn rows(&self) -> &Published {
        &self.appliance.inputs.sink.published
    }

    fn has_polled_all(&self) -> bool {
        self.setup.polls().iter().all(|poll| poll.has_caught_up(&self.appliance.inputs, &self.network.source))
    }

    fn tell(&self, what: impl std::fmt::Debug) {
        if self.tells {
            println!("{} ===== {what:?}", time(self.now));
        }
    }

    fn run_for(&mut self, span: i64) {
        let end = self.now + span;
        while self.now < end {
            self.now += self.rng.i64(MS..50 * MS);
            self.network.advance(self.now, &mut self.exchange);
            if self.now >= self.stalled_until {
                let was_connected = self.appliance.is_connected();
                self.appliance.run(self.now, &mut self.network);
                if was_connected && !self.appliance.is_connected() {
                    checks::assert_nothing_is_valid(&self.appliance.inputs);
                }
            }
        }
    }

    #[track_caller]
    fn run_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        self.tell(what);
        let (deadline, mut pause) = (self.now + RECOVERY, SECOND);
        while !condition(self) {
            assert!(self.now < deadline, "never {what}");
            self.run_for(pause);
            pause += pause / 4;
        }
    }

    fn reload(&mut self) {
        self.tell(self.setup.text());
        self.appliance.reload(config(&self.setup.text()));
    }

    fn restart(mut self, saved: &[u8]) -> Self {
        self.tell("restart");
        self.network.abandon(&mut self.exchange);
        let mut inputs = self.appliance.inputs;
        let watermarks = inputs.restart(config(&self.setup.text()), saved, self.now, self.rng.i64(CLOCK_ERRORS));
        self.appliance = Appliance::start(inputs, watermarks, self.rng.fork());
        // A run knows nothing of what the last has spent of the venue's limits, so systemd's pause is kept.
        self.stalled_until = self.now + SECOND + self.rng.i64(0..2 * SECOND);
        self
    }

    fn storm(mut self, troubles: &[Trouble]) -> Self {
        let (end, longest_lull) = (self.now + 15 * SECOND, pick(&mut self.rng, &[SECOND / 2, SECOND, 3 * SECOND]));
        while self.now < end {
            let trouble = pick(&mut self.rng, troubles);
            // Short spans are as likely as long ones.
            let span = self.rng.i64(0..LONGEST_TROUBLE) >> self.rng.u8(..6);
            self.tell((trouble, span / MS));
            match trouble {
                Trouble::AtVenue(fault) => self.exchange.inject(fault),
                Trouble::Delay => self.network.delay_one(span),
                Trouble::Cut => self.network.cut_one(&mut self.exchange),
                Trouble::Outage => self.network.go_down(span),
                // Coinbase gives a new connection only 5 s in which to subscribe.
                Trouble::Stall if self.now > self.stalled_until + SECOND => {
                    self.stalled_until = self.now + span * 3 / 4
                }
                Trouble::Stall => {}
                Trouble::ClockStep => self.exchange.set_clock_error(if self.rng.bool() { span } else { -span } / 2),
                Trouble::Reload => {
                    self.setup.change(&mut self.rng);
                    self.reload();
                }
                Trouble::Pause => self.appliance.set_paused(self.rng.u8(..3) == 0),
                Trouble::PauseStream => {
                    let stream = self.rng.choice(self.setup.streams());
                    stream.inspect(|it| self.appliance.set_stream_paused(it.name, self.rng.u8(..3) > 0));
                }
                Trouble::PausePoll => {
                    let poll = pick(&mut self.rng, &self.setup.polls());
                    self.appliance.set_poll_paused(poll.name(), self.rng.bool());
                }
                Trouble::AtSource(mishap) => self.network.source.misbehave(mishap, span),
                Trouble::AtArchive(hindrance) => {
                    self.appliance.inputs.archive.iter_mut().for_each(|it| it.hinder(hindrance, self.now + span))
                }
                Trouble::Restart => {
                    self.appliance.stop(&mut self.network);
                    let saved = self.appliance.inputs.save();
                    self = self.restart(&saved);
                }
                Trouble::Crash => {
                    let saved = self.appliance.inputs.save();
                    self.run_for(span);
                    self = self.restart(&saved);
                }
            }
            let lull = self.rng.i64(0..longest_lull);
            self.run_for(lull);
        }
        self
    }
}
