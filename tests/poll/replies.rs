//! What is made of a reply, and of a bad one.

use std::io::Write;

use tickwell::poll::State;

use crate::rig::{CSV, Rig, START, csv, of_file};
use crate::server::Server;
use crate::support::rows::nums;
use crate::support::{SECOND, assert_contains};

fn values(rig: &Rig, symbol: &str) -> Vec<f64> {
    nums(&rig.of("lab", symbol)["p"], "x")
}

#[test]
fn rows_are_found_in_each_shape_of_json() {
    for (keys, body) in [
        (
            "symbol = 's'\ncolumns.x = 'v'",
            r#"[{"s":"A","v":"1.5"},{"s":"Z","v":"junk","wei":123456789012345678901234567890},{"v":-2e3,"s":"B"}]"#,
        ),
        (
            "rows = 'a.b'\nsymbol = 's'\ncolumns.x = 'v.1'",
            r#"{"a": {"b": [{"s":"A","v":[0,1.5]}, {"s":"B","v":[0,-2000]}]}}"#,
        ),
        ("symbol = '0'\ncolumns.x = '2'", "\u{feff}[[\"A\",{},1.5],\n[\"B\",[1],-2000]]"),
        ("symbol = '$key'\ncolumns.x = ['05. price']", r#"{"A":{"05. price":1.5},"\u0042":{"05. price":"-2000.0"}}"#),
        ("rows = 'rates'\nsymbol = '$key'\ncolumns.x = '$value'", r#"{"base":"Z","rates":{"A":1.5,"B":-2000}}"#),
        (
            "symbol = 's'\ncolumns.x = 'v'\naliases = { A = 'a/1' }",
            r#"[{"s":"a/1","v":1.5},{"s":"B","v":-2000},{"s":"A","v":9}]"#,
        ),
    ] {
        let mut rig = Rig::new(&of_file(keys));
        rig.load(body);
        assert_eq!(
            (values(&rig, "A"), values(&rig, "B")),
            (vec![1.5], vec![-2000.0]),
            "{keys}: {}",
            rig.report().error
        );
    }
}

#[test]
fn each_type_of_column_keeps_its_value_and_its_place() {
    let mut rig = Rig::new(&of_file(
        "rows = 'list'\nsymbol = 's'\ntime = '$.sent'\n[poll.columns]\nx = 'v'\nnote = { field = 'n', type = 'text' }\n\
         expiry = { field = 'e', type = 'time' }\nflag = 'f'\nextra = { field = 'z', optional = true }",
    ));
    rig.load(
        r#"{"list":[{"s":"A","v":0.1234567890123456789,"n":"é\t\"x\"","e":"2030-01-01T01:00:00+01:00","f":true},
        {"s":"B","v":3.5e25,"n":null,"e":null,"f":null,"z":7}],"sent":1800000000123}"#,
    );
    let [a, b] = &rig["p"] else { panic!("{}", rig.report().error) };
    assert_eq!(a.nums(["x", "flag"]), ["0.1234567890123456789".parse().unwrap(), 1.0]);
    assert_eq!((a.text("note"), a.int("expiry")), ("é \"x\"", 1_893_456_000 * SECOND));
    assert_eq!((a.int("event_time"), a.is("time_estimated")), (START * SECOND + 123_000_000, false));
    assert_eq!((b.nums(["x", "extra"]), b.text("note")), ([3.5e25, 7.0], ""));
    assert!([a.num("extra"), b.num("flag"), b.num("expiry")].iter().all(|it| it.is_nan()));
    assert_eq!(a.words()[6], a.num("x").to_bits(), "the first column written is the first of the row");
}

#[test]
fn csv_as_people_save_it_gives_the_clean_rows() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let files: [Vec<u8>; 7] = [
        "sym,t,v\nA,2027-01-02T03:04:05Z,1234.5\nB,2027-01-13T00:00:00Z,2\n".into(),
        "\u{feff}Sym;T;V\r\nA;02.01.2027 03:04:05;1.234,5\r\nB;13.01.2027 00:00;2\r\n;;\r\n".into(),
        "Rates, by desk\n\nv,note,sym,t\n\"1,234.5\",\"a,\nb\",A,02/01/2027 03:04:05\n\n2,,B,13/01/2027 00:00:00\n"
            .into(),
        "sym | t | v |\nA | 1798859045 | 1234.50 |\nsym | t | v |\nB | 1799798400000 | +2 |\n".into(),
        "sym,t,v\rA,2027-01-02 03:04:05,1.2345E3\rB,2027-01-13 00:00:00,2.0\r".into(),
        utf16("\u{feff}sym\tt\tv\r\nA\t2027-01-02 03:04:05\t1234.5\r\nB\t2027-01-13 00:00:00\t2\r\n"),
        b"sym,t,v,who\nA,2027-01-02T03:04:05Z,1234.5,Jos\xe9\nB,2027-01-13T00:00:00Z,2,\n".into(),
    ];
    for file in files {
        let mut rig = Rig::new(&of_file(&format!("{CSV}columns.x = 'v'")));
        let found = (rig.load(&file).seconds("p"), nums(&rig["p"], "x"));
        let expected = (vec![1_798_859_045 - START, 1_799_798_400 - START], vec![1234.5, 2.0]);
        assert_eq!(found, expected, "{}: {}", file.escape_ascii(), rig.report().error);
    }
}

#[test]
fn a_bad_reply_is_reported_whole_and_a_good_one_then_loses_nothing() {
    let json = "symbol = 'sym'\ntime = 't'\ncolumns.x = 'v'";
    let (good, table) = (r#"[{"sym":"A","t":1799999990,"v":1}"#, format!("{CSV}columns.x = 'v'"));
    let first = csv("v", &[("A", -10, "1")]);
    for (keys, body, message) in [
        (json, String::new(), "not valid JSON"),
        (json, "<html>Busy</html>".into(), "not valid JSON: expected value at line 1 column 1: <html>Busy"),
        (json, good.into(), "not valid JSON: EOF while parsing a list"),
        (json, format!("{good},\n{{\"t\":1.5 \"v\":2}}]"), "at line 2 column 10"),
        (json, "[".repeat(100_000), "not valid JSON"),
        (json, "[".repeat(100_000) + &"]".repeat(100_000), "nested more than 64 deep"),
        (json, r#"{"code":-1}"#.into(), "row 1: `sym`: there is no such field"),
        (
            json,
            format!(r#"{good},{{"sym":"B","t":1799999991,"v":"n/b"}}]"#),
            "row 2: `v`: bad value: `n/b` is not a number",
        ),
        (json, format!(r#"{good},{{"sym":"B","t":1799999991,"v":[1]}}]"#), "row 2: `v`: it is a list or an object"),
        (json, format!(r#"{good},{{"sym":"B","t":null,"v":1}}]"#), "row 2: `t`: it has no value"),
        (json, format!(r#"{good},{{"sym":"B","t":1900000000,"v":1}}]"#), "over a minute ahead"),
        (&table, "sym,t,w\n".into(), "no header with a column `v`: sym, t, w"),
        (&table, "sym,t,v,V\n".into(), "two columns are called `v`"),
        (&table, format!("{first}B,1799999991\n"), "line 3: the table has 3 columns, and this row has 2"),
        (&table, format!("{first}B,1799999991,1,5\n"), "line 3: the table has 3 columns, and this row has 4"),
        (&table, format!("{first}B,1799999991,\"1,234\"\n"), "set `decimal_comma`"),
        (&table, format!("{first}B,01/02/2026 00:00,1\n"), "set `day_first`"),
        (&table, format!("{first}B,\"1799999991,1\n"), "line 3: a quote is not closed"),
        (&table, " ".repeat((32 << 20) + 1), "larger than 32 MiB"),
    ] {
        let mut rig = Rig::new(&of_file(keys));
        rig.load(&body);
        assert_eq!(
            (rig.troubles(), rig["p"].len(), rig.report().state),
            (vec!["refused"], 0, State::Failing),
            "{message}"
        );
        assert_contains(rig.last("feed_events").text("detail"), &["p: ", message]);
        rig.load(if keys == json { format!("{good}]") } else { first.clone() });
        assert_eq!((values(&rig, "A"), rig.report().state), (vec![1.0], State::Running));
    }
}

#[test]
fn a_reply_of_too_many_rows_is_refused() {
    let mut rig = Rig::new(&of_file("format = 'csv'\nsymbol = 's'\ncolumns.x = 's'"));
    rig.load(format!("s\n{}", "Z\n".repeat(500_001)));
    assert_contains(&rig.report().error, &["more than 500000 rows"]);
}

#[test]
fn nesting_a_row_and_the_lines_above_a_header_can_reach_their_limits_and_not_pass_them() {
    type Writes = fn(usize) -> String;
    let limits: [(&str, usize, Writes, &str); 3] = [
        ("json", 64, |n| format!(r#"{{"s":"A","v":1,"w":{}{}}}"#, "[".repeat(n - 1), "]".repeat(n - 1)), "64 deep"),
        ("csv", 64 << 10, |n| format!("s,v,w\nA,1,{}\r\n", "w".repeat(n - 4)), "longer than 64 KiB"),
        ("csv", 99, |n| "title\n".repeat(n) + "s,v\nA,1\n", "no header"),
    ];
    for (format, most, reply, message) in limits {
        let mut rig = Rig::new(&of_file(&format!("format = '{format}'\nsymbol = 's'\ncolumns.x = 'v'")));
        assert_contains(&rig.load(reply(most + 1)).report().error, &[message]);
        assert_eq!(values(rig.load(reply(most)), "A"), [1.0], "{message}");
    }
}

#[test]
fn a_packed_reply_is_read_no_further_than_the_limit() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&vec![b' '; 33 << 20]).unwrap();
    let body = packer.finish().unwrap();
    let server = Server::raw(move |_, stream| {
        let head = format!("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: {}\r\n\r\n", body.len());
        let _ = stream.write_all(&[head.as_bytes(), &body].concat());
    });
    let source = format!("url = '{}'\ntimeout = '1m'", server.url);
    let mut rig = Rig::new(&of_file("symbol = 's'\ncolumns.x = 'v'").replace("file = 'source'", &source));
    assert_contains(&rig.after(0).report().error, &["larger than 32 MiB"]);
}

#[test]
fn new_rows_enter_128_or_8_kib_at_a_time_and_the_next_load_waits_for_them() {
    // An entry is the symbol, the time in 19 digits and the text, each after a tab.
    for (text, rows_at_once) in [("a".to_owned(), 128), ("a".repeat(64), (8_usize << 10).div_ceil(87))] {
        let mut rig = Rig::new(&of_file(&format!("{CSV}columns.x = {{ field = 'v', type = 'text' }}")));
        rig.write(csv("v", &Vec::from_iter((-300..0).map(|time| ("A", time, &*text)))));
        rig.start_loads().into_iter().for_each(|load| rig.finish(load));
        while rig["p"].is_empty() && rig.deliver_one() {}
        rig.now += 60 * SECOND;
        assert_eq!((rig["p"].len(), rig.start_loads().len()), (rows_at_once, 0));
        assert_eq!(rig.after(0)["p"].len(), 300);
    }
}

#[test]
fn text_that_does_not_fit_its_column_is_refused_and_not_cut() {
    let mut rig = Rig::new(&of_file("symbol = 's'\ncolumns.x = { field = 'v', type = 'text' }"));
    let body = |length| format!(r#"{{"s":"A","v":"{}"}}"#, "y".repeat(length));
    assert!(rig.load(body(65))["p"].is_empty());
    assert_contains(&rig.report().error, &["longer than 64 bytes"]);
    assert_eq!(rig.load(body(64)).last("p").text("x"), "y".repeat(64));
}
