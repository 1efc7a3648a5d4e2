//! Each limit of `docs/limits.md`, through the binary, under caps on its memory and its processor time.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::FileExt;

use tickwell::capture::Kind;
use tickwell_tables::Row;
use tickwell_tables::rows::Header;
use tickwell_tables::write::Folder;

use crate::support::assert_contains;
use crate::support::binance::{BUY, START, Script, USDM, ladder};
use crate::support::inputs::{Input, text};
use crate::support::process::{Process, Scratch, eventually};
use crate::venue::answering;

pub const PAGE: &str = include_str!("../../docs/limits.md");
pub const MIB: usize = 1 << 20;

/// A process that passes either cap dies of a signal, and so has no status.
fn start_capped(scratch: &Scratch, args: &str) -> Process {
    let _ = std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_tickwell"), scratch.path("tickwell"));
    scratch.start_program("prlimit", &format!("--data={} --cpu=20 ./tickwell {args}", 1024 * MIB))
}

#[track_caller]
pub fn capped(scratch: &Scratch, status: i32, args: &str) -> Process {
    let mut process = start_capped(scratch, args);
    process.exits(status);
    process
}

fn each(count: usize, entry: impl Fn(usize) -> String) -> String {
    (0..count).map(entry).collect()
}

fn feed(symbols: usize) -> String {
    format!("[[feed]]\nvenue = 'binance-usdm'\nsymbols = [{}]\n", each(symbols, |it| format!("'S{it}USDT',\n")))
}

fn feature(name: &str, formula: &str) -> String {
    format!("[[feature]]\nname = '{name}'\ninput = 'cdm_lob_l2'\nformula = '{formula}'\n")
}

/// A configuration of one instrument.
fn with(rest: String) -> String {
    feed(1) + &rest
}

fn formula(text: String) -> String {
    with(feature("f", &text))
}

/// As the page writes numbers.
fn grouped(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// The configuration is valid at the limit that the page states. It is refused just past it, and as far past it as
/// a file can go.
#[track_caller]
fn assert_limit(limit: usize, refusal: &str, config: impl Fn(usize) -> String) {
    assert_contains(PAGE, &[&grouped(limit)]);
    let scratch = Scratch::new();
    scratch.write("tickwell.toml", config(limit));
    capped(&scratch, 0, "validate");
    let sizes = std::iter::successors(Some(limit + 1), |size| size.checked_mul(2));
    let farthest = sizes.take(16).take_while(|&size| config(size).len() < 4 * MIB).last();
    for size in [limit + 1].into_iter().chain(farthest) {
        scratch.write("tickwell.toml", config(size));
        assert_refused(&scratch, refusal);
    }
}

#[track_caller]
fn assert_refused(scratch: &Scratch, refusal: &str) {
    let errors = capped(scratch, 2, "validate").stderr();
    assert_contains(&errors, &[refusal, ".toml"]);
    assert!(errors.len() < 100_000, "a refusal of {} bytes:\n{errors:.2000}", errors.len());
}

#[test]
fn feeds() {
    assert_limit(4096, "more than 4096 instruments", feed);
    assert_limit(64, "1 to 64 bytes", |bytes| feed(1).replace("S0USDT", &"X".repeat(bytes)));
    assert_limit(32, "1 to 32 letters", |bytes| with(format!("name = '{}'", "x".repeat(bytes))));
    assert_limit(64, "more than 64 shards", |shards| with("[[shard]]\n".repeat(shards)));
    assert_limit(2, "from 1 to 2", |connections| with(format!("connections = {connections}")));
    assert_limit(366, "up to a year", |days| with(format!("max_lag = '{days}d'")));
}

#[test]
fn tables() {
    let bar = |keys: String| with(format!("[[bar]]\n{keys}"));
    assert_limit(5000, "from 1 to 5000", |levels| with(format!("[book]\nlevels = {levels}")));
    assert_limit(64, "more than 64 bars", |bars| {
        with(each(bars, |it| format!("[[bar]]\ntype = 'tick'\nthreshold = 5\nname = 'bars{it}'\n")))
    });
    assert_limit(100_000, "more than 100000 intervals", |ms| {
        bar(format!("type = 'time'\ninterval = '1ms'\nlateness = '{ms}ms'"))
    });
    assert_limit(1_000_000_000, "to 1000000000", |trades| bar(format!("type = 'tick'\ntarget = {trades}")));
    assert_limit(64, "1 to 64 letters", |bytes| {
        bar(format!("type = 'tick'\nthreshold = 5\nname = '{}'", "x".repeat(bytes)))
    });
    assert_limit(4096, "from 0 to 4096", |spare| with(format!("[tables]\nspare_instruments = {spare}")));
    assert_limit(4, "must be from", |gib| with(format!("[record]\ndir = 'r'\nbuffer = '{gib}GiB'")));
    assert_limit(1 << 30, "to 1073741824", |rows| with(format!("[tables]\nrows = {rows}")));
}

#[test]
fn a_recordings_files() {
    assert_contains(PAGE, &["A quarter of a shard's share of the `budget`"]);
    let scratch = Scratch::new();
    let configure = |size: &str| {
        let record = format!("[record]\ndir = 'r'\nbudget = '8MiB'\nfile_size = '{size}'");
        scratch.write("tickwell.toml", with("[[shard]]\n".repeat(2) + &record));
    };
    configure("1MiB");
    capped(&scratch, 0, "validate");
    for size in ["1048577B", "1000PiB"] {
        configure(size);
        assert_refused(&scratch, "to 1.0 MiB");
    }
}

#[test]
fn groups() {
    let group = |number: usize, members: usize| {
        let members = each(members, |it| format!("'binance-usdm:S{it}USDT',"));
        format!("[[group]]\nname = 'g{number}'\nmix = ['base']\ninstruments = [{members}]\n")
    };
    assert_limit(1024, "more than 1024 groups", |groups| with(each(groups, |it| group(it, 1))));
    assert_limit(32, "1 to 32 members", |members| feed(40) + &group(0, members));
}

#[test]
fn features() {
    assert_limit(4096, "more than 4096 features", |count| with(each(count, |it| feature(&format!("f{it}"), "1"))));
    assert_limit(100, "longer than 100 bytes", |bytes| with(feature(&"f".repeat(bytes), "1")));
    assert_limit(256, "more than 256 columns", |columns| {
        formula("spread * k".into()) + &format!("params.k = [{}]", each(columns, |it| format!("{it},")))
    });
    assert_limit(256, "more than 256 features build on each other", |chain| {
        let link = |it: usize| feature(&format!("f{}", it + 1), &format!("f{it} + 1"));
        with(feature("f0", "spread") + &each(chain.min(4096) - 1, link))
    });
}

#[test]
fn formulas() {
    assert_limit(8192, "8192 bytes", |bytes| formula(format!("1 +{}1", " ".repeat(bytes - 4))));
    let nested = |depth: usize| format!("{}1{}", "(".repeat(depth.min(4000)), ")".repeat(depth.min(4000)));
    assert_limit(64, "nested more than 64 deep", |depth| formula(nested(depth)));
    assert_limit(1_000_000, "1000000", |rows| formula(format!("rolling_sum(spread, {rows})")));
    assert_limit(1_000_000, "1000000", |rows| formula(format!("lag(spread, {rows})")));
    assert_limit(10_000, "10000", |rows| formula(format!("rolling_rank_corr(spread, vwap, {rows})")));
    assert_limit(5000, "5000", |weights| formula(format!("array_sum(generate_weights({weights}, 1), 1)")));
    assert_limit(64, "more than 64 operations on arrays", |chain| {
        formula(format!("array_sum(bid_size{}, 2)", " - 1".repeat(chain.min(2000))))
    });
}

#[test]
fn the_work_and_the_state_of_features() {
    let many = |count, formula: fn(usize) -> String| each(count, |it| feature(&format!("f{it}"), &formula(it)));
    let wide = many(4000, |it| format!("array_sum(bid_size * {it}, 5000)"));
    let long = |count| many(count, |it| format!("rolling_std(spread + {it}, 1000000)"));
    for (config, refusal) in [
        (with(format!("[book]\nlevels = 5000\n{wide}")), "more than 200000 operations a row"),
        (with(long(4000)), "more than 256 MiB for each instrument"),
        (feed(4096) + &long(1), "more than 8 GiB"),
    ] {
        let scratch = Scratch::new();
        scratch.write("tickwell.toml", config);
        assert_refused(&scratch, refusal);
    }
}

#[test]
fn polls() {
    let poll = |name: &str, columns: String| {
        format!("[[poll]]\nname = '{name}'\nvenue = 'lab'\nsymbols = ['A']\nfile = 'a.csv'\n{columns}")
    };
    let column = |name: &str| format!("columns.{name} = 'v'\n");
    assert_limit(64, "64 polls", |count| with(each(count, |number| poll(&format!("p{number}"), column("x")))));
    assert_limit(64, "64 columns", |count| with(poll("p", each(count, |number| column(&format!("x{number}"))))));
    assert_limit(64, "64", |bytes| with(poll(&"p".repeat(bytes), column("x"))));
    assert_limit(64, "64 letters", |bytes| with(poll("p", column(&"x".repeat(bytes)))));
}

/// The tests of streams have the limits within a statement.
#[test]
fn streams() {
    let stream = |name: &str, sql: String| format!("[[stream]]\nname = '{name}'\nsql = \"{sql}\"\n");
    let counts =
        |window: String| with(stream("s", format!("SELECT count(*) FROM cdm_quotes GROUP BY symbol, {window}")));
    assert_limit(64, "64", |bytes| with(stream(&"s".repeat(bytes), "SELECT spread FROM cdm_quotes".into())));
    assert_limit(64, "stream `s`", |bytes| {
        with(stream("s", format!("SELECT spread {} FROM cdm_quotes", "c".repeat(bytes))))
    });
    assert_limit(1_000_000_000, "a number of rows", |rows| counts(format!("COUNT_WINDOW({rows})")));
    assert_limit(100_000, "stream `s`", |rows| counts(format!("COUNT_WINDOW({rows}, 1)")));
    assert_limit(32, "stream `s`", |depth| {
        with(stream("s", format!("SELECT {}spread{} s FROM cdm_quotes", "(".repeat(depth), ")".repeat(depth))))
    });
    // A column of 4,000 levels is just under an eighth of 256 KiB.
    let arrays = |count| {
        let columns = each(count, |number| format!("bid_size c{number}, "));
        with(stream("s", format!("SELECT {columns} spread FROM cdm_lob_l2")) + "[book]\nlevels = 4000\n")
    };
    assert_limit(8, "stream `s`", arrays);
}

#[test]
fn files() {
    let scratch = Scratch::new();
    let entries = |count| each(count, |it| format!("[[helper]]\nname = 'h{it}'\narguments = []\nformula = '1'\n"));
    scratch.write("big.toml", "#".repeat(4 * MIB + 1));
    scratch.write("many.toml", entries(4097));
    scratch.write("empty.toml", "");
    for (config, refusal) in [
        ("#".repeat(4 * MIB + 1), "larger than 4 MiB"),
        ("library = ['big.toml']".into(), "larger than 4 MiB"),
        ("library = ['/dev/zero']".into(), "larger than 4 MiB"),
        ("library = ['many.toml']".into(), "more than 4096 entries"),
        (format!("library = [{}]", "'empty.toml',".repeat(65)), "more than 64 files"),
        (format!("x = {}", "[".repeat(MIB)), "error"),
    ] {
        scratch.write("tickwell.toml", config);
        assert_refused(&scratch, refusal);
    }
}

#[test]
fn a_captures_line_and_time() {
    let scratch = Scratch::new();
    // Two GiB in a few kilobytes.
    let block = zstd::encode_all(&vec![b'x'; 16 * MIB][..], 1).unwrap();
    scratch.write("long.cap.zst", [zstd::encode_all(text(&[]).as_bytes(), 1).unwrap(), block.repeat(128)].concat());
    scratch.write("late.cap", text(&[]) + "7258118400000000000\tokx\t0\ttick\t\n");
    for (file, refusal) in
        [("long.cap.zst", ":2: the line is longer than 80 MiB"), ("late.cap", ":2: the receive time")]
    {
        assert_contains(&capped(&scratch, 1, &format!("replay {file} --out out")).stderr(), &[file, refusal]);
    }
}

/// Replays a book, then `beyond`, and then a trade, which must still be published. Gives `feed_events`.
#[track_caller]
fn events_of(config: &str, beyond: impl IntoIterator<Item = (Kind, String)>) -> String {
    let (scratch, mut script) = (Scratch::new(), Script::with_book(USDM, ""));
    let mut inputs = std::mem::take(&mut script.trade("100:1", BUY).inputs);
    let like = inputs[0].clone();
    inputs.extend(beyond.into_iter().map(|(kind, payload)| Input { kind, payload, ..like.clone() }));
    script.next_trade_id = 1 << 40;
    inputs.append(&mut script.at(200_000).trade("100:7654321", BUY).inputs);
    scratch.write("in.cap", text(&inputs));
    scratch.write("tickwell.toml", config);
    capped(&scratch, 0, "replay in.cap --out out --format csv");
    assert!(scratch.read("out/cdm_trade_enriched.csv").contains("7654321"));
    scratch.read("out/feed_events.csv")
}

/// What `write` adds to a script that has a book and a trade.
fn frames(write: impl FnOnce(&mut Script) -> &mut Script) -> Vec<(Kind, String)> {
    let mut script = Script::unconnected(USDM, "");
    script.next_trade_id = 2;
    write(&mut script).inputs.iter().map(|input| (input.kind, input.payload.clone())).collect()
}

#[test]
fn messages_and_numbers() {
    let nested = |depth| format!(r#"{{"x":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    let padded = |bytes: usize| format!(r#"{{"x":"{}"}}"#, "x".repeat(bytes - 8));
    let frame = |text| vec![(Kind::Recv, text)];
    for within in [frame(padded(16 * MIB)), frame(nested(63)), frames(|it| it.trade("1:0.000000000000000001", BUY))] {
        let events = events_of("", within);
        assert!(!events.contains("refused"), "{events}");
    }
    for (beyond, refusal) in [
        (frame(padded(16 * MIB + 1)), "over the limit of 16 MiB"),
        (frame(nested(64)), "nested"),
        (frame(nested(4 * MIB)), "nested"),
        (frames(|it| it.trade("1:123456789012345678", BUY)), "a trade lacks a valid"),
        (frames(|it| it.delta(101, "0.0000000000000000001:1", "")), "a level is not"),
        (frames(|it| it.delta(101, "0.000000000000000001:1", "")), "prices span over 18 digits"),
        (frames(|it| it.trade("99999999999:99999999999", BUY)), "out of range"),
    ] {
        assert_contains(&events_of("", beyond), &["refused", refusal]);
    }
}

#[test]
fn the_levels_of_a_book() {
    let delta = |number: u32| {
        let asks = ladder(1000 + number * 250_000..1000 + (number + 1) * 250_000);
        frames(|it| it.delta(101 + u64::from(number), "", &asks))
    };
    assert_contains(&events_of("", (0..4).flat_map(delta)), &["refused", "over 1000000 levels"]);
}

#[test]
fn the_deltas_that_wait_for_a_snapshot() {
    assert_contains(PAGE, &["15 s, 16,384 deltas and 262,144 levels"]);
    // The snapshot needs the first of them. The last comes `ms` after the others.
    let is_too_old = |deltas: u64, levels: u32, ms: i64| {
        let (scratch, mut script, asks) = (Scratch::new(), Script::new(USDM, ""), ladder(200..200 + levels));
        (1..deltas).for_each(|id| _ = script.delta(100 + id, "", &asks));
        script.at(ms).delta(100 + deltas, "", &asks).snapshot(100, "100:1", "101:1");
        scratch.write("in.cap", text(&script.inputs));
        capped(&scratch, 0, "replay in.cap --out out --format csv");
        let events = scratch.read("out/feed_events.csv");
        assert_ne!(events.contains("book loaded"), events.contains("is older than the deltas"), "{events}");
        !events.contains("book loaded")
    };
    assert_eq!([15_000, 15_001].map(|ms| is_too_old(2, 1, ms)), [false, true]);
    assert_eq!([16_384, 16_385].map(|deltas| is_too_old(deltas, 1, 0)), [false, true]);
    assert_eq!([65_536, 65_537].map(|levels| is_too_old(4, levels, 0)), [false, true]);
}

#[test]
fn the_instruments_of_a_replay() {
    let quote = |symbol: String| {
        let top = r#""b":"1","B":"1","a":"2","A":"1""#;
        (Kind::Recv, format!(r#"{{"e":"bookTicker","s":"{symbol}","u":1,{top},"T":{START},"E":{START}}}"#))
    };
    let events = events_of("", (0..5000).map(|it| format!("S{it}")).map(quote));
    assert_eq!(events.matches("the limit is 4096 instruments").count(), 5000 + 1 - 4096);
    assert_contains(&events_of("", [quote("X".repeat(65))]), &["refused", "1 to 64 bytes"]);
}

#[test]
fn windows_gaps_and_filled_bars() {
    let config = "[[feature]]\nname = 'hour'\ninput = 'cdm_trade_enriched'\nformula = 'rolling_sum(size, \"1h\")'";
    let flood = frames(|script| (0..262_144).fold(script, |script, _| script.trade("1:1", BUY)));
    assert_contains(&events_of(config, flood), &["overflow", "262144 rows"]);
    let events = events_of("[[bar]]\ntype = 'time'\ninterval = '1ms'\nfill = true", []);
    assert_contains(&events, &["empty time bars were left out", &format!("{} trades lost", (1_u64 << 40) - 2)]);
}

#[test]
fn a_response_and_a_command_without_end() {
    let urls = answering(|socket| io::copy(&mut b"HTTP/1.1 200 OK\r\n\r\n".chain(io::repeat(b' ')), socket).map(drop));
    let scratch = Scratch::new();
    // It does not dial before it has its list.
    scratch.write("tickwell.toml", format!("[[feed]]\nvenue = 'okx'\nsymbols = ['BTC-USDT']\n{urls}"));
    let mut appliance = start_capped(&scratch, "run --tables tables");
    appliance.wait_for_log("the response is larger than 64 MiB");
    let mut control = std::os::unix::net::UnixStream::connect(scratch.path("tables/control.sock")).unwrap();
    assert!(control.write_all(&vec![b'x'; 16 * MIB]).is_err(), "it reads only the start");
    appliance.terminate();
}

#[test]
fn the_clients_of_the_metrics() {
    assert_contains(PAGE, &["32 clients, and requests of 8 KiB"]);
    let (urls, scratch) = (answering(|_| Ok(())), Scratch::new());
    let metrics = "[metrics]\nlisten = '127.0.0.1:0'";
    scratch.write("tickwell.toml", format!("[[feed]]\nvenue = 'okx'\nsymbols = ['BTC-USDT']\n{urls}\n{metrics}"));
    let mut appliance = start_capped(&scratch, "run --tables tables");
    appliance.wait_for_log("publishing");
    let log = appliance.stderr();
    let address = log.split_once("metrics at http://").unwrap().1.split('/').next().unwrap();
    let connect = || TcpStream::connect(address).unwrap();
    let is_served = |mut client: TcpStream, bytes: usize| {
        let (head, mut answer) = ("GET /metrics HTTP/1.1\r\nx: ", [0; 12]);
        let request = format!("{head}{}\r\n\r\n", "x".repeat(bytes - head.len() - 4));
        client.write_all(request.as_bytes()).and_then(|()| client.read_exact(&mut answer)).is_ok()
    };
    assert_eq!([8192, 8193, 16 * MIB].map(|bytes| is_served(connect(), bytes)), [true, false, false]);

    // Clients are taken in turn, so the answer to a later one shows that all the idle ones have been.
    let mut idle: Vec<_> = (0..100).map(|_| connect()).collect();
    assert!(is_served(connect(), 100) && is_served(connect(), 100));
    let kept = idle.split_off(100 - 32);
    assert!(idle.into_iter().all(|client| !is_served(client, 100)));
    // A later one may have had to wait, and taken the place of the first of these.
    assert!(kept.into_iter().skip(1).all(|client| is_served(client, 100)));
    appliance.terminate();
}

#[test]
fn a_table_that_a_reader_opens() {
    assert_contains(PAGE, &["65,536 columns, and rows of 128 MiB"]);
    let scratch = Scratch::new();
    let folder = Folder::claim(&scratch.path("tables")).unwrap();
    let mut widest = Header::schema();
    (widest.columns.len()..65_536).for_each(|number| widest.push_f64(&format!("c{number}"), None));
    let _writers = (folder.shard(0).unwrap(), folder.table("wide", 0, &widest, 1, 0).unwrap());
    let file = std::fs::File::options().write(true).open(scratch.path("tables/wide.0.table")).unwrap();
    let written = std::fs::read(scratch.path("tables/wide.0.table")).unwrap();
    let open_as = |row_words: u32, columns: u32| {
        // The fields and the checksum, as docs/table-format.md has them.
        let mut header = [&written[..56], &row_words.to_le_bytes(), &columns.to_le_bytes()].concat();
        let records = &written[512..][..128 * columns.min(65_537) as usize];
        let fnv1a = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        header.extend(header.iter().chain(records).fold(0xcbf2_9ce4_8422_2325, fnv1a).to_le_bytes());
        file.write_all_at(&header, 0).and_then(|()| file.set_len(200 * MIB as u64)).unwrap();
        let mut process = start_capped(&scratch, "tables --tables tables");
        assert!(eventually(|| process.has_ended()));
        process.stdout() + &process.stderr()
    };
    assert!(!open_as(1 << 24, 65_536).contains("wide.0.table"));
    for (row_words, columns, refusal) in [
        ((1 << 24) + 1, 65_536, "to 16777216 words"),
        (u32::MAX, 65_536, "to 16777216 words"),
        (1 << 24, 65_537, "more than 65536 columns"),
        (1 << 24, u32::MAX, "more than 65536 columns"),
    ] {
        assert_contains(&open_as(row_words, columns), &["wide.0.table", refusal]);
    }
}
