"""The fast paths change no result: each built-in example is played with them and without them."""

import json

import pytest

from apiserver.model import fast_paths
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import run_virtual
from emulator.scenario.examples import built_in

# Objects and events are compared parsed, as a fast path may store an object's keys in another order.
PARSERS = {
    "objects.json": json.load,
    "events.jsonl": lambda file: [json.loads(line) for line in file],
}


def figures(result):
    return result | {"wallSeconds": None}


def contents(result, name):
    with result.open(name) as file:
        return PARSERS.get(name, list)(file)


@pytest.mark.parametrize("name", built_in())
def test_an_example_gives_the_same_result_without_the_fast_paths(name, monkeypatch):
    monkeypatch.delenv(fast_paths.VARIABLE, raising=False)
    fast, without_files = (run_virtual(load_scenario(name), with_files=wanted) for wanted in (True, False))
    monkeypatch.setenv(fast_paths.VARIABLE, "1")
    plain = run_virtual(load_scenario(name))
    assert plain.digest
    assert figures(fast) == figures(plain)
    assert figures(without_files) == figures(plain)
    assert fast.files.keys() == plain.files.keys() >= PARSERS.keys()
    for file in plain.files:
        assert contents(fast, file) == contents(plain, file), file
