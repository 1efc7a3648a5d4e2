import fcntl
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from history import BINARY, COMPUTATION, DAYS, SYMBOLS, assert_same, batch, label, rows, trades

from tickwell._command import Command
from tickwell.ray import Failed, Refused, backfill
from tickwell.ray._shared import Shared

pytestmark = pytest.mark.usefixtures("cluster")

GROUP = """
[[group]]
name = "ALT"
instruments = ["binance-usdm:SOLUSDT", "binance-usdm:XRPUSDT"]
mix = ["base"]

[[import]]
files = "books.csv"
sort = true
"""
# DOGEUSDT has no files, and is tied to BTCUSDT. The feed of OKX has no history at all.
WITHOUT_INPUT = """
[[feed]]
venue = "okx"
symbols = ["LTC-USDT"]
"""
NAMES = [f"binance-usdm:{symbol}" for symbol in SYMBOLS]


def write_books(folder):
    lines = ["exchange,symbol,timestamp,local_timestamp,asks[0].price,asks[0].amount,bids[0].price,bids[0].amount"]
    for at, symbol, price in sorted((at, name, price) for name in SYMBOLS for _, price, at in trades(name, DAYS[1])):
        lines.append(f"binance-futures,{symbol},{at}000,{at}000,{price + 0.5:.2f},1,{price - 0.5:.2f},1")
    (folder / "books.csv").write_text("\n".join(lines) + "\n")


def configure(exchange, folder):
    own_leaders = 'instruments.LTC-USDT.leader = "LTC-USDT"\ninstruments.DOGEUSDT.leader = "BTCUSDT"\ninstruments.XRP'
    computation = COMPUTATION.replace("instruments.XRP", own_leaders) + GROUP + WITHOUT_INPUT
    config = exchange.configure(folder, computation, [*SYMBOLS, "DOGEUSDT"])
    write_books(folder)
    return config


@pytest.fixture
def config(exchange, tmp_path):
    exchange.publish(SYMBOLS, DAYS)
    return configure(exchange, tmp_path / "cluster")


@pytest.fixture
def expected(exchange, config, tmp_path):
    return batch(configure(exchange, tmp_path / "one"))


@pytest.mark.parametrize("gather", [False, True])
def test_symbols_stay_whole(tmp_path, gather):
    config, names = tmp_path / "tickwell.toml", ["--x 'y'", "A", "A,B", "B"]
    config.write_text('[[import]]\nfiles = "*.csv"\n')
    for name in names:
        (tmp_path / f"{name}.csv").write_text("time,price,size\n2024-10-18T09:10:00Z,5,1\n")
    assert backfill(config, store=tmp_path / "spread", gather=gather, binary=BINARY) == [f"file:{it}" for it in names]
    assert_same(tmp_path / "spread", batch(config))


def until(find):
    deadline = time.monotonic() + 120
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def waiting_for(file):
    """The processes that wait for its lock."""
    locks = (line.split() for line in Path("/proc/locks").read_text().splitlines() if "->" in line)
    return [int(lock[5]) for lock in locks if lock[6].endswith(f":{os.fstat(file.fileno()).st_ino}")]


def test_what_is_tied_stays_together(config):
    sets = Command.of(BINARY, config).outline().sets
    assert [tied.instruments for tied in sets] == [
        [*NAMES[:2], "binance-usdm:DOGEUSDT"],
        [*NAMES[2:], "group:ALT"],
        ["okx:LTC-USDT"],
    ]
    assert [tied.downloads for tied in sets[1:]] == [NAMES[2:], []]


@pytest.mark.parametrize("gather", [False, True])
def test_it_equals_one_machine(config, expected, gather, capsys):
    assert backfill(config, gather=gather, binary=BINARY) == [*NAMES, "group:ALT"]
    store = config.parent / "store"
    assert_same(store, expected)
    assert rows(store)[f"cdm_consolidated_quotes/venue=group/symbol=ALT/date={DAYS[1]}"]
    assert sorted(label(store, symbol, DAYS[0], "rank")[-1] for symbol in SYMBOLS) == [0, 1 / 3, 2 / 3, 1]
    for name in ["views.sql", ".columns.json"]:
        assert (store / name).read_text() == (expected / name).read_text().replace(str(expected), str(store))
    said = capsys.readouterr().err
    assert "no data of okx:LTC-USDT" in said and "no data of binance-usdm:DOGEUSDT" in said
    assert not list(config.parent.glob("**/.backfill-*"))


def test_one_machine_goes_on_from_a_gathered_store(exchange, tmp_path):
    exchange.publish(SYMBOLS, DAYS)
    config = exchange.configure(tmp_path / "cluster")
    backfill(config, end=DAYS[1], gather=True, binary=BINARY)
    # Without the earlier files, only the checkpoints can give the right features.
    shutil.rmtree(config.parent / "downloads")
    store = batch(exchange.configure(config.parent, days=DAYS[2:]))
    assert_same(store, batch(exchange.configure(tmp_path / "one")))
    with pytest.raises(Refused, match="makes a new store"):
        backfill(config, gather=True, binary=BINARY)


def test_some_symbols_and_days(exchange, config, tmp_path):
    names = backfill(config, symbols=["ETHUSDT", "SOLUSDT"], start=DAYS[1], end=str(DAYS[2]), binary=BINARY)
    assert names == NAMES[1:3]
    options = ["--symbols=ETHUSDT,SOLUSDT", f"--start-date={DAYS[1]}", f"--end-date={DAYS[2]}"]
    assert_same(config.parent / "store", batch(configure(exchange, tmp_path / "one"), *options))
    with pytest.raises(Refused, match="has `ETH`"):
        backfill(config, symbols="ETH", binary=BINARY)


def test_without_feeds_the_files_say_the_instruments(tmp_path):
    config, store = tmp_path / "tickwell.toml", tmp_path / "gathered"
    config.write_text(GROUP)
    write_books(tmp_path)
    assert backfill(config, store=store, gather=True, binary=BINARY) == [*NAMES, "group:ALT"]
    assert_same(store, batch(config))
    assert f"'{store}'" in (store / "views.sql").read_text()
    with pytest.raises(Refused, match="no data"):
        backfill(config, start=DAYS[-1] + timedelta(days=9), binary=BINARY)


def test_a_killed_worker_takes_its_batch_with_it(config, expected):
    store = config.parent / "store"
    store.mkdir()
    with ThreadPoolExecutor() as pool, (store / ".tickwell-store").open("w") as lock:
        # With a reader's lock held, a `batch` does all its work and then waits to commit.
        fcntl.flock(lock, fcntl.LOCK_SH)
        running = pool.submit(backfill, config, binary=BINARY)
        child = until(lambda: waiting_for(lock) or (running.done() and running.result()))[0]
        assert list(store.glob(".drafts/*/*.draft"))
        ended = os.pidfd_open(child)
        worker = int(Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()[1])
        assert Path(f"/proc/{worker}/cmdline").read_text().startswith("ray::")
        os.kill(worker, signal.SIGKILL)
        assert select.select([ended], [], [], 60)[0], "the orphan lives on"
        os.close(ended)
    assert running.result() == [*NAMES, "group:ALT"]
    assert_same(store, expected)
    assert not list(store.glob(".drafts/*"))


def test_a_killed_worker_is_replaced_when_gathering(config, expected, tmp_path):
    binary = tmp_path / "kills-its-worker-once"
    binary.write_text(f"""#!/bin/sh
"{BINARY}" "$@" || exit
if [ "$2" = --stage=state,feature ] && mkdir "{tmp_path}/killed" 2>/dev/null; then kill -9 $PPID; fi
""")
    binary.chmod(0o755)
    backfill(config, gather=True, binary=binary)
    assert (tmp_path / "killed").exists()
    assert_same(config.parent / "store", expected)


def test_a_failure_is_retried_and_then_stops_the_other_tasks(exchange, config):
    tries, is_waiting, may_go = [], threading.Event(), threading.Event()

    def answer(name):
        if name.startswith("BTCUSDT"):
            is_waiting.set()
            may_go.wait()
        elif name.startswith(f"SOLUSDT-aggTrades-{DAYS[0]}"):
            is_waiting.wait()
            tries.append(name)
            return 503

    exchange.on_request = answer
    try:
        with pytest.raises(Failed, match="(?s)binance-usdm:SOLUSDT, on .*503"):
            backfill(config, gather=True, retries=1, binary=BINARY)
    finally:
        may_go.set()
    assert len(tries) == 2
    assert sorted(path.name for path in config.parent.iterdir()) == ["books.csv", "downloads", "tickwell.toml"]


def test_a_node_that_sees_other_files_is_refused(exchange, cluster, tmp_path, monkeypatch):
    # This path is one folder here and another on the workers, as that of a local disk is in a cluster.
    local = Path("/proc/self/cwd")
    monkeypatch.chdir(tmp_path)
    config = exchange.configure(tmp_path)
    with pytest.raises(Refused, match="does not see the driver's store .*gather=True"):
        backfill(config, store=local / "store", binary=BINARY)
    exchange.configure(cluster, COMPUTATION.replace("30", "31"))
    with pytest.raises(Refused, match="not as on the driver"):
        backfill(local / "tickwell.toml", store=tmp_path / "store", binary=BINARY)
    assert not (tmp_path / "store").exists()


def test_a_file_system_without_shared_locks_or_exchange_is_refused(config, tmp_path, monkeypatch):
    with pytest.raises(Refused, match="does not see the driver's locks"):
        Shared(tmp_path).check()
    monkeypatch.setattr(
        "tickwell.ray._shared.ctypes", SimpleNamespace(CDLL=lambda _: SimpleNamespace(renameat2=lambda *_: -1))
    )
    for gather in [False, True]:
        with pytest.raises(Refused, match="cannot exchange two folders"):
            backfill(config, gather=gather, binary=BINARY)


def test_the_missing_extra_is_named():
    code = "import sys; sys.modules['ray'] = None; import tickwell.ray"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False).stderr
    assert "pip install 'tickwell[ray]'" in said
