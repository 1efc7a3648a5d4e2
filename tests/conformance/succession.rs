//! Reloads and crashes at awkward moments, without sockets.

use tickwell::capture::Kind;
use tickwell::feed::{Action, Answer, Failure, Job, Supervisor, Task};
use tickwell::market::{Listing, Request};
use tickwell::pipeline::{Change, Core};
use tickwell::venue::Page;
use tickwell_tables::rows::{TRADES, instrument_id};

use crate::support::binance::{BUY, SPOT, START, Script};
use crate::support::replay::Replay;
use crate::support::{SECOND, config};

fn spot_feed(symbols: &str) -> String {
    format!("[[feed]]\nvenue = 'binance-spot'\nsymbols = {symbols}\n")
}

fn tasks(supervisor: &mut Supervisor, now: i64) -> Vec<Task> {
    supervisor
        .actions(now)
        .filter_map(|action| if let Action::Start(task) = action { Some(task) } else { None })
        .collect()
}

/// Binance's URL subscribes to it, so its book is asked for before the list has it.
#[test]
fn an_added_symbol_gets_its_snapshot_though_the_list_has_failed() {
    let mut supervisor = Supervisor::new(config(&spot_feed("['BTCUSDT']")).feeds.into(), 1);
    let listings = [("BTCUSDT".to_owned(), Listing::blank(Listing::TRADING))].into_iter().collect();
    let list = tasks(&mut supervisor, 0).remove(0);
    supervisor.finished(list, Ok(Answer::Page(Page { listings, is_whole: true, next: None })), 0);
    supervisor.reload(config(&spot_feed("['ETHUSDT']")).feeds.into(), 0);

    let mut urls = Vec::new();
    for now in (1..4).map(|second| second * SECOND) {
        supervisor.request(Request::Snapshot(instrument_id(SPOT, "ETHUSDT")), now);
        for task in tasks(&mut supervisor, now) {
            urls.push(task.url.clone());
            let is_dial = matches!(task.job, Job::Connect { .. });
            supervisor.finished(task, is_dial.then_some(Answer::Opened(1)).ok_or(Failure::because("down")), now);
        }
    }
    assert!(urls.iter().any(|url| url.contains("depth?symbol=ETHUSDT")), "{urls:#?}");
}

#[test]
fn what_a_killed_run_had_backfilled_beyond_its_last_live_trade_is_not_lost_again() {
    let text = spot_feed("['BTCUSDT']");
    let mut killed = Script::new(SPOT, &text);
    let mut old = Core::restore(&killed.trade("100:1", BUY).core.save().unwrap()).unwrap();
    killed.next_trade_id = 3;
    let fetched = format!(r#"[{{"id":2,"price":"100","qty":"1","time":{START},"isBuyerMaker":true}}]"#);
    killed.trade("100:1", BUY).response("historicalTrades?symbol=BTCUSDT", &fetched);
    let backfilled = killed.last(TRADES);
    assert!(backfilled.is("backfilled"));

    let config = config(&text);
    let mut change = Change::new(&config.plan, &config.plan, config.wanted(None));
    change.resume(&mut old);
    change.skip_past(tickwell::state::TRADES, backfilled.words());
    let mut next = Replay::new(&text);
    next.core = Core::start(change, 100);
    killed.inputs.iter().filter(|input| input.kind == Kind::Recv).skip(1).for_each(|input| next.feed(input));
    assert_eq!((next[TRADES].len(), next.troubles()), (1, vec![]));
}
