//! tungstenite, barter-data and iceoryx2: pinned, spinning on the socket, with the small read buffer that suits
//! tungstenite best. It publishes what it decoded as it is, and computes nothing.

use std::hint::black_box;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;

use iceoryx2::port::publisher::Publisher;
use iceoryx2::port::subscriber::Subscriber;
use iceoryx2::prelude::*;
use iceoryx2::service::port_factory::publish_subscribe::PortFactory;
use rust_decimal::Decimal;
use tungstenite::protocol::{Role, WebSocket, WebSocketConfig};

use super::{Reader, Run, Script, Stack, Table};
use crate::barter::{Barter, Decoded, Frame};

pub const NAME: &str = "tungstenite, barter-data 0.13, iceoryx2 0.10";

/// The frame's number, then its numbers in barter-data's own 16-byte form.
type QuoteRow = [u128; 1 + 4];
type TradeRow = [u128; 1 + 2];
type BookRow = [u128; 1 + 40];

pub struct Peer {
    /// Its readers' queues must hold one.
    pub longest_burst: usize,
}

fn node() -> anyhow::Result<Node<ipc::Service>> {
    set_log_level(LogLevel::Error);
    Ok(NodeBuilder::new().signal_handling_mode(SignalHandlingMode::Disabled).create()?)
}

fn publish<const N: usize>(
    publisher: &Publisher<ipc::Service, [u128; N], ()>,
    number: u128,
    mut values: impl Iterator<Item = u128>,
) -> anyhow::Result<()> {
    let row = std::array::from_fn(|index| if index == 0 { number } else { values.next().unwrap_or(0) });
    publisher.loan_uninit()?.write_payload(row).send()?;
    Ok(())
}

fn bits(number: Decimal) -> u128 {
    u128::from_le_bytes(number.serialize())
}

impl Stack for Peer {
    fn serve(&self, run: Run, ready: Sender<String>) -> anyhow::Result<()> {
        let (socket, tls) = run.server.connect()?;
        let stream = Stamped { socket, counter: run.counter, reads: run.reads };
        match tls {
            Some(tls) => self.relay(rustls::StreamOwned::new(tls, stream), run.script, run.stop, ready),
            None => self.relay(stream, run.script, run.stop, ready),
        }
    }

    fn reader(&self, address: &str) -> anyhow::Result<Box<dyn Reader>> {
        let node = node()?;
        Ok(Box::new(Subscribers {
            quotes: self.service(&node, address)?.subscriber_builder().create()?,
            trades: self.service(&node, address)?.subscriber_builder().create()?,
            books: self.service(&node, address)?.subscriber_builder().create()?,
            _node: node,
        }))
    }
}

impl Peer {
    fn relay(
        &self,
        stream: impl Read + Write,
        script: &Script,
        stop: &AtomicBool,
        ready: Sender<String>,
    ) -> anyhow::Result<()> {
        let config = WebSocketConfig::default().read_buffer_size(4096);
        let mut websocket = WebSocket::from_raw_socket(stream, Role::Client, Some(config));
        let (node, address) = (node()?, format!("tickwell-bench-{}", std::process::id()));
        let quotes: Publisher<_, QuoteRow, _> = self.service(&node, &address)?.publisher_builder().create()?;
        let trades: Publisher<_, TradeRow, _> = self.service(&node, &address)?.publisher_builder().create()?;
        let books: Publisher<_, BookRow, _> = self.service(&node, &address)?.publisher_builder().create()?;
        let (mut barter, mut number) = (Barter::new(script.input)?, 0);
        ready.send(address)?;
        while !stop.load(Ordering::Relaxed) {
            let message = match websocket.read() {
                Err(tungstenite::Error::Io(cause)) if cause.kind() == ErrorKind::WouldBlock => continue,
                message => message?,
            };
            match barter.decode(Frame::unwrap(message.to_text()?))? {
                Decoded::Quote(it) => {
                    let values = [it.best_bid_price, it.best_bid_amount, it.best_ask_price, it.best_ask_amount];
                    publish(&quotes, number, values.into_iter().map(bits))?;
                }
                Decoded::Trade(it) => {
                    publish(&trades, number, [it.price, it.amount].into_iter().map(|it| it.to_bits().into()))?
                }
                Decoded::Book(book) => {
                    let levels = book.bids().levels().iter().take(10).chain(book.asks().levels().iter().take(10));
                    publish(&books, number, levels.flat_map(|level| [bits(level.price), bits(level.amount)]))?;
                }
                Decoded::Nothing => {}
            }
            number += 1;
        }
        Ok(())
    }

    fn service<const N: usize>(
        &self,
        node: &Node<ipc::Service>,
        address: &str,
    ) -> anyhow::Result<PortFactory<ipc::Service, [u128; N], ()>> {
        let builder =
            node.service_builder(&format!("{address}/{N}").as_str().try_into()?).publish_subscribe::<[u128; N]>();
        let builder = builder
            .max_publishers(1)
            .max_subscribers(1)
            .history_size(0)
            .subscriber_max_buffer_size(self.longest_burst.max(16));
        Ok(builder.enable_safe_overflow(true).open_or_create()?)
    }
}

struct Subscribers {
    quotes: Subscriber<ipc::Service, QuoteRow, ()>,
    trades: Subscriber<ipc::Service, TradeRow, ()>,
    books: Subscriber<ipc::Service, BookRow, ()>,
    _node: Node<ipc::Service>,
}

fn take<const N: usize>(subscriber: &Subscriber<ipc::Service, [u128; N], ()>) -> anyhow::Result<Option<usize>> {
    Ok(subscriber.receive()?.map(|sample| black_box(*sample)[0] as usize))
}

impl Reader for Subscribers {
    fn holds(&mut self, number: usize, table: Table) -> anyhow::Result<bool> {
        let taken = match table {
            Table::Quotes => take(&self.quotes)?,
            Table::Trades => take(&self.trades)?,
            Table::Books => take(&self.books)?,
        };
        Ok(taken == Some(number))
    }
}

struct Stamped<'a> {
    socket: TcpStream,
    counter: quanta::Clock,
    reads: &'a mut Vec<u64>,
}

impl Read for Stamped<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.read(buffer).inspect(|_| self.reads.push(self.counter.raw()))
    }
}

impl Write for Stamped<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.flush()
    }
}
