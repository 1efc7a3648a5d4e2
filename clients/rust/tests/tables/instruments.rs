use std::path::Path;

use bytemuck::Zeroable;
use tempfile::tempdir;
use tickwell_tables::rows::{self, Header, Instrument, InstrumentStatus, flags, instrument_id};
use tickwell_tables::write::{Folder, ShardWriter, TableWriter};
use tickwell_tables::{Row, Tables, Text, Unsafe};

use crate::support::*;

fn start_statuses(dir: &Path) -> (ShardWriter, TableWriter) {
    let folder = Folder::claim(dir).unwrap();
    (folder.shard(0).unwrap(), folder.table(rows::INSTRUMENT_STATUS, 0, &InstrumentStatus::schema(), 4, 1).unwrap())
}

fn publish_status(table: &mut TableWriter, valid: u8, trading: u64, flags: u32) {
    let status =
        InstrumentStatus { header: Header { instrument: INSTRUMENT, valid, flags, ..Header::default() }, trading };
    table.publish(words(&status), Some(0));
}

#[test]
fn safe_to_act_needs_every_condition_and_follows_a_restart() {
    let dir = tempdir().unwrap();
    drop(Folder::claim(dir.path()).unwrap());
    let tables = Tables::open(dir.path()).unwrap();
    assert_eq!(tables.safe_to_act(INSTRUMENT), Err(Unsafe::NoStatus));

    let (shard, mut table) = start_statuses(dir.path());
    for (valid, trading, flags, expected) in [
        (0, 1, 0, Err(Unsafe::BookInvalid)),
        (1, 0, 0, Err(Unsafe::NotTrading)),
        (1, 1, flags::LAGGING, Err(Unsafe::Lagging)),
        (1, 1, flags::LAST_IN_MESSAGE, Ok(())),
    ] {
        publish_status(&mut table, valid, trading, flags);
        shard.beat();
        assert_eq!(tables.safe_to_act(INSTRUMENT), expected);
    }
    wait_until(|| tables.safe_to_act(INSTRUMENT) == Err(Unsafe::WriterHung));
    drop((shard, table));
    assert_eq!(tables.safe_to_act(INSTRUMENT), Err(Unsafe::WriterDead));

    let (_shard, mut table) = start_statuses(dir.path());
    assert_eq!(tables.safe_to_act(INSTRUMENT), Err(Unsafe::NoStatus));
    publish_status(&mut table, 1, 1, 0);
    assert_eq!(tables.safe_to_act(INSTRUMENT), Ok(()));
}

#[test]
fn a_bare_symbol_is_found_only_when_one_venue_has_it() {
    let dir = tempdir().unwrap();
    let folder = Folder::claim(dir.path()).unwrap();
    for (shard, (venue, symbol)) in (0..).zip([("bybit", "BTCUSDT"), ("binance", "BTCUSDT"), ("okx", "ETH-USDT")]) {
        let header = Header { instrument: instrument_id(venue, symbol), ..Header::default() };
        let row = Instrument { header, venue: Text::new(venue), symbol: Text::new(symbol), ..Instrument::zeroed() };
        let mut table = folder.table(rows::INSTRUMENTS, shard, &Instrument::schema(), 1, 3).unwrap();
        table.publish(words(&row), Some(1));
    }
    let tables = Tables::open(dir.path()).unwrap();
    assert_eq!(tables.instruments().unwrap().len(), 3);
    assert_eq!(tables.find("ETH-USDT").unwrap(), instrument_id("okx", "ETH-USDT"));
    assert_eq!(tables.find("bybit:BTCUSDT").unwrap(), instrument_id("bybit", "BTCUSDT"));
    assert_eq!(tables.instrument(instrument_id("okx", "ETH-USDT")).unwrap().name(), "okx:ETH-USDT");
    assert_fails(tables.instrument(5), "cannot find the instrument `5`");
    assert_fails(tables.find("BTCUSDT"), "it may be binance:BTCUSDT or bybit:BTCUSDT");
    assert_fails(tables.find("okx:BTCUSDT"), "cannot find the instrument `okx:BTCUSDT`");
}
