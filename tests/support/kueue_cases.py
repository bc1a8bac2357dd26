"""Short forms of queues and Workloads, and a player of cases that compare admission with upstream's."""

import random

from apiserver.model import requests
from emulator.addons.kueue.api.names import WORKLOADS
from tests.support.cluster import Cluster
from tests.support.kueue import kueue

GPU = "example.com/gpu"


def _groups(cpu, gpu):
    """Each maps a flavor to its nominal quota, or to that with its borrowing and lending limits."""

    def quota(resource, given):
        amounts = zip(("nominalQuota", "borrowingLimit", "lendingLimit"), given, strict=False)
        return {"name": resource} | {key: amount for key, amount in amounts if amount is not None}

    return [
        {
            "coveredResources": [resource],
            "flavors": [
                {"name": flavor, "resources": [quota(resource, given if isinstance(given, tuple) else (given,))]}
                for flavor, given in (flavors if isinstance(flavors, dict) else {only: flavors}).items()
            ],
        }
        for resource, flavors, only in (("cpu", cpu, "x"), (GPU, gpu, "g"))
        if flavors is not None
    ]


def cq(name, cpu, cohort="all", gpu=None, own="Never", reclaim="Never", borrow=None, weight=1, strict=False, **search):
    """`borrow` is the `borrowWithinCohort`, and the other keywords are those of `flavorFungibility`."""
    preemption = {"withinClusterQueue": own, "reclaimWithinCohort": reclaim}
    return kueue(
        "ClusterQueue",
        name,
        namespaceSelector={},
        resourceGroups=_groups(cpu, gpu),
        preemption=preemption | {"borrowWithinCohort": borrow or {"policy": "Never"}},
        fairSharing={"weight": weight},
        queueingStrategy="StrictFIFO" if strict else "BestEffortFIFO",
        flavorFungibility={"whenCanBorrow": "MayStopSearch", "whenCanPreempt": "TryNextFlavor"} | search,
        **({"cohortName": cohort} if cohort else {}),
    )


def cohort(name, parent=None, cpu=None, weight=1):
    place = {"parentName": parent} if parent else {}
    return kueue("Cohort", name, resourceGroups=_groups(cpu, None), fairSharing={"weight": weight}, **place)


def pod_set(cpu, pods=1, least=None, gpu=None, on=None, name="main"):
    asked = {resource: str(amount) for resource, amount in (("cpu", cpu), (GPU, gpu)) if amount is not None}
    spec = {"containers": [{"name": "c", "resources": {"requests": asked, "limits": asked}}], "restartPolicy": "Never"}
    template = {"spec": spec | ({"nodeSelector": {"cpu": on}} if on else {})}
    return {"name": name, "count": pods, "template": template} | ({"minCount": least} if least else {})


def wl(name, cpu, priority=0, more=(), **first):
    """A Workload in the queue that the first letter of its name gives."""
    return kueue("Workload", name, queueName=name[0], priority=priority, podSets=[pod_set(cpu, **first), *more])


def manifests_of(queues):
    flavors = [kueue("ResourceFlavor", name, nodeLabels={"cpu": name}) for name in "xyz"]
    flavors += [kueue("ResourceFlavor", name) for name in "gh"]
    names = [each["metadata"]["name"] for each in queues if each["kind"] == "ClusterQueue"]
    return [*flavors, *queues, *(kueue("LocalQueue", name, clusterQueue=name) for name in names)]


def describe(name, assignments):
    """As in `a1:x`, or `a1:x*3+yg` for three pods on flavor x, and one on flavors y and g."""
    return f"{name}:" + "+".join(
        "".join(flavor for _, flavor in sorted((each.get("flavors") or {}).items()))
        + (f"*{each['count']}" if each["count"] != 1 else "")
        for each in assignments
    )


def play(queues, steps, fair=None):
    """Yield what holds quota after each step. A step is a new Workload, or the name of one to delete."""
    cluster = Cluster(manifests=manifests_of(queues), kueue={} if fair is None else {"fairSharing": fair})
    try:
        for step in steps:
            if isinstance(step, str):
                cluster.send(requests.delete(WORKLOADS, cluster.get(WORKLOADS, step)))
            else:
                cluster.add(step)
            cluster.advance("2s")
            holders = ((w["metadata"]["name"], w.get("status", {}).get("admission")) for w in cluster.list(WORKLOADS))
            yield " ".join(sorted(describe(name, held["podSetAssignments"]) for name, held in holders if held))
    finally:
        cluster.close()


def random_case(seed):
    """Return the arguments of `play`: a few queues in a tree of cohorts, and 20 arrivals and ends."""
    draw = random.Random(seed)
    pick, flavors, has_gpus = draw.choice, "xyz"[: draw.choice((1, 1, 2, 2, 3))], draw.random() < 0.3

    def quota():
        nominal = pick((0, 2, 3, 4, 6))
        return nominal, pick((None, None, None, 0, 3)), pick((None, None, None, nominal // 2))

    queues, homes = [], ["all"]
    if draw.random() < 0.5:
        homes += ["left", "right", "left", "right"]
        queues += [cohort("all", cpu=pick((None, 3)))]
        queues += [cohort(name, "all", pick((None, quota())), pick((1, 1, 2.3))) for name in ("left", "right")]
    names = "abcd"[: draw.randint(2, 4)]
    for name in names:
        reclaim = pick(("Never", "LowerPriority", "Any", "Any"))
        borrow = pick((None, None, {"policy": "LowerPriority"}, {"policy": "LowerPriority", "maxPriorityThreshold": 0}))
        search = {key: pick(("MayStopSearch", "TryNextFlavor")) for key in ("whenCanBorrow", "whenCanPreempt")}
        if "MayStopSearch" not in search.values():
            search["preference"] = pick(("BorrowingOverPreemption", "PreemptionOverBorrowing"))
        rules = {"own": pick(("Never", "LowerPriority", "LowerOrNewerEqualPriority")), "strict": draw.random() < 0.2}
        rules |= {"reclaim": reclaim, "borrow": None if reclaim == "Never" else borrow}
        gpu = {flavor: quota() for flavor in "gh"} if has_gpus else None
        cpu = {flavor: quota() for flavor in flavors}
        queues.append(cq(name, cpu, pick(homes), gpu, weight=pick((1, 1, 0.7, 3.1, 0)), **rules, **search))
    steps, present = [], []
    for index in range(20):
        if index > 6 and draw.random() < 0.3 and present:
            steps.append(present.pop(draw.randrange(len(present))))
            continue
        present.append(f"{pick(names)}{index}")
        first = pick(({}, {}, {}, {"pods": 2}, {"pods": 4, "least": 1}, {"on": pick(flavors)}))
        more = [pod_set(1, name="aside")] if draw.random() < 0.15 else []
        gpus = pick((None, 1, 2)) if has_gpus else None
        steps.append(wl(present[-1], pick((1, 1, 2, 3, 4)), pick((0, 0, 1, 2)), more, gpu=gpus, **first))
    strategies = pick((None, None, None, [], [], ["LessThanOrEqualToFinalShare"], ["LessThanInitialShare"]))
    return queues, steps, None if strategies is None else {"preemptionStrategies": strategies}
