//! The blocking work: DNS, TCP and TLS handshakes, the WebSocket upgrade, and REST.

use std::error::Error;
use std::io::{self, Read, Write};
use std::net::{IpAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use tungstenite::HandshakeError;
use tungstenite::http::{Response, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, RustlsConnector};

use super::dial::{Dialer, TIMEOUT};
use super::refusal::refusal;
use super::{Connection, host_of};
use crate::feed::Failure;
use crate::venue::{Rejection, Venue};

const MAX_BODY_BYTES: u64 = 64 << 20;

/// Certificates are always verified. It goes only where it is sent: it uses no proxy and follows no redirect.
pub struct Client {
    tls: Arc<ClientConfig>,
    http: ureq::Agent,
    dialer: Dialer,
}

pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = read.map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    match RootCertStore::empty().add_parsable_certificates(certificates.iter().cloned()) {
        (1.., 0) => Ok(certificates),
        _ => Err(format!("{} does not hold valid PEM certificates", path.display())),
    }
}

impl Client {
    /// Trusts the system's certificates and `extra_roots`.
    pub fn new(extra_roots: &[CertificateDer<'static>], source: Option<IpAddr>) -> Result<Self, rustls::Error> {
        Self::with_dialer(extra_roots, Dialer { source, longest_silence: None })
    }

    /// For files that take long to come.
    pub fn for_downloads(extra_roots: &[CertificateDer<'static>], silence: Duration) -> Result<Self, rustls::Error> {
        Self::with_dialer(extra_roots, Dialer { source: None, longest_silence: Some(silence) })
    }

    fn with_dialer(extra_roots: &[CertificateDer<'static>], dialer: Dialer) -> Result<Self, rustls::Error> {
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
            .timeout_global(dialer.longest_silence.is_none().then_some(TIMEOUT))
            .timeout_resolve(Some(TIMEOUT))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .user_agent(concat!("tickwell/", env!("CARGO_PKG_VERSION")));
        let http =
            ureq::Agent::with_parts(http.build(), dialer.chain(RustlsConnector::default()), DefaultResolver::default());
        Ok(Self { dialer, tls: Arc::new(tls.with_root_certificates(store).with_no_client_auth()), http })
    }

    /// Whatever its status. The body is yet to be read.
    pub fn respond(&self, url: &str) -> Result<Response<ureq::Body>, Failure> {
        self.http.get(url).call().map_err(Failure::because)
    }

    /// A GET, whatever its status. The `timeout` covers the body too.
    pub fn request<'a>(
        &self,
        url: &str,
        headers: impl Iterator<Item = (&'a str, String)>,
        timeout: Duration,
    ) -> Result<Response<ureq::Body>, ureq::Error> {
        let request = headers.fold(self.http.get(url), |request, (name, value)| request.header(name, value));
        request.config().timeout_global(Some(timeout)).build().call()
    }

    pub fn get(&self, url: &str, venue: &dyn Venue) -> Result<String, Failure> {
        let (head, body) = self.respond(url)?.into_parts();
        let mut text = String::new();
        // The limit is on what comes out of decompression.
        let read = body.into_reader().take(MAX_BODY_BYTES).read_to_string(&mut text);
        match (venue.rejection(&text), head.status) {
            (Some(Rejection { reason, throttled }), status) => {
                Err(refusal(status, &head.headers, &reason, throttled, venue))
            }
            (None, StatusCode::OK) => match read.map_err(Failure::because)? as u64 {
                MAX_BODY_BYTES => {
                    Err(Failure::because(format!("the response is larger than {} MiB", MAX_BODY_BYTES >> 20)))
                }
                _ => Ok(text),
            },
            (None, status) => Err(refusal(status, &head.headers, &text, false, venue)),
        }
    }

    pub fn connect(&self, url: &str, venue: &dyn Venue) -> Result<Connection, Failure> {
        self.open(url).map_err(|cause| match cause.downcast_ref() {
            Some(tungstenite::Error::Http(response)) => {
                refusal(response.status(), response.headers(), "", false, venue)
            }
            _ => Failure::because(cause),
        })
    }

    fn open(&self, url: &str) -> Result<Connection, Box<dyn Error>> {
        let uri: Uri = url.parse()?;
        let (host, secure) = (host_of(&uri), uri.scheme_str() == Some("wss"));
        let mut stream =
            self.dialer.dial((host, uri.port_u16().unwrap_or(if secure { 443 } else { 80 })).to_socket_addrs()?)?;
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

fn upgrade(url: &str, stream: impl Read + Write) -> Result<(), Box<dyn Error>> {
    match tungstenite::client(url, HeadOnly(stream)) {
        Ok(_) => Ok(()),
        Err(HandshakeError::Failure(cause)) => Err(cause.into()),
        Err(HandshakeError::Interrupted(_)) => Err("the handshake timed out".into()),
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
