import asyncio
import signal
import subprocess
import sys
import threading
from itertools import islice

import pytest
from support import PATIENCE, QUOTES, TRADES, Capture, Site, present

import tickwell
from tickwell._stream import Wait


@pytest.mark.parametrize("wait", ["block", "backoff", "spin"])
def test_each_way_of_waiting_gives_live_rows_in_order(site: Site, wait: Wait) -> None:
    tables = site.live()
    reader = tables.open(QUOTES, start="newest", wait=wait)
    position = reader.position
    event_ids = [quote["event_id"] for quote in islice(reader, 10)]
    assert event_ids == tables.open(QUOTES, start=position).read(10)["event_id"].tolist()


def test_other_threads_run_during_a_wait(site: Site) -> None:
    reader = site.hold(Capture("BTCUSDT")).open(TRADES, start="newest", wait="spin")
    results: list[object] = []
    waiting = threading.Thread(target=lambda: results.append(reader.next(0.5)))
    # Python now never takes the GIL from a thread, so `start` returns before the wait ends only if that lets go of it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(PATIENCE)
    try:
        waiting.start()
        assert results == []
    finally:
        sys.setswitchinterval(interval)
    waiting.join()
    assert results == [None]


@pytest.mark.parametrize("loop", ["list(reader)", "asyncio.run(asyncio.wait_for(anext(reader), 3600))"])
def test_ctrl_c_ends_a_wait(site: Site, loop: str) -> None:
    site.hold(Capture("BTCUSDT"))
    script = f"""
import asyncio, signal, threading, tickwell
signal.signal(signal.SIGINT, signal.default_int_handler)
reader = tickwell.open({TRADES!r}, 'tables', start='newest')
threading.Timer(0.3, lambda: print('waiting', flush=True)).start()
{loop}
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=site.folder, stdout=subprocess.PIPE) as python:
        try:
            assert present(python.stdout).readline() == b"waiting\n"
            python.send_signal(signal.SIGINT)
            assert python.wait(PATIENCE) == -signal.SIGINT
        finally:
            python.kill()


def test_async_loops_share_the_event_loop_and_lose_no_row_when_cancelled(site: Site) -> None:
    tables = site.live()
    idle, reader = tables.open("instruments", start="newest", symbols=1), tables.open(QUOTES, start="newest")
    position = reader.position

    async def main() -> list[int]:
        event_ids: list[int] = []

        async def collect() -> None:
            async for chunk in reader.chunks():
                event_ids.extend(chunk["event_id"])

        never = asyncio.ensure_future(anext(idle))
        while len(event_ids) < 30:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(collect(), 0.01)
        assert never.cancel()
        return event_ids

    event_ids = asyncio.run(main())
    assert event_ids == tables.open(QUOTES, start=position).read(len(event_ids))["event_id"].tolist()


def test_an_async_loop_hears_of_a_dead_writer(site: Site) -> None:
    async def main() -> None:
        reader = site.publish(Capture("BTCUSDT").buys(1)).open(TRADES)
        assert (await anext(reader))["trade_id"] == 1
        with pytest.raises(tickwell.WriterDead):
            await anext(reader)

    asyncio.run(main())
