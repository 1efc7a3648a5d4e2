//! Servers and plain clients for the tests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;
use tickwell::sim::{Options, Server, Source, Synthetic, Truth, write_capture};
use tungstenite::{Message, WebSocket};

/// Only a failing test waits this long.
pub const GIVE_UP: Duration = Duration::from_secs(60);

pub fn market(venue: &str, symbol: &str, seconds: u64) -> Synthetic {
    Synthetic { seed: 7, markets: vec![(venue.into(), symbol.into())], duration: Some(Duration::from_secs(seconds)) }
}

pub fn flat_out(source: Source) -> Options {
    Options { speed: f64::INFINITY, ..Options::new(source) }
}

pub fn serve(market: Synthetic) -> Server {
    Server::start(flat_out(Source::Synthetic(market))).unwrap()
}

pub fn record(market: &Synthetic) -> (String, Truth) {
    let mut capture = Vec::new();
    let truth = write_capture(market, &mut capture).unwrap().remove(0);
    (String::from_utf8(capture).unwrap(), truth)
}

pub fn save(capture: &str) -> (NamedTempFile, Options) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, capture).unwrap();
    let options = flat_out(Source::Capture(file.path().into()));
    (file, options)
}

pub fn payloads<'a>(capture: &'a str, kind: &str) -> Vec<&'a str> {
    let lines = capture.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
    lines.filter(|fields| fields[3] == kind).map(|fields| fields[fields.len() - 1]).collect()
}

pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < GIVE_UP, "the condition never came true");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn dial(server: &Server) -> TcpStream {
    let socket = TcpStream::connect(server.ws_url().split_once("://").unwrap().1).unwrap();
    socket.set_read_timeout(Some(GIVE_UP)).unwrap();
    socket
}

pub fn connect(server: &Server, target: &str) -> WebSocket<TcpStream> {
    tungstenite::client(server.ws_url() + target, dial(server)).unwrap().0
}

pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

pub fn next_json(socket: &mut WebSocket<impl Read + Write>) -> Value {
    parse(socket.read().unwrap().to_text().unwrap())
}

/// Everything up to the end of the source. A pong marks it, as it queues behind all that was published.
pub fn read_all(server: &Server, socket: &mut WebSocket<TcpStream>) -> Vec<Message> {
    let mut pinger = socket.get_ref().try_clone().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until(|| server.finished());
            let masked_empty_ping = [0x89, 0x80, 0, 0, 0, 0];
            pinger.write_all(&masked_empty_ping).unwrap();
        });
        let messages = std::iter::repeat_with(|| socket.read().unwrap()).take_while(|message| !message.is_pong());
        messages.filter(|message| !message.is_ping()).collect()
    })
}

/// The head and the body of the response.
pub fn request(stream: &mut (impl Read + Write), target: &str, headers: &str) -> (String, Value) {
    stream.write_all(format!("GET {target} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n").as_bytes()).unwrap();
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    (head, serde_json::from_slice(&body).unwrap_or_default())
}

pub fn get(server: &Server, target: &str) -> (u16, Value) {
    let (head, body) = request(&mut dial(server), target, "");
    (head[9..12].parse().unwrap(), body)
}

pub fn number(text: &Value) -> f64 {
    text.as_str().unwrap().parse().unwrap()
}

pub fn id(message: &Value, key: &str) -> u64 {
    message[key].as_u64().unwrap()
}
