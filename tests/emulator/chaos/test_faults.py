"""Every verb on the virtual clock. A request takes 1 ms, a watch 5 ms, and a decision 1 ms."""

import pytest
from pytest import approx

import emulator
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import FAULTS, NODES, PODS
from apiserver.model.requests import Request
from emulator.runtime.loading import load_scenario
from tests.support.apps import deployment
from tests.support.builders import node, pod

NODES_IN_ZONES = [{"name": "n", "count": 4, "capacity": {"cpu": 8, "memory": "8Gi"}, "zones": ["a", "b"]}]
SCHEDULER = "scheduler/default-scheduler"


def run(*timeline, start="2s", **more):
    """One pod, submitted at `start`, that runs for a second."""
    workload = {"name": "w", "as": "Pod", "start": start, "duration": "1s", "requests": {"cpu": 1}}
    scenario = {"controlPlane": "unlimited", "nodes": NODES_IN_ZONES, "workloads": [workload]}
    result = emulator.run({**scenario, "timeline": list(timeline), **more})
    assert result.broken == []
    return result


def started(result):
    (row,) = result.table("pods")
    return float(row["started"])


def fault(name, **spec):
    return {"apiVersion": "schedlab/v1", "kind": "Fault", "metadata": {"name": name}, "spec": spec}


def annotation(cluster, name):
    return cluster.get(NODES, name)["metadata"].get("annotations", {}).get("schedlab/fault")


@pytest.mark.parametrize("verb", ["kill", "pause", "partition"])
@pytest.mark.parametrize("target", [SCHEDULER, "apiserver", "etcd"])
def test_a_pod_waits_until_the_fault_is_over(verb, target):
    result = run({"at": "1s", verb: target, "for": "5s"})
    assert started(result) == approx(6.2, abs=0.2)
    (entry,) = result.faults
    assert (entry["verb"], entry["target"], entry["start"], entry["end"]) == (verb, target, 1, 6)
    assert entry["timeToRecover"] == approx(started(result) - 1, abs=0.3)
    assert (result.pods.succeeded, result.conflicts.attempts, result.incomplete) == (1, 1, False)


@pytest.mark.parametrize("verb", ["kill", "pause", "partition"])
@pytest.mark.parametrize(("allocator", "delay"), [("mesos", 0), ("paper", 1)])
def test_no_offer_is_made_while_the_allocator_is_away(verb, allocator, delay):
    concurrency = {"model": "two-level", "offers": {"allocator": allocator}}
    result = run({"at": "1s", verb: "allocator", "for": "5s"}, concurrency=concurrency)
    assert started(result) == approx(6 + delay, abs=0.1)  # the target is back at 6 s


@pytest.mark.parametrize(
    ("step", "seconds"),
    [
        ({"delay": SCHEDULER}, 2),  # the pod's watch event, then the Binding
        ({"delay": SCHEDULER, "only": "watches"}, 1),
        ({"delay": SCHEDULER, "only": "requests"}, 1),
        ({"delay": "apiserver", "only": "watches"}, 2),  # to the scheduler, then to the kubelet
        ({"delay": "etcd"}, 2),  # the pod, then its Binding
    ],
)
def test_a_delay_is_paid_on_each_hop_that_it_covers(step, seconds):
    assert started(run({"at": "1s", "by": "1s", "for": "1m", **step})) == approx(2 + seconds, abs=0.05)


def test_a_killed_scheduler_forgets_its_decision_and_a_paused_one_keeps_it():
    slow = [{"name": "default-scheduler", "thinkTime": {"task": "4s"}}]
    killed, paused = (run({"at": "3s", verb: SCHEDULER, "for": "1s"}, schedulers=slow) for verb in ("kill", "pause"))
    assert (started(killed), started(paused)) == (approx(8, abs=0.05), approx(6, abs=0.05))


@pytest.mark.parametrize("model", ["monolithic", "two-level", "shared-state", "unchecked-binding"])
def test_lost_replies_make_no_second_pod_and_no_conflict(model):
    workload = {"name": "w", "jobs": 5, "tasks": 2, "arrivals": "1s", "duration": "1s", "requests": {"cpu": 1}}
    timeline = [{"at": 0, "loseReplies": "apiserver", "for": "1m"}]
    result = run(*timeline, workloads=[workload], concurrency={"model": model})
    assert (result.pods.created, result.pods.succeeded) == (10, 10)
    assert (result.conflicts.attempts, result.conflicts.rate) == (10, 0)


def test_a_write_that_timed_out_and_landed_marks_the_result_incomplete():
    result = run({"at": "1s", "pause": "etcd", "for": "20s"})
    assert (result.incomplete, result.pods.created, result.pods.succeeded) == (True, 1, 1)


def test_with_etcd_down_writes_get_503_and_are_not_stored(make_cluster):
    cluster = make_cluster(timeline=[{"at": "1s", "kill": "etcd", "for": "5s"}])
    cluster.advance("2s")
    assert cluster.send(Request("create", PODS, "default", "", pod("p"))).code == 503
    cluster.advance("5s")
    assert cluster.pod("p") is None
    cluster.add(pod("p"))


class Listener:
    def __init__(self):
        self.heard = []

    def deliver(self, changes):
        pass

    def disconnect(self):
        self.heard.append("dropped")


@pytest.mark.parametrize(("verb", "can_resume"), [("dropWatches", True), ("compact", False)])
def test_a_dropped_watch_resumes_unless_the_history_is_compacted(make_cluster, verb, can_resume):
    cluster, listener = make_cluster(nodes=NODES_IN_ZONES, schedulers=[{"name": "default-scheduler"}]), Listener()
    cluster.registry.subscribe(PODS, version := cluster.registry.cache.version, {}, listener)
    cluster.add(pod("before"), fault("f", **{verb: "apiserver"}))
    cluster.advance("50ms")
    assert listener.heard == ["dropped"]
    if can_resume:
        cluster.registry.subscribe(PODS, version, {}, Listener())
    else:
        with pytest.raises(Exception, match="too old resource version"):
            cluster.registry.subscribe(PODS, version, {}, Listener())
    cluster.add(pod("after"))
    cluster.advance("1s")
    assert [cluster.status(name)["phase"] for name in ("before", "after")] == ["Running", "Running"]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"kill": "node/n-0"}, ["node-down", None, None, None]),
        ({"kill": "kubelet/n-1"}, [None, "kubelet-down", None, None]),
        ({"kill": "zone/a"}, ["node-down", None, "node-down", None]),
        ({"pause": "kubelet/n-0"}, ["silent", None, None, None]),
        ({"partition": "zone/b"}, [None, "silent", None, "silent"]),
        ({"delay": "node/n-3", "by": "2s"}, [None, None, None, "delay=2s"]),
    ],
)
def test_a_fault_on_nodes_is_written_on_them_for_as_long_as_it_lasts(make_cluster, step, expected):
    cluster = make_cluster(nodes=NODES_IN_ZONES, timeline=[{"at": "1s", "for": "5s", **step}])
    cluster.advance("2s")
    assert [annotation(cluster, f"n-{index}") for index in range(4)] == expected
    cluster.advance("5s")
    assert [annotation(cluster, f"n-{index}") for index in range(4)] == [None] * 4


def test_the_end_of_one_fault_leaves_another_on_the_same_node(make_cluster):
    timeline = [{"at": "1s", "partition": "zone/a", "for": "10s"}, {"at": "2s", "kill": "node/n-0", "for": "2s"}]
    cluster, seen = make_cluster(nodes=NODES_IN_ZONES, timeline=timeline), []
    for _ in range(4):
        cluster.advance("3s")
        seen.append(annotation(cluster, "n-0"))
    assert seen == ["node-down", "silent", "silent", None]


def test_a_dead_node_is_recovered_from_once_its_pods_run_elsewhere():
    nodes = [{"name": "n", "count": 2, "capacity": {"cpu": 1, "memory": "8Gi"}}]
    workload = {"name": "w", "duration": "20m", "requests": {"cpu": 1}}
    first_node = next(run(nodes=nodes, workloads=[workload]).table("pods"))["node"]
    result = run({"at": "10s", "kill": f"node/{first_node}"}, nodes=nodes, workloads=[workload], duration="15m")
    replacement = max(float(row["started"]) for row in result.table("pods"))
    assert replacement > 10 + 300  # the default toleration of an unreachable node
    assert (result.faults[0]["end"], result.faults[0]["recovered"]) == (None, replacement)


TWO_NODES = [{"name": "n", "count": 2, "capacity": {"cpu": 4, "memory": "8Gi"}}]
NODE_DIES = {"at": "60s", "kill": "node/n-0"}


def test_a_pod_that_was_made_before_the_loss_is_no_replacement():
    waves = {"name": "w", "tasks": 3, "parallelism": 2, "duration": "100s", "requests": {"cpu": 3}}
    result = run(NODE_DIES, nodes=TWO_NODES, workloads=[waves], duration="15m")
    assert result.faults[0]["recovered"] == max(float(row["started"]) for row in result.table("pods")) > 420
    grow = {"at": "200s", "patch": {"target": "deployment/d", "with": {"spec": {"replicas": 3}}}}
    app = deployment("d", 2, pod("d", cpu=2))
    result = run(NODE_DIES, grow, nodes=TWO_NODES, workloads=[], manifests=[app], duration="15m")
    assert (result.pods.pending, result.faults[0]["recovered"]) == (1, None)


def test_pods_that_a_rollout_removes_are_not_lost_to_the_fault():
    change = {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}
    rollout = {"at": "30s", "patch": {"target": "deployment/d", "with": change}}
    shrink, app = {"at": "10s", "shrink": "node/n-0", "for": "2m"}, deployment("d", 2, pod("d", cpu=1))
    result = run(shrink, rollout, nodes=TWO_NODES, workloads=[], manifests=[app], duration="5m")
    assert result.faults[0]["recovered"] == approx(130, abs=0.1)


def test_neither_a_daemon_nor_a_pod_sent_to_the_dead_node_keeps_it_from_being_recovered_from():
    app = deployment("d", 2, pod("d", cpu=1))
    daemons = {**app, "kind": "DaemonSet", "spec": {key: app["spec"][key] for key in ("selector", "template")}}
    late = {"at": "61s", "apply": [pod("late", on="n-0")]}
    alone = run(NODE_DIES, nodes=TWO_NODES, workloads=[], manifests=[app], duration="15m")
    both = run(NODE_DIES, late, nodes=TWO_NODES, workloads=[], manifests=[app, daemons], duration="15m")
    assert both.faults[0]["recovered"] == approx(alone.faults[0]["recovered"], abs=0.1)


@pytest.mark.parametrize("kind", ["Job", "Deployment", "Pod"])
@pytest.mark.parametrize("step", [{"kill": "apiserver"}, {"pause": "apiserver"}, {"kill": "etcd"}])
def test_a_job_waits_from_when_it_was_due_though_the_server_is_out(step, kind):
    work = {"name": "w", "as": kind, "start": "20s", "duration": "10s"}
    result = run({"at": "5s", "for": "100s", **step}, workloads=[work])
    assert result.workloads.w.toStart.max == approx(85, abs=1)
    assert result.notes == []


@pytest.mark.parametrize(("to", "idle"), [({"cpus": 1}, 1), ({"cpu": 8}, 1), ({"cpu": 7, "pods": 5}, 0)])
def test_a_shrink_that_takes_nothing_away_is_warned_of(to, idle):
    warnings = load_scenario({"nodes": NODES_IN_ZONES, "timeline": [{"at": 1, "shrink": "zone/a", "to": to}]}).warnings
    assert ["has no effect: no node of zone/a has more cpu" in each for each in warnings] == [True] * idle


@pytest.mark.parametrize(("to", "cpu", "memory"), [("25%", "2", "2Gi"), ({"cpu": 3}, "3", "8Gi")])
def test_a_shrunk_node_turns_away_what_no_longer_fits_and_grows_back(make_cluster, to, cpu, memory):
    cluster = make_cluster(nodes=NODES_IN_ZONES, timeline=[{"at": "1s", "shrink": "node/n-0", "to": to, "for": "5s"}])
    whole = cluster.get(NODES, "n-0")["status"]["allocatable"]
    cluster.advance("2s")
    assert cluster.get(NODES, "n-0")["status"]["allocatable"] == whole | {"cpu": cpu, "memory": memory}
    cluster.add(pod("large", cpu=4, on="n-0"))
    cluster.advance("5s")
    assert cluster.status("large")["reason"] == "OutOfcpu"
    assert cluster.get(NODES, "n-0")["status"]["allocatable"] == whole


def test_random_targets_follow_the_seed():
    step = {"at": "5s", "kill": "node/random", "for": "1s", "every": "10s", "times": 6, "count": 2}
    first, again, other = ([(f["start"], f["target"]) for f in run(step, seed=seed).faults] for seed in (1, 1, 2))
    assert first == again != other
    assert [start for start, _ in first] == [time for time in range(5, 65, 10) for _ in range(2)]
    assert len(set(first)) == 12


def test_conflicts_are_counted_before_during_and_after():
    racing = [{"name": "default-scheduler", "replicas": 2, "sharding": "none"}]
    workload = {"name": "w", "as": "Pod", "start": "500ms", "arrivals": "1s", "jobs": 100, "duration": "1s"}
    result = run({"at": "40s", "kill": f"{SCHEDULER}/1", "for": "10s"}, schedulers=racing, workloads=[workload])
    both = {"attempts": 60, "conflicts": 30, "rate": 0.5}
    alone = {"attempts": 10, "conflicts": 0, "rate": 0}
    assert result.faults[0]["conflicts"] == {"before": both, "during": alone, "after": both}


def test_under_monolithic_a_fault_on_one_replica_strikes_the_one_process():
    step, schedulers = (
        {"at": "1s", "kill": "scheduler/other/1", "for": "5s"},
        [{"name": "s"}, {"name": "other", "replicas": 2}],
    )
    apart, together = (
        run(step, schedulers=schedulers, concurrency={"model": m}) for m in ("shared-state", "monolithic")
    )
    assert (started(apart), started(together)) == (approx(2, abs=0.05), approx(6, abs=0.05))


def test_a_fault_object_lasts_until_it_is_deleted(make_cluster):
    cluster = make_cluster(nodes=NODES_IN_ZONES, schedulers=[{"name": "default-scheduler"}])
    cluster.add(fault("f", pause=SCHEDULER), pod("p"))
    cluster.advance("1h")
    assert cluster.get(FAULTS, "f")["status"] == {"phase": "Active", "strikes": 1, "targets": [SCHEDULER]}
    assert cluster.status("p")["phase"] == "Pending"
    cluster.call("delete", FAULTS, "", "f")
    cluster.advance("1s")
    assert cluster.status("p")["phase"] == "Running"
    assert [(each["name"], each["end"]) for each in cluster.result().faults] == [("f", 3600)]


def test_a_fault_object_is_refused_with_the_reason(cluster):
    cluster.add(node("n1"), fault("f", kill="node/n2"))
    cluster.advance("1s")
    status = {"phase": "Refused", "message": "there is no node 'n2'. Known: n1."}
    assert cluster.get(FAULTS, "f")["status"] == status
    assert cluster.send(Request("create", FAULTS, "", "", fault("g", kill="sheduler/x"))).code == 422


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"kill": "scheduler/defualt-scheduler"}, "Did you mean default-scheduler?"),
        ({"kill": "node/m-1"}, "there is no node 'm-1'"),
        ({"kill": "zone/c"}, "there is no zone 'c'"),
        ({"kill": "pod/p"}, "'pod' is not a kind of target"),
        ({"kill": "node"}, "which node?"),
        ({"shrink": "etcd"}, "takes node or zone"),
        ({"shrink": "node/n-0", "to": "150%"}, "neither a share under 100%"),
        ({"pause": "apiserver"}, "for: is required"),
        ({"kill": "etcd", "for": "soon"}, "not a duration"),
        ({"kill": "etcd", "by": "1s"}, "goes with delay"),
        ({"kill": "etcd", "every": "1s"}, "would never end"),
        ({"kill": "etcd", "pause": "etcd"}, "exactly one of"),
        ({"delete": "node/n-0", "for": "1s"}, "does not go with"),
    ],
)
def test_a_bad_fault_is_refused_before_the_run(step, message):
    with pytest.raises(InputError, match=r"timeline\.0") as refusal:
        load_scenario({"nodes": NODES_IN_ZONES, "timeline": [{"at": "1s", **step}]})
    assert message in str(refusal.value)


def test_apply_merges_into_an_object_that_exists(make_cluster):
    timeline = [{"at": "1s", "apply": node("n-0", cpu=2, labels={"new": "yes"})}]
    cluster = make_cluster(nodes=NODES_IN_ZONES, timeline=timeline)
    cluster.advance("2s")
    found = cluster.get(NODES, "n-0")
    assert found["metadata"]["labels"].items() >= {"new": "yes", "topology.kubernetes.io/zone": "a"}.items()
    assert found["status"]["capacity"]["cpu"] == "2"
