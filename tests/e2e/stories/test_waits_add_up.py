"""Each pod's causes add up to its time to start, and all of them to the result's `bottleneck`."""

from collections import Counter
from random import Random

import pytest

import emulator
from emulator.measure.meters.waiting.causes import CAUSES
from emulator.stories.story import Subject
from emulator.stories.teller import tell
from loadtest.chaos.random_runs import scenario_for
from tests.support.apps import quota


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
    manifests = [quota(pods=6)] * (seed % 3 == 0)
    return scenario | {
        "duration": 40,
        "warmup": random.choice([0, 0, 4]),
        "controlPlane": limit,
        "manifests": manifests,
    }


def check_sums(scenario):
    """Check one run, and return the causes that it had."""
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
        assert {step.cause for step in steps} - {None} == {cause for cause in CAUSES if float(pod[cause])}
    return {cause for cause in CAUSES if measured[cause]}


@pytest.mark.filterwarnings("ignore::emulator.InputWarning")
def test_over_random_runs_with_faults_the_causes_add_up_for_each_pod_and_for_the_run():
    seen = set()
    for seed in range(20):
        print("seed", seed)
        seen |= check_sums(scenario_of(seed))
    assert seen == set(CAUSES)
