"""Every library feature equals its textbook definition."""

import inspect
import json

import pytest

from tables import BTC, QUOTES, SHORT, assert_agrees
from textbook import execution, quality, regime, signal, stability, technical

REFERENCES = {
    name: function
    for module in (signal, execution, regime, stability, quality, technical)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}
BAR_TABLE = "cdm_tick_bars"

# The row from which TA-Lib can be compared. It starts these averages from other values, which fade...
SETTLED = dict.fromkeys(
    ["adx", "plus_di", "minus_di", "macd", "macd_signal", "macd_histogram", "chaikin_oscillator"], 130
)
# ...and it waits until these windows hold no null.
SETTLED |= dict.fromkeys(["stochastic_rsi", "stochastic_d", "ultimate_oscillator", "money_flow_index"], 20)


def params_of(reference):
    return {param.name: param.default for param in list(inspect.signature(reference).parameters.values())[1:]}


@pytest.fixture(scope="module")
def library(tickwell):
    return {entry["name"]: entry for entry in json.loads(tickwell("features", "--json"))}


@pytest.fixture(scope="module")
def inputs(library, replay):
    """The table of each kind of input: bars from the whole capture, the others from its start."""
    on_bars, on_ticks = [], []
    for name, reference in REFERENCES.items():
        section = {"use": name, "name": f"found_{name}", "params": params_of(reference)}
        if library[name]["input"] == "bars":
            on_bars.append(section | {"input": BAR_TABLE})
        else:
            on_ticks.append(section)
    bars, ticks = replay(on_bars), replay(on_ticks, SHORT)
    return lambda kind: bars.table(BAR_TABLE) if kind == "bars" else ticks.table(kind)


def test_every_feature_and_parameter_has_a_reference(library):
    declared = {name: [param["name"] for param in entry["params"]] for name, entry in library.items()}
    assert declared == {name: list(params_of(reference)) for name, reference in REFERENCES.items()}


@pytest.mark.parametrize("name", REFERENCES)
def test_feature(name, library, inputs):
    table = inputs(library[name]["input"])
    assert_agrees(table.feature(f"found_{name}"), REFERENCES[name](table), SETTLED.get(name, 0))


def test_each_column_of_a_list_and_each_instrument_gets_its_own_parameters(replay):
    output = replay(
        [
            {"use": "ofi", "params": {"window": [20, "2s"]}},
            {"name": "called", "input": QUOTES, "formula": "-ofi([7, '1s'])"},
            {"use": "normalised_ofi", "instruments": {BTC: {"window": "3s"}}},
        ],
        SHORT,
    )
    eth, btc = output.table(QUOTES), output.table(QUOTES, BTC)
    for window in (20, "2s"):
        assert_agrees(eth.feature(f"ofi_{window}"), signal.ofi(eth, window))
    for window in (7, "1s"):
        assert_agrees(eth.feature(f"called_{window}"), -signal.ofi(eth, window))
    assert_agrees(eth.feature("normalised_ofi"), signal.normalised_ofi(eth, 50))
    assert_agrees(btc.feature("normalised_ofi"), signal.normalised_ofi(btc, "3s"))
