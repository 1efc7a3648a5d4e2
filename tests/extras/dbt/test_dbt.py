"""Real dbt on the project of `tickwell build`: an honest store passes, and each planted fault fails its own test."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest
from dbt.config.project import read_project_flags

# These mean something to SQL, globs, YAML or Jinja.
STORE = "it's {{ 1 + 1 }} {% endset %} {# [a]* \"é\r"
MEANING = "{{ 6 * 7 }} {% endraw %} {# {{{ \"a\": 'b' \\n # é"

LIBRARY = f"""
[[feature]]
name = "fall"
input = "bars"
meaning = {json.dumps(MEANING)}
formula = "-close"
"""

CONFIG = """
library = ["mine.toml"]

[book]
levels = 3
incremental = true

[[bar]]
type = "time"
interval = "1m"
fill = true

[[bar]]
type = "tick"
name = "order"
threshold = 1

[[feature]]
use = "fall"
input = "cdm_time_bars"

[[feature]]
name = "gap"
input = "cdm_quotes"
formula = "best_ask_price - best_bid_price"
bar = "cdm_time_bars"
reduce = "mean"

[[stream]]
name = "2m"
sql = '''SELECT -max(price) AS price FROM cdm_trade_enriched WHERE symbol <> '{{ x }}'
GROUP BY symbol, TIME_WINDOW(event_time, '2m', '1m')'''

[[stream]]
name = "never"
sql = "SELECT price FROM cdm_trade_enriched WHERE price < 0"

[[poll]]
name = "terms"
venue = "bitstamp"
symbols = ["BTCUSD"]
file = "terms.csv"
columns = { multiplier = "multiplier" }

[[label]]
name = "next"
type = "fixed_horizon_return"
horizon = 1

[[label]]
name = "later"
type = "fixed_horizon_return"
horizon = 2
"""

TWICE = None

# The test that must fail, which names the table; the row; and what becomes of it.
FAULTS = {
    "cdm_trade_enriched__price_not_null": ("trade_id = 1", "price = NULL"),
    "cdm_trade_enriched__positive_prices": ("trade_id = 2", "price = 0"),
    "cdm_trade_enriched__positive_size": ("trade_id = 3", "size = 'NaN'"),
    "cdm_trade_enriched__unique_trade": ("trade_id = 5", "trade_id = 4"),
    "cdm_quotes__bid_below_ask": ("best_bid_size = 7", "best_bid_price = best_ask_price"),
    "cdm_lob_l2__bid_below_ask": ("bid_size[1] = 7", "best_bid_price = best_ask_price + 1"),
    "cdm_lob_l2__positive_levels": ("bid_size[1] = 7", "ask_price = [101, -102, NULL]"),
    "cdm_lob_incremental__positive_prices": ("size = 7", "price = -99"),
    "cdm_time_bars_revisions__high_at_least_low": ("revision = 1", "high = low - 1"),
    "cdm_time_bars_revisions__unique_time_bar": ("revision = 1", "revision = 0"),
    "cdm_time_bars_revisions__open_and_close_in_range": ("close = 104", "open = high + 1"),
    "order_revisions__positive_prices": ("close = 104", "low = -1"),
    "2m_revisions__unique_window": ("revision = 1", "revision = 0"),
    "cdm_time_bars_features__event_time_not_null": ("fall = -104", "event_time = NULL"),
    "cdm_labels__unique_message": ("last_in_message", TWICE),
    "terms__unique_message": ("true", TWICE),
}


def write_history(folder):
    """Ten minutes that have just ended, in Tardis's format."""
    start = (int(time.time()) // 60 - 10) * 60

    def write(name, header, rows):
        lines = [f"exchange,symbol,timestamp,local_timestamp,{header}"]
        lines += [f"bitstamp,BTCUSD,{start + made}000000,{start + seen}000000,{rest}" for made, seen, rest in rows]
        (folder / name).write_text("\n".join(lines) + "\n")

    # Two trades are alike, one comes late, and two minutes have none.
    trades = [(5, 5, 100), (65, 65, 101), (70, 70, 100), (130, 130, 102), (130, 130, 102), (185, 185, 101)]
    trades += [(175, 190, 103), (365, 365, 104), (425, 425, 100), (485, 485, 101), (545, 545, 102)]
    rows = [(made, seen, f"{id},buy,{price},1") for id, (made, seen, price) in enumerate(trades, 1)]
    write("trades.csv", "id,side,price,amount", rows)
    # The book locks, is loaded again, and loses its only bid.
    levels = [(1, "true,bid,99,1"), (1, "true,ask,101,1"), (20, "false,bid,99,7"), (30, "false,bid,101,1")]
    levels += [(40, "true,bid,98,1"), (40, "true,ask,102,1"), (500, "false,bid,98,0")]
    write("book.csv", "is_snapshot,side,price,amount", [(at, at, level) for at, level in levels])


def plant(store):
    changes = [(name.split("__")[0].removesuffix("_revisions"), *fault) for name, fault in FAULTS.items()]
    # For freshness.
    changes.append(("cdm_lob_l2", "true", "recv_time = '2020-01-01 00:00:00Z'"))
    for table, row, change in changes:
        for file in (store / table).rglob("*.parquet"):
            plain = store.parent / "plain.parquet"
            shutil.copy(file, plain)
            with duckdb.connect() as db:
                db.read_parquet(str(plain)).create("rows")
                twice = f"INSERT INTO rows FROM rows WHERE {row}"
                db.execute(twice if change is TWICE else f"UPDATE rows SET {change} WHERE {row}")
                db.table("rows").write_parquet(str(plain))
            plain.replace(file)


def dbt(project, command, artifact):
    # The project must turn the statistics off itself, which a test checks. This keeps a fault in that from sending any.
    environment = os.environ | {"DO_NOT_TRACK": "1"}
    program = Path(sys.executable).with_name("dbt")
    arguments = [program, "--warn-error", *command.split()]
    run = subprocess.run(arguments, cwd=project, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode in (0, 1), run.stdout + run.stderr
    return SimpleNamespace(status=run.returncode, log=run.stdout, **read(project, artifact))


def read(project, artifact):
    return json.loads((project / "target" / artifact).read_text())


def with_status(run, status):
    """An id is `test.tickwell.NAME.HASH` or `source.tickwell.cdm.NAME`."""
    ids = [result["unique_id"] for result in run.results if result["status"] == status]
    return {id.replace(".cdm.", ".").split(".")[2] for id in ids}


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt")
    project = folder / "dbt"

    def tickwell(*arguments):
        subprocess.run([os.environ["TICKWELL"], *arguments, "--store", STORE], cwd=folder, check=True)

    for name, text in {"tickwell.toml": CONFIG, "mine.toml": LIBRARY, "terms.csv": "multiplier\n50\n"}.items():
        (folder / name).write_text(text)
    write_history(folder)
    tickwell("batch", "trades.csv", "book.csv")
    tickwell("build")
    (project / "models/highs.sql").write_text(
        "{{ config(materialized='table') }}\n"
        "SELECT high FROM {{ source('cdm', 'cdm_time_bars_final') }} ORDER BY open_time"
    )
    tickwell("build", "--max-age", "2h")

    runs = SimpleNamespace(project=project, store=folder / STORE)
    runs.docs = dbt(project, "docs generate", "catalog.json")
    runs.sources = {source["name"]: source for source in read(project, "manifest.json")["sources"].values()}
    runs.build = dbt(project, "build", "run_results.json")
    runs.freshness = dbt(project, "source freshness", "sources.json")
    with duckdb.connect(project / "tickwell.duckdb") as db:
        runs.highs = [high for (high,) in db.sql("FROM highs").fetchall()]
        runs.quotes = db.sql("SELECT valid, best_bid_price FROM cdm.cdm_quotes ORDER BY recv_time").fetchall()
    return runs


@pytest.fixture(scope="module")
def spoilt(honest):
    plant(honest.store)
    return honest.project


def test_an_honest_store_passes(honest):
    assert honest.build.status == 0, honest.build.log
    assert with_status(honest.build, "pass") > set(FAULTS)
    assert honest.quotes == [(True, 99), (True, 99), (False, None), (True, 98), (True, None)]


def test_a_users_model_outlives_a_second_build_and_sees_revised_and_filled_bars(honest):
    assert honest.highs == [100, 101, 103, 101, 101, 101, 104, 100, 101, 102]


def test_each_view_and_column_is_documented_with_the_type_that_duckdb_finds(honest):
    assert {"cdm_labels", "terms", "2m_final", "order", "cdm_time_bars_features", "instruments"} < set(honest.sources)
    assert "never" not in honest.sources
    for name, source in honest.sources.items():
        found = honest.docs.sources[source["unique_id"]]["columns"]
        assert {it["name"]: it["data_type"] for it in source["columns"].values()} == {
            it["name"]: it["type"] for it in found.values()
        }
        assert all(it["description"] for it in [source, *source["columns"].values()]), name


def test_a_users_words_stay_text(honest):
    features = honest.sources["cdm_time_bars_features"]["columns"]
    assert features["fall"]["description"] == f"{MEANING}\n\n    -close"
    assert "best_ask_price - best_bid_price\n\nThe `mean`" in features["gap"]["description"]
    assert "symbol <> '{{ x }}'" in honest.sources["2m"]["description"]


def test_usage_statistics_are_off(honest):
    assert read_project_flags(str(honest.project), str(honest.project)).send_anonymous_usage_stats is False


def test_each_planted_fault_fails_its_own_test_and_no_other(spoilt):
    build = dbt(spoilt, "build", "run_results.json")
    assert (build.status, with_status(build, "fail"), with_status(build, "error")) == (1, set(FAULTS), set())


def test_freshness_finds_the_table_that_has_stopped(honest, spoilt):
    steady = {"cdm_quotes", "cdm_lob_l2", "cdm_lob_incremental", "cdm_trade_enriched", "cdm_time_bars"}
    assert (honest.freshness.status, with_status(honest.freshness, "pass")) == (0, steady)
    stale = dbt(spoilt, "source freshness", "sources.json")
    assert (stale.status, with_status(stale, "error")) == (1, {"cdm_lob_l2"})
    assert with_status(stale, "pass") == steady - {"cdm_lob_l2"}
