//! The state of an appliance, as its tables show it, and the verdict on it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use tickwell_tables::rows::{self, Instrument, InstrumentStatus, Quote};
use tickwell_tables::write::monotonic_ns;
use tickwell_tables::{Result, Start, Tables, TypedReader, Unsafe, WriterState};

use super::rounds::RoundReader;
use super::rows::{ArchiveStats, FeedMember, KafkaStats, PollStats, RingStats, ShardStats, VenueStats};
use super::streams::StreamStats;
use crate::market::{GROUP_VENUE, Listing, MINUTE, SECOND};
use crate::report::text::{duration, printable};

/// Counters of this age mean that the cold thread is stuck, so that nothing would be reconnected.
const STUCK_AFTER: u64 = 10 * SECOND as u64;

/// For this long after a loss, a recorder or the archiver counts as failing, so that a periodic check sees it.
const DROP_REMEMBERED: f64 = MINUTE as f64;

pub struct Status {
    pub writer: WriterState,
    /// Nanoseconds since the counters were written.
    pub age: u64,
    pub venues: Vec<VenueStats>,
    pub feeds: Vec<FeedState>,
    pub polls: Vec<PollStats>,
    pub streams: Vec<StreamStats>,
    pub instruments: Vec<InstrumentState>,
    pub rings: Vec<RingStats>,
    pub shards: Vec<ShardStats>,
    pub archive: Option<ArchiveStats>,
    pub kafka: Vec<KafkaStats>,
}

/// The part of a feed that is on one shard.
pub struct FeedState {
    pub member: FeedMember,
    pub instruments: usize,
    pub safe: usize,
}

pub struct InstrumentState {
    pub listing: Instrument,
    /// `None` in a replay.
    pub member: Option<FeedMember>,
    pub condition: Condition,
    pub quote: Option<Quote>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Safe,
    Paused,
    Halted,
    /// The writer is dead or hung.
    Frozen,
    Unlisted,
    /// The venue's list of instruments has not come.
    Undescribed,
    BookInvalid,
    Lagging,
}

impl Condition {
    pub fn name(self) -> &'static str {
        ["safe", "paused", "halted", "frozen", "unlisted", "undescribed", "book invalid", "lagging"][self as usize]
    }

    /// A pause is the operator's wish, a halt is the venue's, and a writer is reported once, not for each instrument.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Safe | Self::Paused | Self::Halted | Self::Frozen)
    }

    fn of_running(listing: &Instrument, safety: Result<(), Unsafe>, status: Option<InstrumentStatus>) -> Self {
        match (listing.state.as_str(), safety) {
            (Listing::UNLISTED, _) => Self::Unlisted,
            (Listing::HALTED, _) => Self::Halted,
            (Listing::TRADING, Ok(())) => Self::Safe,
            (Listing::TRADING, Err(Unsafe::WriterDead | Unsafe::WriterHung)) => Self::Frozen,
            (Listing::TRADING, Err(Unsafe::Lagging)) => Self::Lagging,
            // The venue as a whole has stopped, which also excuses an invalid book.
            (Listing::TRADING, Err(Unsafe::NotTrading)) => Self::Halted,
            (Listing::TRADING, _) if status.is_some_and(|status| status.trading == 0) => Self::Halted,
            (Listing::TRADING, _) => Self::BookInvalid,
            _ => Self::Undescribed,
        }
    }
}

/// Reads a [`Status`] again and again, also across restarts.
pub struct Watcher {
    pub(super) tables: Tables,
    venues: RoundReader<VenueStats>,
    members: RoundReader<FeedMember>,
    polls: RoundReader<PollStats>,
    streams: RoundReader<StreamStats>,
    rings: RoundReader<RingStats>,
    shards: RoundReader<ShardStats>,
    archive: RoundReader<ArchiveStats>,
    kafka: RoundReader<KafkaStats>,
    statuses: TypedReader<InstrumentStatus>,
    quotes: TypedReader<Quote>,
}

impl Watcher {
    pub fn open(dir: &Path) -> Result<Self> {
        let tables = Tables::open(dir)?;
        Ok(Self {
            venues: RoundReader::open(&tables)?,
            members: RoundReader::open(&tables)?,
            polls: RoundReader::open(&tables)?,
            streams: RoundReader::open(&tables)?,
            rings: RoundReader::open(&tables)?,
            shards: RoundReader::open(&tables)?,
            archive: RoundReader::open(&tables)?,
            kafka: RoundReader::open(&tables)?,
            statuses: tables.typed(rows::INSTRUMENT_STATUS, Start::Newest)?,
            quotes: tables.typed(rows::QUOTES, Start::Newest)?,
            tables,
        })
    }

    pub fn status(&mut self) -> Result<Status> {
        let (writer, shards) = (self.tables.writer(), self.shards.last()?);
        let members: HashMap<_, _> = self.members.last()?.into_iter().map(|it| (it.header.instrument, it)).collect();
        let (mut instruments, mut feeds) = (Vec::new(), BTreeMap::new());
        for listing in self.tables.instruments()? {
            if listing.venue.as_str() == GROUP_VENUE
                || [Instrument::REMOVED, Listing::POLLED].contains(&listing.state.as_str())
            {
                continue;
            }
            let id = listing.header.instrument;
            let member = members.get(&id).copied();
            let condition = match member {
                _ if writer != WriterState::Alive => Condition::Frozen,
                Some(FeedMember { paused: 1, .. }) => Condition::Paused,
                _ => Condition::of_running(&listing, self.tables.safe_to_act(id), self.statuses.last_known(id)?),
            };
            if let Some(member) = member {
                let new = FeedState { member, instruments: 0, safe: 0 };
                let feed =
                    feeds.entry((member.feed.to_string(), member.venue.to_string(), member.shard)).or_insert(new);
                feed.instruments += 1;
                feed.safe += usize::from(condition == Condition::Safe);
            }
            instruments.push(InstrumentState { listing, member, condition, quote: self.quotes.last_known(id)? });
        }
        let age = monotonic_ns().saturating_sub(shards.first().map_or(0, |shard| shard.monotonic_time));
        let polls = self.polls.last()?.into_iter().filter(|it| !it.poll.as_str().is_empty()).collect();
        let (venues, rings, archive) = (self.venues.last()?, self.rings.last()?, self.archive.last()?.pop());
        let (mut streams, mut kafka) = (self.streams.last()?, self.kafka.last()?);
        // Once the last stream or sink is gone, no more rounds are written.
        let is_current = |time| shards.iter().all(|shard| shard.header.recv_time <= time);
        streams.retain(|it| is_current(it.header.recv_time));
        kafka.retain(|it| is_current(it.header.recv_time));
        Ok(Status {
            writer,
            age,
            venues,
            feeds: feeds.into_values().collect(),
            polls,
            streams,
            instruments,
            rings,
            shards,
            archive,
            kafka,
        })
    }
}

impl ShardStats {
    /// What is wrong with its recorder.
    pub fn recorder_problem(&self) -> Option<String> {
        match self.recorder_error.as_str() {
            "" if self.since_drop < DROP_REMEMBERED => {
                Some(format!("dropped inputs {} ago", duration(self.since_drop)))
            }
            "" => None,
            error => Some(printable(error)),
        }
    }
}

impl ArchiveStats {
    pub fn problem(&self) -> Option<String> {
        loss_or_error(self.since_gap, self.error.as_str())
    }
}

pub(super) fn loss_or_error(since_gap: f64, error: &str) -> Option<String> {
    match error {
        "" if since_gap < DROP_REMEMBERED => Some(format!("a gap was found {} ago", duration(since_gap))),
        "" => None,
        error => Some(printable(error)),
    }
}

impl Status {
    /// It is healthy if there are none.
    pub fn problems(&self) -> Vec<String> {
        match self.writer {
            WriterState::Dead => return vec!["tickwell is not running".into()],
            WriterState::Hung => return vec!["a shard is hung".into()],
            WriterState::Alive => {}
        }
        let stuck = (self.age > STUCK_AFTER)
            .then(|| format!("the control thread has not reported for {}", duration(self.age as f64)));
        let has_polls = !self.polls.is_empty() || self.kafka.iter().any(|it| it.role.as_str() == "poll");
        let starting = (self.instruments.is_empty() && !has_polls).then(|| "no instrument is known yet".to_owned());
        let recorders = self
            .shards
            .iter()
            .filter_map(|shard| Some(format!("the recorder of shard {}: {}", shard.shard, shard.recorder_problem()?)));
        let archive = self.archive.and_then(|it| it.problem()).map(|problem| format!("the archive: {problem}"));
        let venues = self.venues.iter().filter(|venue| venue.connections < venue.connections_wanted);
        let venues =
            venues.map(|it| format!("{}: {} of {} connections", it.venue, it.connections, it.connections_wanted));
        let instruments = self.instruments.iter().filter(|it| it.condition.is_failure());
        let instruments = instruments.map(|it| format!("{}: {}", it.listing.name(), it.condition.name()));
        let all = stuck.into_iter().chain(starting).chain(recorders).chain(archive).chain(venues).chain(instruments);
        let all = all.chain(self.polls.iter().filter_map(PollStats::problem));
        let all = all.chain(self.kafka.iter().filter_map(KafkaStats::problem));
        all.map(|problem| printable(&problem)).collect()
    }
}
