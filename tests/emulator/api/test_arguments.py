"""What Python callers may pass: mappings, NumPy's values, and classes."""

import asyncio
from datetime import timedelta
from typing import TypedDict

import numpy as np
import pytest

import emulator
from emulator.measure.meter import Meter
from emulator.scenario.add_on import AddOn
from schedulers.concurrency.shared_state import SharedState
from schedulers.engines.kube.api import Filter, unschedulable
from schedulers.engines.omega.engine import OmegaEngine
from tests.support.builders import node, pod
from tests.support.small import small


class Counted(TypedDict):
    starts: int


class AtTopLevel(Filter):
    seen = []

    def filter(self, cycle, node):
        self.seen.append(node.name)


def enabling(*plugins):
    return {"schedulers.0.config": {"profiles": [{"plugins": {"multiPoint": {"enabled": plugins}}}]}}


def only_on(wanted):
    class OnlyOn(Filter):
        def filter(self, cycle, node):
            return None if node.name == wanted else unschedulable("is another")

    return OnlyOn


def test_numpys_values_give_the_run_that_pythons_do(tmp_path):
    plain = emulator.run(small(cpu=0.1), seed=3, overrides=["nodes.n.count=3", "latency.start=1.5s", "warmup=0.25s"])
    scenario = small(cpu=np.float32(0.1), jobs=np.int64(4)) | {"seed": np.uint8(9)}
    changes = {"nodes.n.count": np.array(3), "latency.start": np.timedelta64(1500, "ms")}
    given = emulator.run(scenario, seed=np.int32(3), overrides=changes | {"warmup": timedelta(seconds=0.25)})
    assert given.digest == plain.digest
    assert given.open("scenario.yaml").read() == plain.open("scenario.yaml").read()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"overrides": {"nodes.n.count": {1, 2}}}, "overrides: nodes.n.count: a set has no order"),
        ({"overrides": {"seed": object()}}, "overrides: seed: expected text, a number"),
        ({"overrides": {3: 4}}, "overrides: 3 is not a path"),
        ({"overrides": [("seed", 4)]}, "overrides: expected a mapping"),
        ({"overrides": {"nodes.n.count": np.float64("nan")}}, "is not a whole number"),
        ({"overrides": enabling(object.__new__(AtTopLevel))}, "give the class AtTopLevel, and not an instance"),
        ({"overrides": {"schedulers.0.engine": AtTopLevel}}, "is not a subclass of schedulers.engine.Engine"),
        ({"overrides": {"schedulers.0.engine": "<python>:Gone"}}, "was defined in a Python session"),
        ({"overrides": enabling(only_on("n-0")), "clock": "real"}, "OnlyOn is defined in a notebook, a script or"),
    ],
)
def test_what_cannot_be_taken_is_named(arguments, message):
    with pytest.raises(emulator.InputError, match=message):
        emulator.run(small(), **arguments)


def test_a_modules_class_is_used_itself_and_saved_by_its_file():
    result = emulator.run(small(), overrides=enabling(AtTopLevel))
    assert set(AtTopLevel.seen) == {"n-0", "n-1"}
    assert f"{__file__}:AtTopLevel" in result.open("scenario.yaml").read()


def test_a_class_that_is_defined_again_replaces_its_namesake():
    for name in ("n-0", "n-1"):
        result = emulator.run(small(), overrides=enabling(only_on(name)))
        assert {row["node"] for row in result.table("pods")} == {name}


def test_engines_models_meters_and_add_ons_may_be_local():
    class Mine(OmegaEngine):
        pass

    class Optimist(SharedState):
        name = "optimist"

    class Starts(Meter):
        count = 0

        def started(self, life, now):
            self.count += 1

        def figures(self, end) -> Counted:
            return {"starts": self.count}

    results = emulator.compare(small(), engines=[OmegaEngine, Mine], overrides={"addOns": [Starts]})
    assert {name: each.starts for name, each in results.items()} == {"OmegaEngine": 4, "Mine": 4}
    add_on = AddOn("mine", meters=[Starts])
    results = emulator.compare(small() | {"addOns": [add_on]}, models=[SharedState, Optimist])
    assert {each.model: each.starts for each in results.values()} == {"shared-state": 4, "optimist": 4}


def test_an_error_in_a_class_that_no_file_holds_is_blamed_on_it():
    cell = {"Filter": Filter, "__name__": "__main__"}
    exec(compile("class Broken(Filter):\n  def filter(self, *_):\n    return {}['x']", "cell-1", "exec"), cell)
    with pytest.raises(emulator.RunError, match=r"the plugin Broken failed in Filter: KeyError: 'x' \(cell-1:3\)"):
        emulator.run(small(), overrides=enabling(cell["Broken"]))


def test_questions_take_objects_and_classes_within_a_running_loop():
    async def ask():
        task, nodes = asyncio.current_task(), [node("a", cpu=np.int64(2)), node("b", cpu=4)]
        config = enabling(only_on("b"))["schedulers.0.config"]
        answers = emulator.explain(pod("p", cpu=1), nodes, config=config), emulator.capacity(pod("p", cpu=1), nodes)
        removal = emulator.explain("node/n-0", emulator.run(small()))
        await asyncio.sleep(0)
        assert asyncio.current_task() is task
        return *answers, removal

    explained, room, removal = asyncio.run(ask())
    assert explained.feasible == ["b"]
    assert explained.frame().set_index("node").loc["a", ["refusedBy", "reason"]].tolist() == ["OnlyOn", "is another"]
    assert room.byNode == {"a": 2, "b": 4} and "6 more pods fit, on 2 nodes" in str(room)
    assert removal.frame().reason.tolist() == ["NotAutoscaled"]
    with pytest.raises(emulator.InputError, match="objects: is empty"):
        emulator.explain("p", [])


def test_a_warning_points_at_the_caller():
    with pytest.warns(emulator.InputWarning, match="cooldown") as caught:
        emulator.sweep(small(), {"case": {"a": {"cooldown": "1s"}}}, workers=1)
    assert {each.filename for each in caught} == {__file__}


def test_live_options_take_numpys_numbers_and_paths_as_text(tmp_path):
    given = emulator.LiveOptions(speed=np.float64(2), port=np.int64(80), state_dir=str(tmp_path))
    assert repr(given) == repr(emulator.LiveOptions(speed=2.0, port=80, state_dir=tmp_path))
