//! Short series, worked by hand.

use parquet::record::Field;

use super::labelled;
use crate::stored::{Contents, Row, number, select, time};
use crate::tapes::{FIRST_MS, Site, Trade, agg_trades};

const NULL: f64 = f64::NAN;

/// The prices in each minute. The first bar and the last are incomplete.
const SWINGS: &[&[i64]] = &[
    &[10000],
    &[10000],
    &[10000, 10100, 10050],
    &[10050, 9900, 9950],
    &[9950, 10200, 9700, 10000],
    &[10300, 9800, 10000],
    &[10000],
    &[10000],
    &[10000],
    &[10000],
];

/// A price of 0 is a trade that was lost.
fn store(instruments: &[(&str, &[&[i64]])], labels: &[&str]) -> Contents {
    let site = Site::empty();
    let bars = "bar = [{ type = 'time', interval = '1m' }]
        feature = [{ name = 'fade', input = 'cdm_time_bars', formula = '0 - diff(close, 1)' }]";
    site.0.write("tickwell.toml", format!("{bars}\nlabel = [{{ {} }}]", labels.join(" }, { ")));
    let mut files = String::new();
    for (symbol, minutes) in instruments {
        let prices = minutes.iter().zip(0..).flat_map(|(prices, minute)| prices.iter().zip(minute * 60 + 1..));
        let trade =
            |((&cents, second), id)| Trade { id, ms: FIRST_MS + 1000_i64 * second, cents, size: 1, sold: false };
        let trades: Vec<_> = prices.zip(1..).map(trade).filter(|trade| trade.cents > 0).collect();
        let name = format!("{symbol}-aggTrades-2024-10-17.csv");
        site.0.write(&name, agg_trades(&trades));
        files += &format!(" {name}");
    }
    site.batches("store", &[&files])
}

#[track_caller]
fn assert_values(store: &Contents, name: &str, symbol: &str, expected: &[f64]) {
    let rows = labelled(store, name, symbol);
    assert!(rows.iter().all(|row| (row["value"] == Field::Null) == (row["known_time"] == Field::Null)));
    let value = |row: &&Row| if let Field::Double(value) = row["value"] { value } else { NULL };
    let found: Vec<_> = rows.iter().map(value).collect();
    let agree = |(a, b): (&f64, &f64)| (a.is_nan() && b.is_nan()) || (a - b).abs() < 1e-9;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(agree), "{name} is {found:?}");
}

#[test]
fn the_first_barrier_touched_decides_and_both_at_once_do_not() {
    let barriers = "type = 'triple_barrier', horizon = 2, upper = 0.01";
    let store = store(
        &[("AAAUSDT", SWINGS), ("BBBUSDT", SWINGS)],
        &[
            &format!("{barriers}, lower = 0.01, instruments.BBBUSDT = {{ upper = 0.5, at_horizon = 'sign' }}"),
            &format!("{barriers}, lower = 0.01, name = 'wary', both_touched = 'stop'"),
            &format!("{barriers}, name = 'upper'"),
        ],
    );
    assert_values(&store, "triple_barrier", "AAA", &[NULL, 1., -1., NULL, 1., 0., 0., NULL, NULL, NULL]);
    assert_values(&store, "triple_barrier", "BBB", &[NULL, -1., -1., -1., -1., 0., 0., NULL, NULL, NULL]);
    assert_values(&store, "wary", "AAA", &[NULL, 1., -1., -1., 1., 0., 0., NULL, NULL, NULL]);
    assert_values(&store, "upper", "AAA", &[NULL, 1., 1., 1., 1., 0., 0., NULL, NULL, NULL]);

    let (bars, labels) = (select(&store, &["cdm_time_bars/", "AAA"]), labelled(&store, "triple_barrier", "AAA"));
    for (labelled, decider) in [(1, 2), (4, 5), (5, 7)] {
        assert_eq!(time(labels[labelled], "known_time"), time(bars[decider], "recv_time"));
    }
}

#[test]
fn edges_and_bands_are_the_decimals_as_written() {
    let store = store(
        &[("AAAUSDT", SWINGS)],
        &[
            "type = 'fixed_horizon_return', horizon = '1m'",
            "type = 'fixed_horizon_return', horizon = 1, name = 'binned', bins = [-0.005, 0.005]",
            "type = 'ts_label', horizon = 1, band = 0.005",
            "type = 'ts_label', horizon = 1, band = 0.4, volatility_window = 2, name = 'scaled'",
            "type = 'meta_label', side = 'fade', label = 'ts_label'",
            "type = 'meta_label', side = 'fade', name = 'traded', horizon = 2, profit = 0.01, stop = 0.028",
        ],
    );
    let expect = |name, values: [f64; 7]| assert_values(&store, name, "", &[&[NULL], &values[..], &[NULL; 2]].concat());
    expect("fixed_horizon_return", [0.005, -1. / 100.5, 0.5 / 99.5, 0., 0., 0., 0.]);
    expect("binned", [2., 0., 2., 1., 1., 1., 1.]);
    expect("ts_label", [0., -1., 1., 0., 0., 0., 0.]);
    // At the fourth bar the deviation of 0.499% and −1.000% is 1.06%, so the band is 0.42%. In the end it is 0.
    expect("scaled", [NULL, NULL, 1., 0., 0., NULL, NULL]);
    expect("meta_label", [NULL, 1., 1., 0., NULL, NULL, NULL]);
    expect("traded", [NULL, 1., 1., 0., NULL, NULL, NULL]);
}

#[test]
fn a_trend_has_the_t_value_of_its_slope_however_high_the_price() {
    let prices = [0, 0, 1, 3, 4, 5, 5, 5, 5].map(|cents| [cents + 6_000_000]);
    let minutes = prices.each_ref().map(|prices| &prices[..]);
    let store = store(&[("AAAUSDT", &minutes)], &["type = 'trend_scanning', horizon = 2"]);
    let t_values: Vec<_> = labelled(&store, "trend_scanning", "")[1..6].iter().map(|it| number(it, "value")).collect();
    // Through 0, 1 and 3 the slope is 1.5, and its variance 1/12.
    for (found, expected) in t_values.iter().zip([27_f64.sqrt(), 27_f64.sqrt(), 1e6, 3_f64.sqrt(), 0.]) {
        assert!((found - expected).abs() < 1e-6, "{t_values:?}");
    }
}

#[test]
fn of_a_rise_and_a_fall_that_tie_the_shorter_is_the_trend() {
    for sign in [1, -1] {
        // The square of the t-value is 3 through the three prices from the second, and 3 again through five.
        let prices = [0, 0, 0, 1, -2, -2, 0].map(|cents| [10_000 + sign * cents]);
        let minutes = prices.each_ref().map(|prices| &prices[..]);
        let store = store(&[("AAAUSDT", &minutes)], &["type = 'trend_scanning', horizon = 4, min_horizon = 2"]);
        let found = number(labelled(&store, "trend_scanning", "")[1], "value");
        assert!((found - sign as f64 * 3_f64.sqrt()).abs() < 1e-6, "{found}");
    }
}

#[test]
fn no_label_crosses_lost_trades_or_a_long_gap() {
    let (one, none): (&[i64], &[i64]) = (&[10000], &[]);
    let minutes = [one, one, one, none, none, &[10100], one, &[10000, 0, 10000], one, one, one];
    let next = "type = 'ts_label', band = 0";
    let store = store(
        &[("AAAUSDT", &minutes)],
        &[
            &format!("{next}, horizon = 1"),
            &format!("{next}, horizon = '2m', name = 'timed'"),
            &format!("{next}, horizon = 1, name = 'strict', max_gap = '1m'"),
        ],
    );
    assert_values(&store, "ts_label", "", &[NULL, 0., 1., -1., NULL, NULL, 0., NULL, NULL]);
    assert_values(&store, "timed", "", &[NULL, 0., 0., NULL, NULL, NULL, NULL, NULL, NULL]);
    assert_values(&store, "strict", "", &[NULL, 0., NULL, -1., NULL, NULL, 0., NULL, NULL]);
}

#[test]
fn nor_a_silence_within_a_bar_that_closes_on_a_threshold() {
    // Bars of three trades. The second lasts 100 minutes with no long silence, and the fourth holds one of 61.
    let minutes = [0, 1, 2, 3, 53, 103, 104, 105, 106, 107, 168, 169, 170, 171, 172, 173, 174, 175];
    let rows = |row: fn(i64, i64) -> String| -> String {
        minutes.iter().zip(100..).map(|(minute, price)| row(FIRST_MS + minute * 60_000, price)).collect()
    };
    let trades = format!("time,price,size\n{}", rows(|time, price| format!("{time},{price},1\n")));
    let quotes = format!("time,bid,ask\n{}", rows(|time, price| format!("{time},{price},{}\n", price + 1)));
    let config = "bar = [{ type = 'tick', threshold = 3 }]
        label = [{ type = 'ts_label', horizon = 1, band = 0 },
                 { type = 'ts_label', horizon = 1, band = 0, name = 'patient', max_gap = '61m' }]";
    let bars_alone = format!("{config}\nstore = {{ tables = ['cdm_tick_bars'] }}");
    for (config, input, expected) in [
        (config, &trades, [[1., 1., NULL, 1., 1., NULL], [1., 1., 1., 1., 1., NULL]]),
        (config, &quotes, [[1., 1., NULL, 1., 1., NULL], [1., 1., 1., 1., 1., NULL]]),
        (&bars_alone, &trades, [[NULL, 1., NULL, 1., 1., NULL], [NULL, 1., NULL, 1., 1., NULL]]),
    ] {
        let site = Site::empty();
        site.0.write("tickwell.toml", config);
        site.0.write("AAA.csv", input);
        let store = site.batches("store", &["AAA.csv"]);
        assert_values(&store, "ts_label", "", &expected[0]);
        assert_values(&store, "patient", "", &expected[1]);
    }
}

#[test]
fn a_rank_needs_the_whole_universe_unless_told_otherwise() {
    let rank = "type = 'quantile_label', horizon = 1, universe = ['AAAUSDT', 'BBBUSDT', 'CCCUSDT']";
    let store = store(
        &[
            ("AAAUSDT", &[&[100], &[100], &[110], &[121], &[121], &[121]]),
            ("BBBUSDT", &[&[300], &[300], &[330], &[300], &[200], &[200]]),
            ("CCCUSDT", &[&[100], &[100], &[90], &[200], &[200]]),
        ],
        &[rank, &format!("{rank}, name = 'thirds', quantiles = 3, min_instruments = 2")],
    );
    assert_values(&store, "quantile_label", "AAA", &[NULL, 0.75, 0.5, NULL, NULL, NULL]);
    assert_values(&store, "quantile_label", "BBB", &[NULL, 0.75, 0., NULL, NULL, NULL]);
    assert_values(&store, "quantile_label", "CCC", &[NULL, 0., 1., NULL, NULL]);
    assert_values(&store, "thirds", "AAA", &[NULL, 2., 1., 2., NULL, NULL]);
    assert_values(&store, "thirds", "BBB", &[NULL, 2., 0., 0., NULL, NULL]);
}

#[test]
fn instruments_that_share_a_commit_keep_their_own_labels() {
    let symbols: Vec<_> = (0..67).map(|number| format!("A{number}USDT")).collect();
    let prices: Vec<_> = (0..67).map(|gain| [[10000], [10000], [10000 + gain], [10000]]).collect();
    let minutes: Vec<_> = prices.iter().map(|prices| prices.each_ref().map(|minute| &minute[..])).collect();
    let instruments: Vec<_> = symbols.iter().zip(&minutes).map(|(symbol, it)| (symbol.as_str(), &it[..])).collect();
    let store = store(&instruments, &["name = 'gain', type = 'fixed_horizon_return', horizon = 1"]);
    for (symbol, gain) in symbols.iter().zip(0..) {
        assert_values(&store, "gain", symbol, &[NULL, f64::from(gain) / 10000.0, NULL, NULL]);
    }
}
