"""A cluster is recorded in virtual time, and the recording is replayed under another seed."""

import json
import re
from collections import Counter

import pytest
import yaml

import emulator
from apiserver.model import requests
from apiserver.model.kinds import DEPLOYMENTS, JOBS, NODES, PODS
from apiserver.model.objects import merge_patch
from emulator.experiments.backtest.run import Backtest
from emulator.runtime.loading import load_scenario
from emulator.scenario.examples import find_scenario
from emulator.scenario.sections.timeline import deletion
from emulator.spec.replay import Drain, Removal, Write
from tests.support.apps import app, deployment, patch, pool
from tests.support.builders import job, node, pod
from tests.support.commands import schedlab
from tests.support.recording.virtual import RecordedCluster
from tests.support.what_if import cloud_node, static_pod

pytestmark = pytest.mark.filterwarnings("ignore::emulator.InputWarning")

UNLIMITED = ["controlPlane=unlimited"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "recording.jsonl"


def replay(path, **more):
    return emulator.run({"replay": str(path), "controlPlane": "unlimited", **more})


def backtest(path):
    return Backtest(path, UNLIMITED).run()[0]


def created(path):
    """The pods created for each workload, which the replay must predict exactly."""
    figures = backtest(path)
    assert figures["notes"] == []
    assert all(each["predicted"] == each["recorded"] for each in figures["podsCreated"].values()), figures[
        "podsCreated"
    ]
    return {name.rpartition("/")[2]: each["recorded"] for name, each in figures["podsCreated"].items()}


def runs(result, name):
    """How long each of a job's pods ran and how it ended, in the order of their creation."""
    rows = sorted(
        (row for row in result.table("pods") if row["job"].startswith(name)), key=lambda row: float(row["created"])
    )
    return [(round(float(row["finished"]) - float(row["started"])), row["phase"]) for row in rows if row["finished"]]


def objects(result, kind):
    return {each["metadata"]["name"]: each for each in result.objects() if each["kind"] == kind}


def acts(path, type_):
    return [act for act in load_scenario({"replay": str(path)}).replay.acts if isinstance(act, type_)]


def set_run(cluster, app_name, seconds, exit_code=0):
    """Make the one pod that runs end after this long."""
    (running,) = (each for each in cluster.pods_of(app_name) if each["status"]["phase"] == "Running")
    annotations = {"schedlab/duration": f"{seconds}s", "schedlab/exit-code": str(exit_code)}
    patch(cluster, PODS, running["metadata"]["name"], metadata={"annotations": annotations})


def set_node(cluster, name, **changes):
    cluster.call("patch", NODES, "", name, changes)


def new_image(kind_name):
    return {"template": {"spec": {"containers": [{"name": "main", "image": f"{kind_name}:2"}]}}}


def test_pods_run_as_long_and_end_as_the_recorded_ones_did_in_order(file):
    cluster = RecordedCluster(nodes=[pool()], manifests=[job("old", pod("p", duration="25s"))])
    cluster.add(job("steps", pod("p"), completions=3))
    for seconds, exit_code, wait in ((7, 0, "7s"), (3, 2, "14s"), (20, 0, "20s"), (5, 0, "9s")):
        cluster.advance("1500ms")
        set_run(cluster, "steps", seconds, exit_code)
        cluster.advance(wait)
    result = replay(cluster.save(file))
    assert runs(result, "steps") == [(7, "Succeeded"), (3, "Failed"), (20, "Succeeded"), (5, "Succeeded")]
    (old,) = (row for row in result.table("pods") if row["job"] == "old")
    assert float(old["finished"]) == pytest.approx(15, abs=0.1)


def test_a_run_that_was_cut_short_borrows_a_length_and_further_pods_reuse_the_recorded_runs(file):
    cluster = RecordedCluster(nodes=[pool(1, cpu=1)])
    cluster.add(job("work", pod("p", cpu=1, duration="20s"), completions=4))
    cluster.advance("30s")
    assert runs(replay(cluster.save(file), duration="5m"), "work") == [(20, "Succeeded")] * 4


def test_a_cron_job_s_later_jobs_take_the_runs_of_its_recorded_ones(file):
    cluster = RecordedCluster(nodes=[pool()])
    spec = {"schedule": "* * * * *", "jobTemplate": {"spec": job("", pod("p", duration="12s"))["spec"]}}
    cluster.add({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "tick"}, "spec": spec})
    cluster.advance("130s")
    assert created(cluster.save(file)) == {"tick": 2}
    assert runs(replay(file, duration="250s"), "tick") == [(12, "Succeeded")] * 4


def test_what_controllers_deleted_is_not_replayed_as_well(file):
    workloads = [deployment("web", 6), app("StatefulSet", "db", replicas=3), app("DaemonSet", "agent")]
    cluster = RecordedCluster(nodes=[pool()], manifests=[*workloads, deployment("doomed", 2)])
    for resource, name in ((DEPLOYMENTS, "web"), ("statefulsets.apps", "db"), ("daemonsets.apps", "agent")):
        patch(cluster, resource, name, spec=new_image(name))
    cluster.add(job("paused", pod("p"), parallelism=2), job("late", pod("p"), activeDeadlineSeconds=5))
    cluster.send(deletion(DEPLOYMENTS, "default", "doomed"))
    for replicas, suspend in ((2, True), (5, False)):
        cluster.advance("20s")
        patch(cluster, DEPLOYMENTS, "web", spec={"replicas": replicas})
        patch(cluster, JOBS, "paused", spec={"suspend": suspend})
    cluster.advance("20s")
    assert created(cluster.save(file)) == {"web": 9, "db": 3, "agent": 3, "paused": 4, "late": 1}
    assert acts(file, Removal | Drain) == []
    assert "doomed" not in objects(replay(file), "Deployment")


def test_a_person_s_deletion_or_eviction_takes_a_pod_of_the_same_workload(file):
    cluster = RecordedCluster(
        nodes=[pool()], manifests=[app("StatefulSet", "db", replicas=2), app("DaemonSet", "agent")]
    )
    cluster.add(deployment("web", 4), job("once", pod("p"), backoffLimit=0))
    cluster.advance("5s")
    first, second, third, _ = cluster.pods_of("web")
    for each in (first, second, cluster.pod("db-1"), cluster.pods_of("agent")[0], cluster.pods_of("once")[0]):
        cluster.send(requests.delete(PODS, each))
    cluster.send(requests.evict(third))
    cluster.advance("20s")
    assert created(cluster.save(file)) == {"web": 7, "db": 1, "agent": 1, "once": 1}
    result = replay(file)
    assert result.pods.evicted == 1
    assert objects(result, "Job")["once"]["status"]["failed"] == 1


def test_a_drain_empties_the_node_of_whichever_pods_the_replay_has_there(file):
    cluster = RecordedCluster(
        nodes=[pool(2)], timeline=[{"at": "20s", "drain": "n-0"}], manifests=[app("DaemonSet", "agent")]
    )
    cluster.add(deployment("web", 6))
    cluster.advance("30s")
    assert created(cluster.save(file)) == {"web": 9}
    prefer = {"metadata": {"name": "n-1"}, "spec": {"taints": [{"key": "x", "effect": "PreferNoSchedule"}]}}
    packed = replay(file, timeline=[{"at": 0, "patch": {"target": "node/n-1", "with": prefer}}], seed=2)
    on_nodes = Counter((name.split("-")[0], each["spec"]["nodeName"]) for name, each in objects(packed, "Pod").items())
    assert on_nodes == {("web", "n-1"): 6, ("agent", "n-0"): 1, ("agent", "n-1"): 1}
    assert packed.pods.evicted == 6


def test_a_drain_spares_the_workloads_that_it_left_alone(file):
    cluster = RecordedCluster(nodes=[pool(1)], manifests=[deployment("web", 2), deployment("cache", 2)])
    set_node(cluster, "n-0", spec={"unschedulable": True})
    for each in cluster.pods_of("web"):
        cluster.send(requests.evict(each))
    cluster.advance("10s")
    assert created(cluster.save(file)) == {"web": 2}


def test_nodes_come_change_fall_silent_and_go(file):
    cluster = RecordedCluster(nodes=[pool(4)], manifests=[deployment("web", 4)])
    cluster.add(node("late"))
    set_node(cluster, "n-0", metadata={"labels": {"tier": "gold"}}, spec={"unschedulable": True})
    cluster.advance("1s")
    taints = [*cluster.get(NODES, "n-0")["spec"]["taints"], {"key": "dedicated", "effect": "NoSchedule"}]
    set_node(cluster, "n-0", spec={"taints": taints})
    cluster.send(deletion(NODES, "", "n-1"))
    cluster.advance("59s")
    set_node(cluster, "n-2", metadata={"annotations": {"schedlab/fault": "node-down"}})
    cluster.advance("400s")
    set_node(cluster, "n-2", metadata={"annotations": {"schedlab/fault": None}})
    cluster.advance("40s")
    assert created(cluster.save(file)) == {"web": 2}
    figures = backtest(file)
    assert figures["nodes"]["predicted"] == pytest.approx(figures["nodes"]["recorded"], abs=0.01)
    assert figures["schedulableNodes"]["predicted"]["last"] == 3
    assert figures["schedulableNodes"]["meanDifference"] < 11 / 500  # a heartbeat's phase is not recorded
    cordoned = objects(replay(file), "Node")["n-0"]
    assert cordoned["metadata"]["labels"]["tier"] == "gold"
    assert {taint["key"] for taint in cordoned["spec"]["taints"]} == {"dedicated", "node.kubernetes.io/unschedulable"}


def test_the_pods_of_an_owner_that_is_not_emulated_are_replayed_one_by_one(file):
    owner = {"apiVersion": "example.com/v1", "kind": "Flow", "name": "flow", "uid": "u", "controller": True}
    metadata = {"ownerReferences": [owner], "annotations": {"schedlab/owner-absent": "Flow/flow"}}
    cluster = RecordedCluster(nodes=[pool()])
    for seconds in (8, 3):
        cluster.add(pod("step", duration=f"{seconds}s", metadata=metadata))
        cluster.advance("9s")
        cluster.send(deletion(PODS, "default", "step"))
    assert created(cluster.save(file)) == {"flow": 2}
    slower = replay(file, latency={"start": "5s"}, duration="1m")  # the first is still running when the second is due
    assert runs(slower, "flow") == [(8, "Succeeded"), (3, "Succeeded")]
    assert not objects(slower, "Pod")


def test_a_finished_job_s_deletion_waits_until_it_has_finished_in_the_replay(file):
    cluster = RecordedCluster(nodes=[pool()])
    cluster.add(job("quick", pod("p", duration="5s")))
    cluster.advance("7s")
    cluster.send(deletion(JOBS, "default", "quick"))
    result = replay(cluster.save(file), latency={"start": "10s"}, duration="1m")
    assert runs(result, "quick") == [(5, "Succeeded")]
    assert not objects(result, "Job")


def test_a_service_takes_as_long_to_stop_as_it_did(file):
    slow = pod("p", cpu=1, metadata={"annotations": {"schedlab/shutdown": "12s"}})
    cluster = RecordedCluster(
        nodes=[pool(1, cpu=2)], manifests=[deployment("web", 2, slow, strategy={"type": "Recreate"})]
    )
    patch(cluster, DEPLOYMENTS, "web", spec=new_image("web"))
    cluster.advance("20s")
    starts = [float(row["started"]) for row in replay(cluster.save(file)).table("pods") if float(row["created"]) > 0]
    assert starts == pytest.approx([12, 12], abs=0.2)


def test_kueue_admits_a_job_anew(file):
    cluster = RecordedCluster(nodes=[pool()], manifests=kueue_queue(cpu=1))
    queued = {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}}
    cluster.add(*(merge_patch(job(name, pod("p", cpu=1, duration="10s")), queued) for name in ("a", "b")))
    cluster.advance("30s")
    assert created(cluster.save(file)) == {"a": 1, "b": 1}
    more = [{"at": 0, "patch": {"target": "clusterqueue/q", "with": {"spec": kueue_queue(cpu=2)[1]["spec"]}}}]
    assert max(float(row["started"]) for row in replay(file).table("pods")) > 10
    assert max(float(row["started"]) for row in replay(file, timeline=more).table("pods")) < 1


def test_karpenter_makes_its_nodes_anew(file):
    example = yaml.safe_load(find_scenario("karpenter").read_text())
    node_pools = [each for each in example["manifests"] if each["kind"] == "NodePool"]
    cluster = RecordedCluster(manifests=node_pools)
    cluster.add(deployment("web", 4))
    cluster.advance("3m")
    nodes = len(cluster.list(NODES))
    assert len(objects(replay(cluster.save(file)), "Node")) == nodes > 0
    assert [act.request.resource for act in acts(file, Write)] == [DEPLOYMENTS]


def test_the_recorded_autoscalers_nodes_give_way_to_those_of_the_scenarios_own(file):
    quick = {"scaleDownUnneededTime": "1m", "scaleDownDelayAfterAdd": "1m"}
    cluster = RecordedCluster(manifests=[cloud_node(name, "a") for name in "ab"], clusterAutoscaler=quick)
    cluster.add(deployment("web", 11, pod("web", cpu=1)))
    cluster.advance("3m")
    assert len(cluster.list(NODES)) == 4
    patch(cluster, DEPLOYMENTS, "web", spec={"replicas": 1})
    cluster.advance("10m")
    assert len(cluster.list(NODES)) == 1
    cluster.save(file)

    def most_and_last(*overrides):
        nodes = Backtest(file, [*UNLIMITED, *overrides]).run()[0]["nodes"]["predicted"]
        return nodes["max"], nodes["last"]

    assert most_and_last() == most_and_last(f"clusterAutoscaler={json.dumps(quick)}") == (4, 1)
    assert most_and_last("clusterAutoscaler={nodeGroups: {'*': {min: 3, max: 3}}}") == (3, 3)
    assert most_and_last("clusterAutoscaler={scaleDownEnabled: false}") == (4, 4)


def test_a_static_pod_whose_file_was_removed_stays_gone(file):
    cluster = RecordedCluster(manifests=[cloud_node("a", "a"), static_pod("proxy", "a")])
    cluster.advance("1s")
    patch(cluster, PODS, "proxy", metadata={"annotations": {"schedlab/manifest-removed": "true"}})
    cluster.send(requests.delete(PODS, cluster.pod("proxy"), grace=0))
    cluster.advance("1m")
    file.write_text(cluster.save(file).read_text().replace("schedlab/manifest-removed", "other"))  # as in a real one
    assert not objects(replay(file), "Pod")


def kueue_queue(cpu):
    group = {
        "coveredResources": ["cpu"],
        "flavors": [{"name": "q", "resources": [{"name": "cpu", "nominalQuota": cpu}]}],
    }
    specs = {
        "ResourceFlavor": {},
        "ClusterQueue": {"namespaceSelector": {}, "resourceGroups": [group]},
        "LocalQueue": {"clusterQueue": "q"},
    }
    base = {"apiVersion": "kueue.x-k8s.io/v1beta2", "metadata": {"name": "q"}}
    return [base | {"kind": kind, "spec": spec} for kind, spec in specs.items()]


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Eight pods of 10 s on two cores: they start after 0, 10, 20 and 30 s."""
    cluster = RecordedCluster(nodes=[pool(1, cpu=2)])
    cluster.advance("1s")
    cluster.add(job("work", pod("p", cpu=1, duration="10s"), parallelism=8, completions=8))
    cluster.advance("49s")
    return cluster.save(tmp_path_factory.mktemp("crowded") / "recording.jsonl")


def test_a_replay_goes_with_other_keys_and_under_every_model(crowded):
    extra = {"name": "extra", "jobs": 1, "duration": "1s"}
    scenario = {"replay": str(crowded), "nodes": [pool(1, cpu=6, name="more")], "workloads": [extra]}
    for model, result in emulator.compare(scenario).items():
        assert result.pods.succeeded == 9, model
        assert result["workloads"]["other"]["toStart"]["max"] < 3, model


def test_an_act_that_is_refused_is_noted(crowded):
    quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "q"},
        "spec": {"hard": {"count/jobs.batch": "0"}},
    }
    (note,) = replay(crowded, manifests=[quota])["notes"]
    assert note.startswith(f"1 of the recording's acts could not be replayed. The first: {crowded}:")
    assert "exceeded quota" in note


def test_a_replay_runs_on_the_real_clock(crowded, live):
    live.speed = 20
    result = live.run(
        load_scenario({"replay": str(crowded), "nodes": [pool(1, name="more")], "duration": 60}), lambda _: None
    )
    assert result.pods.succeeded == 8


def test_the_backtest_predicts_and_does_not_copy(crowded, tmp_path):
    same = backtest(crowded)
    assert same["toStart"]["recorded"]["p50"] == pytest.approx(15, abs=0.2)
    assert same["toStart"]["error"] == pytest.approx({"p50": 0, "p90": 0}, abs=0.01)
    assert same["pendingPods"]["recorded"] == pytest.approx({"mean": 120 / 50, "max": 8, "last": 0}, abs=0.05)
    done = schedlab("backtest", crowded, "--set", "latency.start=2s", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    predicted, recorded = re.search(r"time to start, median +(\S+) s +(\S+) s", done.stdout).groups()
    assert (round(float(predicted)), round(float(recorded))) == (20, 15)  # the starts are at 2, 14, 26 and 38 s
    assert "exact for 1 of 1 workloads" in done.stdout
    assert "takes no latency from the recording" in done.stderr
    saved = json.loads((tmp_path / "out" / "backtest.json").read_text())
    assert saved["toStart"]["recorded"] == same["toStart"]["recorded"]
    assert emulator.run(tmp_path / "out" / "scenario.yaml").digest == emulator.Result.load(tmp_path / "out").digest


def test_time_to_start_includes_the_wait_for_the_controller(file):
    cluster = RecordedCluster(nodes=[pool()], controlPlane={"controllerManager": {"qps": 1, "burst": 1}})
    cluster.add(job("wide", pod("p"), parallelism=21))
    cluster.advance("30s")
    figures = backtest(cluster.save(file))
    assert figures["toStart"]["recorded"]["p50"] > 10  # the eleventh pod waits for ten others, at one a second
    assert figures["toStartOnceCreated"]["recorded"]["p50"] < 0.1
    assert figures["toStart"]["predicted"]["p50"] < 0.1  # the replay has no limit
