//! The WebSocket side: routes, stream names and commands.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::encode::Encoder;
use super::{Binance, decode, rest};
use crate::sim::catalog::Catalog;
use crate::sim::event::{Channel, Level, Payload, Topic};
use crate::sim::venue::{Response, Session, Target};

const MAX_STREAMS: usize = 1024;

/// Which streams a connection delivers. It acknowledges the others all the same.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    All,
    Public,
    Market,
}

impl Route {
    fn carries(self, channel: &Channel) -> bool {
        let is_public = match channel {
            Channel::Depth | Channel::Quotes | Channel::Fills => true,
            Channel::Aggregates => false,
            Channel::Other(name) => name.starts_with("depth") || name.starts_with("rpiDepth"),
        };
        self == Route::All || is_public == (self == Route::Public)
    }
}

struct Streams {
    venue: Binance,
    route: Route,
    /// Whether each payload comes in an envelope that names its stream.
    combined: bool,
    microseconds: bool,
    names: BTreeSet<String>,
}

pub fn open(venue: Binance, target: &Target) -> Option<Result<Box<dyn Session>, Response>> {
    let path = target.path();
    let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let (route, rest) = match (venue, &segments[..]) {
        (Binance::Usdm, ["public", rest @ ..]) => (Route::Public, rest),
        (Binance::Usdm, ["market", rest @ ..]) => (Route::Market, rest),
        (_, rest) => (venue.pick(Route::All, Route::Public), rest),
    };
    let (combined, names) = match rest {
        ["ws", names @ ..] => (false, names.join("/")),
        ["stream"] => (true, target.parameter("streams").unwrap_or_default()),
        _ => return None,
    };
    let names: BTreeSet<_> = names.split('/').filter(|name| !name.is_empty()).map(String::from).collect();
    if names.len() > MAX_STREAMS {
        return Some(Err(rest::error(400, 2, "Invalid request: too many streams")));
    }
    let microseconds = venue == Binance::Spot
        && target.parameter("timeUnit").is_some_and(|unit| unit.eq_ignore_ascii_case("microsecond"));
    Some(Ok(Box::new(Streams { venue, route, combined, microseconds, names })))
}

/// The symbol and channel of a stream name. Every speed of `@depth` is the same channel.
pub fn parse_name(name: &str) -> Option<(String, Channel)> {
    let (symbol, channel) = name.split_once('@')?;
    let channel = match channel {
        "trade" => Channel::Fills,
        "aggTrade" => Channel::Aggregates,
        "bookTicker" => Channel::Quotes,
        _ if channel == "depth" || channel.starts_with("depth@") => Channel::Depth,
        _ => Channel::Other(channel.to_owned()),
    };
    (symbol.to_lowercase() == symbol).then(|| (symbol.to_uppercase(), channel))
}

#[derive(Deserialize)]
struct Command {
    method: String,
    #[serde(default)]
    params: BTreeSet<String>,
    #[serde(default)]
    id: Value,
}

impl Streams {
    fn obey(&mut self, Command { method, params, .. }: &Command) -> Result<Value, &'static str> {
        match method.as_str() {
            "SUBSCRIBE" if self.names.union(params).count() > MAX_STREAMS => return Err("too many streams"),
            "SUBSCRIBE" => self.names.extend(params.iter().cloned()),
            "UNSUBSCRIBE" => self.names.retain(|name| !params.contains(name)),
            "LIST_SUBSCRIPTIONS" => return Ok(json!(self.names)),
            _ => return Err("unknown method"),
        }
        Ok(Value::Null)
    }
}

impl Session for Streams {
    fn command(&mut self, text: &str) -> String {
        match serde_json::from_str::<Command>(text) {
            Ok(command) => match self.obey(&command) {
                Ok(result) => format!(r#"{{"result":{result},"id":{}}}"#, command.id),
                Err(cause) => format!(r#"{{"code":2,"msg":"Invalid request: {cause}","id":{}}}"#, command.id),
            },
            Err(error) if error.is_data() => json!({"code": 2, "msg": format!("Invalid request: {error}")}).to_string(),
            Err(error) => json!({"code": 3, "msg": format!("Invalid JSON: {error}")}).to_string(),
        }
    }

    fn subscriptions(&self, catalog: &Catalog) -> Vec<(Topic, String)> {
        let subscription = |name: &String| {
            let (symbol, channel) = parse_name(name).filter(|(_, channel)| self.route.carries(channel))?;
            let topic = Topic { market: catalog.find(&self.venue, &symbol)?, channel };
            Some((topic, json!(name).to_string()))
        };
        self.names.iter().filter_map(subscription).collect()
    }

    fn render(&self, quoted_name: &str, payload: Payload, out: &mut String) {
        if let Payload::Recorded(frame) = payload
            && let Some((_, data)) = decode::open_envelope(frame)
        {
            return out.push_str(if self.combined { frame } else { data });
        }
        if self.combined {
            out.extend([r#"{"stream":"#, quoted_name, r#","data":"#]);
        }
        match payload {
            Payload::Recorded(frame) => out.push_str(frame),
            Payload::Event { symbol, sent, event } => {
                Encoder::new(self.venue, out).in_microseconds(self.microseconds).event(symbol, sent, event);
            }
        }
        if self.combined {
            out.push('}');
        }
    }

    fn insert_bid(&self, bid: Level, delta: &mut String) {
        const BIDS: &str = r#""b":["#;
        let Some(start) = delta.find(BIDS).map(|key| key + BIDS.len()) else { return };
        let rest = delta.split_off(start);
        Encoder::new(self.venue, delta).level(bid);
        delta.extend([if rest.starts_with(']') { "" } else { "," }, &rest]);
    }
}
