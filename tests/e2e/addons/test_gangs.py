"""The three gang APIs in random runs, and on the real clock."""

from collections import defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

import emulator
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from emulator.runtime.loading import load_scenario
from schedulers.concurrency import MODELS
from tests.support.emulator.gangs import READERS, scenario


@settings(max_examples=30)
@given(
    st.sampled_from(list(READERS)),
    st.sampled_from(list(MODELS)),
    st.integers(1, 2),
    st.lists(
        st.tuples(st.integers(2, 9), st.sampled_from([0, 0.005, 1, 7]), st.sampled_from(["Job", "Pod"])),
        min_size=2,
        max_size=4,
    ),
)
def test_a_gangs_members_are_released_for_binding_together_or_not_at_all(api, model, replicas, jobs):
    workloads = [{"tasks": tasks, "start": f"{start}s", "as": kind} for tasks, start, kind in jobs]
    result = emulator.run(scenario(api, *workloads, model=model, replicas=replicas, duration="6m"))
    times = defaultdict(list)
    for row in result.table("pods"):
        times[row["workload"]] += [float(row["bound"])] if row["bound"] else []
    for index, (tasks, _, _) in enumerate(jobs):
        found = times[f"w{index}"]
        assert not found or found.count(min(found)) == tasks
        assert not found or tasks <= 8
    assert result.broken == []
    assert model == "unchecked-binding" or result.gangs.broken == 0


def test_all_three_apis_work_on_the_real_clock(live):
    schedulers = [{"name": f"s{index}", **reader} for index, reader in enumerate(READERS.values())]
    workloads = [{"scheduler": each["name"], "tasks": 3, "duration": "2s"} for each in schedulers]
    live.speed = 10
    given = scenario(VOLCANO_GROUPS, *workloads, nodes=2, model="monolithic", schedulers=schedulers)
    given["nodes"][0]["count"] = 5
    result = live.run(load_scenario(given), lambda _: None)
    assert (result.pods.succeeded, result.gangs.count, result.gangs.broken) == (9, 3, 0)
