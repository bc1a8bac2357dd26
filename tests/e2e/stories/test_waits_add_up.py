"""Each pod's causes add up to its time to start, and all of them to the result's `bottleneck`."""

from collections import Counter
from math import inf
from random import Random

import pytest

import emulator
from emulator.addons.kueue.api.names import QUEUE_NAME
from emulator.measure.meters.waiting.causes import CAUSES
from emulator.stories.story import Subject
from emulator.stories.teller import tell
from loadtest.chaos.random_runs import scenario_for
from tests.support.apps import app, quota
from tests.support.builders import pod as a_pod
from tests.support.kueue import ANY, queue

APPLIED = 2  # the time at which the StatefulSet is applied
ON_ITS_WAY = 0.1  # seconds in which a request is stored, even with a slow round trip


def scenario_of(seed):
    """Random faults, on a cluster that is short of room, quota or requests, and that is cut off while pods wait."""
    random, scenario = Random(seed), scenario_for(seed, "upstream")
    for scheduler in scenario["schedulers"]:
        scheduler["engine"] = random.choice(["kube", "kube", "omega", "volcano", "slurm", "lsf", "yarn"])
    for workload in scenario["workloads"]:
        workload |= {"as": random.choice(["Job", "Job", "Pod", "Deployment"]), "arrivals": {"exponential": "1s"}}
    scenario["nodes"][0]["capacity"]["cpu"] = random.choice([2, 4])
    scenario["timeline"] += [{"at": 1, "delay": "etcd", "by": 0.7, "for": 9}] * (seed % 4 == 0)
    limit = {"scheduler": {"qps": random.choice([1, 50]), "burst": 1}}
    scenario |= {"duration": 40, "warmup": random.choice([0, 0, 4]), "controlPlane": limit}
    scenario["manifests"] = [quota(pods=6)] * (seed % 3 == 0)
    for add in random.sample([add_stateful_set, add_kueue, add_autoscaler, add_priorities], 2):
        add(scenario, random)
    return scenario


def add_stateful_set(scenario, random):
    policy = random.choice(["OrderedReady", "Parallel"])
    template = a_pod("db", cpu=1, scheduler="first")
    stateful_set = app("StatefulSet", "db", template, replicas=3, serviceName="db", podManagementPolicy=policy)
    scenario["timeline"].append({"at": APPLIED, "apply": stateful_set})


def add_kueue(scenario, random):
    scenario["manifests"] += [ANY, *queue("q", random.choice([6, 8]))]
    scenario["workloads"][0] |= {"as": "Job", "template": {"metadata": {"labels": {QUEUE_NAME: "q"}}}}


def add_autoscaler(scenario, random):
    scenario["nodes"][0] |= {"count": 2, "autoscale": {"min": 2, "max": 5, "provisionTime": random.choice([1, 9])}}


def add_priorities(scenario, random):
    scenario["workloads"][1] |= {"start": 3, "template": {"spec": {"priorityClassName": "system-cluster-critical"}}}


def check_wanted(scenario, result, pods):
    """Check `wanted` against times that the ledger has no part in. Return the kinds of owner whose times were exact."""
    submitted = {job["name"]: float(job["submitted"]) for job in result.table("jobs")}
    tasks = {each["name"]: each["tasks"] for each in scenario["workloads"]}
    policies = [step["apply"]["spec"]["podManagementPolicy"] for step in scenario["timeline"] if "apply" in step]
    # A job is submitted when it is due, but its pods are wanted only once the API server has stored it.
    delayed_from = min((f["start"] for f in result["faults"] if f["target"] in ("apiserver", "etcd")), default=inf)
    made, exact, started = Counter(), set(), {}
    for pod in sorted(pods, key=lambda pod: float(pod["created"])):
        kind, wanted = pod["owner"].partition("/")[0], float(pod["wanted"])
        made[place := pod["name"] if kind == "StatefulSet" else pod["job"]] += 1
        if made[place] > tasks.get(pod["workload"], 1):
            continue
        if not kind:
            due = float(pod["created"])
        elif kind != "StatefulSet":
            due = submitted[pod["job"]]
        elif policies == ["Parallel"] or pod["name"] == "db-0":
            due = APPLIED
        else:
            kind, due = "ordered", started[f"db-{int(pod['name'][-1]) - 1}"]
        started[pod["name"]] = float(pod["started"] or 0)
        assert due - 1e-5 <= wanted <= float(pod["created"])
        if due + ON_ITS_WAY < delayed_from and (kind != "ordered" or made["db-0"] + made["db-1"] <= 2):
            assert wanted == pytest.approx(due, abs=ON_ITS_WAY), pod
            exact.add(kind)
    return exact


def check_pods_against_the_figures(result, pods, waits):
    """The pods' own columns, and the waits of those that never existed, are the result's pod-seconds."""
    for cause in CAUSES:
        never_created = sum(float(wait["seconds"]) for wait in waits if wait["cause"] == cause and not wait["uid"])
        in_result = (result.bottleneck[cause] or 0) * result.podSeconds.waiting
        assert sum(float(pod[cause]) for pod in pods) + never_created == pytest.approx(in_result, abs=0.005)


def check_sums(scenario):
    """Check one run, and return what it had: causes, kinds of owner, and the reasons of notices."""
    result = emulator.run(scenario)
    pods, waits = list(result.table("pods")), list(result.table("waits"))
    of_pod, measured = Counter(), Counter()
    for wait in waits:
        assert 0 <= float(wait["seconds"]) <= int(wait["pods"]) * (float(wait["end"]) - float(wait["start"])) + 1e-5
        of_pod[wait["uid"], wait["cause"]] += float(wait["seconds"])
        measured[wait["cause"]] += float(wait["seconds"]) * (float(wait["start"]) >= scenario["warmup"])
    for pod in pods:
        waited_until = float(pod["started"] or pod["deleted"] or pod["finished"] or result.simulatedSeconds)
        to_start = waited_until - float(pod["wanted"]) - float(pod["uncounted"])
        # A scheduler may refuse a pod whose deletion a slow etcd has yet to store.
        slack = 1e-5 if pod["started"] or not pod["deleted"] else 4
        assert to_start - 1e-5 <= sum(float(pod[cause]) for cause in CAUSES) <= to_start + slack
        assert [float(pod[cause]) for cause in CAUSES] == pytest.approx(
            [of_pod[pod["uid"], c] for c in CAUSES], abs=1e-5
        )
    total = sum(measured[cause] for cause in CAUSES)
    shares = {cause: measured[cause] / total if total else None for cause in CAUSES}
    assert shares == pytest.approx(dict(result.bottleneck), abs=1e-5)

    if not scenario["warmup"]:
        check_pods_against_the_figures(result, pods, waits)
    exact = check_wanted(scenario, result, pods)

    jobs = [job for job in result.table("jobs") if job["measured"] == "1"]
    assert len(jobs) == sum(each["jobs"] for each in result["workloads"].values())
    assert sum(not job["started"] for job in jobs) == sum(each["neverStarted"] for each in result["workloads"].values())
    placed = [each for each in result.table("attempts") if each["node"] and float(each["end"]) >= scenario["warmup"]]
    assert len(placed) == result.conflicts.attempts

    subjects = {Subject("pod", f"default/{pod['name']}") for pod in pods}
    subjects |= {Subject("job", f"default/{job['name']}") for job in jobs} | {Subject("node", "node-0")}
    stories = tell(result, subjects)
    assert stories.keys() == subjects
    for pod in pods:
        steps = stories[Subject("pod", f"default/{pod['name']}")].steps
        namesakes = [each for each in pods if each["name"] == pod["name"]]
        assert {step.cause for step in steps} - {None} == {c for c in CAUSES for each in namesakes if float(each[c])}
    reasons = {each["reason"] for each in result.table("notices")}
    return {cause for cause in CAUSES if measured[cause]} | exact | reasons


@pytest.mark.filterwarnings("ignore::emulator.InputWarning")
def test_over_random_runs_with_faults_the_causes_add_up_for_each_pod_and_for_the_run():
    seen = set()
    for seed in range(20):
        print("seed", seed)
        seen |= check_sums(scenario_of(seed))
    assert seen >= {*CAUSES, "Job", "ReplicaSet", "StatefulSet", "ordered", "QuotaReserved", "Launched", "Preempted"}
