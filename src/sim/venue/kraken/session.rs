//! The WebSocket side: requests, and an acknowledgement for each symbol in them.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{HABITS, INSTRUMENT, Kraken, encode};
use crate::sim::event::{Channel, News};
use crate::sim::venue::text::timestamp;
use crate::sim::venue::{Session, Turn};

const DEFAULT_DEPTH: usize = 10;

#[derive(Default, Deserialize)]
struct Request {
    method: String,
    #[serde(default)]
    params: Params,
    req_id: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Params {
    channel: String,
    symbol: Vec<String>,
    depth: Option<usize>,
    snapshot: Option<bool>,
    event_trigger: Option<String>,
}

impl Params {
    fn channel(&self) -> Result<Channel, &'static str> {
        let depth = self.depth.unwrap_or(DEFAULT_DEPTH);
        match (self.channel.as_str(), self.event_trigger.as_deref()) {
            _ if self.symbol.is_empty() => Err("Symbol(s) must be given"),
            ("book", _) if HABITS.has_depth(depth) => Ok(Channel::Depth(depth)),
            ("book", _) => Err("Subscription depth not supported"),
            ("trade", _) => Ok(Channel::Fills),
            ("ticker", Some("bbo")) => Ok(Channel::Quotes),
            ("ticker", None | Some("trades")) => Ok(Channel::Other(self.channel.clone())),
            _ => Err("Subscription name invalid"),
        }
    }
}

impl Request {
    /// `fields` go between the method and the times.
    fn answer(&self, method: &str, fields: &str, now: i64) -> String {
        let id = self.req_id.map_or(String::new(), |id| format!(r#","req_id":{id}"#));
        let (method, time) = (json!(method), timestamp(now));
        format!(r#"{{"method":{method},{fields}"time_in":"{time:.6}","time_out":"{time:.6}"{id}}}"#)
    }

    fn success(&self, mut result: Value, now: i64) -> String {
        result["channel"] = self.params.channel.as_str().into();
        if self.method == "subscribe" {
            result["snapshot"] = self.wants_snapshot().into();
        }
        self.answer(&self.method, &format!(r#""result":{result},"success":true,"#), now)
    }

    fn failure(&self, error: &str, now: i64) -> String {
        self.answer(&self.method, &format!(r#""error":{},"success":false,"#, json!(error)), now)
    }

    fn wants_snapshot(&self) -> bool {
        self.params.snapshot.unwrap_or(true)
    }

    fn obey_for_instruments(&self, turn: &mut Turn) {
        turn.reply(self.success(json!({}), turn.now));
        if self.method == "unsubscribe" {
            turn.unsubscribe(INSTRUMENT);
            return;
        }
        turn.subscribe(INSTRUMENT, [], false);
        if self.wants_snapshot() {
            turn.reply(turn.catalog.describe(turn.dialect, INSTRUMENT, turn.now));
        }
    }

    fn obey(&self, symbol: &str, channel: Channel, turn: &mut Turn) {
        // A connection has at most one depth of a book.
        let stem = format!("{} {symbol} ", self.params.channel);
        let (name, is_taken) = (format!("{stem}{channel:?}"), turn.names_under(&stem).next().is_some());
        let mut result = json!({"symbol": symbol});
        if let Channel::Depth(levels) = channel {
            let recorded = turn.catalog.recordings.get(turn.dialect.venue()).and_then(|recording| recording.depth);
            result["depth"] = recorded.unwrap_or(levels).into();
        } else if self.params.channel == "ticker" {
            result["event_trigger"] = self.params.event_trigger.as_deref().unwrap_or("trades").into();
        }
        let error = match (self.method.as_str(), turn.topic(symbol, channel)) {
            ("unsubscribe", _) => (!turn.unsubscribe(&name)).then(|| "Subscription Not Found".to_owned()),
            _ if is_taken => Some("Already subscribed".to_owned()),
            (_, None) => Some(format!("Currency pair not supported {symbol}")),
            (_, topic) => {
                turn.subscribe(&name, topic, self.wants_snapshot());
                None
            }
        };
        match error {
            Some(error) if is_taken => turn.rebuke(self.failure(&error, turn.now)),
            Some(error) => turn.reply(self.failure(&error, turn.now)),
            None => turn.reply(self.success(result, turn.now)),
        }
    }
}

impl Session for Kraken {
    fn welcome(&mut self, turn: &mut Turn) {
        // As on the venue, it overflows a signed integer.
        let id = 12_000_000_000_000_000_000 + turn.connection;
        let status = format!(r#"{{"version":"2.0.10","system":"online","api_version":"v2","connection_id":{id}}}"#);
        turn.reply(format!(r#"{{"channel":"status","type":"update","data":[{status}]}}"#));
    }

    fn command(&mut self, text: &str, turn: &mut Turn) {
        let request: Request = serde_json::from_str(text).unwrap_or_default();
        turn.outcome.is_request = request.method == "subscribe" || request.method == "unsubscribe";
        match request.params.channel() {
            _ if request.method == "ping" => turn.reply(request.answer("pong", "", turn.now)),
            _ if !turn.outcome.is_request => turn.rebuke(request.failure("Malformed request", turn.now)),
            _ if request.params.channel == INSTRUMENT => request.obey_for_instruments(turn),
            Ok(channel) => request.params.symbol.iter().for_each(|symbol| request.obey(symbol, channel.clone(), turn)),
            Err(error) => turn.rebuke(request.failure(error, turn.now)),
        }
    }

    fn beat(&mut self, was_quiet: bool, turn: &mut Turn) {
        if was_quiet && !turn.subscriptions.is_empty() {
            turn.reply(r#"{"channel":"heartbeat"}"#.to_owned());
        }
    }

    fn render(&self, _name: &str, news: News, out: &mut String) {
        encode::push(news, out);
    }
}
