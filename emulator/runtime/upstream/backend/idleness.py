"""Decides when a run without a `duration` is over.

The real programs cannot be asked for their timers, so their longest waits are worked out from upstream's rules.
"""

from collections import Counter
from collections.abc import Iterator

from apiserver.model import kinds
from apiserver.model.core.pod import parse_pod
from apiserver.model.emulation.node_fault import FAULT
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.registry.read.watch_cache import WatchCache

_SETTLED_SECONDS = 2.0  # the Job controller batches its updates for one second
_RETRY_SECONDS = 12.0  # past kube-scheduler's longest default backoff, and any wait for a client's token
_FIRST_JOB_BACKOFF, _LAST_JOB_BACKOFF = 10.0, 600.0
_NODE_GRACE_SECONDS = 55.0
_POD_COLLECTION_SECONDS = 60.0  # for the pods of a node that is gone


def quiet_needed(cache: WatchCache) -> float:
    """Return for how many seconds nothing must have changed before it is certain that nothing more will."""
    return max((_RETRY_SECONDS + delay for delay in _delays(cache)), default=_SETTLED_SECONDS)


def _delays(cache: WatchCache) -> Iterator[float]:
    """Yield, for each action that the control plane may still take, how long it may wait before taking it."""
    nodes, live = cache.objects(kinds.NODES), Counter[str]()
    for pod in map(parse_pod, cache.objects(kinds.PODS).values()):
        if pod.finished:
            continue
        live[pod.owner["uid"] if pod.owner else ""] += 1
        if not pod.node:
            yield 0.0
        elif pod.node not in nodes:
            yield _POD_COLLECTION_SECONDS
        elif not pod.terminating:
            taints = {taint["key"] for taint in nodes[pod.node]["spec"].get("taints", ()) if _evicts(taint)}
            tolerations = (each for each in pod.shape.tolerations if each.key in taints or (taints and not each.key))
            yield from (each.seconds for each in tolerations if each.seconds is not None)
    for node in nodes.values():
        is_struck = FAULT in (node["metadata"].get("annotations") or EMPTY)
        if is_struck and (condition_of(node, "Ready") or EMPTY).get("status") == "True":
            yield _NODE_GRACE_SECONDS
    for job in cache.objects(kinds.JOBS).values():
        yield from _job_delays(job, live[job["metadata"]["uid"]])
    for resource in (kinds.DEPLOYMENTS, kinds.REPLICA_SETS, kinds.STATEFUL_SETS):
        for owner in cache.objects(resource).values():
            if owner["status"].get("availableReplicas", 0) != owner["spec"]["replicas"]:
                yield owner["spec"].get("minReadySeconds", 0)


def _job_delays(job: Obj, live_pods: int) -> Iterator[float]:
    spec, status = job["spec"], job["status"]
    if any((condition_of(job, type_) or EMPTY).get("status") == "True" for type_ in ("Complete", "Failed")):
        yield from (spec[key] for key in ("ttlSecondsAfterFinished",) if key in spec)
    elif not spec.get("suspend"):
        yield from (spec[key] for key in ("activeDeadlineSeconds",) if key in spec)
        left = spec["completions"] - status.get("succeeded", 0) if "completions" in spec else spec["parallelism"]
        if live_pods < min(spec["parallelism"], max(left, 1)):
            failures = status.get("failed", 0)
            yield failures and min(_FIRST_JOB_BACKOFF * 2 ** min(failures - 1, 6), _LAST_JOB_BACKOFF)


def _evicts(taint: Obj) -> bool:
    return bool(taint["effect"] == "NoExecute")
