"""What the story of a pod, a job or a node tells."""

from collections import deque

import pytest

import emulator
from apiserver.model.kinds import DEPLOYMENTS, PODS
from emulator import Result
from emulator.measure.meters.story.attempts import AttemptLog
from emulator.measure.meters.story.notices import NoticeLog
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.stories.from_events import with_notices
from tests.support.apps import app, deployment, living, names, patch, pool, quota
from tests.support.builders import job, node, pod
from tests.support.emulator.stories import linked, story, told

KUBE = [{"name": "default-scheduler"}]


def first_pod(result, **cells):
    return next(row["name"] for row in result.table("pods") if cells.items() <= row.items())


@pytest.mark.parametrize("warmup", [0, 30])
def test_a_pod_that_a_kubelet_rejected_names_its_rival_and_its_replacement(warmup):
    result = emulator.run("race", overrides=[f"warmup={warmup}", "duration=40s"])
    lost, winner = first_pod(result, reason="OutOfcpu"), first_pod(result, workload="first")
    replacement = first_pod(result, workload="second", phase="Succeeded")
    assert f"It lost to quick, which had placed default/{winner} there" in told(story(result, lost), "conflict")
    assert linked(story(result, lost), "replaced") == [f"default/{replacement}", "node-0"]
    assert linked(story(result, replacement), "created") == [f"default/{lost}", "default/second-0"]
    assert story(result, replacement).causes["conflicts"] == pytest.approx(8, abs=0.1)


def test_a_lost_commit_is_told_in_order_by_the_pod_its_job_and_the_node():
    result = emulator.run("race", overrides=["concurrency.model=shared-state"])
    its_own = story(result, first_pod(result, workload="second"))
    kinds = [step.kind for step in its_own.steps if step.kind != "waited"]
    assert kinds == ["created", "conflict", "refused", "bound", "started", "ended"]
    assert "refused: it no longer fitted. It lost to quick" in told(its_own, "conflict")
    for name in ("job/second-0", "node/node-0"):
        assert f"default/{first_pod(result, workload='first')}" in linked(story(result, name), "conflict")


@pytest.mark.parametrize(
    ("engine", "said"),
    [
        ("kube", "1 Insufficient cpu"),
        ("omega", "found no room"),
        ("volcano", "refused it: "),
        ("slurm", "Resources"),
        ("lsf", "refused it: "),
        ("yarn", "refused it: "),
    ],
)
def test_each_engine_says_why_it_refused_every_pod_of_a_job(engine, said):
    work = {"name": "w", "jobs": 2, "arrivals": "2s", "tasks": 2, "duration": "9s", "requests": {"cpu": 1}}
    scenario = {"nodes": [pool(1, cpu=2)], "schedulers": [{"name": "s", "engine": engine}], "workloads": [work]}
    result = emulator.run(scenario)
    for name in (row["name"] for row in result.table("pods") if row["job"] == "w-1"):
        assert said in told(its_own := story(result, name), "refused")
        assert its_own.causes["noRoom"] > 5
        assert told(its_own, "bound") == "s bound it to n-0."


def test_attempts_that_fail_alike_share_a_row_until_the_reason_changes(kube):
    cluster = kube()
    cluster.add(node("n", cpu=2), pod("stays", cpu=1, on="n"), pod("big", cpu=2))
    for number in range(2):  # each pod that ends has the scheduler try again
        cluster.add(pod(f"small-{number}", cpu=1, duration="20s", on="n"))
        cluster.advance("30s")
    cluster.add(node("small", cpu=1), pod("last", cpu=1, duration="20s", on="n"))
    cluster.advance("30s")
    first, second = cluster.result().table("attempts")
    assert (first["count"], first["pod"], first["message"][:4]) == ("3", "default/big", "0/1 ")
    assert float(first["start"]) < 1 < 50 < float(first["end"]) < float(second["start"])
    assert second["message"].startswith("0/2 ")


@pytest.mark.parametrize(("engine", "kind"), [("kube", "Pod"), ("omega", "Job")])
def test_a_victim_and_its_preemptor_name_each_other(engine, kind):
    work = {"requests": {"cpu": 1}, "duration": "20s", "as": kind}
    urgent = {"spec": {"priorityClassName": "system-cluster-critical"}}
    workloads = [{"name": "low", **work}, {"name": "high", "start": "5s", "template": urgent, **work}]
    scheduler = {"name": "s", "engine": engine} | ({"config": {"preemption": True}} if engine == "omega" else {})
    scenario = {"nodes": [pool(1, cpu=1)], "schedulers": [scheduler], "workloads": workloads}
    result = emulator.run(scenario | {"concurrency": {"model": "shared-state"}})
    victim, preemptor = first_pod(result, workload="low"), first_pod(result, workload="high")
    assert told(story(result, victim), "preempted") == f"s preempted it for default/{preemptor}."
    assert linked(story(result, preemptor), "preempted") == [f"default/{victim}"]


def test_a_resource_quota_is_named_also_for_pods_that_never_exist(make_cluster):
    cluster = make_cluster(schedulers=KUBE, nodes=[pool(1)])
    cluster.add(quota(pods=1), job("j", pod("j", duration="10s"), parallelism=3, completions=3))
    cluster.advance("18s")
    result = cluster.result()
    second = story(result, list(result.table("pods"))[1]["name"])
    assert "exceeded quota: q" in told(second, "held")
    assert second.causes["quota"] > 9
    assert "1 pod and 1 uncreated pod waited" in told(story(result, "j"), "waited")


def test_kueues_events_alone_say_that_it_held_a_job():
    notices = with_notices(emulator.run("kueue-quota")).table("notices")
    assert {row["name"] for row in notices if row["reason"] == "Pending"} == {"default/train-2"}


def test_kueue_says_which_quota_held_a_job_before_it_had_pods():
    result = emulator.run("kueue-quota")
    held = story(result, first_pod(result, job="train-2"))
    assert "insufficient unused quota for nvidia.com/gpu" in told(held, "held")
    assert held.causes["quota"] == pytest.approx(60, abs=0.1)


def test_a_fault_is_told_to_the_pods_that_it_held_up():
    work = {"name": "w", "jobs": 2, "arrivals": "10s", "duration": "1s"}
    fault = {"at": 5, "kill": "scheduler/default-scheduler", "for": 20}
    result = emulator.run({"nodes": [pool(1)], "workloads": [work], "timeline": [fault]})
    early, late = (told(story(result, first_pod(result, job=name)), "fault") for name in ("w-0", "w-1"))
    assert not early
    assert "kill scheduler/default-scheduler" in late


def test_a_scale_up_is_no_replacement_and_a_stateful_set_keeps_one_story(make_cluster):
    cluster = make_cluster(schedulers=KUBE, nodes=[pool(1)])
    cluster.add(deployment("web", 2), app("StatefulSet", "db", replicas=1, serviceName="db"))
    for replicas in (1, 2):
        cluster.advance("5s")
        patch(cluster, DEPLOYMENTS, "web", spec={"replicas": replicas})
    cluster.advance("5s")
    deleted = ["db-0", next(name for name in names(living(cluster)) if name != "db-0")]
    for name in deleted:
        cluster.call("delete", PODS, "default", name)
    cluster.advance("60s")
    result = cluster.result()
    assert {row["replaces"] for row in result.table("pods")} == {"", f"default/{deleted[1]}"}
    assert "It has had 4 pods" in story(result, "deployment/web").summary
    assert "the last of 2 pods" in story(result, "db-0").summary
    assert told(story(result, "db-0"), "created").count("in place of an earlier pod of that name") == 1


def test_a_gate_a_missing_scheduler_and_a_missing_node_are_told(kube):
    cluster = kube()
    gated = pod("gated", spec={"schedulingGates": [{"name": "example.com/hold"}]})
    cluster.add(gated, pod("orphan", scheduler="nobody"), pod("pinned", on="nowhere"))
    cluster.advance("5s")
    result = cluster.result()
    assert told(story(result, "gated"), "held") == "A scheduling gate held it back: example.com/hold."
    assert "nobody, which is none of the run's schedulers" in told(story(result, "orphan"), "notice")
    assert "never had such a node" in told(story(result, "pinned"), "bound")
    assert story(result, "pinned").summary == "Pod default/pinned has not started after 5 s: 5 s for the kubelet."


def test_a_result_without_the_later_tables_is_told_from_its_events():
    whole = emulator.run("preemption")
    kept = {name: whole.files[name] for name in ("pods.csv", "conflicts.csv", "events.jsonl", "objects.json")}
    victim = story(Result(whole, kept), "cache-0")
    assert linked(victim, "preempted") == linked(story(whole, "cache-0"), "preempted") != []
    assert [step.time for step in victim.steps if step.kind == "preempted"] == [pytest.approx(10, abs=1)]


def entries_in(value):
    """The entries of the dicts, sets, lists and deques that a meter and its own parts hold."""
    if isinstance(value, dict):
        return len(value) + sum(map(entries_in, value.values()))
    if isinstance(value, set | list | deque):
        return len(value)
    is_part = ".meters.waiting." in type(value).__module__ or ".meters.story." in type(value).__module__
    return sum(map(entries_in, getattr(value, "__dict__", {}).values())) if is_part else 0


def test_nothing_is_kept_of_pods_and_jobs_that_are_gone(make_cluster):
    def kept_after(jobs):
        work = {"name": "w", "jobs": jobs, "arrivals": "1s", "tasks": 2, "duration": "2s", "requests": {"cpu": 1}}
        schedulers = [{"name": "s", "replicas": 2, "thinkTime": {"task": "300ms"}}]
        cluster = make_cluster(nodes=[pool(1, cpu=2)], schedulers=schedulers, workloads=[work])
        cluster.advance("2h")
        assert cluster.result().pods.succeeded == 2 * jobs
        return [entries_in(cluster.virtual.recorder.meter(kind)) for kind in (BottleneckMeter, AttemptLog, NoticeLog)]

    assert kept_after(2) == kept_after(8)
