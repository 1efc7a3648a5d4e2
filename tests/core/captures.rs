use std::io::Write;

use tickwell::capture::{CaptureError, Merge};

use crate::support::assert_contains;
use crate::support::process::Scratch;

const GOOD: &str = "#tickwell-capture 1\n1798761600000000001\tbinance-spot\t1\trecv\t{}\n";

/// The connection and payload of each line of these files, merged.
fn merged(files: &[(&str, &[u8])]) -> Result<Vec<(u32, String)>, CaptureError> {
    let scratch = Scratch::new();
    let paths: Vec<_> = files.iter().map(|(name, bytes)| scratch.write(name, bytes)).collect();
    let (mut merge, mut lines) = (Merge::open(&paths)?, Vec::new());
    while let Some(line) = merge.next_line()? {
        lines.push((line.connection, line.payload.to_owned()));
    }
    Ok(lines)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn compression_and_windows_line_ends_change_nothing() {
    let windows = format!("\u{feff}{}\r\n# a note\r\n", GOOD.replace('\n', "\r\n"));
    let zstd = zstd::encode_all(GOOD.as_bytes(), 1).unwrap();
    for file in [("a", GOOD.trim_end().as_bytes()), ("a", windows.as_bytes()), ("a.gz", &gzip(GOOD)), ("a.zst", &zstd)]
    {
        assert_eq!(merged(&[file]).unwrap(), [(1, "{}".to_owned())]);
    }
}

#[test]
fn a_bad_line_is_named_by_file_line_and_cause() {
    let cases: [(&[u8], &str); 7] = [
        (b"1 binance-spot 1 recv {}", "five tab-separated fields"),
        (b"noon\tbinance-spot\t1\trecv\t{}", "receive time"),
        (b"-5\tbinance-spot\t1\trecv\t{}", "receive time"),
        (b"1\tbinance-spot\tone\trecv\t{}", "connection"),
        (b"1\tbinance-spot\t1\treceived\t{}", "unknown kind"),
        (b"1\tbinance-spot\t1\thttp\thttps://venue.invalid", "response body"),
        (b"1\tbinance-spot\t1\trecv\t\xff", "UTF-8"),
    ];
    for (line, cause) in cases {
        let error = merged(&[("day.cap", &[GOOD.as_bytes(), line].concat())]).unwrap_err();
        assert_contains(&error.to_string(), &["day.cap:3: ", cause]);
    }
}

#[test]
fn a_file_that_is_no_whole_capture_is_refused() {
    let long = gzip(&GOOD.repeat(100));
    let cases: [(&str, &[u8], &str); 4] = [
        ("a.cap", b"", "a.cap:1: not a capture"),
        ("a.cap", b"time,price\n", "a.cap:1: not a capture"),
        ("a.cap", b"#tickwell-capture 2\n", "a.cap:1: this release reads"),
        ("a.gz", &long[..long.len() - 12], "cannot read the line"),
    ];
    for (name, bytes, cause) in cases {
        assert_contains(&merged(&[(name, bytes)]).unwrap_err().to_string(), &[cause]);
    }
}

#[test]
fn captures_are_merged_by_time_and_keep_their_connections_apart() {
    let [odd, even] = [[1, 3], [2, 4]].map(|times| {
        times
            .iter()
            .fold("#tickwell-capture 1\n".to_owned(), |text, time| format!("{text}{time}\tv\t1\trecv\t{time}\n"))
    });
    let (connections, payloads): (Vec<_>, Vec<_>) =
        merged(&[("even", even.as_bytes()), ("odd", odd.as_bytes())]).unwrap().into_iter().unzip();
    assert_eq!(payloads, ["1", "2", "3", "4"]);
    assert!(connections[0] == connections[2] && connections[0] != connections[1]);
}
