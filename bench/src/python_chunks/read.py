"""Prints each way of reading the quotes with its median rows a second. The mid prices must be 1, 2, 3 and so on."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from itertools import islice

import polars as pl

import tickwell

ROUNDS = 7
SINGLE_ROWS = 50_000


def numpy_chunks(reader: tickwell.Reader) -> tuple[int, float]:
    rows, total = 0, 0.0
    for chunk in iter(reader.chunks().poll, None):
        array = chunk.to_numpy()
        rows += len(array)
        total += array["mid_price"].sum()
    return rows, total


def one_array(reader: tickwell.Reader) -> tuple[int, float]:
    array = reader.read()
    return len(array), array["mid_price"].sum()


def polars_chunks(reader: tickwell.Reader) -> tuple[int, float]:
    rows, total = 0, 0.0
    for chunk in iter(reader.chunks().poll, None):
        frame = pl.DataFrame(chunk)
        rows += len(frame)
        total += float(frame["mid_price"].sum())
    return rows, total


def single_rows(reader: tickwell.Reader) -> tuple[int, float]:
    return SINGLE_ROWS, sum(row["mid_price"] for row in islice(reader, SINGLE_ROWS))


def rate(read: Callable[[tickwell.Reader], tuple[int, float]]) -> float:
    reader = tickwell.open("cdm_quotes", sys.argv[1])
    started = time.perf_counter()
    rows, total = read(reader)
    seconds = time.perf_counter() - started
    assert rows > 0 and total == rows * (rows + 1) / 2
    return rows / seconds


WAYS = {
    "NumPy, in chunks of 4,096": numpy_chunks,
    "NumPy, the whole log at once": one_array,
    "Polars, in chunks of 4,096": polars_chunks,
    "a row at a time": single_rows,
}
json.dump([(name, statistics.median(rate(read) for _ in range(ROUNDS))) for name, read in WAYS.items()], sys.stdout)
