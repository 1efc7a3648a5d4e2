//! Polled trades and quotes, and polled rows beside a feed.

use std::sync::atomic::{AtomicUsize, Ordering};

use tickwell::capture::Kind;

use crate::rig::{CSV, Rig, START, csv, of_file};
use crate::server::{Server, ok};
use crate::site::feature;
use crate::support::SECOND;
use crate::support::inputs::{Input, market, record};
use crate::support::replay::Replay;
use crate::support::rows::{ints, nums};

const TRADES: &str = "cdm_trade_enriched";
const MINUTES: &str = "[[bar]]\ntype = 'time'\ninterval = '1m'\n";

#[test]
fn a_time_bar_waits_for_the_next_trade_however_late_that_is() {
    let keys =
        format!("{CSV}into = 'trades'\ncolumns = {{ id = 'i', price = 'p', size = 'q', side = 's' }}\n{MINUTES}");
    let trades = [
        ("A", -170, "7,10,1,buy"),
        ("A", -110, "9,10.5,0.1,SELL"),
        ("A", -100, "12,11,0.2,"),
        ("A", -90, "13,0,0,"),
        ("A", -5, "x1,9,1,"),
    ];
    let mut rig = Rig::new(&of_file(&keys));
    rig.load(csv("i,p,q,s", &trades[..2])).after(3600 * SECOND);
    assert_eq!(rig.seconds("cdm_time_bars"), [-120]);
    rig.load(csv("i,p,q,s", &trades));
    assert_eq!(
        rig.last("cdm_time_bars").nums(["open", "close", "volume", "revision", "complete"]),
        [10.5, 11.0, 0.3, 0.0, 1.0]
    );
    assert_eq!(ints(&rig[TRADES], "trade_direction"), [1, -1, 1, -1]);
    assert_eq!(ints(&rig[TRADES], "side_inferred"), [0, 0, 1, 1]);
    assert_eq!((&ints(&rig[TRADES], "trade_id")[..3], rig.troubles()), (&[7, 9, 12][..], vec!["unlisted"]));
}

#[test]
fn latest_trades_that_begin_within_the_last_time_are_a_gap_unless_one_of_them_was_loaded() {
    for (first_price, troubles) in [(1, &[][..]), (3, &["trade_gap"])] {
        let asked = AtomicUsize::new(0);
        let server = Server::new(move |_| {
            let prices = [1..=1, first_price..=4][asked.fetch_add(1, Ordering::Relaxed)].clone();
            ok(&format!("{:?}", Vec::from_iter(prices.map(|price| [START - 1, price]))))
        });
        let mut rig = Rig::new(&format!(
            "[[poll]]\nname = 'p'\nvenue = 'lab'\nsymbols = ['A']\nurl = '{}'\nheartbeat = '1s'\ntime = '0'\n\
             into = 'trades'\ncolumns = {{ price = '1', size = '1' }}",
            server.url
        ));
        assert_eq!(rig.after(0).after(SECOND).troubles(), troubles);
    }
}

#[test]
fn latest_trades_that_do_not_overlap_are_a_reported_gap() {
    let asked = AtomicUsize::new(0);
    let server = Server::new(move |_| {
        let times = [[-300, -290], [-290, -230], [-100, -10]][asked.fetch_add(1, Ordering::Relaxed)];
        ok(&format!("[[{},1,true],[{},1,false]]", START + times[0], START + times[1]))
    });
    let mut rig = Rig::new(&format!(
        "[[poll]]\nname = 'p'\nvenue = 'lab'\nsymbols = ['A']\nurl = '{}'\nheartbeat = '1s'\ntime = '0'\ninto = 'trades'\n\
         columns = {{ price = '1', size = '1', buyer_is_maker = '2' }}\n{MINUTES}",
        server.url
    ));
    assert_eq!(rig.after(0).after(SECOND).troubles(), [""; 0]);
    assert_eq!(rig.after(SECOND).troubles(), ["trade_gap"]);
    assert_eq!(ints(&rig[TRADES], "trade_direction"), [-1, 1, 1, -1, 1]);
    assert_eq!(
        (rig.seconds("cdm_time_bars"), ints(&rig["cdm_time_bars"], "complete")),
        (vec![-240, -180, -60], vec![0; 3])
    );
}

#[test]
fn a_quote_is_invalid_while_its_poll_fails_or_is_paused_and_its_bars_count_it_once() {
    let keys =
        format!("{CSV}into = 'quotes'\ncolumns = {{ bid = 'b', ask = 'a' }}\n[[bar]]\ntype = 'tick'\nthreshold = 1");
    let (mut rig, file) = (Rig::new(&of_file(&keys)), csv("b,a", &[("A", -2, "1.1,1.3"), ("A", -2, "1.2,1.4")]));
    rig.load(&file).load("junk\n").load(&file);
    for is_paused in [true, false] {
        let news = rig.schedule.set_paused("p", is_paused);
        rig.give(news);
        rig.after(SECOND);
    }
    assert_eq!(format!("{:?}", nums(&rig["cdm_quotes"], "mid_price")), "[1.2, 1.3, NaN, 1.3, NaN, 1.3]");
    assert_eq!(ints(&rig["cdm_quotes"], "valid"), [1, 1, 0, 1, 0, 1]);
    assert!(rig.last("cdm_quotes").num("best_bid_size").is_nan());
    assert_eq!(nums(&rig["cdm_tick_bars"], "close"), [1.2, 1.3]);
}

#[test]
fn polled_rows_reach_a_feeds_formulas_and_change_nothing_else_of_it() {
    let config = format!(
        "[[feed]]\nvenue = 'binance-usdm'\nsymbols = ['SOLUSDT']\n[[bar]]\ntype = 'time'\ninterval = '100ms'\n\
         [[poll]]\nname = 'p'\nvenue = 'binance-usdm'\nfile = 'f'\nheartbeat = '1s'\ntime = 't'\ncolumns.x = 'v'\n{}",
        feature("seen", TRADES, "p.x")
    );
    let inputs = record(&market(1, &["binance-usdm:SOLUSDT"], 2)).0;
    let (middle, at) = (inputs.len() / 2, inputs[inputs.len() / 2].recv_time);
    // One is an hour behind and one half an hour ahead, and the trade is of an instrument that has a feed.
    let (past, future) = (at - 3600 * SECOND, at + 1800 * SECOND);
    let payloads = [
        format!("p(x:number)\tbinance-usdm\tSOLUSDT\t{past}\t5\tSOLUSDT\t{future}\t6"),
        format!("trades\tbinance-usdm\tSOLUSDT\t{at}\t1\t100\t1\tbuy"),
    ];
    let [polled, plain] = [Kind::Poll, Kind::Tick].map(|kind| {
        let extra =
            payloads.clone().map(|payload| Input { recv_time: at, venue: "poll".into(), connection: 0, kind, payload });
        Replay::all(&config, &[&inputs[..middle], &extra, &inputs[middle..]].concat())
    });
    for table in [TRADES, "cdm_quotes", "cdm_time_bars", "instrument_status", "feed_events"] {
        let [ours, theirs] = [&polled, &plain].map(|it| it[table].iter().map(|row| row.result(0)).collect::<Vec<_>>());
        assert!(!ours.is_empty() && ours == theirs, "{table}");
    }
    let mut seen = nums(&polled["cdm_trade_enriched_features"], "seen").iter().map(f64::to_string).collect::<Vec<_>>();
    seen.dedup();
    assert_eq!(seen, ["NaN", "6"]);
}
