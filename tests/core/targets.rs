//! With a target, the mean bar after warm-up is within a factor of 2 of it. `--nocapture` shows the ratios.

use std::io::Read;

use tickwell_tables::rows::TRADES;

use crate::support::SECOND;
use crate::support::binance::{SPOT, START, Script};
use crate::support::inputs::{BINANCE_CAPTURES, Input, market, read, record, shared};
use crate::support::replay::Replay;
use crate::support::rows::{Row, ints};

const TYPES: [&str; 8] = ["tick", "volume", "dollar", "imbalance", "dollar_imbalance", "run", "volatility", "cusum"];

#[derive(Clone, Copy, Debug)]
enum Target {
    Trades(i64),
    Seconds(i64),
}

const TARGETS: [Target; 8] = {
    use Target::*;
    [Trades(4), Trades(20), Trades(100), Trades(1000), Seconds(2), Seconds(10), Seconds(60), Seconds(600)]
};

impl Target {
    fn setting(self) -> String {
        match self {
            Target::Trades(trades) => trades.to_string(),
            Target::Seconds(seconds) => format!("'{seconds}s'"),
        }
    }

    /// How many targets long these trades are.
    fn fit(self, trades: &[Row]) -> f64 {
        let span = trades[trades.len() - 1].int("event_time") - trades[0].int("event_time");
        match self {
            Target::Trades(target) => trades.len() as f64 / target as f64,
            Target::Seconds(target) => span as f64 / (target * SECOND) as f64,
        }
    }
}

/// The first fifth of the bars is warm-up. Trades after the last close count too, so a bar that never closes shows.
fn mean_over_target(target: Target, bars: &[Row], trades: &[Row]) -> f64 {
    let warm_up = bars.len().div_ceil(5);
    let skipped: i64 = ints(&bars[..warm_up], "trade_count").iter().sum();
    target.fit(&trades[skipped as usize - 1..]) / (bars.len() - warm_up).max(1) as f64
}

fn assert_targets_are_met(name: &str, inputs: &[Input]) {
    assert_targets_of_many_bars_are_met(name, inputs, 8.0);
}

fn assert_targets_of_many_bars_are_met(name: &str, inputs: &[Input], least_bars: f64) {
    let bars =
        TYPES.iter().flat_map(|kind| TARGETS.iter().enumerate().map(move |(place, target)| (kind, place, target)));
    let section = |(kind, place, target): (_, _, &Target)| {
        format!("[[bar]]\ntype = '{kind}'\nname = '{kind}_{place}'\ntarget = {}\n", target.setting())
    };
    let mut replay = Replay::new(&bars.map(section).collect::<String>());
    inputs.iter().for_each(|input| replay.feed(input));
    let (mut checked, mut misses) = (0, Vec::new());
    for (venue, symbol) in replay.instruments() {
        let own = replay.of(venue, symbol);
        let trades = &own[TRADES];
        let price_changes = trades.iter().filter(|trade| trade.num("ret").abs() > 0.0).count();
        for (place, target) in TARGETS.into_iter().enumerate() {
            // A mean needs several bars, and no threshold closes a bar of returns more often than the price changes.
            if !(least_bars..=price_changes as f64).contains(&target.fit(trades)) {
                continue;
            }
            let ratios = TYPES.map(|kind| mean_over_target(target, &own[&format!("{kind}_{place}")], trades));
            let line = format!("{name} {symbol} {target:?}: {ratios:.2?}");
            println!("{line}");
            misses.extend(ratios.iter().any(|ratio| !(0.5..=2.0).contains(ratio)).then_some(line));
            checked += 1;
        }
    }
    assert!(checked > 0 && misses.is_empty(), "in the order {TYPES:?}: {misses:#?}");
}

/// Trades as Binance would have sent them. Each is its time in ms since the epoch, `price:size`, and whether it bought.
fn as_frames(trades: impl Iterator<Item = (i64, String, bool)>) -> Vec<Input> {
    let mut script = Script::new(SPOT, "");
    trades.for_each(|(time, fill, bought)| _ = script.at(time - START).trade(&fill, bought));
    script.inputs.split_off(1)
}

fn records(source: impl Read) -> impl Iterator<Item = csv::StringRecord> {
    csv::Reader::from_reader(source).into_records().map(Result::unwrap)
}

#[test]
fn targets_are_met_in_a_synthetic_market() {
    let market = market(5, &["binance-usdm:SOLUSDT", "binance-spot:THINUSDT"], 300);
    assert_targets_are_met("synthetic", &record(&market).0);
}

#[test]
fn targets_are_met_when_sizes_moves_and_one_sidedness_change_abruptly() {
    let (mut random, mut price) = (fastrand::Rng::with_seed(1), 10_000_000);
    let trades = (0..30_000).map(|number| {
        let (scale, buys) = [(1, 0.5), (1000, 0.9), (10, 0.5)][number as usize / 10_000];
        let bought = random.f64() < buys;
        price += random.i64(0..3) * scale * if bought { 1 } else { -1 };
        (START + number * 50, format!("{price}:{}", random.i64(1..100) * scale), bought)
    });
    // A thousandfold rise takes the threshold some 45 bars, so each regime must be about that long.
    assert_targets_of_many_bars_are_met("regimes", &as_frames(trades), 140.0);
}

#[test]
fn targets_are_met_in_the_binance_captures() {
    for (name, path) in BINANCE_CAPTURES.into_iter().filter_map(|name| Some((name, shared(name)?))) {
        assert_targets_are_met(name, &read(&path));
    }
}

#[test]
fn targets_are_met_in_index_futures_signed_by_the_tick_rule() {
    let Some(path) = shared("history/csv/es-trades.csv") else { return };
    let (mut last, mut bought) = (f64::NAN, true);
    let trades = records(std::fs::File::open(path).unwrap()).map(|record| {
        let time: jiff::Timestamp = format!("{}Z", record[0].replace('/', "-")).parse().unwrap();
        let price: f64 = record[1].parse().unwrap();
        (last, bought) = (price, if price == last { bought } else { price > last });
        (time.as_millisecond(), format!("{price}:{}", &record[2]), bought)
    });
    assert_targets_are_met("es", &as_frames(trades));
}

#[test]
fn targets_are_met_in_two_hours_of_bitcoin() {
    let Some(path) = shared("history/tardis/tardis_trades.csv") else { return };
    let trades = records(std::fs::File::open(path).unwrap())
        .map(|it| (it[2].parse::<i64>().unwrap() / 1000, format!("{}:{}", &it[6], &it[7]), &it[5] == "buy"));
    assert_targets_are_met("tardis", &as_frames(trades));
}

#[test]
fn targets_are_met_in_a_day_of_a_thin_altcoin() {
    let Some(path) = shared("history/binance/APEUSDT-aggTrades-2024-10-18.zip") else { return };
    // The archive's one member follows a header of 30 bytes, a name and an extra field.
    let zip = std::fs::read(path).unwrap();
    let length_at = |at: usize| usize::from(u16::from_le_bytes([zip[at], zip[at + 1]]));
    let member = flate2::read::DeflateDecoder::new(&zip[30 + length_at(26) + length_at(28)..]);
    let trades =
        records(member).map(|it| (it[5].parse().unwrap(), format!("{}:{}", &it[1], &it[2]), &it[6] == "false"));
    assert_targets_are_met("ape", &as_frames(trades));
}
