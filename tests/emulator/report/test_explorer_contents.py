import json
import re
import tracemalloc
import zlib
from base64 import b64decode

import pytest

import emulator
from apiserver.model.input.fields import InputError
from emulator.measure.finding import Finding, PodSelection
from emulator.report import page as page_module
from emulator.report.explorer.contents import Limits, contents_of
from emulator.report.page import Section, render_page
from emulator.spec.result import Result
from tests.support.many_pods import table, with_pods

SMALL = Limits(rows=80, stories=20, pods_of_jobs=20, size=10**6)


@pytest.fixture(scope="module")
def base():
    return emulator.run("race")


def unpacked(packed):
    return json.loads(zlib.decompress(b64decode(packed)))


def test_a_large_run_keeps_the_slowest_the_rare_the_named_and_a_sample(base):
    result = with_pods(base, 2000, {5: {"phase": "Failed", "reason": "Evicted"}})
    contents = contents_of("big", result, [PodSelection(names=("default/p-7",))], SMALL)
    data = unpacked(contents.packed)
    listed = [int(row[1][2:]) for row in data["pods"]["rows"]]
    assert (contents.pods, contents.listed, contents.told, len(set(listed))) == (2000, 80, 20, 80)
    assert {5, 7, *range(990, 1000), *range(1990, 2000)} <= set(listed)
    assert {number // 500 for number in listed if 10 < number % 1000 < 900} == {0, 1, 2, 3}
    told = {name for _, name, *_ in data["stories"]}
    assert {"default/p-999", "default/p-5", "default/p-7"} <= told
    assert not told & {"n-0", "default/j-99"}  # their stories would need rows that were not kept


def test_memory_does_not_grow_with_the_run(base):
    def peak(count):
        result = with_pods(base, count)
        tracemalloc.start()
        contents_of("big", result, [], SMALL)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    small = peak(1000)
    assert peak(4000) < 1.2 * small


def test_contents_are_cut_to_their_size_and_keep_the_slowest(base):
    contents = contents_of("big", with_pods(base, 500), [], Limits(500, 500, 500, size=8000))
    assert 4000 < len(contents.packed) <= 8000
    data = unpacked(contents.packed)
    assert len(data["pods"]["rows"]) == contents.listed < 500
    assert data["stories"][0][1] == "default/p-499"


def test_a_page_keeps_fewer_pods_to_stay_within_its_size(base, monkeypatch):
    names = tuple(f"default/p-{number}" for number in range(500))
    found = Section("Findings", findings=[Finding("Slow", PodSelection(names=names))] * 5)
    sections = [found, Section("Pods", explored={name: with_pods(base, 500) for name in "ab"})]
    most = len(render_page("run", sections).encode()) - 20_000
    monkeypatch.setattr(page_module, "_MOST_BYTES", most)
    monkeypatch.setattr(page_module, "_LEAST_FOR_PODS", 0)
    page = render_page("run", sections)
    assert most - 20_000 < len(page.encode()) <= most
    assert page.count("Of its 500 pods, this page keeps") == 2


def test_the_page_withholds_what_the_saved_tables_withhold(base):
    pod = next(base.table("pods"))
    notice = {"time": 1, "kind": "Pod", "name": f"default/{pod['name']}", "reason": "Unhealthy"}
    notices = table("notices", [notice | {"message": "Liveness probe failed: token hunter2"}])
    shown, _ = Result(base, base.files | {"notices.csv": notices}).to_share()
    page = render_page("run", [Section("Pods", explored={"run": shown})])
    held = str(unpacked(re.search(r'stream" data-run="run">(.*)</script>', page)[1]))
    assert "Liveness probe failed" in held
    assert "hunter2" not in held


def test_a_damaged_table_is_named(base):
    with pytest.raises(InputError, match=r"pods\.csv: is not as schedlab saved it: .*'soon'"):
        contents_of("run", with_pods(base, 3, {1: {"noRoom": "soon"}}), [], SMALL)
