//! The time that data waits in the kernel.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use tickwell::net::{self, Backend};

use crate::appliance::bitcoin;
use crate::support::live::Live;
use crate::support::note_skipped;
use crate::support::process::{Scratch, eventually};

const LEFT_UNREAD: Duration = Duration::from_millis(30);

#[test]
fn both_back_ends_tell_how_long_data_was_left_unread_and_still_pass_on_every_byte() {
    for backend in [Backend::Mio, Backend::IoUring] {
        if let Err(cause) = net::poller(backend, false) {
            return note_skipped(&format!("the kernel denies {backend:?}: {cause}"));
        }
        let (listener, mut poller) = (TcpListener::bind("127.0.0.1:0").unwrap(), net::poller(backend, true).unwrap());
        let mut sender = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let socket = listener.accept().unwrap().0;
        socket.set_nonblocking(true).unwrap();
        poller.add(1, &socket).unwrap();
        let mut read = || {
            let mut reads = Vec::new();
            while reads.is_empty() {
                poller
                    .poll(LEFT_UNREAD, &mut |_, bytes, waited| reads.push((bytes.unwrap().to_vec(), waited)))
                    .unwrap();
            }
            reads
        };
        // The kernel begins to stamp packets a moment after it is first asked to.
        assert!(eventually(|| {
            let sent = Instant::now();
            sender.write_all(b"quote").unwrap();
            while socket.peek(&mut [0]).is_err() {}
            std::thread::sleep(LEFT_UNREAD);
            let (bytes, waited) = read().remove(0);
            assert_eq!(bytes, b"quote");
            waited.is_some_and(|waited| (LEFT_UNREAD..=sent.elapsed()).contains(&Duration::from_nanos(waited.into())))
        }));

        let flood: Vec<u8> = (0..2_000_000_u32).map(|number| (number % 251) as u8).collect();
        let mut received = Vec::<u8>::new();
        std::thread::scope(|scope| {
            let flood = &flood;
            scope.spawn(move || sender.write_all(flood).unwrap());
            // No bytes mean that the sender has closed the socket.
            while read().into_iter().all(|(bytes, _)| (received.extend(&bytes), !bytes.is_empty()).1) {}
        });
        assert!(flood == received, "{backend:?}");
    }
}

#[test]
fn the_wait_is_reported_only_if_the_shard_asks_for_it() {
    for is_on in [false, true] {
        let (server, scratch) = (bitcoin(), Scratch::new());
        let mut live = Live::of_fills(&scratch, &server, &format!("[[shard]]\nkernel_timestamps = {is_on}"));
        live.wait_until("many quotes", |rows| rows["cdm_quotes"].len() > 50);
        live.stop();
        assert_eq!(scratch.exits(0, "latency --json --tables tables").stdout().contains(r#""stage": "kernel""#), is_on);
    }
}
