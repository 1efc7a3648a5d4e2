//! `cdm_funding` and `cdm_liquidations`.

use tickwell::sim::{Fault, TrueFunding, Truth};
use tickwell_tables::rows::{FUNDING, LIQUIDATIONS};

use crate::harness::conform;
use crate::support::SECOND;
use crate::support::rows::{Published, Row, nums};
use crate::support::truth::is_same;

const FUNDING_PERIOD: i64 = 8 * 3600 * SECOND;

#[test]
fn funding_and_liquidations_are_true_and_funding_is_withdrawn_while_disconnected() {
    let settings = "[perpetuals]\nfunding = true\nliquidations = true";
    conform(&["binance-usdm", "okx", "bybit-linear"], settings, |run| {
        let truth = run.truths[0].clone();
        run.live.wait_until("liquidated", |rows| rows[LIQUIDATIONS].len() >= 3 && is_funded(rows));
        assert_liquidations_are_true(&run.rows()[LIQUIDATIONS], &truth);
        run.assert_troubles(&[]);

        run.inject(&[Fault::Disconnect]);
        run.live.wait_until("funded again", |rows| rows[FUNDING].iter().any(|row| !row.is("valid")) && is_funded(rows));
        assert_funding_is_true(&run.rows()[FUNDING], &truth);
    });
}

fn is_funded(rows: &Published) -> bool {
    let is_whole = |row: &Row| !row.nums(["mark_price", "index_price", "funding_rate"]).iter().any(|it| it.is_nan());
    rows[FUNDING].last().is_some_and(is_whole)
}

fn assert_funding_is_true(rows: &[Row], truth: &Truth) {
    let values = |it: &TrueFunding| [it.mark_price, it.index_price, it.funding_rate];
    for (place, column) in ["mark_price", "index_price", "funding_rate"].into_iter().enumerate() {
        let mut shown = nums(rows, column);
        shown.retain(|value| !value.is_nan());
        shown.dedup();
        let mut to_come = truth.funding.iter().map(|funding| values(funding)[place]);
        assert!(shown.iter().all(|&value| to_come.any(|it| it == value)), "{column}: {shown:?}");
    }
    let last = &rows[rows.len() - 1];
    let (next, now) = (last.int("next_funding_time"), last.int("event_time"));
    assert!(next % FUNDING_PERIOD == 0 && (-60 * SECOND..=FUNDING_PERIOD).contains(&(next - now)), "{last:?}");
}

/// They are a run of the true ones, as the market may open before their channel does.
fn assert_liquidations_are_true(rows: &[Row], truth: &Truth) {
    let is_shown = truth.liquidations.windows(rows.len()).any(|orders| {
        rows.iter().zip(orders).all(|(row, order)| {
            is_same(truth, row.nums(["price", "size"]).into(), (order.price, order.size))
                && (row.int("trade_direction") == 1) == order.bought
        })
    });
    assert!(is_shown, "{rows:?}");
}
