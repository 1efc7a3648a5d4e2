"""For the tests of the extras that run `batch`: made-up history, a server of it, and a comparison of stores."""

import hashlib
import io
import os
import random
import subprocess
import threading
import zipfile
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow.parquet as pq
import pytest

BINARY = os.environ["TICKWELL"]
DAYS = [date(2024, 10, 18) + timedelta(days=number) for number in range(4)]

# Everything that reaches across days or instruments: a long average, a feature of another instrument, a group, labels
# that look into the next day and back into the last, a rank, and a label that reads a feature.
COMPUTATION = """
[[bar]]
type = "time"
interval = "1h"
fill = true

[[bar]]
type = "tick"
threshold = 7

[[feature]]
name = "trend"
input = "cdm_time_bars"
formula = "close / ema(close, 30) - 1"

[[feature]]
name = "ratio"
input = "cdm_time_bars"
formula = "close / of(leader, close)"
params = { leader = "SOLUSDT" }
instruments.BTCUSDT.leader = "ETHUSDT"
instruments.ETHUSDT.leader = "BTCUSDT"
instruments.XRPUSDT.leader = "XRPUSDT"

[[label]]
name = "barrier"
type = "triple_barrier"
horizon = "5h"
volatility_window = 6
upper = 1
lower = 1

[[label]]
name = "rank"
type = "quantile_label"
horizon = 3
min_instruments = 2

[[label]]
name = "paid"
type = "meta_label"
label = "barrier"
side = "trend"
"""
SYMBOLS = ["BTCUSDT", "ETHUSDT", "SOLUSDT", "XRPUSDT"]


def trades(symbol, day):
    """Ids, prices and times in milliseconds: a trade in every 20 minutes."""
    chance = random.Random(f"{symbol} {day}")
    midnight = int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()) * 1000
    for number in range(72):
        time = midnight + number * 1_200_000 + chance.randrange(1_200_000)
        yield day.toordinal() * 72 + number, round(chance.uniform(99, 101), 2), time


class Exchange(ThreadingHTTPServer):
    """Serves daily files of aggregated trades as Binance does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Download)
        self.files = {}
        self.on_request = lambda name: None
        """It may give a status to answer with."""

    def publish(self, symbols, days):
        for symbol, day in ((symbol, day) for symbol in symbols for day in days):
            name, packed = f"{symbol}-aggTrades-{day}", io.BytesIO()
            rows = "".join(f"{id},{price},1.5,{id},{id},{time},true\n" for id, price, time in trades(symbol, day))
            with zipfile.ZipFile(packed, "w") as archive:
                archive.writestr(f"{name}.csv", rows)
            self.files[f"{name}.zip"] = packed.getvalue()
            self.files[f"{name}.zip.CHECKSUM"] = hashlib.sha256(packed.getvalue()).hexdigest().encode()

    def configure(self, folder, computation=COMPUTATION, symbols=SYMBOLS, days=DAYS):
        folder.mkdir(exist_ok=True)
        path = folder / "tickwell.toml"
        path.write_text(f"""
[[feed]]
venue = "binance-usdm"
symbols = {symbols}
trades = "aggregated"

[ingest]
url = "http://127.0.0.1:{self.server_port}"
start_date = {days[0]}
end_date = {days[-1]}
retries = 0
timeout = "5m"
{computation}""")
        return path


class Download(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        status = self.server.on_request(name) or (200 if name in self.server.files else 404)
        body = self.server.files[name] if status == 200 else b""
        try:
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # The test has killed the client.

    def log_message(self, *_):
        pass


@pytest.fixture
def exchange():
    with Exchange() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def batch(config, *options):
    """Gives the store of one plain run."""
    run = subprocess.run([BINARY, "batch", "--config", config, *options], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return config.parent / "store"


def rows(store):
    """By partition, in order. `run_id` says which run made a label, so it is left out."""
    partitions = {}
    for path in sorted(store.glob("*/venue=*/symbol=*/date=*/*.parquet")):
        file = pq.ParquetFile(path)
        table = file.read([name for name in file.schema_arrow.names if name != "run_id"], use_threads=False)
        columns = {
            name: (column.cast("int64") if str(column.type).startswith("timestamp") else column).to_pylist()
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        found = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        partitions.setdefault(str(path.parent.relative_to(store)), []).extend(found)
    return partitions


def assert_same(store, expected):
    ours, theirs = rows(store), rows(expected)
    assert theirs and sorted(ours) == sorted(theirs)
    for partition in theirs:
        assert ours[partition] == theirs[partition], partition


def label(store, symbol, day, name):
    partition = rows(store)[f"cdm_labels/venue=binance-usdm/symbol={symbol}/date={day}"]
    return [row["value"] for row in partition if row["label_name"] == name]
