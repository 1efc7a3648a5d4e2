import subprocess
from datetime import date

import pytest
from deephaven import DHError, agg
from looking import rows, types
from support import BINARY, BOOKS, START_MS, TRADES, Capture

import tickwell
from tickwell.deephaven import history, partitioned_history

BARS = "cdm_time_bars"
CONFIG = "[book]\nlevels = 3\n[[bar]]\ntype = 'time'\ninterval = '1s'\n"
FIRST, SECOND = date(2027, 1, 1), date(2027, 1, 2)
SYMBOLS = ["0700", "BTC/USD", "NULL"]
NOON_NS, DAY_NS = (START_MS + 43_200_000) * 10**6, 86_400 * 10**9


def batch(folder, text, *arguments, name="trades.csv", config=CONFIG):
    (folder / name).write_text(text)
    (folder / "tickwell.toml").write_text(config)
    subprocess.run([BINARY, "batch", name, *arguments], cwd=folder, check=True)
    return folder / "store"


def batch_trades(folder, trades, *arguments, config=CONFIG):
    lines = "".join(f"{time},{symbol},{price},1,buy\n" for time, symbol, price in trades)
    return batch(folder, "timestamp,symbol,price,size,side\n" + lines, "--venue", "x", *arguments, config=config)


def two_days(scale=1):
    """Each symbol trades at 1 and 2, a nanosecond apart, and on the next day at 3 and 4."""
    times = [NOON_NS + day * DAY_NS + nanosecond for day in (0, 1) for nanosecond in (1, 2)]
    return [(time, symbol, price * scale) for price, time in enumerate(times, 1) for symbol in SYMBOLS]


@pytest.fixture
def store(tmp_path):
    return batch_trades(tmp_path, two_days())


def test_the_rows_are_those_that_were_stored(store):
    trades = history(TRADES, store=store)
    expected = sorted((symbol, time, price) for time, symbol, price in two_days())
    assert rows(trades, "symbol", "event_time", "price") == expected
    assert rows(trades.head(3), "venue", "date", "ret", "block")[:2] == [
        ("x", FIRST, None, False),
        ("x", FIRST, 1, False),
    ]
    assert [types(trades)[name] for name in ("date", "event_time", "trade_id", "block")] == [
        "java.time.LocalDate",
        "java.time.Instant",
        "long",
        "java.lang.Boolean",
    ]


def test_the_options_are_those_of_tickwells_history(store):
    def prices(**options):
        return [price for (price,) in rows(history(TRADES, store=store, symbols=iter(["0700"]), **options), "price")]

    assert prices(start=SECOND) == [3, 4]
    assert prices(start="2027-01-01T13:00Z", end="2027-01-03") == [3, 4]
    assert prices(end="2027-01-02T12:00Z") == [1, 2]
    assert prices(start="2028-01-01") == []
    assert history(TRADES, store=store, columns=["size"]).column_names == [
        "venue",
        "symbol",
        "date",
        "event_time",
        "size",
    ]
    with pytest.raises(tickwell.NotFound, match="did you mean `BTC/USD`"):
        history(TRADES, store=store, symbols="BTCUSD")


def test_only_the_partitions_that_a_query_needs_are_opened(store):
    for file in store.glob("*/*/*/*/*.parquet"):
        if f"symbol=BTC%2FUSD/date={SECOND}" not in str(file):
            file.write_bytes(b"not Parquet")
    trades = history(TRADES, store=store)
    assert rows(trades.where(["symbol = `BTC/USD`", f"date = '{SECOND}'"]), "price") == [(3,), (4,)]
    parts = partitioned_history(TRADES, store=store)
    assert rows(parts.table, "symbol", "date") == [(symbol, day) for symbol in SYMBOLS for day in (FIRST, SECOND)]
    assert rows(parts.filter(["symbol = `BTC/USD`", f"date = '{SECOND}'"]).merge(), "price") == [(3,), (4,)]
    with pytest.raises(DHError, match=r"(?i)parquet"):
        trades.select("price")


def test_a_partition_that_is_replaced_is_not_mixed_with_its_old_self(store, tmp_path):
    trades = history(TRADES, store=store, symbols="0700", end=FIRST)
    assert rows(trades, "price") == [(1,), (2,)]
    batch_trades(tmp_path, two_days(scale=10))
    with pytest.raises(DHError, match="was replaced"):
        trades.select("notional")
    assert rows(history(TRADES, store=store, symbols="0700", end=FIRST), "notional") == [(10,), (20,)]


def test_a_partition_of_several_pages_is_whole_and_in_order(tmp_path):
    count = 140_000
    store = batch_trades(tmp_path, [(NOON_NS + number, "A", number) for number in range(1, count + 1)])
    trades = history(TRADES, store=store)
    assert rows(trades.agg_by(agg.sum_("price")), "price") == [(count * (count + 1) / 2,)]
    assert rows(trades.slice(65_535, 65_537), "price") == [(65_536,), (65_537,)]


def test_a_column_is_null_on_the_days_that_lack_it(tmp_path):
    for name, dates in [("old", ["--end-date", str(FIRST)]), ("long", ["--start-date", str(SECOND)])]:
        feature = f"[[feature]]\nname = '{name}'\ninput = '{TRADES}'\nformula = 'price * 10'\n"
        store = batch_trades(tmp_path, two_days(), *dates, config=CONFIG + feature)
    features = history(f"{TRADES}_features", store=store, symbols="NULL")
    assert rows(features, "old", "column_long") == [(10, None), (20, None), (None, 30), (None, 40)]


def test_revisions_books_and_rows_about_a_feed(tmp_path):
    capture = Capture("BTCUSDT").buy("BTCUSDT", "10", "1")
    capture.ms = 1500
    capture.buy("BTCUSDT", "11", "2")
    capture.message("BTCUSDT", "trade", e="trade", T=START_MS + 900, t=3, p="12", q="4", m=False)
    store = batch(tmp_path, "\n".join(capture.lines) + "\n", name="input.cap")
    for options, volumes in [({}, [1, 2]), ({"revisions": "final"}, [5, 2]), ({"revisions": "all"}, [1, 5, 2])]:
        assert rows(history(BARS, store=store, **options), "volume") == [(volume,) for volume in volumes]
        assert tickwell.history(BARS, store=store, **options).collect()["volume"].to_list() == volumes
    books = history(BOOKS, store=store)
    assert types(books)["bid_price"] == "[D"
    assert rows(books.head(1), "bid_price") == [([100, 99, None],)]
    assert ("binance-spot", None, "connect") in rows(history("feed_events", store=store), "venue", "symbol", "kind")
