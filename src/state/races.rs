//! `feed_races`: which of the connections that carry the same messages brings them first, and by how much.

use serde::{Deserialize, Serialize};
use tickwell_tables::Text;
use tickwell_tables::rows::FeedRace;

use super::FEED_RACES;
use super::clock::Period;
use super::emit::Emit;
use crate::market::{SECOND, Slot};

/// A message whose second copy comes several thousand messages later goes uncounted.
const ARRIVAL_BITS: u32 = 12;

#[derive(Default, Serialize, Deserialize)]
pub struct Races {
    /// The first copies of recent messages, by hash: that hash, the connection, and the receive time.
    arrivals: Vec<(u64, u32, i64)>,
    scores: Vec<Score>,
    reports: Period,
}

#[derive(Default, Serialize, Deserialize)]
struct Score {
    connection: u32,
    wins: u64,
    losses: u64,
    total_lead: i64,
    max_lead: i64,
}

impl Races {
    /// `channel` and `id` tell the message apart from the instrument's others.
    pub fn arrived(&mut self, slot: Slot, channel: u64, id: u64, connection: u32, emit: &mut Emit) {
        self.arrivals.resize(1 << ARRIVAL_BITS, (0, 0, 0));
        let hash = (id ^ (u64::from(slot) << 2 | channel) << 48).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
        let (arrival, now) = (&mut self.arrivals[(hash >> (64 - ARRIVAL_BITS)) as usize], emit.common.recv_time);
        let (first_hash, winner, won_at) = std::mem::replace(arrival, (hash, connection, now));
        if first_hash != hash || winner == connection {
            return;
        }
        arrival.0 = 0;
        self.score(connection).losses += 1;
        let (score, lead) = (self.score(winner), now - won_at);
        (score.wins, score.total_lead, score.max_lead) =
            (score.wins + 1, score.total_lead + lead, score.max_lead.max(lead));
        emit.wake_in(SECOND);
    }

    fn score(&mut self, connection: u32) -> &mut Score {
        match self.scores.iter().position(|score| score.connection == connection) {
            Some(place) => &mut self.scores[place],
            None => self.scores.push_mut(Score { connection, ..Score::default() }),
        }
    }

    pub fn closed(&mut self, connection: u32, emit: &mut Emit) {
        self.scores.extract_if(.., |score| score.connection == connection).for_each(|score| score.publish(emit));
        self.arrivals.iter_mut().filter(|arrival| arrival.1 == connection).for_each(|arrival| arrival.0 = 0);
    }

    pub fn on_time(&mut self, emit: &mut Emit) {
        if self.scores.len() > 1 && self.reports.has_turned(SECOND, emit) {
            self.scores.iter().for_each(|score| score.publish(emit));
        }
    }
}

impl Score {
    fn publish(&self, emit: &mut Emit) {
        let Score { connection, wins, losses, total_lead, max_lead } = *self;
        let (mean_lead, max_lead) =
            (total_lead as f64 / wins as f64, if wins > 0 { max_lead as f64 } else { f64::NAN });
        let (header, venue) = (emit.header(emit.now()), Text::new(emit.venue));
        emit.row(
            FEED_RACES,
            &FeedRace { header, venue, connection: connection.into(), wins, losses, mean_lead, max_lead },
        );
    }
}
