//! A run without faults, and symbols that the venue does not list.

use tickwell::capture::Kind;
use tickwell::feed::{Action, Answer, Job, Supervisor};
use tickwell::market::Listing;
use tickwell::sim::Fault;
use tickwell::venue::Page;
use tickwell_tables::rows::{BOOKS, INSTRUMENTS, TRADES, instrument_id};

use crate::harness::{Run, all, conform, on_each, symbol, with_fills};
use crate::support::live::feeds;
use crate::support::{SECOND, assert_contains, config};

#[test]
fn a_clean_run_has_every_trade_and_no_trouble() {
    on_each(&all(), |venue| {
        let symbols = match venue {
            "okx" => ["SOL-USDT-SWAP", "SOL-USD-SWAP", "SOL-USDT", "SOL-USD-270326"].map(String::from).to_vec(),
            // One for each page of the list.
            "bybit-linear" => ["SOLUSDT", "SOLUSDC", "ETHUSDT"].map(String::from).to_vec(),
            _ => vec![symbol(venue, "SOL"), symbol(venue, "ETH")],
        };
        let mut run = Run::new(venue, &symbols, &[], |server| feeds(server, &with_fills("")));
        run.assert_uninterrupted();
        run.assert_troubles(&[]);
        assert!(run.rows().events("skipped").is_empty(), "{:?}", run.rows().events("skipped"));
        for truth in run.truths.clone() {
            let own = run.rows().of(venue, &truth.symbol);
            assert_eq!(own[TRADES][0].int("trade_id") as u32, truth.trades[0].id as u32, "the first trade");
            let listing = own.last(INSTRUMENTS);
            assert_eq!((listing.text("state"), listing.is("inverse")), ("trading", truth.symbol.contains("-USD-")));
        }
        run.finish();
    });
}

#[test]
fn past_trades_are_no_loss_to_one_who_joins_a_running_market() {
    // The two appliances share the venue's limits.
    conform(&all(), "budget_share = 0.25", |run| {
        run.restart();
        run.assert_uninterrupted();
        run.assert_troubles(&[]);
    });
}

#[test]
fn pings_keep_a_silent_connection_open_and_their_replies_are_no_errors() {
    conform(&all(), "timeout = '3s'\nstale_after = '3500ms'", |run| {
        run.inject(&[Fault::MuteData]);
        run.wait_for("stale");
        let troubles = run.rows().troubles();
        assert!(troubles.iter().all(|kind| ["stale", "trade_gap"].contains(kind)), "{troubles:?}");
        assert!(run.rows().events("skipped").is_empty(), "{:?}", run.rows().events("skipped"));
    });
}

#[test]
fn unknown_and_delisted_symbols_are_named_and_the_others_carry_on() {
    on_each(&all(), |venue| {
        let [listed, delisted, unknown] = ["SOL", "ETH", "NOSUCH"].map(|base| symbol(venue, base));
        let mut run = Run::new(venue, &[listed, delisted.clone()], &[Fault::Delist], |server| {
            feeds(server, &with_fills("")).replace("symbols = [", &format!("symbols = ['{unknown}', "))
        });
        run.assert_troubles(&["unlisted"; 2]);
        for absent in [delisted, unknown] {
            let own = run.rows().of(venue, &absent);
            assert_contains(own.events("unlisted")[0].text("detail"), &[venue, &absent]);
            assert_eq!((own.last(INSTRUMENTS).text("state"), own[BOOKS].len()), ("unlisted", 0));
            assert!(run.live.follower.tables.safe_to_act(instrument_id(venue, &absent)).is_err());
        }
        run.finish();
    });
}

/// On the supervisor's own clock, as the list is read once a minute. It dials nothing.
#[test]
fn a_symbol_is_left_out_of_subscriptions_while_it_is_off_the_list() {
    let feeds = config("[[feed]]\nvenue = 'bybit-spot'\nsymbols = ['SOLUSDT', 'ETHUSDT']").feeds;
    let (mut supervisor, mut connection, mut told) = (Supervisor::new(feeds.into(), 1), 0, Vec::new());
    for second in 0..150 {
        let (now, listed) = (second * SECOND, if (30..90).contains(&second) { 1 } else { 2 });
        if second == 80 {
            supervisor.closed(connection, now);
        }
        for action in supervisor.actions(now).collect::<Vec<_>>() {
            match action {
                Action::Start(task) if task.job == Job::Listings => {
                    let listing = |symbol: &&str| (symbol.to_string(), Listing::blank(Listing::TRADING));
                    let listings = ["SOLUSDT", "ETHUSDT"][..listed].iter().map(listing).collect();
                    supervisor.finished(task, Ok(Answer::Page(Page { listings, is_whole: true, next: None })), now);
                }
                Action::Start(task) => {
                    connection += 1;
                    supervisor.finished(task, Ok(Answer::Opened(connection)), now);
                }
                Action::Input { kind, payload, .. } => told.push((kind, ["SOL", "ETH"].map(|it| payload.contains(it)))),
                _ => {}
            }
        }
    }
    let (both, one, other) = ([true; 2], [true, false], [false, true]);
    let rounds = [[both, both], [one, one], [both, other]];
    assert_eq!(told, rounds.map(|[list, streams]| [(Kind::Listings, list), (Kind::Subscribed, streams)]).concat());
}
