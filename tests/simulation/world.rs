//! One run: a storm of troubles, a calm in which everything must recover, and the close of the market.

use std::ops::Range;

use fastrand::Rng;
use tickwell::sim::{Exchange, Scale};

use crate::appliance::Appliance;
use crate::checks;
use crate::inputs::{Inputs, time};
use crate::network::Network;
use crate::scenario::{self, Setup, Trouble, pick};
use crate::support::rows::Published;
use crate::support::{MS, SECOND, config};

/// No trouble lasts longer.
const LONGEST_TROUBLE: i64 = 4 * SECOND;

/// Longer than the patience with a silent channel can grow in a storm, and than any venue's budget takes to return.
const RECOVERY: i64 = 1800 * SECOND;

const CLOCK_ERRORS: Range<i64> = -20 * SECOND..20 * SECOND;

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
    let (setup, troubles) = (Setup::new(exchange.feeds(), &mut rng), scenario::troubles(&market, &mut rng));
    if tells {
        println!("{}{troubles:?}", setup.text());
    }
    let inputs = Inputs::new(config(&setup.text()), rng.i64(CLOCK_ERRORS), tells);
    let (network, appliance) = (Network::new(rng.fork()), Appliance::start(inputs, rng.fork()));
    let now = Exchange::BEFORE_START;
    let mut world = World { rng, now, exchange, network, setup, appliance, stalled_until: 0, tells };

    world.storm(&troubles);
    world.exchange.disarm();
    world.appliance.set_paused(false);
    if world.setup.take_every_instrument() {
        world.reload();
    }
    world.run_until("reloaded", |world| !world.appliance.is_reloading());
    world.run_for(LONGEST_TROUBLE);
    let mut flow = checks::Flow::since(world.rows(), &market);
    world.run_until("flowed again", |world| flow.has_resumed(world.rows()));

    world.exchange.close_market();
    world.run_for(SECOND);
    let mut truths = world.exchange.take_truths();
    world.run_until("caught up with the close", |world| checks::has_caught_up(world.rows(), &truths));

    assert_eq!(world.exchange.stats().last_violation, None);
    let zeroed = checks::never_fetched(world.rows(), &world.exchange.stats().zeroed_trades);
    for truth in &mut truths {
        truth.forget_trades(&zeroed);
        checks::assert_rows_are_true(&world.appliance.inputs, truth);
    }
    world.appliance.inputs.sink.published
}

impl World {
    fn rows(&self) -> &Published {
        &self.appliance.inputs.sink.published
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

    fn restart(&mut self, saved: &[u8]) {
        self.tell("restart");
        self.network.abandon(&mut self.exchange);
        let inputs = self.appliance.inputs.restart(config(&self.setup.text()), saved, self.rng.i64(CLOCK_ERRORS));
        self.appliance = Appliance::start(inputs, self.rng.fork());
        // A run knows nothing of what the last has spent of the venue's limits, so systemd's pause is kept.
        self.stalled_until = self.now + SECOND + self.rng.i64(0..2 * SECOND);
    }

    fn storm(&mut self, troubles: &[Trouble]) {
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
                Trouble::Restart => {
                    self.appliance.stop(&mut self.network);
                    self.restart(&self.appliance.inputs.save());
                }
                Trouble::Crash => {
                    let saved = self.appliance.inputs.save();
                    self.run_for(span);
                    self.restart(&saved);
                }
            }
            let lull = self.rng.i64(0..longest_lull);
            self.run_for(lull);
        }
    }
}
