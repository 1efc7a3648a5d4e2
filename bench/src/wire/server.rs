//! The venue's end of the socket, and a bare client's.

use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use anyhow::anyhow;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, Stream};

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    /// Present with TLS, as is the configuration.
    pub certificate: Option<CertificateDer<'static>>,
    config: Option<Arc<ServerConfig>>,
}

pub struct Accepted {
    pub socket: TcpStream,
    tls: Option<ServerConnection>,
}

#[expect(deprecated, reason = "it is the product's provider")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

impl Server {
    pub fn new(has_tls: bool) -> anyhow::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let mut server = Self { address: listener.local_addr()?, listener, certificate: None, config: None };
        if has_tls {
            let issued = rcgen::generate_simple_self_signed([server.address.ip().to_string()])?;
            let key = PrivatePkcs8KeyDer::from(issued.signing_key.serialize_der());
            let config = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
            let config = config.with_no_client_auth().with_single_cert(vec![issued.cert.der().clone()], key.into())?;
            (server.certificate, server.config) = (Some(issued.cert.into()), Some(Arc::new(config)));
        }
        Ok(server)
    }

    pub fn url(&self) -> String {
        format!("{}://{}/", if self.config.is_some() { "wss" } else { "ws" }, self.address)
    }

    pub fn accept(&self) -> anyhow::Result<Accepted> {
        let (mut socket, mut tls) =
            (self.listener.accept()?.0, self.config.clone().map(ServerConnection::new).transpose()?);
        socket.set_nodelay(true)?;
        let is_upgraded = match &mut tls {
            Some(tls) => tungstenite::accept(Stream::new(tls, &mut socket)).is_ok(),
            None => tungstenite::accept(&socket).is_ok(),
        };
        is_upgraded.then_some(Accepted { socket, tls }).ok_or(anyhow!("the server's handshake failed"))
    }

    /// A socket that does not block, with its handshakes done.
    pub fn connect(&self) -> anyhow::Result<(TcpStream, Option<ClientConnection>)> {
        let (mut socket, mut tls) = (TcpStream::connect(self.address)?, None);
        let is_upgraded = match &self.certificate {
            Some(certificate) => {
                let mut roots = RootCertStore::empty();
                roots.add(certificate.clone())?;
                let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
                let config = Arc::new(config.with_root_certificates(roots).with_no_client_auth());
                let tls = tls.insert(ClientConnection::new(config, self.address.ip().into())?);
                tungstenite::client(self.url(), Stream::new(tls, &mut socket)).is_ok()
            }
            None => tungstenite::client(self.url(), &socket).is_ok(),
        };
        socket.set_nonblocking(true)?;
        is_upgraded.then_some((socket, tls)).ok_or(anyhow!("the client's handshake failed"))
    }
}

impl Accepted {
    /// Appends `frame` as it goes on the wire. With TLS each frame has its own records, as venues send them.
    pub fn encode(&mut self, frame: &[u8], wire: &mut Vec<u8>) -> std::io::Result<()> {
        let Some(tls) = &mut self.tls else { return wire.write_all(frame) };
        tls.set_buffer_limit(None);
        tls.writer().write_all(frame)?;
        while tls.wants_write() {
            tls.write_tls(wire)?;
        }
        Ok(())
    }
}
