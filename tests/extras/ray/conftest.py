import os
import sys
import tempfile
from pathlib import Path

import pytest

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# This keeps Ray on loopback. It would replace a given 127.0.0.1 with the address of its route to a public DNS server.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
# So that Ray cannot be what ends a killed worker's child.
os.environ["RAY_process_group_cleanup_enabled"] = "false"
# Ray is installed without bytecode, and each of its processes would compile it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# Workers of low priority would starve on a busy machine.
os.environ["RAY_worker_niceness"] = "0"
sys.path.insert(0, str(Path(__file__).parent.parent))

import ray
from history import exchange  # noqa: F401


@pytest.fixture(scope="session")
def cluster():
    """Gives the workers' working directory. Its path is short, as it holds sockets."""
    with tempfile.TemporaryDirectory(prefix="ray-") as home, pytest.MonkeyPatch.context() as patch:
        # Without this file Ray asks the clouds' metadata services where it is, even with its usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.chdir(home)
        # It asks Google's about any TPU that it finds, too.
        ray.init(
            "local",
            num_cpus=2,
            num_gpus=0,
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=100 << 20,
            _temp_dir=home,
        )
        try:
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
            yield Path(home)
        finally:
            ray.shutdown()
