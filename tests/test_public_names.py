"""Every Python name, command, option and make target that the manual of version 0.1 showed still works."""

import json
import re
import sys

import pytest
from typer.main import get_command

import emulator
from apiserver.model.requests import Request
from apiserver.model.use import POD_METRICS
from emulator.cli.app import app
from schedulers.engine import Engine, is_waiting
from schedulers.engines.batch.plugins import BatchPlugin
from schedulers.engines.kube import api as kube
from schedulers.engines.kube.library import Judge
from schedulers.engines.volcano import api as volcano
from schedulers.proposal import Proposal
from tests.support.builders import node, pod
from tests.support.needs import ROOT

KUBE_API = """
    MAX_NODE_SCORE SKIP AttemptError Bind Code Column Cycle Diagnosis Filter Handle Hints Mask NodeInfo Nodes Nomination
    Permit Plugin PostBind PostFilter PreBind PreEnqueue PreFilter PreScore QueueSort Reads Reserve Rows Score Shape
    Status Wait events scaled_to_max unresolvable unschedulable
"""
METHODS = {
    Engine: "own_pod_changed oldest_work decide learn placed_pod_changed node_changed room_freed configure",
    BatchPlugin: "refuse priority rank",
    volcano.Plugin: """
        queue_order job_order task_order job_invalid overused job_ready allocatable refuse_enqueue job_pipelined
        job_starving preemptable reclaimable open job_enqueued
    """,
    kube.Plugin: "arguments reads watches concerns hints",
    kube.PreEnqueue: "pre_enqueue",
    kube.QueueSort: "sort_key",
    kube.PreFilter: "pre_filter",
    kube.Filter: "filter filter_nodes count_pod",
    kube.PostFilter: "post_filter",
    kube.PreScore: "pre_score",
    kube.Score: "score score_nodes normalize",
    kube.Reserve: "reserve unreserve",
    kube.Permit: "permit",
    kube.PreBind: "pre_bind",
    kube.Bind: "bind",
    kube.PostBind: "post_bind",
    kube.Nomination: "node message victims",
    kube.Reads: "NODE NODE_AND_PODS",
    kube.events: "NODE_ADDED always",
}
LIVE = "--allow-host --etcd --port --speed --state-dir --store"
PLAYING = "--allow-host --output -o --ray-address --seed --set"
OPTIONS = {
    "advise": f"{PLAYING} --model --objective --replicas --scheduler --seeds --workers --workload",
    "apiserver": f"{LIVE} --advertise --listen --tls",
    "cgroups": "--container -c --kubeconfig --namespace -n --output -o",
    "chaos": "--by --count --every --for --kubeconfig --only --output -o --times --to --wait",
    "compare": f"{PLAYING} {LIVE} --clock --engines --out --seeds --workers",
    "examples": "--output -o",
    "explain": "--all --allow-host --config --filename -f --kubeconfig --namespace -n --output -o",
    "ray-head": "--cpus --listen --port --state-dir",
    "ray-worker": "--cpus --state-dir",
    "report": "--out",
    "run": f"{PLAYING} {LIVE} --clock --out",
    "status": "--kubeconfig --output -o",
    "sweep": f"{PLAYING} --figure --out --seeds --vary --workers",
    "up": f"{PLAYING} {LIVE} --advertise --listen --model --out --server --tls",
}


class BestNode(Engine):
    """Places each pod on the node that kube-scheduler's default plugins like best."""

    @classmethod
    def configure(cls, source):
        return "configured"

    def __init__(self, host):
        super().__init__(host)
        self.judge, self.waiting = Judge(self.host.cell), []

    def own_pod_changed(self, old, new):
        if old is None and is_waiting(new):
            self.waiting.append(new)
            self.host.wake()

    def oldest_work(self):
        return self.clock.now() if self.waiting else None

    async def decide(self, view):
        waiting = self.waiting.pop()
        rows, totals = self.judge.ranked(waiting, view)
        best = int(rows[totals.argmax()])
        assert self.config == "configured"
        assert 0 <= self.host.random.random() < 1
        assert view.candidates(waiting.shape)[best] and view.fits(waiting, best)
        assert self.host.cell.copy() is not self.host.cell
        proposal = Proposal(view, [waiting.job], 1)
        if waiting.name == "held":
            proposal.groups.append([proposal.hold(waiting, best)])
        else:
            proposal.place(waiting, best)
        return proposal

    def learn(self, proposal, lost):
        assert lost == []


class SmallNodesOnly(kube.Filter):
    def filter(self, cycle, node):
        return kube.unschedulable("is large") if node.name == "large" else None


class SmallNodesFirst(BatchPlugin):
    def rank(self, job, node):
        return len(job.waiting) * (node.name == "small")


class RefuseAll(volcano.Plugin):
    def job_invalid(self, job):
        return f"a job of {job.min_member} is refused"


class Witness(kube.Filter, kube.Score, kube.Permit):
    """Keeps what a plugin sees, holds each pod at Permit, and lets it go a second later."""

    arguments, watches, seen = ("most",), ("configmaps",), {}

    def __init__(self, args, handle):
        super().__init__(args, handle)
        self.most = args["most"].integer(10, least=1)

    def filter(self, cycle, node):
        subject, shape = cycle.pod, cycle.shape
        cycle.state["note"] = self.most
        self.seen["pod"] = subject.name, subject.namespace, subject.labels, subject.annotations, subject.job_size
        self.seen["job"] = subject.job, subject.raw["kind"]
        self.seen["shape"] = shape.requests["cpu"], shape.priority, shape.spec["restartPolicy"]
        self.seen[node.name] = node.labels, node.allocatable["cpu"], node.load.used.get("cpu", 0), len(node.pods)
        self.seen["kind"] = node.node.raw["kind"]

    def score_nodes(self, cycle, nodes):
        lengths = nodes.per_node("length", lambda each: len(each.name), int)
        arrays = nodes.allocatable("cpu"), nodes.requested("cpu"), lengths
        self.seen["nodes"] = sorted(zip(*(each.tolist() for each in arrays), strict=True))
        return lengths

    def permit(self, cycle, node):
        handle = self.handle
        self.seen["note"] = cycle.state["note"]
        self.seen["data"] = handle.catalog.get("configmaps", "default/settings")["data"]
        self.seen["handle"] = handle.cell is not None, handle.random.random() < 1, bool(handle.context.client)
        handle.context.clock.call_later(1, self.settle, cycle.pod)
        return kube.Wait(10)

    def settle(self, subject):
        (waiting,) = self.handle.waiting.values()
        if subject.name == "rejected":
            waiting.reject("Witness", "not today")
        else:
            self.handle.activate(subject)
            waiting.allow("Witness")


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """This module's classes, each behind an entry point of its group."""
    groups = {
        "engines": [BestNode],
        "kube_plugins": [SmallNodesOnly, Witness],
        "volcano_plugins": [RefuseAll],
        "batch_plugins": [SmallNodesFirst],
    }
    lines = []
    for group, classes in groups.items():
        lines += [f"[schedlab.{group}]", *(f"{each.__name__} = site_code:{each.__name__}" for each in classes)]
    (info := tmp_path / "site_code-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: site-code\nVersion: 1\n")
    (info / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "site_code", sys.modules[__name__])


def enabling(name, **profile):
    return {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": name}]}}, **profile}]}


def key_paths(value, path=()):
    """The path of each key of nested mappings."""
    if not isinstance(value, dict):
        return set()
    return {found for key, item in value.items() for found in {(*path, key), *key_paths(item, (*path, key))}}


def test_a_result_has_the_released_keys_and_is_saved_and_loaded(tmp_path):
    released = ROOT / "tests/e2e/release-0.1/result"
    result = emulator.run(released / "scenario.yaml", seed=1, overrides=["concurrency.model=unchecked-binding"])
    assert key_paths(json.loads((released / "result.json").read_text())) - key_paths(result) == set()
    assert result.conflicts.atKubelet == result["conflicts"]["atKubelet"] == 1
    for name in ("pods", "conflicts", "containers"):
        assert set(next(result.table(name))) >= set(next(emulator.Result.load(released).table(name)))
    result.save(tmp_path / "out")
    assert emulator.Result.load(tmp_path / "out") == result


@pytest.mark.filterwarnings("ignore:.*the slice of slow has no nodes")
def test_compare_gives_a_result_for_each_model():
    results = emulator.compare("race")
    assert list(results) == ["monolithic", "partitioned", "two-level", "shared-state", "unchecked-binding"]
    assert all(isinstance(result, emulator.Result) for result in results.values())


def test_bad_input_and_a_failed_run_have_their_own_types(tmp_path):
    with pytest.raises(emulator.InputError, match="is not a clock"):
        emulator.run("race", clock="sundial", live=emulator.LiveOptions(speed=4))
    with pytest.warns(emulator.InputWarning, match="waits for the Lease"):
        emulator.run("lease-trap", overrides=["duration=1s", "expect=[]", "timeline=[]"])
    (engine := tmp_path / "failing.py").write_text(
        (ROOT / "examples/kube/first_fit.py").read_text().replace("tasks=1", "tasks=1 / 0")
    )
    with pytest.raises(emulator.RunError, match="ZeroDivisionError"):
        emulator.run("race", overrides=[f"schedulers.quick.engine={engine}:FirstFit"])


def test_a_controller_lists_pod_metrics(cluster):
    cluster.add(node("n"), pod("web", cpu=1, on="n", labels={"app": "web"}), pod("other", cpu=1, on="n"))
    cluster.advance("1m")
    reply = cluster.send(Request("list", POD_METRICS, "default", options={"labelSelector": "app=web"}))
    assert [each["metadata"]["name"] for each in reply.result()["items"]] == ["web"]


def test_the_base_classes_have_the_released_members():
    assert set(KUBE_API.split()) <= set(kube.__all__) <= set(vars(kube))
    assert [(owner, name) for owner, names in METHODS.items() for name in names.split() if name not in dir(owner)] == []


@pytest.mark.parametrize(
    ("scheduler", "name", "chosen"),
    [
        ({"engine": "BestNode"}, "placed", "large"),
        ({"engine": "BestNode"}, "held", "large"),
        ({"config": enabling("SmallNodesOnly")}, "p", "small"),
        ({"engine": "slurm", "config": {"plugins": ["SmallNodesFirst"]}}, "p", "small"),
    ],
)
def test_a_class_behind_an_entry_point_chooses_the_node(installed, make_cluster, scheduler, name, chosen):
    cluster = make_cluster(schedulers=[{"name": "default-scheduler", **scheduler}])
    cluster.add(node("large", cpu=16), node("small", cpu=2), pod(name, cpu=1, memory="1Gi"))
    cluster.advance("5s")
    assert cluster.pod(name)["spec"]["nodeName"] == chosen


def test_a_volcano_plugin_behind_an_entry_point_refuses_a_job(installed, make_cluster):
    config = {"actions": "enqueue, allocate", "tiers": [{"plugins": [{"name": "RefuseAll"}]}]}
    cluster = make_cluster(schedulers=[{"name": "default-scheduler", "engine": "volcano", "config": config}])
    cluster.add(node("n"), pod("p", cpu=1))
    cluster.advance("5s")
    assert "a job of 1 is refused" in cluster.status("p")["conditions"][0]["message"]


def test_a_kube_plugin_sees_the_released_members(installed, make_cluster):
    config = enabling("Witness", pluginConfig=[{"name": "Witness", "args": {"most": 3}}])
    cluster = make_cluster(schedulers=[{"name": "default-scheduler", "config": config}])
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "b"}}
    marks = {"schedlab/job": "j", "schedlab/job-size": "2"}
    cluster.add(node("a", cpu=4), node("bb", cpu=8), settings, pod("there", cpu=2, on="a"))
    cluster.add(pod("p", cpu=1, labels={"app": "web"}, metadata={"annotations": marks}))
    cluster.advance("2s")
    assert Witness.seen == {
        "pod": ("p", "default", {"app": "web"}, marks, 2),
        "job": ("default/j", "Pod"),
        "shape": (1000, 0, "Never"),
        "a": ({"kubernetes.io/hostname": "a"}, 4000, 2000, 1),
        "bb": ({"kubernetes.io/hostname": "bb"}, 8000, 0, 0),
        "kind": "Node",
        "nodes": [(4000, 2000, 1), (8000, 0, 2)],
        "note": 3,
        "data": {"a": "b"},
        "handle": (True, True, True),
    }
    assert cluster.pod("p")["spec"]["nodeName"] == "bb"
    cluster.add(pod("rejected", cpu=1))
    cluster.advance("1.5s")
    assert "not today" in cluster.status("rejected")["conditions"][0]["message"]


def test_each_command_takes_its_released_options():
    commands = get_command(app).commands
    for name, options in OPTIONS.items():
        assert set(options.split()) <= {each for parameter in commands[name].params for each in parameter.opts}, name


def test_the_makefile_has_the_released_targets_and_variables():
    makefile = (ROOT / "Makefile").read_text()
    assert set(re.findall(r"^([a-z-]+):", makefile, re.M)) >= {"demo", "test", "test-install", "bench", "load"}
    assert set(re.findall(r"\$\((\w+)\)", makefile)) >= {
        "PYTHON",
        "ONLY",
        "MODEL",
        "SCENARIO",
        "SHAPE",
        "USERS",
        "TIME",
    }
