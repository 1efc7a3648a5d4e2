//! What the fuzzer runs, and the inputs that it starts from. Each takes any bytes, and panics only on a fault of ours.

#[path = "history_target.rs"]
pub mod history;
#[path = "kafka.rs"]
mod kafka;

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use tempfile::{NamedTempFile, TempDir};
use tickwell::capture::{Kind, Reader};
use tickwell::config::{Config, DEFAULTS};
use tickwell::market::{Decimal, InstrumentName};
use tickwell::pipeline::{Change, Core};
use tickwell::poll::Load;
use tickwell::venue::Wanted;
use tickwell_tables::{Poll, Start, Tables};

use crate::support::decoders::Decoders;
use crate::support::inputs::{EVERY_PROTOCOL, Input, market, record, text};
use crate::support::replay::{Replay, Sink};
use crate::support::rows::Published;
use crate::support::stages::Stages;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 10] = [
    Target { name: "frames", run: frames, seeds: frame_seeds },
    Target { name: "decimals", run: decimals, seeds: decimal_seeds },
    Target { name: "formulas", run: formulas, seeds: formula_seeds },
    Target { name: "sql", run: sql, seeds: sql_seeds },
    Target { name: "captures", run: captures, seeds: capture_seeds },
    Target { name: "history", run: history::run, seeds: history::seeds },
    Target { name: "tables", run: tables, seeds: table_seeds },
    Target { name: "state", run: state, seeds: state_seeds },
    Target { name: "polls", run: polls, seeds: poll_seeds },
    Target { name: "kafka", run: kafka::messages, seeds: kafka::seeds },
];

/// A short capture of each venue, with its long lines cut down to a few levels.
static CAPTURES: LazyLock<Vec<Vec<Input>>> = LazyLock::new(|| {
    let few_levels = |input: Input| {
        let (url, body) = input.payload.split_at(input.payload.find('\t').map_or(0, |tab| tab + 1));
        let Ok(mut value) = serde_json::from_str(body) else { return input };
        shorten(&mut value);
        if body.len() < 1000 { input } else { Input { payload: format!("{url}{value}"), ..input } }
    };
    EVERY_PROTOCOL.iter().map(|name| record(&market(1, &[name], 1)).0.into_iter().map(few_levels).collect()).collect()
});

fn shorten(value: &mut serde_json::Value) {
    if let Some(items) = value.as_array_mut() {
        items.truncate(12);
        items.iter_mut().for_each(shorten);
    } else if let Some(members) = value.as_object_mut() {
        members.values_mut().for_each(shorten);
    }
}

fn frame(venue: &str, kind: Kind, payload: String) -> Input {
    Input { recv_time: CAPTURES[0][0].recv_time, venue: venue.into(), connection: 1, kind, payload }
}

/// The first byte picks the venue, and whether the rest is a frame or a REST response. The cursors agree with the tape.
fn frames(bytes: &[u8]) {
    let Some((&choice, Ok(payload))) = bytes.split_first().map(|(first, rest)| (first, str::from_utf8(rest))) else {
        return;
    };
    let venue = tickwell::venue::VENUES[usize::from(choice / 2) % tickwell::venue::VENUES.len()].traits().name;
    let (input, mut decoders) =
        (frame(venue, [Kind::Recv, Kind::Http][usize::from(choice % 2)], payload.into()), Decoders::new());
    // The second time, its symbol is known.
    decoders.assert_agree(&input);
    decoders.assert_agree(&input);
}

fn frame_seeds() -> Vec<Vec<u8>> {
    let seed = |input: &Input| {
        let choice = 2 * tickwell::venue::index_of(&input.venue).unwrap() + u8::from(input.kind == Kind::Http);
        [&[choice], input.payload.as_bytes()].concat()
    };
    CAPTURES.iter().flatten().filter(|input| [Kind::Recv, Kind::Http].contains(&input.kind)).map(seed).collect()
}

/// What is accepted has the value that the standard library reads, in quotes or bare, whichever parser meets it.
fn decimals(bytes: &[u8]) {
    let parsed = Decimal::parse(bytes);
    let Ok(text) = str::from_utf8(bytes) else { return assert_eq!(parsed, None) };
    if let Some(number) = parsed {
        assert_eq!(number.to_f64(), text.parse::<f64>().unwrap());
        let digits = |text: &str| text.replace(['-', '.'], "").trim_matches('0').to_owned();
        assert_eq!(digits(&number.units().to_string()), digits(text.split(['e', 'E']).next().unwrap()));
    }
    let levels = format!(r#"[["{text}","1"],["2","{text}"],["{text}","{text}"],["3.5","0.25"],["4","5"]]"#);
    let quoted = format!(r#"{{"e":"depthUpdate","E":1,"s":"A","U":1,"u":1,"b":{levels},"a":{levels}}}"#);
    let level = format!(r#"{{"price":{text},"qty":{text}}}"#);
    let book = format!(r#""symbol":"A/B","bids":[{level},{level}],"asks":[],"checksum":1"#);
    let bare = format!(r#"{{"channel":"book","type":"snapshot","data":[{{{book}}}]}}"#);
    let mut decoders = Decoders::new();
    decoders.assert_agree(&frame("binance-spot", Kind::Recv, quoted));
    decoders.assert_agree(&frame("kraken", Kind::Recv, bare));
}

fn decimal_seeds() -> Vec<Vec<u8>> {
    let seeds = "0 64000.10000000 0.00000048 -1.5e3 4.8E-7 99999999999999999 0.000000000000000001 1234567.1234567890";
    seeds.split(' ').map(Vec::from).collect()
}

/// Every table, with bars short enough to close.
fn busy_config() -> String {
    DEFAULTS.replace("# incremental", "incremental").replace("\"10s\"", "5")
}

thread_local! {
    static CONFIG: Config = crate::support::config(&busy_config());
}

/// Up to the first input that is refused.
fn run_core(config: &Config, mut feed: impl FnMut(&mut Core, &mut Sink) -> Option<()>) -> Published {
    let (mut core, mut sink) = (Core::new(config.wanted(None)), Sink::new(&config.plan));
    while feed(&mut core, &mut sink).is_some() {}
    sink.take(core.end(&config.plan));
    sink.published
}

/// The first byte picks the input table. The formula is refused with a message, or never gives an infinity.
fn formulas(bytes: &[u8]) {
    let Some((&choice, rest)) = bytes.split_first() else { return };
    let input = ["cdm_lob_l2", "cdm_trade_enriched", "cdm_quotes", "cdm_tick_bars"][usize::from(choice % 4)];
    let formula = serde_json::json!(String::from_utf8_lossy(rest));
    let text = format!(
        "[[bar]]\ntype = 'tick'\nthreshold = 2\n[[feature]]\nname = 'f'\ninput = '{input}'\nformula = {formula}"
    );
    let Ok(config) = Config::parse(&text, "fuzz.toml".as_ref()) else { return };
    let mut inputs = CAPTURES[0].iter();
    let rows = run_core(&config, |core, sink| {
        core.input(&config.plan, &inputs.next()?.line()).ok().map(|output| sink.take(output))
    });
    assert!(rows[&format!("{input}_features")].iter().all(|row| !row.num("f").is_infinite()));
}

/// The statement is refused with a message, or its stream runs, and no window of it ends before it starts.
fn sql(bytes: &[u8]) {
    let sql = serde_json::json!(String::from_utf8_lossy(bytes));
    let text = format!("[[bar]]\ntype = 'time'\ninterval = '100ms'\n[[stream]]\nname = 's'\nsql = {sql}");
    let Ok(config) = Config::parse(&text, "fuzz.toml".as_ref()) else { return };
    let mut inputs = CAPTURES[0].iter();
    let rows = run_core(&config, |core, sink| {
        core.input(&config.plan, &inputs.next()?.line()).ok().map(|output| sink.take(output))
    });
    let has_windows = config.plan.streams.all[0].select.window().is_some();
    assert!(!has_windows || rows["s"].iter().all(|row| row.int("window_start") <= row.int("window_end")));
}

fn sql_seeds() -> Vec<Vec<u8>> {
    let statements = [
        "SELECT *, bid_size[1] / -2 AS a FROM cdm_lob_l2 WHERE venue IN ('okx', 'binance-usdm') AND spread IS NOT NULL",
        "SELECT CASE WHEN size BETWEEN 1 AND 2 THEN ln(price) ELSE NULL END b FROM cdm_trade_enriched -- c",
        "SELECT detail FROM feed_events WHERE kind <> 'gap';",
        "SELECT sum(volume), skew(close) FROM cdm_time_bars GROUP BY symbol, TIME_WINDOW(open_time, '300ms', '200ms')",
        "SELECT wavg(price, size) w FROM cdm_trade_enriched GROUP BY symbol, COUNT_WINDOW(3, 2) HAVING w > 0",
        "SELECT count(*) FILTER (WHERE valid) n FROM cdm_quotes GROUP BY symbol, SESSION_WINDOW(event_time, '5ms')",
        "SELECT sign(spread) s, max(event_time) FROM cdm_quotes GROUP BY venue, symbol, STATE_WINDOW(sign(spread))",
        "SELECT first(update_id) FROM cdm_quotes GROUP BY symbol, EVENT_WINDOW(book_imbalance > 0, NOT complete)",
    ];
    statements.map(Vec::from).into()
}

fn formula_seeds() -> Vec<Vec<u8>> {
    let formulas = [
        "\0weighted_sum(bid_size, generate_weights(5, 0.5)) / array_sum(array_cumsum(ask_size), 3) - bid_price[1]",
        "\0sweep_price(ask_price, ask_size, 2) + array_slope(bid_size, bid_price, 4) + ofi()",
        "\x01if(not price > lag(price, 1) and size <= 2 or is_null(ret), -2 ** 3, clip(round(price, 2), 0, 1e9))",
        "\x01rolling_corr(price, size, \"100ms\") + rolling_quantile(price, 0.5, 3) + ema(cdm_lob_l2.spread, 2)",
        "\x02of(\"binance-usdm:SOLUSDT\", mid_price) * session_phase(event_time, 13.5, 20) + seconds('5m')",
        "\x03rolling_rank_corr(close, volume, 4) + decay_sum(diff(close, '1s'), 0.9)",
    ];
    let calls = tickwell::formula::function_names().map(|name| format!("\x01{name}(price, 3)"));
    formulas.map(String::from).into_iter().chain(calls).map(Vec::from).collect()
}

/// A file is read to its end or to an error, and gives no impossible row on the way.
fn captures(bytes: &[u8]) {
    thread_local! {
        static FILE: NamedTempFile = NamedTempFile::new().unwrap();
    }
    let Ok(mut reader) = FILE.with(|file| Reader::open(fs::write(file, bytes).map(|()| file.path()).unwrap())) else {
        return;
    };
    let rows = CONFIG.with(|config| {
        run_core(config, |core, sink| {
            core.input(&config.plan, &reader.next_line().ok()??).ok().map(|output| sink.take(output))
        })
    });
    rows.assert_possible();
}

fn capture_seeds() -> Vec<Vec<u8>> {
    let ending = |venue: &str| {
        let lines = ["stale\tdepth:SOLUSDT", "subscribed\tfills:SOLUSDT", "refused\twhy\t{", "close\tgone", "tick\t"];
        lines.map(|line| format!("1798761700000000000\t{venue}\t1\t{line}\n")).concat()
    };
    CAPTURES.iter().map(|inputs| (text(&inputs[..inputs.len().min(50)]) + &ending(&inputs[0].venue)).into()).collect()
}

/// The files that are damaged in turn.
const FILES: [&str; 4] = ["instrument_status.0.table", "instruments.0.table", "0.shard", "tickwell.lock"];

/// What a writer has left, and the true content of each of [`FILES`].
struct Remains(TempDir, [(PathBuf, Vec<u8>); 4]);

thread_local! {
    static REMAINS: Remains = {
        let dir = TempDir::new().unwrap();
        let mut stages = Stages::new("[tables]\nrows = 64", &dir.path().join("tables"));
        stages.feed(&CAPTURES[0]);
        stages.end();
        let files = FILES.map(|name| dir.path().join("tables").join(name)).map(|it| (it.clone(), fs::read(it).unwrap()));
        Remains(dir, files)
    };
}

/// The first byte picks a file, and the rest replaces its start. A table's checksum is put right, so that what lies
/// behind it is reached. Reading gives rows or an error.
fn tables(bytes: &[u8]) {
    let Some((&choice, start)) = bytes.split_first() else { return };
    REMAINS.with(|Remains(dir, files)| {
        let (path, original) = &files[usize::from(choice) % FILES.len()];
        let mut damaged = [start, original.get(start.len()..).unwrap_or_default()].concat();
        let columns = u32::from_ne_bytes(damaged[60..64].try_into().unwrap()) as usize;
        if let Some(records) = damaged[512..].get(..128 * columns) {
            let fnv1a = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            let checksum = damaged[..64].iter().chain(records).fold(0xcbf2_9ce4_8422_2325, fnv1a);
            damaged[64..72].copy_from_slice(&checksum.to_ne_bytes());
        }
        fs::write(path, &damaged).unwrap();
        let outcome = Tables::open(dir.path().join("tables")).and_then(|tables| read_everything(&tables));
        fs::write(path, original).unwrap();
        assert!(outcome.is_ok() || !original.starts_with(start), "{outcome:?}");
    });
}

fn read_everything(tables: &Tables) -> tickwell_tables::Result<()> {
    let id = tickwell_tables::rows::instrument_id("binance-usdm", "SOLUSDT");
    let _ = (tables.writer(), tables.safe_to_act(id), tables.instruments());
    for (name, start) in [("instrument_status", Start::Oldest), ("instruments", Start::Time(1))] {
        let mut reader = tables.reader(name, start)?;
        let schema = reader.schema().clone();
        reader.last_known(id)?;
        while let polled @ (Poll::Row(_) | Poll::Missed(_)) = reader.poll()? {
            let Poll::Row(words) = polled else { continue };
            for column in &schema.columns {
                std::hint::black_box([0, column.len.unwrap_or(1).saturating_sub(1)].map(|it| column.value(words, it)));
            }
        }
    }
    Ok(())
}

fn table_seeds() -> Vec<Vec<u8>> {
    let starts = |(choice, (_, bytes)): (u8, &(_, Vec<u8>))| {
        [80, 768, 4500].map(|len: usize| [&[choice], &bytes[..len.min(bytes.len())]].concat())
    };
    REMAINS.with(|remains| (0..).zip(&remains.1).flat_map(starts).collect())
}

thread_local! {
    /// A core's state in the middle of the first capture.
    static SAVED: Vec<u8> = {
        let mut replay = Replay::new(&busy_config());
        CAPTURES[0][..CAPTURES[0].len() / 2].iter().for_each(|input| replay.feed(input));
        replay.core.save().unwrap()
    };
}

/// A state is too large to be an input, so each five bytes are an edit of a true one: a place and a new byte.
/// The checksum refuses the result. With that put right, it is refused or loads, and a new run can be made from it.
fn state(bytes: &[u8]) {
    let mut saved = SAVED.with(Vec::clone);
    let end = saved.len() - 4;
    for &[place @ .., byte] in bytes.as_chunks::<5>().0 {
        saved[u32::from_le_bytes(place) as usize % end] = byte;
    }
    assert_eq!(Core::restore(&saved).is_ok(), SAVED.with(|original| *original == saved));
    let checksum = crc32fast::hash(&saved[..end]);
    saved[end..].copy_from_slice(&checksum.to_le_bytes());
    let Ok(mut old) = Core::restore(&saved) else { return };
    CONFIG.with(|config| {
        let name = InstrumentName { venue: CAPTURES[0][0].venue.clone(), symbol: "SOLUSDT".into() };
        let mut change =
            Change::new(&config.plan, &config.plan, vec![Wanted { name, aggregated_trades: false, polled: false }]);
        change.resume(&mut old);
        Core::start(change, 1);
    });
}

fn state_seeds() -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..50).map(|_| (0..5).map(|_| random.u8(..)).collect()).collect()
}

thread_local! {
    /// A poll into each kind of table for JSON, and then for CSV.
    static POLLS: Config = {
        let targets = [
            "columns = { x = 'p', note = { field = 'd', type = 'text' }, at = { field = 't', type = 'time' } }",
            "into = 'trades'\ncolumns = { id = 'q', price = 'p', size = 'q', side = 'd' }",
            "into = 'quotes'\ncolumns = { bid = 'q', ask = 'p', ask_size = 'q' }",
        ];
        let poll = |number: usize| {
            let format = ["json", "csv"][number / 3];
            let source = format!("file = 'x.{format}'\nheartbeat = '1s'\nsymbol = 's'\ntime = 't'");
            format!("[[poll]]\nname = 'p{number}'\nvenue = '{format}'\nsymbols = ['A', 'B']\n{source}\n{}\n", targets[number % 3])
        };
        crate::support::config(&((0..6).map(poll).collect::<String>() + &busy_config()))
    };
}

/// The first byte picks the poll whose reply the rest is, or makes that a `poll` input. What is made of a reply the
/// core can read, and neither gives an impossible row.
fn polls(bytes: &[u8]) {
    let Some((&choice, reply)) = bytes.split_first() else { return };
    POLLS.with(|config| {
        let poll = config.polls.get(usize::from(choice % 7));
        let load = poll.and_then(|poll| Load::first(poll, CAPTURES[0][0].recv_time).next());
        let as_input = || vec![String::from_utf8_lossy(reply).into_owned()];
        let mut payloads = load.map_or_else(as_input, |load| load.payloads_for(reply).unwrap_or_default()).into_iter();
        let rows = run_core(config, |core, sink| {
            let input = frame("poll", Kind::Poll, payloads.next()?);
            core.input(&config.plan, &input.line()).ok().map(|output| sink.take(output))
        });
        rows.assert_possible();
        let is_unreadable = rows.events("refused").iter().any(|event| event.text("detail").contains("`poll` input"));
        assert!(poll.is_none() || !is_unreadable);
    });
}

fn poll_seeds() -> Vec<Vec<u8>> {
    let json = r#"[{"s":"A","t":1700000000,"p":"10.5","q":2,"d":"buy"},{"s":"B","t":"2026-01-02T03:04:05Z","p":1e2,"q":0.5,"d":null}]"#;
    let csv = "title\ns;t;p;q;d\nA;1700000000000;10,5;2;sell\r\nA;13/01/2026 03:04;\"1.000,25\";3;\n";
    let time = "1700000000000000000";
    let inputs = [
        format!("trades\tcsv\tA\t{time}\t1\t10.5\t2\tbuy\tB\t{time}\t0\t3\t4\t"),
        format!("mids\tcsv\tA\t{time}\t1\t\t2\t3"),
        format!("p0(x:number,note:text,at:time)\tjson\tA\t\t1.5\tword\t{time}"),
        format!("lost\tcsv\tA\t{time}\t{time}"),
        "event\tfailed\twhy".to_owned(),
    ];
    let replies = (0..6).map(|choice| (choice, [json, csv][usize::from(choice / 3)].to_owned()));
    replies.chain(inputs.map(|input| (6, input))).map(|(choice, text)| [&[choice], text.as_bytes()].concat()).collect()
}
