"""Usage: sink_pace.py TICKWELL PLAIN_CAPTURE [SPEED...]

`sim` plays the capture to an appliance that sends its quotes, books and trades to a mock broker in this process.
The broker's offsets say how many rows have arrived, and when.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition

TABLES = ["cdm_quotes", "cdm_lob_l2", "cdm_trade_enriched"]
TARGET = "100"
SPEEDS = [TARGET, "200", "300", "400", "600", "max"]

# Seconds that the last row may come after its time. They include the linger, and this script's looks at the broker.
ALLOWANCE = 0.25
SETTLED_AFTER = 1.0


@dataclass
class Outcome:
    rows: int
    missed: int
    # Seconds from the first row at the broker to the end of the capture, and to the last row.
    played: float
    delivered: float


def wait_until(condition: Callable[[], object]) -> float:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.01)
    return time.monotonic()


class Site:
    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder

    def output(self, *arguments: str) -> str:
        command = ["tickwell", *arguments]
        done = subprocess.run(command, check=False, executable=self.binary, cwd=self.folder, capture_output=True)
        return done.stdout.decode()

    @contextmanager
    def running(self, name: str, *arguments: str) -> Iterator[None]:
        with open(self.folder / f"{name}.out", "w") as out, open(self.folder / f"{name}.log", "w") as log:
            command = ["tickwell", name, *arguments]
            process = subprocess.Popen(command, executable=self.binary, cwd=self.folder, stdout=out, stderr=log)
        try:
            wait_until(lambda: process.poll() is not None or self.has_logged(name, "serving|publishing"))
            if process.poll() is not None:
                sys.exit((self.folder / f"{name}.log").read_text())
            yield
        finally:
            process.terminate()
            process.wait()

    def has_logged(self, name: str, pattern: str) -> bool:
        return re.search(pattern, (self.folder / f"{name}.log").read_text()) is not None


class Broker:
    def __init__(self) -> None:
        self.host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        # Asking for a topic makes it.
        topics = [self.host.list_topics(table, timeout=30).topics[table] for table in TABLES]
        self.partitions = [TopicPartition(str(topic.topic), number) for topic in topics for number in topic.partitions]
        [node] = self.host.list_topics(timeout=30).brokers.values()
        self.address = f"{node.host}:{node.port}"
        self.client = Consumer({"bootstrap.servers": self.address, "group.id": "bench", "log_level": 0})
        self.count()

    def count(self) -> int:
        return sum(self.client.get_watermark_offsets(partition, timeout=30)[1] for partition in self.partitions)

    def last_arrival(self) -> float:
        """Waits until nothing more comes."""
        count, changed = self.count(), time.monotonic()
        while time.monotonic() - changed < SETTLED_AFTER:
            time.sleep(0.02)
            if count != (count := self.count()):
                changed = time.monotonic()
        return changed


def play(site: Site, capture: Path, speed: str) -> Outcome:
    broker = Broker()
    with site.running("sim", str(capture), "--listen", "127.0.0.1:0", "--speed", speed):
        sinks = "".join(f"sinks.{table} = '{table}'\n" for table in TABLES)
        rest = f"[tables]\ndir = 'tables'\n[kafka]\nbrokers = ['{broker.address}']\n{sinks}"
        (site.folder / "tickwell.toml").write_text((site.folder / "sim.out").read_text() + rest)
        with site.running("run"):
            began = wait_until(broker.count)
            ended = wait_until(lambda: site.has_logged("sim", "the capture has ended"))
            arrived = broker.last_arrival()
    written = dict(re.findall(r"^(\w+) \((\d+) rows written", site.output("tables"), re.MULTILINE))
    rows = sum(int(written[table]) for table in TABLES)
    missed = sum(sink["missed"] for sink in json.loads(site.output("status", "--json"))["kafka"])
    if broker.count() + missed != rows:
        sys.exit(f"of {rows} rows the broker has {broker.count()}, and {missed} were reported as missed")
    broker.client.close()
    return Outcome(rows, missed, ended - began, arrived - began)


def main() -> None:
    binary, capture, speeds = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]).resolve(), sys.argv[3:] or SPEEDS
    with capture.open("rb") as lines:
        times = [int(line.partition(b"\t")[0]) for line in lines if line[:1].isdigit()]
    span = (times[-1] - times[0]) / 1e9
    print(f"{'speed':>6}{'played at':>11}{'rows':>9}{'missed':>8}{'rows/s':>9}{'last row late by':>18}")
    kept_up = {}
    for speed in speeds:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            it = play(Site(binary, Path(folder)), capture, speed)
        # A machine that cannot play the capture on time counts against the sinks too.
        late = it.delivered - (it.played if speed == "max" else span / float(speed))
        kept_up[speed] = it.missed == 0 and late <= ALLOWANCE
        pace, rate = span / max(it.played, 1e-3), (it.rows - it.missed) / it.delivered
        print(f"{speed:>6}{pace:>10.0f}x{it.rows:>9}{it.missed:>8}{rate:>9.0f}{max(late, 0):>16.2f} s", flush=True)
    if TARGET in kept_up:
        print(f"target: {TARGET} times the real pace with nothing missed, {'met' if kept_up[TARGET] else 'MISSED'}")
    behind = [speed for speed in speeds if not kept_up[speed]]
    print(f"first behind at speed {behind[0]}" if behind else "behind at none of these speeds")


if __name__ == "__main__":
    main()
