"""The panels of pending and of running pods."""

from collections import defaultdict
from functools import cache

from apiserver.model.core.node import HOSTNAME_LABEL
from apiserver.model.core.pod import Pod, container_statuses
from apiserver.model.input.fields import suggestion
from apiserver.model.kinds import NODES
from apiserver.model.objects import EMPTY, condition_of
from emulator.report.dashboard.panel import MOST_FOLDED_ROWS, MOST_ROWS, Listing, Panel, Row, counted, span
from emulator.report.dashboard.snapshot import Snapshot, holds

_MOST_REASONS = _MOST_UNFOLDED = 10
_HEADER = ("pod", "waited", "scheduler", "reason")

_Reason = tuple[str, str]  # a sentence and its tone


def pending_panel(snapshot: Snapshot) -> Panel:
    pods = [pod for pod in snapshot.pods if pod.phase == "Pending"]
    if not pods:
        return Panel("pending", "Pending pods", "0 pending", "", "No pod is pending.")
    reasons = _Reasons(snapshot)
    waiting = sorted(((pod, reasons.of(pod)) for pod in pods), key=lambda each: each[1][1] != "bad")
    rows = [
        Row([pod.key, span(snapshot.now - snapshot.created[pod.uid]), pod.shape.scheduler, reason], tone)
        for pod, (reason, tone) in waiting[: _MOST_UNFOLDED + MOST_FOLDED_ROWS]
    ]
    listings = [Listing("By pod", _HEADER, rows[:_MOST_UNFOLDED], len(pods))]
    if rest := rows[_MOST_UNFOLDED:]:
        others = Listing("The other pods", _HEADER, rest, len(pods) - _MOST_UNFOLDED, folded=True)
        listings = [_by_reason(waiting), *listings, others]
    summary = f"{counted(len(pods), 'pod')} {'is' if len(pods) == 1 else 'are'} pending."
    return Panel("pending", "Pending pods", f"{len(pods):,} pending", rows[0].tone or "warn", summary, listings)


def _by_reason(waiting: list[tuple[Pod, _Reason]]) -> Listing:
    groups: dict[_Reason, list[Pod]] = defaultdict(list)
    for pod, reason in waiting:
        groups[reason].append(pod)
    commonest = sorted(groups.items(), key=lambda group: -len(group[1]))[:_MOST_REASONS]
    rows = [Row([reason, f"{len(pods):,}", pods[0].key], tone) for (reason, tone), pods in commonest]
    return Listing("By reason", ("reason", "pods", "oldest"), rows, len(groups))


class _Reasons:
    """Says why pods are pending. The tone is `bad` if a pod's scheduler or node is missing or struck."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, nodes = snapshot, snapshot.objects[NODES].values()
        self._hostnames = {(node["metadata"].get("labels") or EMPTY).get(HOSTNAME_LABEL) for node in nodes}
        self._of_scheduler = cache(self._scheduler_reason)

    def of(self, pod: Pod) -> _Reason:
        if pod.node:
            if trouble := _node_trouble(pod, self._snapshot):
                return trouble, "bad"
            return f"Bound to a node, and not started yet{_why_waiting(pod)}.", ""
        message = str((condition_of(pod.raw, "PodScheduled") or EMPTY).get("message") or "")
        hostname = (pod.raw["spec"].get("nodeSelector") or EMPTY).get(HOSTNAME_LABEL)
        if hostname and hostname not in self._hostnames:
            return f"The node {hostname} in its nodeSelector does not exist. {message}".strip(), "bad"
        return (message, "") if message else self._of_scheduler(pod.shape.scheduler)

    def _scheduler_reason(self, name: str) -> _Reason:
        plan, seen = self._snapshot.plan, self._snapshot.result["schedulers"]
        if scheduler := plan.scheduler_of.get(name):
            targets = {f"scheduler/{each}" for each in (scheduler, *plan.replicas.get(scheduler, ()))}
            if strike := next((each for each in self._snapshot.strikes if each["target"] in targets), None):
                return f"Waiting for its scheduler, under the fault {strike['verb']} {strike['target']}.", "bad"
        elif name not in seen or name in plan.replicas:  # `seen` has the outside schedulers too, once they bind a pod
            if plan.model is None:  # no scenario has told the server which schedulers there are
                return f"No scheduler named {name} has been seen in this cluster.", "bad"
            known = [*plan.scheduler_of, *plan.outsiders]
            return f"The scheduler {name} does not exist in this cluster. {suggestion(name, known)}", "bad"
        return "Waiting for its scheduler.", ""


def running_panel(snapshot: Snapshot) -> Panel:
    started = [pod for pod in snapshot.pods if pod.phase != "Pending"]
    troubled, healthy = [], []
    for pod in started:
        if trouble := _node_trouble(pod, snapshot) or _own_trouble(pod):
            troubled.append((pod, trouble))
        else:
            healthy.append(pod)
    running = sum(map(snapshot.is_running, started))
    summary = f"{counted(running, 'pod')} {'is' if running == 1 else 'are'} running."
    if stranded := len(started) - running:
        summary += f" Kubernetes still shows {stranded:,} more as Running, whose node is off or gone."
    bad = [
        Row([pod.key, pod.node, _restarts(pod), trouble], "warn" if snapshot.is_running(pod) else "bad")
        for pod, trouble in troubled[:MOST_ROWS]
    ]
    good = [Row([pod.key, pod.node, _restarts(pod)]) for pod in healthy[:MOST_FOLDED_ROWS]]
    listings = [
        Listing("In trouble", ("pod", "node", "restarts", "state"), bad, len(troubled)),
        Listing("Ready", ("pod", "node", "restarts"), good, len(healthy), folded=True),
    ]
    return Panel("running", "Running pods", f"{running:,} running", "warn" if troubled else "", summary, listings)


def _node_trouble(pod: Pod, snapshot: Snapshot) -> str:
    if pod.node not in snapshot.objects[NODES]:
        return f"Its node {pod.node} does not exist."
    return f"Its node {pod.node} is down." if pod.node in snapshot.down_since else ""


def _own_trouble(pod: Pod) -> str:
    if pod.terminating:
        return "Terminating."
    return "" if holds(pod.raw, "Ready") else f"Not ready{_why_waiting(pod)}."


def _why_waiting(pod: Pod) -> str:
    """Return a clause such as `: CrashLoopBackOff` if one of the pod's containers waits."""
    states = ((each.get("state") or EMPTY).get("waiting") or EMPTY for each in container_statuses(pod).values())
    return next((f": {state['reason']}" for state in states if state.get("reason")), "")


def _restarts(pod: Pod) -> str:
    return f"{sum(each.get('restartCount') or 0 for each in container_statuses(pod).values()):,}"
