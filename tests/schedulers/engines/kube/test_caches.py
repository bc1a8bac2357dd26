"""The memos, tallies and array forms, against each plugin asked node by node on a cell that is built anew."""

from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from apiserver.model.core.node import parse_node
from apiserver.model.core.pod import parse_pod
from apiserver.model.input.fields import Field
from schedulers.cell import Cell
from schedulers.engine import ConfigSource
from schedulers.engines.kube.api import SKIP, Cycle, Handle, Nodes, Score
from schedulers.engines.kube.config.configuration import read_configuration
from schedulers.engines.kube.framework.framework import Framework
from schedulers.engines.kube.framework.profile import Profile
from schedulers.engines.kube.library import Judge
from schedulers.view import View
from tests.schedulers.engines.kube.random_clusters import GPU, RandomCluster, obj

RESOURCES = [{"name": "cpu"}, {"name": "memory"}, {"name": GPU}]
CURVE = {"shape": [{"utilization": 10, "score": 0}, {"utilization": 70, "score": 10}, {"utilization": 90, "score": 3}]}
STRATEGIES = [
    {"type": "LeastAllocated"},
    {"type": "MostAllocated", "resources": RESOURCES},
    {"type": "RequestedToCapacityRatio", "resources": RESOURCES, "requestedToCapacityRatio": CURVE},
]
ONE_NODE_AT_A_TIME = ("NodeResourcesFit", "NodeResourcesBalancedAllocation")


def profile_with(strategy):
    arguments = [
        {"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}},
        {"name": "NodeResourcesBalancedAllocation", "args": {"resources": strategy.get("resources")}},
    ]
    config = Field.of({"profiles": [{"pluginConfig": arguments}]}, "test")
    return read_configuration(ConfigSource("test", config, None, print)).profiles["test"]


PROFILES = [profile_with(strategy) for strategy in STRATEGIES]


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
@given(seed=st.integers(0, 2**32), profile=st.sampled_from(PROFILES), sliced=st.booleans())
def test_cached_results_equal_a_plain_recomputation_after_any_changes(seed, profile, sliced):
    world, cell = RandomCluster(seed), Cell()
    world.node_names = [f"n{index}" for index in range(24)]
    for name in world.node_names[:20]:
        cell.set_node(name, parse_node(world.node(name)))
    judge = Judge(cell, profile)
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
            rows, totals = judge.ranked(pod, View(cell, 0.0, allowed))
            assert dict(zip(rows.tolist(), totals.tolist(), strict=True)) == recomputed(cell, profile, pod, allowed)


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


def told(diagnosis):
    by_row = {
        row: (plugin, status.code, sorted(status.reasons)) for row, (plugin, status) in diagnosis.by_row().items()
    }
    hopeful = diagnosis.resolvable_count, diagnosis.resolvable.tolist()
    return diagnosis.message, diagnosis.plugins, hopeful, by_row, diagnosis.with_more([]).message


@pytest.mark.parametrize("sliced", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_refusal_that_is_kept_current_equals_one_made_anew(seed, sliced):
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

    framework = Framework(PROFILES[0], Handle(cell, random))
    view = View(cell, 0.0, np.arange(16) % 3 > 0 if sliced else None)
    subject, messages = pod("subject", 6, 6), set()
    for step in range(250):
        if len(cell.pods) > 50:
            cell.observe(random.choice(list(cell.pods)), None)
        other = pod(f"p{step}", random.randint(0, 3), random.randint(0, 3), f"n{random.randrange(16)}")
        cell.observe(other.uid, other)
        found, anew = framework.find(Cycle(subject, view)), framework.examine(Cycle(subject, view))
        assert sorted(found.rows) == sorted(anew.rows)
        if not len(found.rows):
            assert told(found.diagnosis) == told(anew.diagnosis)
            messages.add(found.diagnosis.message)
    assert len(messages) > 5
