//! The WebSocket side: channels, requests and their acknowledgements.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{BOOK_LEVELS, encode, instrument_type};
use crate::sim::event::{Channel, News, Topic};
use crate::sim::venue::{Session, Turn};

const MAX_REQUEST_BYTES: usize = 64 << 10;
const MAX_ID_LENGTH: usize = 32;

/// Its JSON is the subscription's name.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Arg {
    channel: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    inst_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inst_type: Option<String>,
}

#[derive(Deserialize)]
struct Request {
    id: Option<String>,
    op: String,
    args: Vec<Arg>,
}

fn channel(name: &str) -> Channel {
    match name {
        "books" => Channel::Depth(BOOK_LEVELS),
        "bbo-tbt" => Channel::Quotes,
        "trades" => Channel::Aggregates,
        "trades-all" => Channel::Fills,
        _ => Channel::Other(name.to_owned()),
    }
}

pub fn classify(frame: &str) -> Option<(String, Channel)> {
    #[derive(Deserialize)]
    struct Push {
        arg: Arg,
        data: Option<IgnoredAny>,
    }
    let Push { arg, data } = serde_json::from_str(frame).ok()?;
    // An index is not an instrument.
    data.filter(|_| arg.channel != "index-tickers").and(Some((arg.inst_id?, channel(&arg.channel))))
}

pub fn open(is_business: bool) -> Box<dyn Session> {
    Box::new(Conversation { is_business, id: String::new() })
}

struct Conversation {
    is_business: bool,
    id: String,
}

enum Rejection {
    UnknownInstrument,
    Mistake(u32, &'static str),
}

impl Conversation {
    fn topics(&self, arg: &Arg, turn: &Turn) -> Result<Vec<Topic>, Rejection> {
        match (arg.channel == "trades-all", self.is_business) {
            (true, false) => {
                return Err(Rejection::Mistake(64001, "This channel has been migrated to the '/business' URL."));
            }
            (false, true) => return Err(Rejection::Mistake(60018, "Wrong URL or channel.")),
            _ => {}
        }
        let bad_args = || Rejection::Mistake(60013, "Invalid args");
        if arg.channel == "liquidation-orders" {
            let wanted = arg.inst_type.as_deref().ok_or_else(bad_args)?;
            let listings = turn.catalog.listed_on(turn.dialect).into_iter();
            let of_type = listings.filter(|listing| instrument_type(listing.terms.kind) == wanted);
            return Ok(of_type.filter_map(|listing| turn.topic(&listing.symbol, Channel::Liquidations)).collect());
        }
        let symbol = arg.inst_id.as_deref().ok_or_else(bad_args)?;
        let is_recorded = !turn.catalog.recordings.is_empty();
        let topic = match (arg.channel.as_str(), channel(&arg.channel)) {
            ("books50-l2-tbt" | "books-l2-tbt", _) => return Err(Rejection::Mistake(60011, "Please log in")),
            ("index-tickers", _) => turn.topic(&format!("{symbol}-SWAP"), Channel::Funding),
            ("mark-price" | "funding-rate", _) if !is_recorded => turn.topic(symbol, Channel::Funding),
            (_, Channel::Other(_)) if !is_recorded => return Err(Rejection::Mistake(60018, "Wrong URL or channel.")),
            (_, channel) => turn.topic(symbol, channel),
        };
        topic.map(|topic| vec![topic]).ok_or(Rejection::UnknownInstrument)
    }

    fn error(&self, head: &str, code: u32, message: &str) -> String {
        format!(r#"{{{head}"event":"error","code":"{code}","msg":{},"connId":"{}"}}"#, json!(message), self.id)
    }

    fn obey(&self, op: &str, arg: &Arg, head: &str, turn: &mut Turn) {
        let name = serde_json::to_string(arg).expect("strings always serialise");
        if op == "unsubscribe" {
            turn.unsubscribe(&name);
        } else {
            match self.topics(arg, turn) {
                Ok(topics) => turn.subscribe(&name, topics, arg.channel != "trades-all"),
                Err(Rejection::Mistake(code, message)) => return turn.rebuke(self.error(head, code, message)),
                Err(Rejection::UnknownInstrument) => {
                    let symbol = arg.inst_id.as_deref().unwrap_or_default();
                    let message = format!("Wrong URL or channel:{},instId:{symbol} doesn't exist.", arg.channel);
                    return turn.reply(self.error(head, 60018, &message));
                }
            }
        }
        turn.reply(format!(r#"{{{head}"event":"{op}","arg":{name},"connId":"{}"}}"#, self.id));
    }
}

impl Session for Conversation {
    fn welcome(&mut self, turn: &mut Turn) {
        self.id = format!("{:08x}", 0xa000_0000 + turn.connection);
    }

    fn command(&mut self, text: &str, turn: &mut Turn) {
        if text == "ping" {
            return turn.reply("pong".to_owned());
        }
        let is_id =
            |id: &String| (1..=MAX_ID_LENGTH).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_alphanumeric());
        let request = serde_json::from_str::<Request>(text).ok().filter(|request| {
            let is_known = matches!(request.op.as_str(), "subscribe" | "unsubscribe");
            is_known && !request.args.is_empty() && request.id.iter().all(is_id) && text.len() <= MAX_REQUEST_BYTES
        });
        let Some(Request { id, op, args }) = request else {
            let excerpt = &text[..text.floor_char_boundary(200)];
            return turn.rebuke(self.error("", 60012, &format!("Illegal request: {excerpt}")));
        };
        turn.outcome.is_request = true;
        let head = id.map_or(String::new(), |id| format!(r#""id":"{id}","#));
        args.iter().for_each(|arg| self.obey(&op, arg, &head, turn));
    }

    fn shutdown_notice(&self, _now: i64, _closes_at: i64) -> Option<String> {
        let message = "The connection will soon be closed for a service upgrade. Please reconnect.";
        Some(format!(r#"{{"event":"notice","code":"64008","msg":"{message}","connId":"{}"}}"#, self.id))
    }

    fn render(&self, arg: &str, news: News, out: &mut String) {
        encode::push(arg, news, out);
    }
}
