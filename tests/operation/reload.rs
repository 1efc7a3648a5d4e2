use std::os::unix::fs::PermissionsExt;

use tickwell_tables::rows::{BOOKS, INSTRUMENTS, TRADES};
use tickwell_tables::{Poll, Side, Unsafe};

use crate::site::*;
use crate::support::assert_contains;
use crate::support::process::eventually;
use crate::support::rows::{Row, ints, nums};
use crate::support::truth::assert_true;

const TRADE_FEATURES: &str = "cdm_trade_enriched_features";

#[test]
fn symbols_come_and_go_on_every_venue_while_the_sockets_and_the_other_books_stay_up() {
    let names = |base: &str| {
        let symbols = tickwell::venue::names().map(|venue| match venue {
            "okx" => format!("okx:{base}-USDT-SWAP"),
            "coinbase" | "coinbase-exchange" => format!("{venue}:{base}-USD"),
            "kraken" => format!("kraken:{base}/USD"),
            _ => format!("{venue}:{base}USDT"),
        });
        symbols.collect::<Vec<_>>()
    };
    let (stays, comes) = (names("SOL"), names("XRP"));
    let all: Vec<_> = comes.iter().chain(&stays).map(String::as_str).collect();
    let (comes, stays) = all.split_at(comes.len());
    let mut site = Site::new(&all, 2.0);
    site.start(&site.feeds(stays, ""));
    site.flow(stays, 1);
    let connections = site.server.stats().connections;
    for _ in 0..2 {
        site.reload(&site.feeds(&all, ""));
        site.flow(&all, 1);
        assert!(comes.iter().all(|name| eventually(|| site.tables().safe_to_act(id(name)).is_ok())));
        site.reload(&site.feeds(stays, ""));
        for name in comes {
            let (venue, symbol) = name.split_once(':').unwrap();
            let own = site.rows.of(venue, symbol);
            assert!(own.last(INSTRUMENTS).text("state") == "removed" && !own.last(BOOKS).is("valid"), "{name}");
            assert!(site.tables().safe_to_act(id(name)).is_err());
        }
        let removed_at = site.rows[TRADES].len();
        site.flow(stays, 1);
        assert!(
            site.rows[TRADES][removed_at..]
                .iter()
                .all(|row| stays.iter().any(|it| id(it) == row.int("instrument") as u64))
        );
    }
    assert_eq!(site.server.stats().connections, connections);
    assert_eq!(site.rows.troubles(), [""; 0]);
    for truth in site.truths().iter().filter(|truth| truth.symbol.starts_with("SOL")) {
        assert!(site.rows.of(&truth.venue, &truth.symbol)[BOOKS].iter().all(|row| row.is("valid")));
        assert_true(&site.rows, truth);
    }
}

const PAIR: [&str; 2] = ["binance-usdm:BTCUSDT", "okx:BTC-USDT-SWAP"];

#[test]
fn unchanged_bars_and_features_go_on_and_changed_ones_start_afresh() {
    let mut site = Site::new(&PAIR[..1], 5.0);
    let kept = site.feeds(&PAIR[..1], "")
        + "[[bar]]\ntype = 'tick'\nthreshold = 7\n"
        + &feature("high", TRADES, "rolling_max(price, 20)");
    let bar = |threshold| format!("[[bar]]\ntype = 'tick'\nname = 'other'\nthreshold = {threshold}\n");
    site.start(&(bar(1000) + &kept + &feature("low", TRADES, "rolling_min(price, 3)")));
    site.flow(&PAIR[..1], 30);
    let gone = "[[bar]]\ntype = 'volume'\nthreshold = 1\n";
    site.reload(
        &(feature("low", TRADES, "rolling_min(price, 4)") + gone + &kept + &bar(5) + &feature("one", TRADES, "1")),
    );
    site.flow(&PAIR[..1], 30);
    site.reload(&kept);
    site.flow(&PAIR[..1], 10);
    assert!(!site.tables().names().unwrap().iter().any(|name| ["other", "cdm_volume_bars"].contains(&&**name)));
    site.stop();

    let (trades, features) = (&site.rows[TRADES], &site.rows[TRADE_FEATURES]);
    let prices = nums(trades, "price");
    let highs: Vec<_> = prices.windows(20).map(|window| window.iter().copied().fold(0.0, f64::max)).collect();
    assert_eq!(nums(&features[19..], "high"), highs);
    let (_, whole) = site.rows["cdm_tick_bars"].split_last().unwrap();
    assert!(whole.iter().all(|bar| bar.int("trade_count") == 7 && bar.is("complete")));
    assert_eq!(nums(whole, "close"), prices.iter().copied().skip(6).step_by(7).take(whole.len()).collect::<Vec<_>>());

    let reloads: Vec<_> = site.rows.events("notice").iter().map(|it| it.int("event_id")).collect();
    let first = trades.partition_point(|row| row.int("event_id") < reloads[0]);
    assert_eq!(
        nums(&features[first - 1..first + 4], "low").iter().map(|it| it.is_nan()).collect::<Vec<_>>(),
        [false, true, true, true, false]
    );
    let other = &site.rows["other"];
    assert_eq!((other[0].int("trade_count"), other[0].is("complete")), (first as i64, false));
    assert_eq!(ints(&other[1..3], "trade_count"), [5, 5]);
}

#[test]
fn a_reduction_that_missed_the_start_of_its_bar_is_null_there() {
    let mut site = Site::new(&PAIR[..1], 5.0);
    let bars = site.feeds(&PAIR[..1], "") + "[[bar]]\ntype = 'tick'\nthreshold = 10\n";
    site.start(&bars);
    site.flow(&PAIR[..1], 5);
    site.reload(&(bars + &feature("ticks", TRADES, "1") + "bar = 'cdm_tick_bars'\nreduce = 'sum'\n"));
    site.flow(&PAIR[..1], 40);
    let sums = nums(&site.rows["cdm_tick_bars_features"], "ticks");
    assert!(sums[0].is_nan() && sums[1..3] == [10.0, 10.0], "{sums:?}");
}

#[test]
fn feeds_groups_and_levels_change_while_the_first_book_stays_valid() {
    let mut site = Site::new(&PAIR, 5.0);
    site.start(&site.feeds(&PAIR[..1], ""));
    site.flow(&PAIR[..1], 1);
    let group = format!("[[group]]\nname = 'BTC'\ninstruments = {PAIR:?}\n[book]\nlevels = 3\n");
    site.reload(&(site.feeds(&PAIR, "") + &group));
    let has_members = |count| {
        move |rows: &crate::support::rows::Published| {
            rows["cdm_consolidated_quotes"].last().is_some_and(|row| row.int("members") == count)
        }
    };
    site.wait_until("consolidated", has_members(2));
    assert_eq!(site.rows.last(BOOKS).levels("bid").len(), 3);
    // Other settings take other connections, which take over without a break.
    site.reload(&site.feeds(&PAIR[..1], "timeout = '9s'"));
    assert!(has_members(0)(&site.rows));
    site.wait_until("replaced", |rows| {
        rows.events("disconnect").iter().any(|it| it.text("detail").contains("replaced"))
    });
    site.flow(&PAIR[..1], 1);
    let own = site.rows.of("binance-usdm", "BTCUSDT");
    assert!(own[BOOKS].iter().all(|row| row.is("valid")) && own.events("trade_gap").is_empty());
}

#[test]
fn a_bad_configuration_is_rejected_whole() {
    let mut site = Site::new(&PAIR, 5.0);
    let (running, more) =
        (site.feeds(&PAIR[..1], ""), site.feeds(&PAIR, "") + "[[bar]]\ntype = 'tick'\nthreshold = 3\n");
    let spare = "[tables]\nspare_instruments = 0\ndir = 'tables'\n";
    site.scratch.write("tickwell.toml", running + spare);
    site.adopt(site.scratch.start("run"));
    let files = |site: &Site| {
        site.scratch
            .path("tables")
            .read_dir()
            .unwrap()
            .filter(|it| it.as_ref().unwrap().path().to_str().unwrap().contains(".table"))
            .count()
    };
    let before = files(&site);
    for (bad, cause) in [
        (more.clone() + &feature("f", TRADES, "prise"), "did you mean `price`"),
        (more.clone() + "[[shard]]\nstate_core = 'any'\n", "[[shard]] takes a restart"),
        (site.feeds(&PAIR[..1], "trades = 'fills'"), "never mixes"),
        (more, "`spare_instruments`"),
        (String::new(), "no [[feed]]"),
    ] {
        site.scratch.write("tickwell.toml", bad + spare);
        assert_contains(&site.scratch.exits(2, "reload").stderr(), &[cause]);
    }
    site.flow(&PAIR[..1], 3);
    assert_eq!((files(&site), site.rows.instruments().len(), site.rows.events("notice").len()), (before, 1, 0));
    assert_contains(&site.process().stderr(), &["the running configuration stays"]);
}

#[test]
fn sighup_reloads() {
    let mut site = Site::new(&PAIR, 5.0);
    site.start(&site.feeds(&PAIR[..1], ""));
    site.configure(&site.feeds(&PAIR, ""));
    let pid = rustix::process::Pid::from_raw(site.process().id() as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::HUP).unwrap();
    site.flow(&PAIR, 1);
}

#[test]
fn a_paused_feed_is_invalid_and_silent_until_it_is_resumed() {
    let mut site = Site::new(&PAIR, 5.0);
    let config = site.feeds(&PAIR[..1], "") + &site.feeds(&PAIR[1..], "name = 'swaps'");
    site.start(&config);
    site.flow(&PAIR, 1);
    assert_contains(&site.scratch.exits(2, "pause swap").stderr(), &["did you mean `swaps`"]);
    site.scratch.exits(0, "pause swaps");
    assert!(eventually(|| site.tables().safe_to_act(id(PAIR[1])) == Err(Unsafe::BookInvalid)));
    site.wait_until("closed", |rows| rows.events("disconnect").len() == 2);
    site.reload(&(config + &site.feeds(&[], "") + "[book]\nlevels = 10\n"));
    let (connections, since) = (site.server.stats().connections, site.rows[TRADES].len());
    site.flow(&PAIR[..1], 100);
    let is_paused_ones = |row: &Row| row.int("instrument") as u64 == id(PAIR[1]);
    assert!(!site.rows[TRADES][since..].iter().any(is_paused_ones) && site.server.stats().connections == connections);
    site.scratch.exits(0, "resume swaps");
    site.flow(&PAIR, 1);
    site.truths().iter().for_each(|truth| assert_true(&site.rows, truth));
}

#[test]
fn the_control_socket_is_the_owners_and_ends_with_the_run() {
    let mut site = Site::new(&PAIR[..1], 1.0);
    site.start(&site.feeds(&PAIR[..1], ""));
    let socket = site.scratch.path("tables/control.sock");
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    // One that never says anything holds nobody up for long.
    let _silent = std::os::unix::net::UnixStream::connect(&socket).unwrap();
    site.stop();
    assert!(!socket.exists());
    assert_contains(&site.scratch.exits(1, "reload").stderr(), &["no appliance is running"]);
}

#[test]
fn a_time_bar_is_revised_and_not_repeated_when_its_grace_changes_or_its_instrument_comes_back() {
    let mut site = Site::new(&PAIR, 5.0);
    let config = |site: &Site, instruments: &[&str], grace: &str| {
        site.feeds(instruments, "") + &format!("[[bar]]\ntype = 'time'\ninterval = '1000h'\ngrace = '{grace}'\n")
    };
    site.start(&config(&site, &PAIR, "1s"));
    site.flow(&PAIR, 3);
    site.reload(&config(&site, &PAIR[..1], "2s"));
    site.reload(&config(&site, &PAIR, "2s"));
    site.flow(&PAIR, 3);
    site.stop();
    for (name, revisions) in PAIR.into_iter().zip([&[0][..], &[0, 1]]) {
        let own = name.split_once(':').map(|(venue, symbol)| site.rows.of(venue, symbol)).unwrap();
        assert_eq!(ints(&own["cdm_time_bars"], "revision"), revisions);
        assert_eq!(own.last("cdm_time_bars").int("trade_count"), own[TRADES].len() as i64);
    }
}

#[test]
fn connections_are_replaced_even_when_there_are_too_many_to_dial_another() {
    let mut site = Site::new(&["bybit-linear:BTCUSDT"], 2.0);
    let feed = |site: &Site, keys| site.feeds(&["bybit-linear:BTCUSDT"], keys);
    site.start(&feed(&site, "connections = 2"));
    site.wait_until("racing", |rows| rows.events("connect").len() == 2);
    site.flow(&["bybit-linear:BTCUSDT"], 1);
    site.reload(&feed(&site, "connections = 1"));
    site.wait_until("replaced", |rows| (rows.events("connect").len(), rows.events("disconnect").len()) == (3, 2));
    assert!(site.rows[BOOKS].iter().all(|row| row.is("valid")));
}

#[test]
fn a_pause_stays_with_its_symbols_when_a_reload_hands_its_name_on() {
    let both = ["okx:BTC-USDT-SWAP", "okx:ETH-USDT-SWAP"];
    let mut site = Site::new(&both, 5.0);
    site.start(&(site.feeds(&both[..1], "") + &site.feeds(&both[1..], "")));
    site.flow(&both, 1);
    site.scratch.exits(0, "pause okx");
    site.reload(&site.feeds(&both[1..], ""));
    site.flow(&both[1..], 20);
    assert!(site.rows.of("okx", "ETH-USDT-SWAP")[BOOKS].iter().all(|row| row.is("valid")));
}

#[test]
fn a_reader_that_joins_late_keeps_the_true_book_from_a_table_that_a_reload_added() {
    let mut site = Site::new(&PAIR[1..], 5.0);
    let feeds = site.feeds(&PAIR[1..], "");
    site.start(&feeds);
    site.flow(&PAIR[1..], 1);
    site.reload(&(feeds + "[book]\nincremental = true\nsnapshot_interval = '1s'\n"));
    site.flow(&PAIR[1..], 5);
    let (mut books, mut seen) = (site.tables().books(&[]).unwrap(), Vec::new());
    assert!(eventually(|| {
        while let Poll::Row(instrument) = books.poll().unwrap() {
            let best = |side: &Side| side.levels().take(10).map(|it| (it.price, it.size)).collect::<Vec<_>>();
            seen.extend(
                books.last_known(instrument).map(|book| (book.update_id, [best(&book.bids), best(&book.asks)])),
            );
        }
        seen.len() > 100
    }));
    let truth = site.truths().remove(0);
    for (update_id, sides) in seen {
        let top = truth.top_at(update_id).unwrap();
        assert_eq!(sides, [top.bids.clone(), top.asks.clone()]);
    }
}
