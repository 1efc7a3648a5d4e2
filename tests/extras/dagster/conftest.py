import os
import sys
from pathlib import Path

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "yes"
sys.path.insert(0, str(Path(__file__).parent.parent))

from history import exchange  # noqa: F401
