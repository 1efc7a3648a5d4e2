use std::thread;
use std::time::Duration;

use tempfile::tempdir;
use tickwell_tables::Poll::{Restarted, Row};
use tickwell_tables::{Reader, Start, Wait, Waited};

use crate::support::*;

const WAYS: [Wait; 3] = [Wait::Spin, Wait::Backoff, Wait::Block];

/// Waits through the stalls of a busy machine, in which a test's writer looks hung.
fn outcome(reader: &mut Reader, how: Wait, timeout: Duration) -> Waited {
    std::iter::repeat_with(|| reader.wait(how, timeout).unwrap()).find(|&waited| waited != Waited::WriterHung).unwrap()
}

#[test]
fn every_way_of_waiting_ends_with_a_row_and_takes_none() {
    for how in WAYS {
        let dir = tempdir().unwrap();
        let mut server = Server::start(dir.path(), 2, 4);
        let mut reader = reader(dir.path(), Start::Newest);
        thread::scope(|scope| {
            let waiter = scope.spawn(|| outcome(&mut reader, how, PATIENCE));
            server.publish(1, [1]);
            assert_eq!(waiter.join().unwrap(), Waited::Ready);
        });
        assert_eq!(drain(&mut reader), [Row(1)]);
    }
}

#[test]
fn the_rows_of_other_instruments_do_not_keep_a_wait_from_timing_out() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 1 << 16);
    let mut reader = reader(dir.path(), Start::Newest);
    reader.only(&[INSTRUMENT + 1]);
    for how in WAYS {
        wait_until(|| {
            server.publish(0, [1]);
            let waited = reader.wait(how, Duration::from_millis(2)).unwrap();
            assert_ne!(waited, Waited::Ready);
            waited == Waited::TimedOut
        });
    }
}

#[test]
fn a_hung_a_dead_and_a_new_writer_are_told_apart_after_the_last_row() {
    let dir = tempdir().unwrap();
    let mut server = Server::start(dir.path(), 1, 4);
    let mut reader = reader(dir.path(), Start::Newest);
    assert_eq!(reader.wait(Wait::Block, Duration::MAX).unwrap(), Waited::WriterHung);
    server.publish(0, [1]);
    drop(server);
    assert_eq!(reader.wait(Wait::Block, Duration::MAX).unwrap(), Waited::Ready);
    assert_eq!(drain(&mut reader), [Row(1)]);
    for how in WAYS {
        assert_eq!(reader.wait(how, Duration::MAX).unwrap(), Waited::WriterDead);
    }
    let _server = Server::start(dir.path(), 1, 4);
    assert_eq!(reader.wait(Wait::Block, Duration::MAX).unwrap(), Waited::Ready);
    assert_eq!(drain(&mut reader), [Restarted]);
}
