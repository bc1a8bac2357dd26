"""Compares cached results with those of the uncached search, and with each plugin asked node by node on a new cell."""

from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from apiserver.model import fast_paths
from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import parse_pod
from apiserver.model.input.fields import Field
from schedulers.cell import Cell
from schedulers.engine import ConfigSource
from schedulers.engines.kube.api import SKIP, Cycle, Handle, Nodes, Score
from schedulers.engines.kube.config.configuration import read_configuration
from schedulers.engines.kube.framework.cache import result_cache
from schedulers.engines.kube.framework.framework import Framework
from schedulers.engines.kube.framework.runtime.profile import Profile
from schedulers.engines.kube.library import Judge
from schedulers.view import View
from tests.support.schedulers.random_clusters import GPU, RandomCluster, obj

RESOURCES = [{"name": "cpu"}, {"name": "memory"}, {"name": GPU}]
CURVE = {"shape": [{"utilization": 10, "score": 0}, {"utilization": 70, "score": 10}, {"utilization": 90, "score": 3}]}
STRATEGIES = [
    {"type": "LeastAllocated"},
    {"type": "MostAllocated", "resources": RESOURCES},
    {"type": "RequestedToCapacityRatio", "resources": RESOURCES, "requestedToCapacityRatio": CURVE},
]
MOST_ROWS = st.sampled_from([30, 10_000])  # with 30, the cache has to make room all the time
ONE_NODE_AT_A_TIME = ("NodeResourcesFit", "NodeResourcesBalancedAllocation")


def profile_with(strategy):
    arguments = [
        {"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}},
        {"name": "NodeResourcesBalancedAllocation", "args": {"resources": strategy.get("resources")}},
    ]
    config = Field.of({"profiles": [{"pluginConfig": arguments}]}, "test")
    return read_configuration(ConfigSource("test", config, None, print)).profiles["test"]


PROFILES = [profile_with(strategy) for strategy in STRATEGIES]


def built(make, *arguments, cached):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(fast_paths.VARIABLE, "" if cached else "1")
        return make(*arguments)


def recomputed(cell, profile_settings, pod, allowed):
    fresh = cell.copy()
    profile = Profile.of(profile_settings, Handle(fresh, Random(0))).narrowed_to(pod.shape)
    cycle = Cycle(pod, View(fresh, 0.0))
    filters = [plugin for plugin in profile.filters if plugin.pre_filter(cycle) != SKIP]
    present = [info for info in fresh.rows if info.node and (allowed is None or allowed[info.row])]
    rows = [info.row for info in present if not any(plugin.filter(cycle, info) for plugin in filters)]
    nodes, totals = Nodes(fresh, np.array(rows, np.intp)), np.zeros(len(rows), np.int64)
    for plugin in profile.pre_scores if rows else ():
        if isinstance(plugin, Score) and plugin.pre_score(cycle, nodes) != SKIP:
            one_by_one = plugin.name in ONE_NODE_AT_A_TIME
            raw = (
                np.array([plugin.score(cycle, info) for info in nodes])
                if one_by_one
                else plugin.score_nodes(cycle, nodes)
            )
            totals += profile.weights[plugin] * plugin.normalize(cycle, raw)
    return dict(zip(rows, totals.tolist(), strict=True))


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32), profile=st.sampled_from(PROFILES), sliced=st.booleans(), rows=MOST_ROWS)
def test_cached_results_equal_a_plain_recomputation_after_any_changes(seed, profile, sliced, rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(result_cache, "_MAX_CACHED_ROWS", rows)
        compare_after_changes(seed, profile, sliced)


def compare_after_changes(seed, profile, sliced):
    world, cell = RandomCluster(seed), Cell()
    world.node_names = [f"n{index}" for index in range(24)]
    for name in world.node_names[:20]:
        cell.set_node(name, parse_node(world.node(name)))
    judges = [built(Judge, cell, profile, cached=cached) for cached in (True, False)]
    subjects = [parse_pod(world.pod(f"subject{index}", None)) for index in range(4)]

    def change():
        uid, name, roll = world.choice([*cell.pods, ""]), world.choice(world.node_names), world.random()
        if roll < 0.01:
            cell.set_node(name, parse_node(world.node(name)) if world.chance(0.7) else None)
        elif roll < 0.45 or not uid:
            pod = parse_pod(world.pod(f"p{world.count}", name))
            cell.assume(pod, name) if world.chance(0.3) else cell.observe(pod.uid, pod)
        elif roll < 0.6:
            cell.observe(uid, replace(cell.pods[uid], labels={"app": world.app()}, terminating=world.chance(0.3)))
        elif not cell.forget(uid):
            cell.observe(uid, None)

    for _ in range(12):
        for _ in range(world.choice([0, 1, 1, 3, 14])):
            change()
        allowed = cell.per_node("slice", lambda node: node.labels["disk"] == "ssd") if sliced else None
        for pod in world.sample(subjects, 2):
            cached, plain = (np.array(judge.ranked(pod, View(cell, 0.0, allowed))).T.tolist() for judge in judges)
            assert cached == plain
            assert dict(plain) == recomputed(cell, profile, pod, allowed)


@pytest.mark.parametrize("lacking", [None, "cpu", "memory", GPU])
@pytest.mark.parametrize("profile", PROFILES)
def test_resource_scores_over_arrays_equal_those_of_single_nodes(profile, lacking):
    random, cell = Random(1), Cell()

    def pod(name, node=""):
        requests = {"cpu": f"{random.randint(1, 3000)}m", "memory": f"{random.randint(1, 3000)}Mi", GPU: "1"}
        containers = [{"name": "main", "resources": {"requests": requests}}]
        return parse_pod(obj("v1", "Pod", name, "default", spec={"nodeName": node, "containers": containers}))

    for index in range(30):
        room = {"cpu": str(random.randint(1, 9)), "memory": f"{random.randint(1, 9)}Gi", GPU: str(random.randint(1, 4))}
        room.pop(lacking if index % 3 == 0 else None, None)
        cell.set_node(f"n{index}", parse_node(obj("v1", "Node", f"n{index}", status={"allocatable": room})))
        cell.assume(pod(f"p{index}"), f"n{random.randint(0, index)}")
    cycle, nodes = Cycle(pod("subject"), View(cell, 0.0)), Nodes.of(cell)
    plugins = Profile.of(profile, Handle(cell, random)).plugins
    for plugin in map(plugins.get, ONE_NODE_AT_A_TIME):
        scores = plugin.score_nodes(cycle, nodes).tolist()
        assert scores == [plugin.score(cycle, info) for info in nodes]
        assert len(set(scores)) > 5


def contents_of(diagnosis):
    by_row = {
        row: (plugin, status.code, sorted(status.reasons)) for row, (plugin, status) in diagnosis.by_row().items()
    }
    resolvable = diagnosis.resolvable_count, diagnosis.resolvable.tolist()
    return diagnosis.message, diagnosis.plugins, resolvable, by_row, diagnosis.with_more([]).message


@pytest.mark.parametrize("sliced", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_cached_diagnosis_equals_an_uncached_one(seed, sliced):
    random, cell = Random(seed), Cell()
    for index in range(16):
        room = {"cpu": str(random.choice([4, 8, 8])), "memory": f"{random.choice([4, 8, 8])}Gi", "pods": "5"}
        taints = [{"key": "kept", "effect": "NoSchedule"}] if index % 7 == 0 else []
        node = obj("v1", "Node", f"n{index}", spec={"taints": taints}, status={"allocatable": room})
        cell.set_node(f"n{index}", parse_node(node))

    def pod(name, cpu, memory, node=""):
        container = {"name": "main", "resources": {"requests": {"cpu": str(cpu), "memory": f"{memory}Gi"}}}
        container["ports"] = [{"hostPort": 80}] if not node or random.random() < 0.05 else []
        return parse_pod(obj("v1", "Pod", name, "default", spec={"nodeName": node, "containers": [container]}))

    cached, plain = (built(Framework, PROFILES[0], Handle(cell, random), cached=each) for each in (True, False))
    view = View(cell, 0.0, np.arange(16) % 3 > 0 if sliced else None)
    subject, messages = pod("subject", 6, 6), set()
    for step in range(250):
        if len(cell.pods) > 50:
            cell.observe(random.choice(list(cell.pods)), None)
        other = pod(f"p{step}", random.randint(0, 3), random.randint(0, 3), f"n{random.randrange(16)}")
        cell.observe(other.uid, other)
        found, anew = cached.find(Cycle(subject, view)), plain.find(Cycle(subject, view))
        assert found.rows.tolist() == anew.rows.tolist()
        if not len(found.rows):
            assert contents_of(found.diagnosis) == contents_of(anew.diagnosis)
            messages.add(found.diagnosis.message)
    assert len(messages) > 5


@pytest.mark.parametrize("seed", range(4))
def test_cached_and_uncached_searches_stop_at_the_same_nodes_of_a_large_cluster(seed):
    """With more than 100 nodes a search stops early, and the next search starts where it stopped."""
    world, cell = RandomCluster(seed), Cell()
    world.node_names = [f"n{index}" for index in range(260)]
    for name in world.node_names:
        cell.set_node(name, parse_node(world.node(name)))
    handle = Handle(cell, Random(0))
    frameworks = [built(Framework, PROFILES[0], handle, cached=cached) for cached in (True, False)]
    subjects, sizes = [parse_pod(world.pod(f"subject{index}", None)) for index in range(8)], set()
    for step in range(60):
        pod, view, outcomes = world.choice(subjects), View(cell, 0.0), []
        if world.chance(0.3):
            view.withheld = {"cpu": cell.free("cpu") * (np.arange(260) >= world.choice([0, 200]))}
        if step == 40:
            handle.index.nominations.nominate(subjects[0], "n7")
        for framework in frameworks:
            found = framework.find(cycle := Cycle(pod, view))
            details = framework.totals(cycle, found).tolist() if len(found.rows) else contents_of(found.diagnosis)
            outcomes.append((found.rows.tolist(), details))
        assert outcomes[0] == outcomes[1]
        sizes.add(len(found.rows))
        other = parse_pod(world.pod(f"p{step}", world.choice(world.node_names)))
        cell.observe(other.uid, other)
    assert {0, 260 * 48 // 100} <= sizes  # upstream's default is 50% less one point for every 125 nodes


@pytest.mark.parametrize(("cached", "asked"), [(True, 3), (False, 6)])
def test_the_switch_decides_whether_a_second_pod_is_filtered_again(cached, asked, calls):
    plugins = {"multiPoint": {"enabled": [{"name": "tests.schedulers.engines.kube.probes:Cacheable"}]}}
    config = read_configuration(ConfigSource("test", Field.of({"profiles": [{"plugins": plugins}]}, ""), Path(), print))
    cell = Cell()
    for name in "abc":
        cell.set_node(name, parse_node(obj("v1", "Node", name, status={"allocatable": {"pods": "9"}})))
    judge = built(Judge, cell, config.profiles["test"], cached=cached)
    pod = parse_pod(obj("v1", "Pod", "p", "default", spec={"containers": [{"name": "main"}]}))
    assert [len(judge.feasible(pod)) for _ in range(2)] == [3, 3]
    assert len(calls) == asked
