"""Lets the real kube-scheduler decide random clusters, and compares its log and its writes with our explanation."""

import asyncio
import os
import re
import time
from functools import partial
from pathlib import Path

import pytest

from apiserver.model.core.node import ZONE_LABEL
from apiserver.model.input.fields import Field, InputError
from apiserver.model.kinds import kind_of
from apiserver.model.objects import condition_of
from apiserver.registry.offline import admitted
from emulator.addons.built_in import BUILT_IN
from schedulers.engine import ConfigSource
from schedulers.engines.kube.config.configuration import default_configuration, read_configuration
from schedulers.engines.kube.config.in_tree import EXTENDS
from schedulers.engines.kube.explanation import explain
from tests.support import builders, capacity
from tests.support.commands import eventually
from tests.support.schedulers import device_cases
from tests.support.schedulers.device_selectors import ANSWERS, REFUSED
from tests.support.schedulers.devices import device_class
from tests.support.schedulers.random_clusters import RandomCluster, obj, shared_objects
from tests.support.upstream import kube_apiserver, kube_scheduler

CLUSTERS = int(os.environ.get("SCHEDLAB_RANDOM_CLUSTERS", "20"))
SCORE = re.compile(r'"Plugin scored node for pod" pod="(\S+)/subject" plugin="(\w+)" node="(\S+)" score=(\d+)')
NO_FINALIZERS = ("ServiceAccount", "TaintNodesByCondition", "StorageObjectInUseProtection")


class Upstream:
    def __init__(self, server, log):
        self.server, self.log = server, log

    def path(self, each, name=True):
        kind, metadata = kind_of(each["apiVersion"], each["kind"], BUILT_IN.kinds), each["metadata"]
        within = f"/namespaces/{metadata['namespace']}" if kind.namespaced else ""
        path = f"/{'apis' if kind.group else 'api'}/{kind.api_version}{within}/{kind.plural}"
        return f"{path}/{metadata['name']}" if name else path

    def create(self, each):
        code, body = self.server.request("POST", self.path(each, name=False), each)
        assert code == 201, body
        if each["kind"] in ("Pod", "PersistentVolume") and each.get("status"):
            assert self.server.request("PATCH", f"{self.path(each)}/status", {"status": each["status"]})[0] == 200

    def remove(self, each):
        self.server.request("DELETE", f"{self.path(each)}?gracePeriodSeconds=0")

    def decide(self, objects):
        """Return the node that kube-scheduler chose or nominated, its first failure message, and its scores."""
        *others, subject = objects
        for each in others:
            self.create(each)
        time.sleep(0.2)  # nothing shows when the informers have caught up, so a mismatch is tried again
        since = self.log.stat().st_size
        self.create(subject)
        node, message = eventually(lambda: self.verdict(subject))
        scores = {}
        for _, plugin, scored, score in SCORE.findall(self.log.read_bytes()[since:].decode()):
            scores.setdefault(scored, {}).update({plugin: int(score)} if int(score) else {})
        return node, message, scores

    def victims(self, objects):
        placed = [self.server.get(self.path(each)) for each in objects[:-1] if each["kind"] == "Pod"]
        terminating = (pod["metadata"] for pod in placed if "deletionTimestamp" in pod["metadata"])
        return sorted(f"{metadata['namespace']}/{metadata['name']}" for metadata in terminating)

    def verdict(self, subject):
        pod = self.server.get(self.path(subject))
        if pod["spec"].get("nodeName"):
            return pod["spec"]["nodeName"], None
        if (condition := condition_of(pod, "PodScheduled")) and condition["status"] == "False":
            return pod["status"].get("nominatedNodeName"), condition["message"]
        # Without a volume controller, kube-scheduler gets as far as PreBind and no further.
        name = subject["metadata"]["namespace"]
        chosen = re.findall(
            rf'"Attempting to bind pod to node" pod="{name}/subject" node="(\S+)"', self.log.read_text()
        )
        chosen += re.findall(rf'"AssumePodVolumes" .*pod="{name}/subject" node="(\S+)"', self.log.read_text())
        return (chosen[0], None) if chosen else None


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upstream")
    with (
        kube_apiserver(folder, disabled_admission=NO_FINALIZERS) as server,
        kube_scheduler(folder, server.kubeconfig, "--vmodule=schedule_one=10,binder=4"),
    ):
        found = Upstream(server, folder / "default-scheduler.log")
        for each in shared_objects():
            found.create(each)
        yield found


def differences(upstream, seed, name):
    objects, config = RandomCluster(seed, name).objects(volumes=seed % 4 > 0), default_configuration()
    stored = admitted(shared_objects() + objects, BUILT_IN.extension)
    ours = asyncio.run(explain(stored[-1], stored, config, config.profiles["default-scheduler"]))
    outcome = ours.outcome()
    upstream.create(obj("v1", "Namespace", name))
    node, message, scores = upstream.decide(objects)
    if ours.feasible:
        totals = {each: sum(outcome["scores"].get(each, {}).values()) for each in ours.feasible}
        pairs = [(message, None), (scores, outcome["scores"]), (totals.get(node), max(totals.values()))]
    elif preemption := outcome["preemption"]:
        deadline = time.monotonic() + 10
        eventually(lambda: upstream.victims(objects) == preemption["victims"] or time.monotonic() > deadline)
        found = {"node": node, "victims": upstream.victims(objects)}
        pairs = [((message or "")[: len(ours.message)], ours.message), (found, preemption)]
    else:
        pairs = [(message, f"{ours.message} {ours.nomination.message}")]
    for each in reversed(objects):
        upstream.remove(each)
    return [pair for pair in pairs if pair[0] != pair[1]]


@pytest.mark.parametrize("seed", range(CLUSTERS))
def test_kube_scheduler_decides_a_random_cluster_as_we_do(upstream, seed):
    if differences(upstream, seed, f"first{seed}"):
        assert differences(upstream, seed, f"again{seed}") == []


def test_kube_scheduler_allocates_random_claims_as_we_do(upstream):
    def attempt(name):
        return device_cases.differences(device_cases.record(upstream.server, upstream.log, 1000, name))

    assert not attempt("devices") or attempt("devices-again") == []


def test_kube_apiserver_refuses_the_selectors_that_we_do(upstream):
    def is_refused(expression):
        path = f"{upstream.path(each := device_class('trial', expression), name=False)}?dryRun=All"
        return upstream.server.request("POST", path, each)[0] == 422

    assert list(filter(is_refused, (*ANSWERS, *REFUSED))) == list(REFUSED)


def test_a_profile_that_lacks_an_earlier_step_is_refused_if_kube_scheduler_cannot_bind_with_it(upstream):
    without = [("preFilter",), ("preScore",), ("reserve",), ("preFilter", "filter"), ("preFilter", "filter", "reserve")]
    profiles = {
        "-".join((name, *points)).lower(): {point: {"disabled": [{"name": name}]} for point in points}
        for name, extended in EXTENDS.items()
        for points in without
        if set(points) <= set(extended)
    }
    objects = [builders.node("steps-1"), builders.node("steps-2")]
    objects += [builders.pod(name, cpu="1m", spec={"schedulerName": name}) for name in profiles]
    configured = [{"schedulerName": name, "plugins": plugins} for name, plugins in profiles.items()]
    for each in objects:
        upstream.create(each)
    with kube_scheduler(upstream.log.parent, upstream.server.kubeconfig, name="steps", profiles=configured):
        verdicts = {each["metadata"]["name"]: eventually(partial(upstream.verdict, each)) for each in objects[2:]}
    for each in objects:
        upstream.remove(each)
    unbound = {name for name, (_, error) in verdicts.items() if error}
    assert unbound == {name for name, plugins in profiles.items() if is_refused(plugins)}


def is_refused(plugins):
    try:
        read_configuration(ConfigSource("", Field.of({"profiles": [{"plugins": plugins}]}, ""), Path(), print))
    except InputError:
        return True
    return False


RULES = {
    "room": {},
    "ports": capacity.on_port(80),
    "apart": capacity.apart(ZONE_LABEL, "apart"),
    "spread": capacity.spread(ZONE_LABEL, "spread", skew=2),
}


@pytest.mark.parametrize("name", RULES)
def test_kube_scheduler_binds_as_many_copies_as_capacity_counts(upstream, tmp_path, name):
    sizes = [("a", 4, 110), ("a", 8, 3), ("b", 2, 110)]
    cluster = [
        builders.node(f"{name}-{index}", cpu, pods=pods, labels={ZONE_LABEL: zone, "case": name})
        for index, (zone, cpu, pods) in enumerate(sizes)
    ]
    cluster.append(builders.pod(f"{name}-old", cpu="500m", on=f"{name}-2"))
    spec = {"nodeSelector": {"case": name}, **RULES[name]}
    ours = capacity.counted(tmp_path, cluster, builders.pod(name, cpu=1, labels={"app": name}, spec=spec))
    copies = [builders.pod(f"{name}-{n}", cpu=1, labels={"app": name}, spec=spec) for n in range(ours["fits"] + 1)]
    for each in cluster:
        upstream.create(each)
    for each in copies[:-1]:
        upstream.create(each)
        eventually(lambda each=each: upstream.verdict(each) and upstream.verdict(each)[0])
    upstream.create(copies[-1])
    node, message = eventually(partial(upstream.verdict, copies[-1]))
    for each in reversed(cluster + copies):
        upstream.remove(each)
    assert (node, message.partition(" no new claims")[0]) == (None, ours["message"])
