"""The live tables and the store as Deephaven tables. Import it once the server is there, as with `deephaven` itself."""

from importlib.util import find_spec

if not all(map(find_spec, ["deephaven", "polars"])):
    raise ImportError("`tickwell.deephaven` needs Deephaven and Polars: pip install 'tickwell[deephaven]'")

from tickwell.deephaven._stored import history, partitioned_history
from tickwell.deephaven._ticking import TickingTable, append, latest

__all__ = ["TickingTable", "append", "history", "latest", "partitioned_history"]
