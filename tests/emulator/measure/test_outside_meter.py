"""A meter that is no part of schedlab: the example of docs/extend/meter.md, and some that use the rest of the seam."""

import json
import re
from pathlib import Path

import pytest

from apiserver.model.input.fields import InputError
from apiserver.model.kinds import EVENTS
from apiserver.registry.read.watch_cache import WatchCache
from emulator.addons.built_in import BUILT_IN
from emulator.display.tables import of_one
from emulator.measure.figure import Figure, FigureTable
from emulator.measure.headlines import headlines
from emulator.measure.meter import Meter
from emulator.measure.meters.pods import PodMeter
from emulator.measure.recorder import Recorder
from emulator.report.saved import sections_from
from emulator.report.sweep.sections import sweep_sections
from emulator.runtime.loading import load_scenario
from emulator.runtime.virtual.run import run_virtual
from emulator.scenario.add_on import AddOn
from emulator.spec.plan import Plan

_PAGE = Path(__file__).parents[3] / "docs/extend/meter.md"


class NodeMeter(Meter):
    shows = (Figure("byNode.*", "pods bound"), Figure("podsSeen"))
    tables = (FigureTable("By node", ("node", "pods"), lambda result: result["byNode"].items()),)

    def __init__(self, plan, shared):
        super().__init__(plan, shared)
        self.pods, self.by_node = shared.meter(PodMeter), {}

    def bound(self, life, now):
        self.by_node[life.pod.node] = self.by_node.get(life.pod.node, 0) + 1

    def figures(self, end):
        return {"byNode": dict(self.by_node), "podsSeen": self.pods.counts["created"]}


class EventMeter(Meter):
    shows, watches, count = (Figure("scheduledEvents"),), (EVENTS,), 0

    def changed(self, change):
        self.count += change.object["reason"] == "Scheduled"

    def figures(self, end):
        return {"scheduledEvents": self.count}


NODES, EVENTS_SEEN = AddOn("nodes", meters=[NodeMeter]), AddOn("events", meters=[EventMeter])


@pytest.fixture(scope="module")
def slow_starts(tmp_path_factory):
    file = tmp_path_factory.mktemp("meter") / "slow_starts.py"
    file.write_text(re.search(r"```python\n(.*?)```", _PAGE.read_text(), re.DOTALL)[1])
    return f"{file}:SLOW_STARTS"


def scenario(start="3s", **more):
    """Return a scenario with three pods on one node, which each take `start` from their binding to their start."""
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [_CONTAINER]}}
        for name in "abc"
    ]
    nodes = [{"name": "n", "count": 1, "capacity": {"cpu": 4, "memory": "4Gi"}}]
    return load_scenario({"nodes": nodes, "manifests": pods, "latency": {"start": start}, "duration": "9s", **more})


_CONTAINER = {"name": "main", "image": "pause"}


@pytest.fixture(scope="module")
def result(slow_starts):
    return run_virtual(scenario(addOns=[slow_starts, f"{__file__}:NODES"], expect=["slowStarts.count == 3"]))


def cells(table):
    return list(zip(*(column.cells for column in table.columns), strict=True))


def test_its_figures_are_in_the_result_and_in_the_terminal(result):
    overview, *_, own = of_one(result)
    assert (result.slowStarts.count, result["podsSeen"]) == (3, 3)
    assert [line["held"] for line in result.expect] == [True]
    assert {("slow starts", "3"), ("pods bound", "3")} <= set(cells(overview))
    assert re.fullmatch(r"3(\.\d+)? s", dict(cells(overview))["longest start"])
    assert cells(own) == [(*result["byNode"], "3")]


def test_a_saved_result_is_shown_whole_without_the_meter(result, tmp_path):
    result.save(tmp_path / "run")
    sections = {
        section.title: section for section in sections_from([tmp_path / "run"], BUILT_IN.meters, BUILT_IN.sections)
    }
    assert ["slow starts", "3"] in sections["Figures"].tables[0].rows
    assert sections["By node"].tables[0].rows == [["run", *result["byNode"], "3"]]


def test_damaged_declarations_are_bad_input(result, tmp_path):
    result.save(tmp_path)
    (tmp_path / "result.json").write_text(json.dumps({**result, "shows": {"figures": [{"path": 1}]}}))
    with pytest.raises(InputError, match="not as schedlab saved them: `shows`"):
        sections_from([tmp_path], BUILT_IN.meters, BUILT_IN.sections)


def test_a_sweep_draws_its_figures_in_their_style(slow_starts):
    runs = [
        {"set": {"latency.start": start}, "seed": 0, "result": run_virtual(scenario(start, addOns=[slow_starts]))}
        for start in ("1s", "3s")
    ]
    (table,) = sweep_sections(runs, [], meters=())[-1].tables
    columns = {title: column for title, *column in zip(table.header, *table.rows, strict=True)}
    assert columns["slow starts (slowStarts.count)"] == ["0", "3"]
    assert all(cell.endswith(" s") for cell in columns["longest start (slowStarts.longest)"])


def test_a_run_without_files_keeps_the_events_that_a_meter_watches():
    assert run_virtual(scenario(addOns=[f"{__file__}:EVENTS_SEEN"]), with_files=False)["scheduledEvents"] == 3


def test_a_label_that_is_taken_hides_no_row(result):
    shows = {"figures": [{"path": "podsSeen", "style": "number", "label": "conflict rate"}]}
    rows = headlines({**result, "shows": shows})
    assert (rows["conflict rate"], rows["conflict rate (podsSeen)"]) == ("0.0%", "3")


def test_a_meter_cannot_take_the_field_of_another():
    class Rival(Meter):
        shows = (Figure("pods.mine"),)

    with pytest.raises(ValueError, match=r"PodMeter and .*Rival both declare the result's field 'pods'"):
        Recorder(Plan(), WatchCache(), [Rival])


class WakingMeter(Meter):
    shows, dormant, count = (Figure("bindingsHeard"),), ("bound",), 0

    def created(self, life, now):
        if life.pod.name == "late":
            self.wake()
            self.wake()

    def bound(self, life, now):
        self.count += 1

    def figures(self, end):
        return {"bindingsHeard": self.count}


def test_a_dormant_hook_is_called_once_for_each_pod_after_its_meter_wakes():
    late = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "late"}, "spec": {"containers": [_CONTAINER]}}
    result = run_virtual(scenario(addOns=[f"{__file__}:WakingMeter"], timeline=[{"at": "5s", "apply": late}]))
    assert (result["pods"]["bound"], result["bindingsHeard"]) == (4, 1)
