//! A [`Status`] as tables and as JSON.

use serde_json::{Map, Value as Json, json};
use tickwell_tables::rows::Header;
use tickwell_tables::{Row, Value, WriterState};

use super::status::{InstrumentState, Status};
use crate::report::text::{self, Grid, RFC_3339, bytes, duration};

/// In text.
const PROBLEMS_SHOWN: usize = 20;

/// A price or size, to the instrument's decimals.
pub(super) fn number(value: f64, decimals: u64) -> String {
    if value.is_nan() { "-".into() } else { format!("{value:.0$}", decimals.min(18) as usize) }
}

impl InstrumentState {
    /// The best bid and ask, each null if there is none.
    pub(super) fn top(&self) -> [f64; 2] {
        self.quote.map_or([f64::NAN; 2], |quote| [quote.best_bid_price, quote.best_ask_price])
    }
}

impl Status {
    fn writer_name(&self) -> &'static str {
        match self.writer {
            WriterState::Alive => "running",
            WriterState::Hung => "hung",
            WriterState::Dead => "stopped",
        }
    }

    /// Whether it runs, and since when.
    pub(super) fn headline(&self) -> String {
        let (started, written) = self.shards.first().map_or((0, 0), |it| (it.started, it.header.recv_time));
        let uptime = text::whole_duration(((written as f64 - started as f64) / 1e9).round().max(1.0) * 1e9);
        match self.writer {
            WriterState::Dead => format!("stopped; the figures are from {} UTC", text::time(written, "%F %T")),
            _ => format!("{}, up {uptime}", self.writer_name()),
        }
    }

    pub(super) fn venue_grid(&self) -> Grid {
        let rows = self.venues.iter().map(|it| {
            let wanted = if it.connections_wanted > 0 { format!("/{}", it.connections_wanted) } else { String::new() };
            [
                it.venue.to_string(),
                format!("{}{wanted}", it.connections),
                format!("{:.0}", it.messages_per_second),
                bytes(it.bytes_per_second),
                duration(it.mean_lag),
                duration(it.max_lag),
                duration(if it.silence > 0 { it.silence as f64 } else { f64::NAN }),
                it.disconnects.to_string(),
                it.gaps.to_string(),
                it.trade_gaps.to_string(),
            ]
        });
        let headings = [
            "venue",
            ">sockets",
            ">msg/s",
            ">bytes/s",
            ">lag",
            ">max lag",
            ">silent",
            ">closes",
            ">gaps",
            ">trade gaps",
        ];
        Grid::new(headings, rows)
    }

    fn feed_grid(&self) -> Grid {
        let rows = self.feeds.iter().map(|it| {
            let (member, safe) = (&it.member, format!("{}/{}", it.safe, it.instruments));
            let state = if member.paused == 1 { "paused" } else { "active" };
            [member.feed.to_string(), member.venue.to_string(), member.shard.to_string(), state.into(), safe]
        });
        Grid::new(["feed", "venue", ">shard", "state", ">safe"], rows)
    }

    pub(super) fn instrument_grid(&self) -> Grid {
        let rows = self.instruments.iter().map(|it| {
            let [bid, ask] = it.top().map(|price| number(price, it.listing.price_decimals));
            [it.listing.name(), bid, ask, it.condition.name().into()]
        });
        Grid::new(["instrument", ">bid", ">ask", "state"], rows)
    }

    pub(super) fn ring_grid(&self) -> Grid {
        let rows = self.rings.iter().map(|it| {
            let [depth, peak, capacity] = [it.depth, it.peak, it.capacity].map(|size| bytes(size as f64));
            [it.ring.to_string(), it.shard.to_string(), depth, peak, capacity]
        });
        Grid::new(["ring to", ">shard", ">depth", ">peak", ">capacity"], rows)
    }

    pub(super) fn recorder_grid(&self) -> Grid {
        let rows = self.shards.iter().filter(|it| it.recording == 1).map(|it| {
            let state = if it.recorder_problem().is_some() { "failing" } else { "ok" };
            [state.into(), it.shard.to_string(), bytes(it.bytes_recorded as f64), it.inputs_dropped.to_string()]
        });
        Grid::new(["recorder", ">shard", ">written", ">dropped"], rows)
    }

    fn archive_grid(&self) -> Grid {
        let rows = self.archive.iter().map(|it| {
            let state = if it.problem().is_some() { "failing" } else { "ok" };
            [
                state.into(),
                it.rows.to_string(),
                duration(it.age as f64),
                it.gaps.to_string(),
                it.rows_missed.to_string(),
            ]
        });
        Grid::new(["archive", ">rows", ">age", ">gaps", ">missed"], rows)
    }

    pub fn text(&self) -> String {
        let problems = self.problems();
        let mut text = format!("{}: {}\n", if problems.is_empty() { "healthy" } else { "UNHEALTHY" }, self.headline());
        text.extend(problems.iter().take(PROBLEMS_SHOWN).map(|problem| format!("  {problem}\n")));
        if problems.len() > PROBLEMS_SHOWN {
            text += &format!("  and {} more\n", problems.len() - PROBLEMS_SHOWN);
        }
        let gapped = self.archive.iter().filter(|it| it.gaps > 0);
        text.extend(gapped.map(|it| format!("  {}\n", text::printable(it.last_gap.as_str()))));
        let gapped = self.kafka.iter().filter(|it| it.gaps > 0);
        text.extend(gapped.map(|it| format!("  {}: {}\n", it.subject(), text::printable(it.last_gap.as_str()))));
        let grids = [
            self.venue_grid(),
            self.feed_grid(),
            super::polls::grid(&self.polls),
            super::streams::grid(&self.streams),
            self.ring_grid(),
            self.recorder_grid(),
            self.archive_grid(),
            super::kafka::grid(&self.kafka),
            self.instrument_grid(),
        ];
        text.extend(grids.iter().filter(|grid| grid.rows.len() > 1).map(|grid| format!("\n{grid}")));
        text
    }

    pub fn json(&self) -> Json {
        let feeds = self.feeds.iter().map(|it| {
            let mut feed = own_columns(&it.member);
            (feed["instruments"], feed["safe"]) = (it.instruments.into(), it.safe.into());
            feed
        });
        let instruments = self.instruments.iter().map(|it| {
            json!({
                "venue": it.listing.venue.as_str(),
                "symbol": it.listing.symbol.as_str(),
                "feed": it.member.map(|member| member.feed.to_string()),
                "state": it.condition.name(),
                "best_bid_price": it.top()[0],
                "best_ask_price": it.top()[1],
            })
        });
        let problems = self.problems();
        json!({
            "healthy": problems.is_empty(),
            "problems": problems,
            "writer": self.writer_name(),
            "venues": Json::from_iter(self.venues.iter().map(own_columns)),
            "feeds": Json::from_iter(feeds),
            "polls": Json::from_iter(self.polls.iter().map(own_columns)),
            "streams": Json::from_iter(self.streams.iter().map(own_columns)),
            "instruments": Json::from_iter(instruments),
            "rings": Json::from_iter(self.rings.iter().map(own_columns)),
            "shards": Json::from_iter(self.shards.iter().map(own_columns)),
            "archive": self.archive.as_ref().map(own_columns),
            "kafka": Json::from_iter(self.kafka.iter().map(own_columns)),
        })
    }
}

/// The columns of a row beyond its header.
fn own_columns<T: Row>(row: &T) -> Json {
    let words = bytemuck::cast_slice(std::slice::from_ref(row));
    let columns = T::schema().columns.into_iter().filter(|column| column.offset >= size_of::<Header>());
    let entries = columns.map(|column| {
        let value = match column.value(words, 0) {
            Value::Null => Json::Null,
            Value::F64(number) => number.into(),
            Value::I64(number) => number.into(),
            Value::U64(number) => number.into(),
            Value::Bool(flag) => flag.into(),
            Value::Time(time) => text::time(time, RFC_3339).into(),
            Value::Text(text) => text.into(),
        };
        (column.name, value)
    });
    Map::from_iter(entries).into()
}
