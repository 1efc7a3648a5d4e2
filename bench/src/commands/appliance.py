"""The commands round a running appliance, and the Python calls that need one, with 1 instrument and with 500."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import market
from measure import Cost, Row, Site, children_cpu, least_of, once, timed

import tickwell

EMPTY = "An empty process"
CALLS = 1000


@contextmanager
def exchange(site: Site, instruments: int, speed: str) -> Iterator[str]:
    """Gives the default configuration, with a feed from a simulated exchange."""
    markets = [f"--market=bybit-linear:{symbol}" for symbol in market.symbols(instruments)]
    with site.started("sim", "--listen", "127.0.0.1:0", "--speed", speed, *markets) as sim:
        assert sim.stdout
        feed = ""
        while "rest_url" not in feed or "ws_url" not in feed or "symbols" not in feed:
            feed += next(sim.stdout)
        yield feed + (Path(__file__).parents[3] / "config/defaults.toml").read_text()


def wait_until_publishing(appliance: subprocess.Popen[str]) -> None:
    assert appliance.stderr and any("publishing" in line for line in appliance.stderr), "the appliance has not started"


def cpu_of(process: subprocess.Popen[str]) -> float:
    """So far, of the threads that still run."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def reserve(path: Path, size: int) -> None:
    with path.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, size)
    path.unlink()


def rows(site: Site) -> Iterator[Row]:
    empty = site.timed("--version")
    for command in ("init --force", "features", "completions bash", "man pages"):
        yield Row(f"`{command.split()[0]}`", site.timed(*command.split()), EMPTY, empty)
    yield Row("`doctor`, which spins to measure jitter", site.timed("doctor"), EMPTY, empty)
    formula = 'input = "cdm_trade_enriched"\nformula = "rolling_zscore(price, {0}) * ema(size, {0})"\n'
    features = "".join(f'[[feature]]\nname = "f{n}"\n{formula.format(n + 2)}' for n in range(1000))
    site.configure(f'[[feed]]\nvenue = "bybit-linear"\nsymbols = ["BTCUSDT"]\n{features}')
    yield Row("`validate`, 1,000 features", site.timed("validate"), EMPTY, empty)
    for instruments, size in ((1, "1 instrument"), (500, "500 instruments")):
        # A slow market leaves the appliance's time to what is asked of it.
        with exchange(site, instruments, "1" if instruments == 1 else "0.01") as config:
            yield from around_a_run(site, config, size, empty)


def around_a_run(site: Site, config: str, size: str, empty: Cost) -> Iterator[Row]:
    site.configure(config)
    for command in ("validate", "explain"):
        yield Row(f"`{command}`, {size}", site.timed(command), EMPTY, empty)
    started = time.perf_counter()
    with site.started("run") as appliance:
        wait_until_publishing(appliance)
        ours = Cost(cpu_of(appliance), time.perf_counter() - started)
        least = empty + timed(reserve, site.tables / "floor", sum(it.stat().st_size for it in site.tables.iterdir()))
        yield Row(f"`run` until it publishes, {size}", ours, f"{EMPTY}, and reserving the tables", least)
        tables = tickwell.Tables(site.tables)
        view = tables.view("cdm_lob_l2")
        while not view.next(30) or len(view.rows()) < int(size.split()[0]):
            assert time.perf_counter() < started + 30, "the books have not come"

        for command in ("status", "tables", "latency", "tail cdm_quotes --oldest -n 1"):
            yield Row(f"`{command}`, {size}", site.timed(*command.split(), may_fail=True), EMPTY, empty)
        yield from python_calls(site, tables, size)

        def with_appliance(*args: str) -> Cost:
            return once(lambda: site.call(*args), lambda: children_cpu() + cpu_of(appliance))

        yield Row(f"`reload` of no change, {size}", least_of(lambda: with_appliance("reload")), EMPTY, empty)
        site.configure(f'{config}[[feature]]\nname = "x"\ninput = "cdm_trade_enriched"\nformula = "ema(price, 9)"')
        yield Row(f"`reload` of a feature more, {size}", with_appliance("reload"), EMPTY, empty)
        for command in ("pause", "resume"):
            yield Row(f"`{command}`, {size}", with_appliance(command, "bybit-linear"), EMPTY, empty)
        so_far = cpu_of(appliance)
        ours = once(lambda: (site.call("stop"), appliance.wait()), children_cpu)
        yield Row(f"`stop`, {size}", Cost(ours.cpu - so_far, ours.wall), EMPTY, empty)


def python_calls(site: Site, tables: tickwell.Tables, size: str) -> Iterator[Row]:
    def repeated(call: Callable[[], object], times: int) -> Cost:
        return timed(lambda: [call() for _ in range(times)])

    symbol, quotes = market.symbols(1)[0], tables.open("cdm_quotes")
    record = quotes.read(1)
    least = repeated(lambda: record.copy()[0], CALLS)
    for name, call in (("latest", lambda: quotes.latest(symbol)), ("safe_to_act", lambda: tables.safe_to_act(symbol))):
        yield Row(f"1,000 of Python's `{name}`, {size}", repeated(call, CALLS), "NumPy copies a record as often", least)
    least = repeated(lambda: [path.open("rb").close() for path in site.tables.iterdir() if path.is_file()], 10)
    for name, opening in (
        ("open", lambda: tickwell.open("cdm_quotes", site.tables, symbols=symbol)),
        ("instrument", lambda: tables.instrument(symbol)),
        ("view", lambda: tables.view("cdm_lob_l2").poll()),
    ):
        yield Row(
            f"10 of Python's `{name}`, {size}", repeated(opening, 10), "Opening the folder's files as often", least
        )
