//! What a seed decides before the run: the market, the configuration, and which troubles there will be.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use tickwell::sim::{Fault, ServedFeed, Synthetic};
use tickwell::venue::{Traits, VENUES};
use tickwell_tables::rows::QUOTES;

use crate::archive::Hindrance;
use crate::polled::{POLLS, Poll};
use crate::source::{MISHAPS, Mishap};
use crate::streams::{STREAMS, Stream};
use crate::support::inputs::symbol;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    AtVenue(Fault),
    /// What is on its way over one connection, or from one request, is held up.
    Delay,
    /// One connection is cut, and what was on its way is lost.
    Cut,
    /// No connection or request gets through for a while.
    Outage,
    /// The appliance gets no processor for a while.
    Stall,
    /// The venue's clock jumps, either way.
    ClockStep,
    /// The configuration changes a little.
    Reload,
    /// The first feed is paused, or resumed.
    Pause,
    /// Likewise one of the streams.
    PauseStream,
    PausePoll,
    /// The source of the polls has a bad spell.
    AtSource(Mishap),
    /// The archiver falls behind.
    AtArchive(Hindrance),
    /// The appliance stops cleanly, and starts again from its state with another error in its clock.
    Restart,
    /// The same, but it is killed, and its last moments are not in its state.
    Crash,
}

/// Those that need megabytes are left to the tests over sockets.
const FAULTS: [Fault; 22] = {
    use Fault::*;
    [
        DropDelta,
        DropTrade,
        Duplicate,
        Malformed,
        Binary,
        Fragmented,
        Crossed,
        Disconnect,
        Freeze,
        StaleSnapshot,
        Throttle,
        HttpError,
        ShutdownNotice,
        DisconnectOne,
        SilentSubscription,
        MuteData,
        MuteTrades,
        SnapshotLate,
        SnapshotTwice,
        SnapshotNever,
        SnapshotBeforeAck,
        ZeroTrade,
    ]
};

/// The two losses that leave no trace, which the README owns up to.
fn can_show(fault: Fault, venue: &str) -> bool {
    match fault {
        Fault::DropDelta => venue != "coinbase-exchange",
        Fault::DropTrade => !venue.starts_with("bybit"),
        _ => true,
    }
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// The venues take turns, so that any run of seeds covers them all.
pub fn venue(seed: u64) -> &'static str {
    VENUES[seed as usize % VENUES.len()].traits().name
}

/// Some runs have a second venue.
pub fn market(seed: u64, rng: &mut Rng) -> Synthetic {
    let mut venues = vec![venue(seed)];
    venues.extend((rng.u8(..8) == 0).then(|| pick(rng, &VENUES).traits().name));
    venues.dedup();
    let mut markets = Vec::new();
    for venue in venues {
        for base in [pick(rng, &["BTC", "ETH", "SOL"]), "DOGE"] {
            let symbol = symbol(venue, base).replace("-USDT-SWAP", pick(rng, &["-USDT-SWAP", "-USD-SWAP", "-USDT"]));
            markets.push((venue.to_owned(), symbol));
        }
    }
    Synthetic { seed, markets, duration: None }
}

/// Each run has only some of the troubles, so that they meet each other often.
pub fn troubles(market: &Synthetic, setup: &Setup, rng: &mut Rng) -> Vec<Trouble> {
    use Trouble::*;
    let shows = |fault: &Fault| market.markets.iter().all(|(venue, _)| can_show(*fault, venue));
    let faults: Vec<_> = FAULTS.into_iter().filter(shows).map(AtVenue).collect();
    let mut troubles: Vec<_> = (0..rng.usize(1..10)).map(|_| pick(rng, &faults)).collect();
    troubles.extend((0..rng.usize(..6)).map(|_| pick(rng, &[Delay, Cut, Outage, Stall, ClockStep])));
    troubles.extend((0..rng.usize(..3)).map(|_| pick(rng, &[Reload, Reload, Reload, Pause, Restart, Crash])));
    // Streams, polls and the archiver have most to lose at a reload or a start, so their runs have more of those.
    let mut add = |is_wanted: bool, most: usize, choices: &[Trouble]| {
        troubles.extend((0..rng.usize(..=most)).map(|_| pick(rng, choices)).filter(|_| is_wanted));
    };
    let hindrances = [Hindrance::Copier, Hindrance::Copier, Hindrance::Committer, Hindrance::Disk].map(AtArchive);
    add(!setup.streams.is_empty(), 4, &[PauseStream, PauseStream, Reload, Restart, Crash]);
    add(!setup.polls.is_empty(), 4, &MISHAPS.map(AtSource));
    add(!setup.polls.is_empty(), 2, &[PausePoll, Reload, Restart, Crash]);
    add(setup.store.is_some(), 4, &hindrances);
    troubles
}

pub const BARS: &str = "bars";

/// More than any table gets between a save and a crash.
const LOG_ROWS: usize = 1024;

/// Each may be in the configuration or not.
const SECTIONS: [&str; 4] = [
    "[perpetuals]\nfunding = true\n",
    "[book]\nlevels = 12\nincremental = true\n",
    "[[bar]]\ntype = 'tick'\nthreshold = 3\n",
    "[[feature]]\nname = 'flow'\ninput = 'cdm_trade_enriched'\nformula = 'rolling_sum(signed_volume, 4)'\n",
];

const BOOK_SECTION: usize = 1;

/// The choices that make a configuration.
pub struct Setup {
    feeds: Vec<FeedSetup>,
    has_sections: [bool; SECTIONS.len()],
    /// Each with its heartbeat in milliseconds.
    polls: Vec<(Poll, u32)>,
    /// Those that it may have.
    streams: Vec<StreamSetup>,
    /// If it archives.
    store: Option<PathBuf>,
    /// A short log soon runs ahead of a paused stream, the archiver or a saved state.
    quote_rows: usize,
    /// Of the streams that read quotes.
    stream_rows: usize,
}

struct StreamSetup {
    stream: Stream,
    is_wanted: bool,
    takes_history: bool,
}

struct FeedSetup {
    served: ServedFeed,
    traits: &'static Traits,
    left_out: Option<usize>,
    /// The keys that stay, and those that a reload may change.
    fixed: String,
    changing: String,
}

impl Setup {
    pub fn new(served: Vec<ServedFeed>, store: &Path, rng: &mut Rng) -> Self {
        let feeds = served.into_iter().map(|served| FeedSetup::new(served, rng)).collect();
        let [has_polls, has_streams, archives] = [3, 2, 16].map(|odds| rng.u8(..odds) == 0);
        let polls = POLLS.map(|poll| (has_polls && rng.bool()).then(|| (poll, heartbeat(rng))));
        let polls: Vec<_> = polls.into_iter().flatten().collect();
        let mut streams = Vec::<StreamSetup>::new();
        for stream in STREAMS.into_iter().filter(|_| has_streams) {
            let mut optional = POLLS.map(Poll::name).into_iter().chain(STREAMS.map(|it| it.name));
            let mut chosen = polls.iter().map(|it| it.0.name()).chain(streams.iter().map(|it| it.stream.name));
            let is_input = |name| name == stream.input.table;
            if if optional.any(is_input) { chosen.any(is_input) && rng.u8(..4) > 0 } else { rng.u8(..3) == 0 } {
                streams.push(StreamSetup { stream, is_wanted: rng.u8(..4) > 0, takes_history: rng.bool() });
            }
        }
        let (store, [quote_rows, stream_rows]) =
            (archives.then(|| store.to_owned()), [(); 2].map(|()| pick(rng, &[64, LOG_ROWS])));
        Self { feeds, has_sections: SECTIONS.map(|_| rng.bool()), polls, streams, store, quote_rows, stream_rows }
    }

    pub fn has_short_log(&self) -> bool {
        self.quote_rows < LOG_ROWS || (self.stream_rows < LOG_ROWS && !self.streams.is_empty())
    }

    pub fn polls(&self) -> Vec<Poll> {
        self.polls.iter().map(|it| it.0).collect()
    }

    /// Those that are wanted, as is any stream that they read.
    fn present(&self) -> impl Iterator<Item = &StreamSetup> {
        let is_left_out = |table| self.streams.iter().any(|it| it.stream.name == table && !it.is_wanted);
        self.streams.iter().filter(move |it| it.is_wanted && !is_left_out(it.stream.input.table))
    }

    pub fn streams(&self) -> Vec<Stream> {
        self.present().map(|it| it.stream).collect()
    }

    pub fn change(&mut self, rng: &mut Rng) {
        let feed = rng.choice(self.feeds.iter_mut()).unwrap();
        match rng.u8(..7) {
            0 => self.has_sections[rng.usize(..SECTIONS.len())] ^= true,
            1 => feed.changing = changing_keys(feed.traits, rng),
            2 | 3 if !self.streams.is_empty() => rng.choice(self.streams.iter_mut()).unwrap().is_wanted ^= true,
            4 if !self.polls.is_empty() => rng.choice(self.polls.iter_mut()).unwrap().1 = heartbeat(rng),
            _ => feed.left_out = pick(rng, &[None, None, Some(0), Some(1)]),
        }
    }

    /// Says whether any instrument was left out.
    pub fn take_every_instrument(&mut self) -> bool {
        self.feeds.iter_mut().filter_map(|feed| feed.left_out.take()).count() > 0
    }

    pub fn text(&self) -> String {
        let bars = format!("[[bar]]\ntype = 'time'\ninterval = '1s'\nlateness = '1h'\nname = '{BARS}'\n");
        let sections = SECTIONS.iter().zip(self.has_sections).filter(|it| it.1).map(|it| it.0.to_string());
        // The snapshots of several books can come between two turns of the archiver.
        let changes = if self.has_sections[BOOK_SECTION] { "cdm_lob_incremental.rows = 4096\n" } else { "" };
        let mut tables = format!("[tables]\nrows = {LOG_ROWS}\ncdm_quotes.rows = {}\n{changes}", self.quote_rows);
        for stream in self.streams().iter().filter(|stream| stream.input.table == QUOTES) {
            tables += &format!("{}.rows = {}\n", stream.name, self.stream_rows);
        }
        let polls = self.polls.iter().map(|(poll, heartbeat)| poll.text(&self.feeds[0].served.venue, *heartbeat));
        let streams = self.present().map(|it| it.stream.text(it.takes_history));
        let store =
            self.store.iter().map(|dir| format!("[store]\narchive = true\nkeep_free = '1MiB'\ndir = {dir:?}\n"));
        let feeds = self.feeds.iter().map(FeedSetup::text);
        feeds.chain([bars, tables]).chain(sections).chain(polls).chain(streams).chain(store).collect()
    }
}

fn heartbeat(rng: &mut Rng) -> u32 {
    pick(rng, &[300, 700, 2000])
}

impl FeedSetup {
    fn new(served: ServedFeed, rng: &mut Rng) -> Self {
        let traits = VENUES[usize::from(tickwell::venue::index_of(&served.venue).unwrap())].traits();
        let fixed = format!("trades = '{}'", if pick(rng, traits.trades) { "aggregated" } else { "fills" });
        Self { served, traits, left_out: None, fixed, changing: changing_keys(traits, rng) }
    }

    fn text(&self) -> String {
        let Self { served: ServedFeed { venue, symbols, ws_url, rest_url, .. }, fixed, changing, .. } = self;
        let symbols: Vec<_> =
            symbols.iter().enumerate().filter(|it| Some(it.0) != self.left_out).map(|it| it.1).collect();
        let urls = format!("ws_url = '{ws_url}'\nrest_url = '{rest_url}'");
        format!("[[feed]]\nvenue = '{venue}'\nsymbols = {symbols:?}\n{urls}\n{fixed}\n{changing}\n")
    }
}

fn changing_keys(traits: &Traits, rng: &mut Rng) -> String {
    let mut keys = vec![
        format!("connections = {}", if traits.shared_ids { pick(rng, &[1, 1, 2]) } else { 1 }),
        format!("stale_after = '{}s'", pick(rng, &[1, 2, 10])),
        format!("timeout = '{}s'", pick(rng, &[2, 5])),
    ];
    keys.extend((rng.u8(..4) == 0).then(|| format!("lifetime = '{}s'", rng.u8(6..20))));
    // The deepest would be no different in a miniature market, and would use up Binance's budget.
    keys.extend(rng.choice(&traits.depths[..traits.depths.len().min(3)]).map(|depth| format!("depth = {depth}")));
    keys.join("\n")
}
