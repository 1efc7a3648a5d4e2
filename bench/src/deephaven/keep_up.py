"""keep_up.py TICKWELL CAPTURE: replays the capture ever faster into append tables that have aggregations on them.

The logs and the update cycle are the default ones. The totals must be those of `replay --out`.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import product

import polars as pl
from deephaven_server import Server

import tickwell

BINARY, CAPTURE = map(os.path.abspath, sys.argv[1:])
WORK = tempfile.TemporaryDirectory(dir="/dev/shm")
FOLDERS = [f"-Ddeephaven.{kind}Dir={WORK.name}/{kind}" for kind in ("data", "cache", "config")]
Server(host="127.0.0.1", port=0, jvm_args=["-Xmx8g", *FOLDERS]).start()

# These need the server.
from deephaven import agg
from deephaven.arrow import to_arrow
from deephaven.liveness_scope import liveness_scope
from deephaven.table import Table

from tickwell.deephaven import append

SUMMED = {"cdm_quotes": "best_bid_size", "cdm_trade_enriched": "size", "cdm_lob_l2": "spread"}
TARGET = 20
# The replay's speed, at first above the target since starting takes time, and how many copies of each table
# follow it: these take the load beyond the fastest replay.
STEPS = [("21", 1), ("200", 1), ("max", 1), ("max", 2), ("max", 3), ("max", 4), ("max", 6)]
# The input is played again and again for so long, or buffers would hide a backlog.
LEAST_SECONDS = 5
# The last row waits up to a cycle of 1 s, and that cycle may take as long.
GREATEST_LAG_SECONDS = 2
PATIENCE_SECONDS = 8

Totals = dict[tuple[str, str], tuple[int, float]]
"""By table and symbol: the rows, and the sum of a column."""


@dataclass
class Outcome:
    plays: int
    """Of all the copies together."""
    seconds: float
    missed: int
    lag: float
    cpu_seconds: float


def replay(*arguments: str) -> None:
    command = ["tickwell", "replay", CAPTURE, *arguments]
    ended = subprocess.run(command, executable=BINARY, cwd=WORK.name, stderr=subprocess.PIPE, text=True, check=False)
    assert ended.returncode == 0, ended.stderr


def true_totals() -> tuple[Totals, float]:
    """With the seconds that the input spans."""
    replay("--out", "out")
    frames = {name: pl.read_parquet(f"{WORK.name}/out/{name}.parquet") for name in SUMMED}
    totals = {
        (name, symbol): (count, total)
        for name, frame in frames.items()
        for symbol, count, total in frame.group_by("symbol").agg(pl.len(), pl.sum(SUMMED[name])).rows()
    }
    times = pl.concat(frame.select(pl.col("recv_time").dt.epoch("ns")) for frame in frames.values())
    return totals, times.select(pl.max("recv_time") - pl.min("recv_time")).item() / 1e9


def aggregations_of_new_tables(notices: list[tickwell.Notice]) -> dict[str, Table]:
    aggregations = {}
    for name, column in SUMMED.items():
        rows = append(name, f"{WORK.name}/tables", start="newest", on_notice=notices.append)
        aggregations[name] = rows.agg_by([agg.count_("count"), agg.sum_(f"total={column}")], "symbol")
    return aggregations


def totals_in(aggregations: dict[str, Table]) -> Totals:
    return {
        (name, row["symbol"]): (row["count"], row["total"])
        for name, table in aggregations.items()
        for row in to_arrow(table.snapshot()).to_pylist()
    }


def count(totals: Totals) -> int:
    return sum(rows for rows, _ in totals.values())


def follow(speed: str, copies: int, truth: Totals) -> Outcome:
    notices: list[tickwell.Notice] = []
    followers = [aggregations_of_new_tables(notices) for _ in range(copies)]
    # The first look loads Java classes, which should not count as lag.
    assert not totals_in(followers[0])

    plays, started, cpu_before = 0, time.monotonic(), time.process_time()
    while time.monotonic() - started < LEAST_SECONDS:
        replay("--tables", "tables", "--speed", speed)
        plays += 1
    ended = time.monotonic()
    while True:
        seen, lag = list(map(totals_in, followers)), time.monotonic() - ended
        missed = sum(notice.count for notice in notices if isinstance(notice, tickwell.Overrun))
        if sum(map(count, seen)) + missed >= copies * plays * count(truth) or lag > PATIENCE_SECONDS:
            break
        time.sleep(0.1)
    if not missed and lag <= PATIENCE_SECONDS:
        for totals, (key, (rows, total)) in product(seen, truth.items()):
            assert totals[key][0] == plays * rows and math.isclose(totals[key][1], plays * total), (key, totals, truth)
    return Outcome(copies * plays, ended - started, missed, lag, time.process_time() - cpu_before)


def main() -> None:
    truth, span = true_totals()
    print(f"{count(truth):,} quotes, trades and books in {span:.0f} s")
    # There have to be tables to open.
    replay("--tables", "tables", "--speed", "max")
    print(f"{'speed':>6}{'copies':>8}{'pace':>8}{'rows a second':>15}{'missed':>9}{'lag, s':>8}{'CPU, µs a row':>15}")
    kept, lost = [], []
    for speed, copies in STEPS:
        with liveness_scope():
            it = follow(speed, copies, truth)
        pace, rows = it.plays * span / it.seconds, it.plays * count(truth)
        print(
            f"{speed:>6}{copies:>8}{pace:>7.0f}x{rows / it.seconds:>15,.0f}{it.missed:>9,}{it.lag:>8.2f}"
            f"{it.cpu_seconds / rows * 1e6:>15.2f}",
            flush=True,
        )
        if it.missed or it.lag > GREATEST_LAG_SECONDS:
            lost.append(pace)
            break
        kept.append(pace)
    print(f"target: {TARGET}x with nothing missed, {'met' if max(kept, default=0) >= TARGET else 'MISSED'}")
    if kept:
        print(f"keeps up at {max(kept):.0f}x")
    print(f"falls behind at {lost[0]:.0f}x" if lost else "does not fall behind at any of these paces")


main()
