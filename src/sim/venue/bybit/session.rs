//! The WebSocket side: topics, requests and their acknowledgements.

use serde::Deserialize;
use serde_json::json;

use super::{Bybit, SPOT_TOPICS_PER_REQUEST, encode};
use crate::sim::event::{Channel, News};
use crate::sim::venue::{Dialect, Session, Turn};

const MAX_TOPIC_CHARACTERS: usize = 21_000;

#[derive(Default, Deserialize)]
struct Request {
    #[serde(default)]
    req_id: String,
    op: String,
    #[serde(default)]
    args: Vec<String>,
}

fn parse_topic(venue: Bybit, topic: &str) -> Option<(&str, Channel)> {
    let (name, symbol) = topic.rsplit_once('.')?;
    let channel = match (name, name.strip_prefix("orderbook.").and_then(|levels| levels.parse().ok())) {
        (_, Some(1)) => Channel::Quotes,
        (_, Some(levels)) if venue.habits().has_depth(levels) => Channel::Depth(levels),
        ("publicTrade", _) => Channel::Fills,
        ("tickers", _) => Channel::Funding,
        ("allLiquidation", _) if venue == Bybit::Linear => Channel::Liquidations,
        _ if name.starts_with("kline.") => Channel::Other(name.to_owned()),
        _ => return None,
    };
    Some((symbol, channel))
}

pub fn classify(venue: Bybit, frame: &str) -> Option<(String, Channel)> {
    #[derive(Deserialize)]
    struct Push {
        topic: String,
    }
    let Push { topic } = serde_json::from_str(frame).ok()?;
    parse_topic(venue, &topic).map(|(symbol, channel)| (symbol.to_owned(), channel))
}

struct Failure {
    message: String,
    is_mistake: bool,
}

fn mistake(message: impl Into<String>) -> Failure {
    Failure { message: message.into(), is_mistake: true }
}

/// One bad topic fails the whole request.
fn subscribe(venue: Bybit, names: &[String], turn: &mut Turn) -> Result<(), Failure> {
    if turn.subscriptions.keys().chain(names).map(String::len).sum::<usize>() > MAX_TOPIC_CHARACTERS {
        return Err(mistake(format!("error:args length over {MAX_TOPIC_CHARACTERS}")));
    }
    let find = |name: &String| {
        if turn.has(name) {
            return Err(mistake(format!("error:already subscribed,topic:{name}")));
        }
        let not_found = |is_mistake| Failure { message: format!("error:handler not found,topic:{name}"), is_mistake };
        let (symbol, channel) = parse_topic(venue, name).ok_or_else(|| not_found(true))?;
        turn.topic(symbol, channel).ok_or_else(|| not_found(false))
    };
    let topics = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    for (name, topic) in names.iter().zip(topics) {
        let greets = topic.channel != Channel::Fills;
        turn.subscribe(name, [topic], greets);
    }
    Ok(())
}

impl Session for Bybit {
    fn command(&mut self, text: &str, turn: &mut Turn) {
        let Request { req_id, op, args } = serde_json::from_str(text).unwrap_or_default();
        turn.outcome.is_request = op == "subscribe" || op == "unsubscribe";
        let result = match op.as_str() {
            "ping" => Ok("pong"),
            _ if !turn.outcome.is_request || args.is_empty() => Err(mistake("error:invalid request")),
            _ if *self == Bybit::Spot && args.len() > SPOT_TOPICS_PER_REQUEST => Err(mistake("args size >10")),
            "subscribe" => subscribe(*self, &args, turn).map(|()| self.pick("subscribe", "")),
            _ => {
                for name in &args {
                    turn.unsubscribe(name);
                }
                Ok(self.pick("unsubscribe", ""))
            }
        };
        let message = result.as_ref().map_or_else(|failure| json!(failure.message), |message| json!(message));
        let request = if *self == Bybit::Spot && req_id.is_empty() {
            String::new()
        } else {
            format!(r#""req_id":{},"#, json!(req_id))
        };
        let (success, id, op) = (result.is_ok(), turn.connection, json!(op));
        let reply = format!(r#"{{"success":{success},"ret_msg":{message},"conn_id":"sim-{id}",{request}"op":{op}}}"#);
        if result.is_err_and(|failure| failure.is_mistake) { turn.rebuke(reply) } else { turn.reply(reply) }
    }

    fn render(&self, topic: &str, news: News, out: &mut String) {
        encode::push(*self, topic, news, out);
    }
}
