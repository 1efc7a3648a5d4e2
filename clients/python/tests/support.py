"""Hand-written Binance traffic, and the real `tickwell` to publish it."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

import tickwell

BINARY = os.environ["TICKWELL"]
QUOTES, TRADES, BOOKS = "cdm_quotes", "cdm_trade_enriched", "cdm_lob_l2"
START_MS = 1_798_761_600_000  # 2027-01-01T00:00:00Z
# Only a failing test waits this long.
PATIENCE = 60

T = TypeVar("T")


def at(ms: int) -> np.datetime64:
    return np.datetime64(START_MS + ms, "ms")


def present(value: T | None) -> T:
    assert value is not None
    return value


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            if condition():
                return
        except tickwell.NotFound:
            pass
        assert time.monotonic() < deadline
        time.sleep(0.01)


def levels(text: str) -> list[list[str]]:
    return [level.split(":") for level in text.split()]


class Capture:
    """Each symbol starts with bids 100:1 99:2 and asks 101:3 102:4 at 0 ms. Each later message takes 1 ms."""

    def __init__(self, *symbols: str) -> None:
        self.lines = ["#tickwell-capture 1"]
        self.ms = 0
        self.updates = dict.fromkeys(symbols, 100)
        self.trade_ids = dict.fromkeys(symbols, 0)
        streams = [f"{symbol.lower()}@{channel}" for symbol in symbols for channel in ("depth@100ms", "trade")]
        self.line("open", f"wss://venue.invalid/stream?streams={'/'.join(streams)}")
        for symbol in symbols:
            book = {"lastUpdateId": 100, "bids": levels("100:1 99:2"), "asks": levels("101:3 102:4")}
            self.line("http", f"https://venue.invalid/api/v3/depth?symbol={symbol}&limit=1000\t{json.dumps(book)}")

    def line(self, kind: str, payload: str = "") -> "Capture":
        self.lines.append(f"{(START_MS + self.ms) * 10**6}\tbinance-spot\t1\t{kind}\t{payload}")
        return self

    def message(self, symbol: str, channel: str, **fields: object) -> "Capture":
        self.ms += 1
        data = {"E": START_MS + self.ms, "s": symbol, **fields}
        return self.line("recv", json.dumps({"stream": f"{symbol.lower()}@{channel}", "data": data}))

    def change(self, symbol: str, bids: str, asks: str = "") -> "Capture":
        update = self.updates[symbol] = self.updates[symbol] + 1
        return self.message(symbol, "depth@100ms", e="depthUpdate", U=update, u=update, b=levels(bids), a=levels(asks))

    def buy(self, symbol: str, price: str, size: str) -> "Capture":
        self.trade_ids[symbol] += 1
        happened = START_MS + self.ms + 1
        return self.message(symbol, "trade", e="trade", T=happened, t=self.trade_ids[symbol], p=price, q=size, m=False)

    def buys(self, count: int) -> "Capture":
        for _ in range(count):
            self.buy("BTCUSDT", "101", "1")
        return self


class Site:
    """A scratch folder, whose `tables` the processes started here write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tables = folder / "tables"
        self.processes: list[subprocess.Popen[bytes]] = []

    def start(self, *arguments: str, stdout: int | None = None) -> subprocess.Popen[bytes]:
        self.processes.append(subprocess.Popen([BINARY, *arguments], cwd=self.folder, stdout=stdout))
        return self.processes[-1]

    def _replay(self, capture: Capture, config: str, speed: str) -> subprocess.Popen[bytes]:
        (self.folder / "tickwell.toml").write_text(config)
        (self.folder / "input.cap").write_text("\n".join(capture.lines) + "\n")
        return self.start("replay", "input.cap", "--tables", "tables", "--speed", speed)

    def publish(self, capture: Capture, config: str = "") -> tickwell.Tables:
        """Leaves the tables of a writer that has ended."""
        assert self._replay(capture, config, "max").wait(PATIENCE) == 0
        return tickwell.Tables(self.tables)

    def hold(self, capture: Capture, config: str = "") -> tickwell.Tables:
        """Publishes it all, and a trade at 1 to show that, and keeps the writer alive."""
        symbol = next(iter(capture.updates))
        capture.buy(symbol, "1", "1").ms += 3_600_000
        self._replay(capture.line("tick"), config, "1")

        def has_last_trade() -> bool:
            try:
                trade = tickwell.open(TRADES, self.tables).latest(symbol)
            except tickwell.Error:
                return False
            return trade is not None and bool(trade["price"] == 1)

        eventually(has_last_trade)
        return tickwell.Tables(self.tables)

    def live(self, config: str = "") -> tickwell.Tables:
        """The appliance, against a simulated exchange with BTCUSDT and ETHUSDT."""
        markets = ["--market", "binance-usdm:BTCUSDT", "--market", "binance-usdm:ETHUSDT"]
        printed = present(self.start("sim", "--listen", "127.0.0.1:0", *markets, stdout=subprocess.PIPE).stdout)
        feed = ""
        while "ws_url" not in feed or "rest_url" not in feed:
            feed += present(printed.readline() or None).decode()
        (self.folder / "tickwell.toml").write_text(feed + config)
        self.start("run", "--tables", "tables")
        eventually(lambda: all(map(tickwell.Tables(self.tables).safe_to_act, ["BTCUSDT", "ETHUSDT"])))
        return tickwell.Tables(self.tables)

    def kill(self) -> None:
        while self.processes:
            with self.processes.pop() as process:
                process.kill()
