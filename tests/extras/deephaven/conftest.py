"""One server for all the tests. It has to be there before they import `deephaven`."""

import tempfile

import pytest
from deephaven_server import Server
from support import Site

HOME = tempfile.TemporaryDirectory()
SETTINGS = {
    "PeriodicUpdateGraph.targetCycleDurationMillis": 50,
    **{f"deephaven.{kind}Dir": f"{HOME.name}/{kind}" for kind in ("data", "cache", "config")},
}
# The optimising compiler would cost more than it saves in so short a run.
FLAGS = ["-Xmx1g", "-XX:TieredStopAtLevel=1", *(f"-D{name}={value}" for name, value in SETTINGS.items())]
Server(host="127.0.0.1", port=0, jvm_args=FLAGS).start()


@pytest.fixture
def site(tmp_path):
    from deephaven.liveness_scope import liveness_scope

    site = Site(tmp_path)
    with liveness_scope():
        yield site
    site.kill()
