import os
import subprocess
import time

import pytest
from confluent_kafka import Producer

TICKWELL = os.environ["TICKWELL"]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@pytest.fixture
def brokers():
    """The address of a mock cluster, which lives in a client."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = host.list_topics(timeout=60).brokers.values()
    yield f"{broker.host}:{broker.port}"


@pytest.fixture
def start(tmp_path):
    """Starts a command of tickwell in the test's folder, with its output in NAME.out and NAME.log."""
    processes = []

    def start(name, *arguments, **environment):
        with open(tmp_path / f"{name}.out", "w") as out, open(tmp_path / f"{name}.log", "w") as log:
            command = [TICKWELL, name, *arguments]
            processes.append(
                subprocess.Popen(command, cwd=tmp_path, stdout=out, stderr=log, env=os.environ | environment)
            )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def run(tmp_path, start):
    """Starts the appliance, whose tables are in `tables`."""

    def run(config, **environment):
        (tmp_path / "tickwell.toml").write_text(f"{config}\n[tables]\ndir = 'tables'\n")
        process = start("run", **environment)
        eventually(lambda: process.poll() is not None or "publishing" in (tmp_path / "run.log").read_text())
        return process

    return run
