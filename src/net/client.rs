//! The blocking work: DNS, TCP and TLS handshakes, the WebSocket upgrade, and REST.

use std::error::Error;
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use tungstenite::HandshakeError;
use tungstenite::http::{HeaderMap, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::Connection;
use crate::feed::Failure;
use crate::market::SECOND;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BODY_BYTES: u64 = 64 << 20;

/// What to assume when a venue throttles us and does not say for how long: Binance's shortest ban.
const DEFAULT_RETRY_SECONDS: u32 = 120;

/// Certificates are always verified. It goes only where it is sent: it uses no proxy and follows no redirect.
pub struct Client {
    tls: Arc<ClientConfig>,
    http: ureq::Agent,
}

pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = read.map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    match RootCertStore::empty().add_parsable_certificates(certificates.iter().cloned()) {
        (1.., 0) => Ok(certificates),
        _ => Err(format!("{} does not hold valid PEM certificates", path.display())),
    }
}

/// The host of a URL, without the brackets of an IPv6 address.
pub fn host_of(uri: &Uri) -> &str {
    uri.host().unwrap_or("").trim_matches(['[', ']'])
}

impl Client {
    /// Trusts the system's certificates and `extra_roots`.
    pub fn new(extra_roots: &[CertificateDer<'static>]) -> Result<Self, rustls::Error> {
        static SYSTEM_ROOTS: std::sync::OnceLock<Vec<CertificateDer>> = std::sync::OnceLock::new();
        let roots =
            SYSTEM_ROOTS.get_or_init(|| rustls_native_certs::load_native_certs().certs).iter().chain(extra_roots);
        #[expect(deprecated, reason = "public market data needs no post-quantum secrecy, and `ring` builds quickly")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.clone().cloned());
        let tls = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let http_tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider)
            .root_certs(RootCerts::from(roots.map(|root| Certificate::from_der(root).to_owned())));
        let http = ureq::Agent::config_builder()
            .tls_config(http_tls.build())
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .user_agent(concat!("tickwell/", env!("CARGO_PKG_VERSION")));
        Ok(Self { tls: Arc::new(tls.with_root_certificates(store).with_no_client_auth()), http: http.build().into() })
    }

    pub fn get(&self, url: &str) -> Result<String, Failure> {
        let (head, body) = self.http.get(url).call().map_err(failure)?.into_parts();
        let mut text = String::new();
        // The limit is on what comes out of decompression.
        let read = body.into_reader().take(MAX_BODY_BYTES).read_to_string(&mut text);
        if head.status != StatusCode::OK {
            return Err(refusal(head.status, &head.headers, &text));
        }
        match read.map_err(failure)? as u64 {
            MAX_BODY_BYTES => Err(failure(format!("the response is larger than {} MiB", MAX_BODY_BYTES >> 20))),
            _ => Ok(text),
        }
    }

    pub fn connect(&self, url: &str) -> Result<Connection, Failure> {
        self.open(url).map_err(|cause| match cause.downcast_ref() {
            Some(tungstenite::Error::Http(response)) => refusal(response.status(), response.headers(), ""),
            _ => failure(cause),
        })
    }

    fn open(&self, url: &str) -> Result<Connection, Box<dyn Error>> {
        let uri: Uri = url.parse()?;
        let (host, secure) = (host_of(&uri), uri.scheme_str() == Some("wss"));
        let socket = dial(host, uri.port_u16().unwrap_or(if secure { 443 } else { 80 }))?;
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(TIMEOUT))?;
        let mut stream = Deadline { socket, deadline: Instant::now() + TIMEOUT };
        let mut tls = None;
        if secure {
            let session = ClientConnection::new(self.tls.clone(), ServerName::try_from(host.to_owned())?)?;
            upgrade(url, rustls::Stream::new(&mut **tls.insert(Box::new(session)), &mut stream))?;
        } else {
            upgrade(url, &mut stream)?;
        }
        stream.socket.set_nonblocking(true)?;
        Ok(Connection::new(stream.socket, tls))
    }
}

fn dial(host: &str, port: u16) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other("the host has no address"));
    for address in (host, port).to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&address, TIMEOUT / 2));
    }
    result
}

fn upgrade(url: &str, stream: impl Read + Write) -> Result<(), Box<dyn Error>> {
    match tungstenite::client(url, HeadOnly(stream)) {
        Ok(_) => Ok(()),
        Err(HandshakeError::Failure(cause)) => Err(cause.into()),
        Err(HandshakeError::Interrupted(_)) => Err("the handshake timed out".into()),
    }
}

fn failure(cause: impl ToString) -> Failure {
    Failure { reason: cause.to_string(), retry_after: None }
}

fn refusal(status: StatusCode, headers: &HeaderMap, body: &str) -> Failure {
    let asked = headers.get("retry-after").and_then(|value| value.to_str().ok()?.trim().parse::<u32>().ok());
    let throttled = matches!(status.as_u16(), 418 | 429);
    let seconds = asked.or(throttled.then_some(DEFAULT_RETRY_SECONDS));
    let wait = seconds.map_or(String::new(), |seconds| format!(", waiting {seconds} s"));
    Failure {
        reason: format!("HTTP {status}{wait} {body:.80}"),
        retry_after: seconds.map(|seconds| i64::from(seconds) * SECOND),
    }
}

/// Bounds the whole handshake, however slowly its bytes drip in.
struct Deadline {
    socket: TcpStream,
    deadline: Instant,
}

impl Read for Deadline {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        self.socket.set_read_timeout(Some(left))?;
        self.socket.read(buffer)
    }
}

impl Write for Deadline {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.flush()
    }
}

/// Reads no further than the end of the HTTP response, so that the first frames are left for the feed thread.
struct HeadOnly<S>(S);

impl<S: Read> Read for HeadOnly<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut len = 0;
        while len < buffer.len() && !buffer[..len].ends_with(b"\r\n\r\n") && self.0.read(&mut buffer[len..=len])? == 1 {
            len += 1;
        }
        Ok(len)
    }
}

impl<S: Write> Write for HeadOnly<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
