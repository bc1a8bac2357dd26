"""The panel of workloads that have fewer pods than they want."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from apiserver.model.core.pod import Pod
from apiserver.model.kinds import JOBS, REPLICA_SETS
from apiserver.model.objects import EMPTY, Obj, condition_of, controller_of
from emulator.measure.meters.availability.meter import WORKLOAD_KINDS
from emulator.report.dashboard.panel import MOST_ROWS, Listing, Panel, Row, counted
from emulator.report.dashboard.snapshot import Snapshot, holds

_JOB_ENDINGS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")


class _Workload(NamedTuple):
    name: str
    wanted: int
    obj: Obj


def workloads_panel(snapshot: Snapshot) -> Panel:
    states, rows = _states_by_workload(snapshot), []
    for name, wanted, obj in (*_replicated(snapshot), *_jobs(snapshot)):
        pods = states[obj["metadata"]["uid"]]
        if (ready := pods.pop("ready", 0)) < wanted:
            why = ", ".join(f"{count:,} {state}" for state, count in sorted(pods.items()))
            absent = wanted - ready - pods.total()
            said = [f"{why}." if why else "", f"{absent:,} not created." if absent > 0 else "", _obstacle(obj)]
            cells = [name, f"{ready:,} of {wanted:,}", " ".join(filter(None, said))]
            rows.append(Row(cells, "warn" if ready or obj["kind"] == "Job" else "bad"))
    rows.sort(key=lambda row: row.tone != "bad")
    if not rows:
        return Panel("workloads", "Workloads", "0 workloads short", "", "No workload is below its wanted count.")
    how_many = counted(len(rows), "workload")
    summary = f"{how_many} {'is below its' if len(rows) == 1 else 'are below their'} wanted count."
    listing = Listing("Below their wanted count", ("workload", "ready", "the rest"), rows[:MOST_ROWS], len(rows))
    return Panel("workloads", "Workloads", f"{how_many} short", rows[0].tone, summary, [listing])


def _replicated(snapshot: Snapshot) -> Iterator[_Workload]:
    """Yield the Deployments and the like that the result finds short now. A Deployment stands for its ReplicaSets."""
    short = {
        name: each["wanted"]
        for name, each in snapshot.result["availability"]["workloads"].items()
        if each["neverComplete"] or "secondsBelowWanted" in each["lowerBounds"]
    }
    for resource, kind in WORKLOAD_KINDS.items():
        for key, obj in snapshot.objects[resource].items():
            if (name := _name(kind, key)) in short:
                yield _Workload(name, short[name], obj)


def _jobs(snapshot: Snapshot) -> Iterator[_Workload]:
    """Yield the unfinished Jobs, each with the number of pods that it would run at once."""
    for key, job in snapshot.objects[JOBS].items():
        has_ended = any(holds(job, each) for each in _JOB_ENDINGS)
        if not has_ended and "deletionTimestamp" not in job["metadata"]:
            spec, succeeded = job["spec"], (job.get("status") or EMPTY).get("succeeded", 0)
            wanted, completions = spec.get("parallelism", 1), spec.get("completions")
            left = (0 if succeeded else wanted) if completions is None else completions - succeeded
            yield _Workload(_name("Job", key), min(wanted, left), job)


def _name(kind: str, key: str) -> str:
    return f"{kind.lower()}/{key.removeprefix('default/')}"


def _states_by_workload(snapshot: Snapshot) -> dict[str, Counter[str]]:
    """Count each controller's pods by state. The pods' own statuses are used, as a controller may be down."""
    above = {each["metadata"]["uid"]: controller_of(each) for each in snapshot.objects[REPLICA_SETS].values()}
    states: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in snapshot.pods:
        if pod.owner:
            state = _state(pod, snapshot)
            for owner in filter(None, (pod.owner, above.get(pod.owner["uid"]))):
                states[owner["uid"]][state] += 1
    return states


def _state(pod: Pod, snapshot: Snapshot) -> str:
    if pod.terminating:
        return "terminating"
    is_ready = holds(pod.raw, "Ready")
    if snapshot.is_stranded(pod) or (pod.node in snapshot.down_since and not is_ready):
        return "on a node that is down"
    return "ready" if is_ready else "pending" if pod.phase == "Pending" else "not ready"


def _obstacle(obj: Obj) -> str:
    if obj["spec"].get("suspend"):
        return "It is suspended."
    return str((condition_of(obj, "ReplicaFailure") or EMPTY).get("message", ""))
