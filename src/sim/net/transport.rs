//! A byte stream, plain or TLS, that works blocking or not.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use rustls::{ServerConfig, ServerConnection};

/// Ends an HTTP connection that neither sends nor reads.
const IDLE_LIMIT: Duration = Duration::from_secs(120);

pub struct Transport {
    socket: Arc<TcpStream>,
    tls: Option<ServerConnection>,
}

impl Transport {
    pub fn new(socket: Arc<TcpStream>, tls: Option<Arc<ServerConfig>>) -> anyhow::Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(IDLE_LIMIT))?;
        socket.set_write_timeout(Some(IDLE_LIMIT))?;
        Ok(Self { socket, tls: tls.map(ServerConnection::new).transpose()? })
    }

    pub fn socket(&self) -> &TcpStream {
        &self.socket
    }

    pub fn close(&mut self) -> io::Result<()> {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
        }
        self.flush()
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut &*self.socket).read(buffer),
            None => self.socket().read(buffer),
        }
    }
}

impl Write for Transport {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // With its buffer empty, TLS always takes some bytes; and a full socket shows as `WouldBlock`.
        self.flush()?;
        match &mut self.tls {
            Some(tls) => tls.writer().write(bytes),
            None => self.socket().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            tls.write_tls(&mut &*self.socket)?;
        }
        Ok(())
    }
}
