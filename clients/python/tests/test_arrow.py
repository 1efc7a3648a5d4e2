from datetime import UTC, datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import BOOKS, QUOTES, Capture, Site

import tickwell

SECOND_CHANGE = datetime(2027, 1, 1, 0, 0, 0, 1000, UTC)


@pytest.fixture
def tables(site: Site) -> tickwell.Tables:
    """ETHBTC loses its asks, so its last mid price is null."""
    return site.publish(Capture("BTCUSDT", "ETHBTC").change("ETHBTC", "", "101:0 102:0"), "[book]\nlevels = 3")


def test_polars(tables: tickwell.Tables) -> None:
    frame = pl.DataFrame(tables.open(BOOKS).read_chunk())
    types = [frame.schema[name] for name in ("symbol", "event_time", "valid", "bid_price")]
    assert types == [pl.Categorical, pl.Datetime("ns", "UTC"), pl.Boolean, pl.Array(pl.Float64, 3)]
    last = frame.select("symbol", "event_time", "mid_price", "bid_price").row(-1)
    assert last == ("ETHBTC", SECOND_CHANGE, None, [100, 99, None])
    assert pl.DataFrame(tables.instruments()).select("symbol", "expiry").rows() == [("BTCUSDT", None), ("ETHBTC", None)]


def test_pandas(tables: tickwell.Tables) -> None:
    frame = pd.DataFrame.from_arrow(tables.open(QUOTES).read_chunk())
    assert [str(frame.dtypes[name]) for name in ("venue", "event_time")] == ["category", "datetime64[ns, UTC]"]
    assert frame["symbol"].tolist() == ["BTCUSDT", "ETHBTC", "ETHBTC"]
    assert frame["mid_price"].isna().tolist() == [False, False, True]
    assert frame["event_time"].iloc[-1] == SECOND_CHANGE


def test_duckdb_reads_one_chunk_again_and_again(tables: tickwell.Tables) -> None:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register("quotes", tables.open(QUOTES).read_chunk())
        sums = database.sql(
            "SELECT symbol, count(*), count(mid_price), avg(mid_price) FROM quotes GROUP BY 1 ORDER BY 1"
        )
        assert sums.fetchall() == [("BTCUSDT", 1, 1, 100.5), ("ETHBTC", 2, 1, 100.5)]
        late = "SELECT symbol FROM quotes WHERE event_time > TIMESTAMPTZ '2027-01-01 01:00:00+01'"
        assert database.sql(late).fetchall() == [("ETHBTC",)]


def test_every_table_is_valid_arrow_of_one_schema_with_rows_or_without(tables: tickwell.Tables) -> None:
    for name in tables.names():
        reader = tables.open(name)
        full, empty = pa.table(reader.read_chunk()), pa.table(reader.read_chunk())
        full.validate(full=True)
        assert (empty.schema, empty.num_rows) == (full.schema, 0)
    events = pa.table(tables.open("feed_events").read_chunk()).select(["kind", "venue", "symbol"]).to_pylist()
    assert events[0] == {"kind": "connect", "venue": "binance-spot", "symbol": None}
