//! As much HTTP/1.1 as requests without a body need.

use std::io::{self, Read, Write};

use anyhow::ensure;
use tungstenite::http::StatusCode;

use crate::sim::venue::{Response, Target};

/// Room for a URL that names a thousand streams.
const MAX_HEAD_BYTES: usize = 128 << 10;

pub struct Request {
    pub is_get: bool,
    pub target: Target,
    pub keep_alive: bool,
    /// Present if the client asks for an upgrade.
    pub websocket_key: Option<String>,
}

/// The next request, or `None` if the client has left. `unread` holds the bytes that came after it.
pub fn read_request(stream: &mut impl Read, unread: &mut Vec<u8>) -> anyhow::Result<Option<Request>> {
    loop {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Request::new(&mut headers);
        if let httparse::Status::Complete(length) = head.parse(unread)? {
            let request = interpret(&head);
            unread.drain(..length);
            return Ok(Some(request));
        }
        ensure!(unread.len() < MAX_HEAD_BYTES, "the request is longer than {MAX_HEAD_BYTES} bytes");
        let mut chunk = [0; 8192];
        match stream.read(&mut chunk) {
            Ok(0) => return Ok(None),
            Ok(length) => unread.extend_from_slice(&chunk[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn interpret(head: &httparse::Request) -> Request {
    let header = |name: &str| {
        let header = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
        str::from_utf8(header.value).ok()
    };
    let says = |name, word| header(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
    let is_get = head.method == Some("GET");
    Request {
        is_get,
        target: Target(head.path.unwrap_or("/").to_owned()),
        // Other methods may bring a body, which would be taken for the next request.
        keep_alive: is_get && head.version == Some(1) && !says("connection", "close"),
        websocket_key: header("sec-websocket-key").filter(|_| is_get && says("upgrade", "websocket")).map(Into::into),
    }
}

pub fn write_response(response: &Response, keep_alive: bool, stream: &mut impl Write) -> io::Result<()> {
    let Response { status, body, retry_after } = response;
    let reason = StatusCode::from_u16(*status).ok().and_then(|status| status.canonical_reason()).unwrap_or("");
    let connection = if keep_alive { "keep-alive" } else { "close" };
    let retry = retry_after.map_or(String::new(), |seconds| format!("Retry-After: {seconds}\r\n"));
    let text = format!(
        "HTTP/1.1 {status} {reason}\r\nContent-Type: application/json;charset=UTF-8\r\nContent-Length: {}\r\n\
         Connection: {connection}\r\n{retry}\r\n{body}",
        body.len()
    );
    stream.write_all(text.as_bytes())?;
    stream.flush()
}

pub fn upgrade_response(websocket_key: &str) -> String {
    format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Accept: {}\r\n\r\n",
        tungstenite::handshake::derive_accept_key(websocket_key.as_bytes())
    )
}
