//! Runs a scenario on many venues at once, each with a server and an appliance of its own. However it went, the books
//! must then recover, no valid row may be false, no trade may be missing unreported, and no limit may be broken.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::thread;

use tickwell::sim::{Fault, Server, Synthetic, Truth, write_capture};
use tickwell_tables::rows::{BOOKS, QUOTES, TRADES, instrument_id};

pub use crate::support::inputs::symbol;
use crate::support::live::{Live, feeds, options};
use crate::support::process::{Scratch, eventually};
use crate::support::rows::{Published, Row, ints};
use crate::support::truth::assert_true;

const SEED: u64 = 9;
const SPEED: f64 = 2.0;

/// Longer than a test is patient, at [`SPEED`].
const MARKET_SECONDS: u64 = 150;

/// Often enough that a fault which shows only by chance does show.
const MAX_INJECTIONS: usize = 30;

/// The venues that `applies` picks.
pub fn venues(applies: impl Fn(&str) -> bool) -> Vec<&'static str> {
    tickwell::venue::names().filter(|venue| applies(venue)).collect()
}

pub fn all() -> Vec<&'static str> {
    venues(|_| true)
}

pub fn market(instruments: impl IntoIterator<Item = (impl ToString, String)>) -> Synthetic {
    let markets = instruments.into_iter().map(|(venue, symbol)| (venue.to_string(), symbol)).collect();
    Synthetic { seed: SEED, markets, duration: Some(std::time::Duration::from_secs(MARKET_SECONDS)) }
}

/// An instrument's history is the same in every market, so it is worked out once.
pub fn truth(venue: &str, symbol: &str) -> Arc<Truth> {
    type Entry = Arc<OnceLock<Arc<Truth>>>;
    static KNOWN: LazyLock<Mutex<HashMap<u64, Entry>>> = LazyLock::new(Mutex::default);
    let entry = KNOWN.lock().unwrap().entry(instrument_id(venue, symbol)).or_default().clone();
    let record = || write_capture(&market([(venue, symbol.to_owned())]), &mut std::io::sink()).unwrap().remove(0);
    entry.get_or_init(|| Arc::new(record())).clone()
}

/// Runs `scenario` for each venue on a thread of that name.
pub fn on_each(venues: &[&'static str], scenario: impl Fn(&'static str) + Sync) {
    assert!(!venues.is_empty());
    let failed: Vec<_> = thread::scope(|scope| {
        let scenario = &scenario;
        let spawn = |&venue: &&'static str| {
            (venue, thread::Builder::new().name(venue.into()).spawn_scoped(scope, move || scenario(venue)).unwrap())
        };
        let threads: Vec<_> = venues.iter().map(spawn).collect();
        threads.into_iter().filter_map(|(venue, thread)| thread.join().is_err().then_some(venue)).collect()
    });
    assert!(failed.is_empty(), "failed on {failed:?}");
}

/// Runs `scenario` once one instrument is flowing. `settings` follow the feed's keys.
pub fn conform(venues: &[&'static str], settings: &str, scenario: impl Fn(&mut Run) + Sync) {
    on_each(venues, |venue| {
        let mut run = Run::new(venue, &[symbol(venue, "SOL")], &[], |server| feeds(server, &with_fills(settings)));
        scenario(&mut run);
        run.finish();
    });
}

/// Single fills unless `settings` say otherwise, and no alarm when a busy machine holds the market back.
pub fn with_fills(settings: &str) -> String {
    let trades = if settings.contains("trades =") { "" } else { "trades = 'fills'" };
    format!("max_lag = '60s'\n{trades}\n{settings}")
}

pub struct Run {
    pub venue: &'static str,
    pub live: Live,
    pub server: Server,
    /// Of the instruments that the venue lists.
    pub truths: Vec<Arc<Truth>>,
    scratch: Scratch,
}

impl Run {
    /// Returns when the instruments are flowing. `faults` are armed before the appliance starts.
    pub fn new(venue: &'static str, symbols: &[String], faults: &[Fault], config: impl Fn(&Server) -> String) -> Self {
        let mut truths: Vec<_> = symbols.iter().map(|symbol| truth(venue, symbol)).collect();
        let server = serve(&market(symbols.iter().map(|symbol| (venue, symbol.clone()))));
        let (config, scratch) = (config(&server) + "\n[tables]\nrows = 16384\n", Scratch::new());
        faults.iter().for_each(|&fault| server.inject(fault));
        truths.retain(|truth| server.feeds()[0].symbols.contains(&truth.symbol));
        let mut run = Self { venue, live: Live::start(&scratch, &config), server, truths, scratch };
        run.flow();
        run
    }

    /// Replaces the appliance with a new one, which has tables of its own.
    pub fn restart(&mut self) {
        let scratch = Scratch::new();
        self.live.process.terminate();
        self.live = Live::start(&scratch, &self.scratch.read("tickwell.toml"));
        self.scratch = scratch;
    }

    pub fn rows(&mut self) -> &Published {
        self.live.follower.catch_up()
    }

    /// Waits until the faults have taken effect.
    #[track_caller]
    pub fn inject(&mut self, faults: &[Fault]) {
        let expected = self.server.stats().faults + faults.len() as u64;
        faults.iter().for_each(|&fault| self.server.inject(fault));
        let server = &self.server;
        self.live.wait_until(&format!("hit by {faults:?}"), |_| server.stats().faults >= expected);
    }

    /// Injects the faults, and waits for recovery, until there is an event of one of these kinds.
    #[track_caller]
    pub fn inject_until(&mut self, faults: &[Fault], kinds: &[&str]) {
        for _ in 0..MAX_INJECTIONS {
            self.inject(faults);
            self.flow();
            if self.rows().troubles().iter().any(|kind| kinds.contains(kind)) {
                return;
            }
        }
        panic!("{faults:?} never gave any of {kinds:?}");
    }

    #[track_caller]
    pub fn wait_for(&mut self, kind: &str) {
        self.live.wait_until(&format!("reported {kind}"), |rows| !rows.events(kind).is_empty());
    }

    /// Waits for further valid books and live trades of each instrument, and until it is safe to act on.
    #[track_caller]
    pub fn flow(&mut self) {
        let [books, trades] = [BOOKS, TRADES].map(|table| self.rows()[table].len());
        for truth in &self.truths {
            let id = instrument_id(&truth.venue, &truth.symbol);
            let has_many = |rows: &[Row], flag, wanted| {
                rows.iter().filter(|row| row.int("instrument") == id as i64 && row.is(flag) == wanted).count() > 5
            };
            self.live.wait_until(&format!("{} flowing", truth.symbol), |rows| {
                has_many(&rows[BOOKS][books..], "valid", true) && has_many(&rows[TRADES][trades..], "backfilled", false)
            });
            let is_safe = || self.live.follower.tables.safe_to_act(id).is_ok();
            assert!(eventually(is_safe), "never safe to act:\n{}", self.live.process.stderr());
        }
    }

    /// Waits until every trade that was reported lost has been fetched, if the venue gives past fills.
    #[track_caller]
    pub fn wait_for_backfill(&mut self) {
        if backfills(self.venue) {
            self.live.wait_until("backfilled", is_backfilled);
        }
    }

    /// The kinds of trouble so far, in order, are these.
    #[track_caller]
    pub fn assert_troubles(&mut self, expected: &[&str]) {
        self.rows();
        assert_eq!(self.live.follower.published.troubles(), expected, "{}", self.live.process.stderr());
    }

    /// How often the book has become invalid.
    pub fn outages(&mut self) -> usize {
        self.rows()[BOOKS].iter().filter(|row| !row.is("valid")).count()
    }

    /// No book or quote has been invalid, and no trade has been lost.
    #[track_caller]
    pub fn assert_uninterrupted(&mut self) {
        self.flow();
        let (rows, log) = (&self.live.follower.published, self.live.process.stderr());
        for table in [BOOKS, QUOTES] {
            assert!(!ints(&rows[table], "valid").contains(&0), "{table} has an invalid row:\n{log}");
        }
        assert!(rows.troubles().iter().all(|kind| ["disconnect", "refused"].contains(kind)), "{log}");
    }

    #[track_caller]
    pub fn finish(mut self) {
        self.flow();
        // Shown only if the test fails.
        println!("{}:\n{}", self.venue, self.live.process.stderr());
        let (rows, stats) = (self.live.stop(), self.server.stats());
        assert_eq!(stats.last_violation, None);
        for mut truth in self.truths {
            if !stats.zeroed_trades.is_empty() {
                Arc::make_mut(&mut truth).forget_trades(&stats.zeroed_trades);
            }
            assert_true(&rows, &truth);
        }
    }
}

pub fn serve(market: &Synthetic) -> Server {
    Server::start(options(market, SPEED)).unwrap()
}

/// Bybit's trade ids have no order, and USD-M gives past fills only for a key.
pub fn backfills(venue: &str) -> bool {
    !venue.starts_with("bybit") && venue != "binance-usdm"
}

pub fn is_backfilled(rows: &Published) -> bool {
    let [lost, recovered] =
        ["trade_gap", "recovered"].map(|kind| ints(&rows.events(kind), "count").iter().sum::<i64>());
    lost == recovered && rows[TRADES].iter().filter(|row| row.is("backfilled")).count() as i64 == lost
}
