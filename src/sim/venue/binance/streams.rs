//! The WebSocket side: routes, stream names and commands.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::encode::Encoder;
use super::{Binance, decode, rest};
use crate::sim::event::{Channel, News, WHOLE_BOOK};
use crate::sim::venue::text::millis;
use crate::sim::venue::{Response, Session, Target, Turn};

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
            Channel::Depth(_) | Channel::Quotes | Channel::Fills => true,
            Channel::Aggregates | Channel::Funding | Channel::Liquidations => false,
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
    /// Those in the URL.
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
        _ if channel == "depth" || channel.starts_with("depth@") => Channel::Depth(WHOLE_BOOK),
        "markPrice" | "markPrice@1s" => Channel::Funding,
        "forceOrder" => Channel::Liquidations,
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
    fn subscribe(&self, names: &BTreeSet<String>, turn: &mut Turn) {
        for name in names {
            let carried = parse_name(name).filter(|(_, channel)| self.route.carries(channel));
            let topic = carried.and_then(|(symbol, channel)| turn.topic(&symbol, channel));
            turn.subscribe(name, topic, false);
        }
    }

    fn obey(&self, Command { method, params, .. }: &Command, turn: &mut Turn) -> Result<Value, &'static str> {
        turn.outcome.is_request = method.ends_with("SUBSCRIBE");
        let new_streams = params.iter().filter(|name| !turn.has(name)).count();
        match method.as_str() {
            "SUBSCRIBE" if turn.subscriptions.len() + new_streams > MAX_STREAMS => return Err("too many streams"),
            "SUBSCRIBE" => self.subscribe(params, turn),
            "UNSUBSCRIBE" => params.iter().for_each(|name| _ = turn.unsubscribe(name)),
            "LIST_SUBSCRIPTIONS" => return Ok(turn.subscriptions.keys().cloned().collect()),
            _ => return Err("unknown method"),
        }
        Ok(Value::Null)
    }

    /// The name of a stream that has data needs no escapes.
    fn wrap(&self, name: &str, out: &mut String, write: impl FnOnce(&mut String)) {
        if self.combined {
            out.extend([r#"{"stream":""#, name, r#"","data":"#]);
        }
        write(out);
        if self.combined {
            out.push('}');
        }
    }
}

impl Session for Streams {
    fn welcome(&mut self, turn: &mut Turn) {
        self.subscribe(&self.names, turn);
    }

    fn command(&mut self, text: &str, turn: &mut Turn) {
        let complaint = match serde_json::from_str::<Command>(text) {
            Ok(command) => match self.obey(&command, turn) {
                Ok(result) => return turn.reply(format!(r#"{{"result":{result},"id":{}}}"#, command.id)),
                Err(cause) => format!(r#"{{"code":2,"msg":"Invalid request: {cause}","id":{}}}"#, command.id),
            },
            Err(error) if error.is_data() => json!({"code": 2, "msg": format!("Invalid request: {error}")}).to_string(),
            Err(error) => json!({"code": 3, "msg": format!("Invalid JSON: {error}")}).to_string(),
        };
        turn.rebuke(complaint);
    }

    fn shutdown_notice(&self, now: i64, closes_at: i64) -> Option<String> {
        let [now, closes_at] = [now, closes_at].map(|time| if self.microseconds { time / 1000 } else { millis(time) });
        let mut notice = String::new();
        self.replay("!serverShutdown", &format!(r#"{{"e":"serverShutdown","E":{now},"T":{closes_at}}}"#), &mut notice);
        (self.venue == Binance::Spot).then_some(notice)
    }

    fn render(&self, name: &str, news: News, out: &mut String) {
        self.wrap(name, out, |out| Encoder::new(self.venue, out).in_microseconds(self.microseconds).event(news));
    }

    fn replay(&self, name: &str, frame: &str, out: &mut String) {
        match decode::open_envelope(frame) {
            Some((_, data)) => out.push_str(if self.combined { frame } else { data }),
            None => self.wrap(name, out, |out| out.push_str(frame)),
        }
    }
}
