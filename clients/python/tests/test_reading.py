import json
from collections.abc import Callable
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from support import BOOKS, QUOTES, TRADES, Capture, Site, at, present

import tickwell
from tickwell._options import Start


def test_read_gives_the_retained_rows_with_proper_types(site: Site) -> None:
    site.publish(Capture("BTCUSDT", "ETHBTC").change("ETHBTC", "100.5:7").line("close", "reset"))
    reader = tickwell.open(QUOTES, tables=site.tables)
    rows = reader.read()
    assert isinstance(rows, np.ndarray)
    assert rows[["venue", "symbol", "valid", "last_in_message", "lagging"]].tolist()[:3] == [
        ("binance-spot", "BTCUSDT", True, True, False),
        ("binance-spot", "ETHBTC", True, True, False),
        ("binance-spot", "ETHBTC", True, True, False),
    ]
    np.testing.assert_equal(rows["mid_price"], [100.5, 100.5, 100.75, np.nan, np.nan])
    assert rows["event_time"].dtype == "M8[ns]" and rows["event_time"][2] == at(1)
    assert not rows["valid"][3:].any()
    assert len(reader.read()) == 0 and reader.read().dtype == rows.dtype


def test_arrays_text_and_null_times(site: Site) -> None:
    tables = site.publish(Capture("BTCUSDT").line("close", "fermé €"), "[book]\nlevels = 3")
    np.testing.assert_equal(tables.open(BOOKS).read()["ask_size"][0], [3, 4, np.nan])
    assert any("fermé €" in detail for detail in tables.open("feed_events").read()["detail"])
    [instrument] = tables.instruments()
    assert instrument["symbol"] == "BTCUSDT" and np.isnat(instrument["expiry"])
    assert {QUOTES, TRADES} <= set(tables.names())


def test_what_python_holds_never_changes(site: Site) -> None:
    reader = site.publish(Capture("BTCUSDT").buy("BTCUSDT", "101", "5").buys(3)).open(TRADES)
    array, chunk = reader.read(1), reader.read_chunk(1)
    chunk.to_numpy()["size"] = -1
    reader.read()
    site.publish(Capture("BTCUSDT").buy("BTCUSDT", "7", "7"))
    del reader
    assert (array["size"].tolist(), chunk["size"].tolist()) == ([5], [1])


@pytest.mark.parametrize(
    ("start", "trade_ids"),
    [
        ("oldest", [1, 2, 3, 4]),
        ("newest", []),
        (2, [3, 4]),
        (at(2), [2, 3, 4]),
        (datetime(2027, 1, 1, 1, 0, 0, 3000, timezone(timedelta(hours=1))), [3, 4]),
        (pd.Timestamp("2027-01-01T00:00:00.003000001Z"), [4]),
    ],
)
def test_starts(site: Site, start: Start, trade_ids: list[int]) -> None:
    assert site.publish(Capture("BTCUSDT").buys(4)).open(TRADES, start=start).read()["trade_id"].tolist() == trade_ids


def test_a_position_goes_on_where_another_reader_was(site: Site) -> None:
    tables = site.publish(Capture("BTCUSDT").buys(5))
    reader = tables.open(TRADES)
    assert next(reader)["trade_id"] == 1 and len(reader.read(2)) == 2
    assert tables.open(TRADES, start=json.loads(json.dumps(reader.position))).read()["trade_id"].tolist() == [4, 5]


def test_long_reads_and_chunks_have_every_row_once(site: Site) -> None:
    tables = site.publish(Capture("BTCUSDT").buys(2500))
    assert tables.open(TRADES).read()["trade_id"].tolist() == list(range(1, 2501))
    chunks = list(iter(tables.open(TRADES).chunks(1000).poll, None))
    assert [len(chunk) for chunk in chunks] == [1000, 1000, 500]
    assert [row["trade_id"] for chunk in chunks for row in chunk] == list(range(1, 2501))


def test_filters_by_instrument_and_column(site: Site) -> None:
    tables = site.publish(Capture("BTCUSDT", "ETHBTC").buys(2).buy("ETHBTC", "101", "9"))
    for symbols in ("ETHBTC", ["binance-spot:ETHBTC"], tables.instrument("ETHBTC").id):
        rows = tables.open(TRADES, symbols=symbols, columns=["size"]).read()
        assert rows[["symbol", "size"]].tolist() == [("ETHBTC", 9)]
        assert "price" not in present(rows.dtype.names)


def test_exact_integers(site: Site) -> None:
    tables = site.publish(Capture("BTCUSDT").buy("BTCUSDT", "100.57", "0.00029"))
    [trade] = tables.open(TRADES).read()
    instrument = tables.instrument(trade["instrument"])
    assert (instrument.name, instrument.price_decimals, instrument.size_decimals) == ("binance-spot:BTCUSDT", 2, 5)
    assert (instrument.price_units(trade["price"]), instrument.size_units(trade["size"])) == (10057, 29)
    assert instrument.price_units(100.571) is None and instrument.price_units(np.nan) is None


def test_wrong_calls_name_their_cause(site: Site) -> None:
    with pytest.raises(tickwell.NotFound, match="has not run there"):
        tickwell.open(QUOTES, site.tables)
    tables = site.publish(Capture("BTCUSDT"))
    missing: list[tuple[Callable[[], object], str]] = [
        (lambda: tables.open("quotes"), "`quotes`"),
        (lambda: tables.open(QUOTES, symbols="DOGE"), "`DOGE`"),
        (lambda: tables.open(QUOTES, columns="mid"), "`mid`"),
        (lambda: tables.books(), "cdm_lob_incremental"),
    ]
    for call, cause in missing:
        with pytest.raises(tickwell.NotFound, match=cause):
            call()
    wrong: list[tuple[Callable[[], object], str]] = [
        (lambda: tables.open("../x"), "table name"),
        (lambda: tables.open(QUOTES, symbols=[]), "empty"),
        (lambda: tables.open(QUOTES, start=-1), "not -1"),
        (lambda: tables.open(QUOTES, start=99), "not yet 99"),
        (lambda: tables.open(QUOTES, start=np.datetime64("NaT")), "NaT"),
        (lambda: tables.open(QUOTES, start=np.datetime64("9999-01-01")), "9999"),
        (lambda: tables.open(QUOTES, start=datetime(2027, 1, 1)), "time zone"),
        (lambda: tables.open(QUOTES, wait="nap"), "nap"),  # type: ignore[arg-type]
        (lambda: tables.open(QUOTES).read(0), "at least 1"),
        (lambda: tables.follow([]), "none"),
        (lambda: tables.follow([QUOTES], start=0), "own sequence"),
    ]
    for call, cause in wrong:
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(TypeError, match="not bytes"):
        tables.open(QUOTES, symbols=b"BTCUSDT")
