"""A recording on its way out: by `replay` to each format, by `batch`, by `tail`, and into Python."""

from collections.abc import Iterator
from itertools import islice

import polars as pl
from appliance import exchange, wait_until_publishing
from measure import Cost, Row, Site, timed

import tickwell

QUOTES = 100_000


def rows(site: Site) -> Iterator[Row]:
    with exchange(site, 4, "max") as config:
        config = config.replace("# incremental", "incremental") + "[tables.cdm_quotes]\nrows = 131_072\n"
        site.configure(f'{config}[record]\ndir = "recording"\nbuffer = "256MiB"')
        with site.started("run") as appliance:
            wait_until_publishing(appliance)
            site.call("tail", "cdm_quotes", "-n", str(QUOTES))
            site.call("stop")
    yield from replays(site)
    yield from tails(site)
    yield from python_reads(site)


def flattened(table: pl.DataFrame) -> pl.DataFrame:
    """CSV has a column for each level."""
    lists = [name for name, kind in table.schema.items() if kind.is_nested()]
    levels = (
        pl.col(name).cast(pl.List(pl.Float64)).list.get(n).alias(f"{name}{n}") for name in lists for n in range(10)
    )
    return table.with_columns(levels).drop(lists)


def replays(site: Site) -> Iterator[Row]:
    parquet = site.timed("replay", "recording", "--out", "out")
    tables = [pl.read_parquet(path) for path in site.folder.glob("out/*.parquet")]
    size = f"a recording that makes {sum(map(len, tables)) // 1000}k rows"
    last_id = pl.read_parquet(site.folder / "out/cdm_quotes.parquet")["event_id"][-1]
    writing, floor = sum(map(site.written, tables), Cost(0, 0)), "Polars writes the rows"
    yield Row(f"`replay` to Parquet, {size}", parquet, floor, writing)
    yield Row(f"`batch`, {size}", site.timed("batch", "recording", afresh="store"), floor, writing)
    as_csv = sum((timed(flattened(table).write_csv, site.folder / "floor.csv") for table in tables), Cost(0, 0))
    yield Row(f"`replay` to CSV, {size}", site.timed("replay", "recording", "--out=out", "--format=csv"), floor, as_csv)

    files = list(site.folder.glob("recording/*.zst"))
    lines = pl.scan_csv(files, has_header=False, separator="\x1f", quote_char=None, infer_schema=False)
    reading, floor = timed(lines.collect), "Polars unpacks the lines"
    ours = site.timed("replay", "recording", "--tables", site.tables, "--speed", "max")
    yield Row(f"`replay` to live tables, {size}", ours, floor, reading)
    yield Row("`frame`, the last of that recording", site.timed("frame", str(last_id), "recording"), floor, reading)


def tails(site: Site) -> Iterator[Row]:
    for table in ("cdm_quotes", "cdm_lob_l2"):
        frame = pl.DataFrame(tickwell.open(table, site.tables).read_chunk())
        as_csv = timed(flattened(frame).write_csv, "/dev/null")
        for form, least in (("table", as_csv), ("csv", as_csv), ("json", timed(frame.write_ndjson, "/dev/null"))):
            ours = site.timed("tail", table, "--format", form)
            yield Row(f"`tail {table} --format {form}`, {len(frame) // 1000}k rows", ours, "Polars writes them", least)


def python_reads(site: Site) -> Iterator[Row]:
    tables = tickwell.Tables(site.tables)
    quotes = tables.open("cdm_quotes").read()
    raw = quotes.view("u1")
    size, copying = f"{len(quotes) // 1000}k quotes", timed(raw.copy)
    yield Row(f"Python's `read`, {size}", timed(lambda: tables.open("cdm_quotes").read()), "Copying the bytes", copying)
    ours = timed(lambda: pl.DataFrame(tables.open("cdm_quotes").read_chunk()))
    yield Row(f"Python's `read_chunk` into Polars, {size}", ours, "Copying the bytes", copying)

    count, floor = 20_000, "NumPy copies a record as often"
    least = timed(lambda: [quotes[n : n + 1].copy()[0] for n in range(count)])
    for what, stream in (
        ("rows one at a time", lambda: tables.open("cdm_quotes")),
        ("messages of `follow`", lambda: tables.follow(["cdm_quotes", "cdm_trade_enriched"], start="oldest")),
    ):
        ours = timed(lambda opened: list(islice(opened(), count)), stream)
        yield Row(f"Python, 20k {what}", ours, floor, least)
