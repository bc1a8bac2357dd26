"""The entries of a Workload's `status.admissionChecks`: which it needs, and what eviction does to them."""

from apiserver.model.objects import EMPTY, Obj, parse_timestamp
from emulator.addons.kueue.quota.queues import ClusterQueue


def needed_states(states: list[Obj], queue: ClusterQueue, admission: Obj | None, now: str) -> list[Obj]:
    """Keep the checks of the assigned flavors or, without an admission, those that apply to every flavor."""
    if admission:
        used = {name for each in admission["podSetAssignments"] for name in (each.get("flavors") or EMPTY).values()}
        needed = [name for name, flavors in queue.checks.items() if flavors & used]
    else:
        every = {flavor for flavor, _ in queue.quotas}
        needed = [name for name, flavors in queue.checks.items() if flavors >= every]
    known = {each["name"]: each for each in states}
    return [known.get(name) or _pending(name, "", now) for name in sorted(needed)]


def are_ready(states: list[Obj]) -> bool:
    return all(each["state"] == "Ready" for each in states)


def complaint(states: list[Obj], state: str) -> str:
    """Return the message that names the checks in this state, or an empty string if there are none."""
    found = [
        f'"{each["name"]}"' + (f" ({each['message']})" if each.get("message") else "")
        for each in states
        if each["state"] == state
    ]
    return f"AdmissionCheck{'s' * (len(found) > 1)} in {state} state: {'; '.join(found)}" if found else ""


def retry_delay(states: list[Obj], now: float) -> float:
    """Return the seconds until the last of the checks that ask for a retry wants it."""
    due = [
        (parse_timestamp(each["lastTransitionTime"]) if each.get("lastTransitionTime") else now) + delay
        for each in states
        if each["state"] == "Retry" and (delay := each.get("requeueAfterSeconds"))
    ]
    return max(0.0, max(due, default=now) - now)


def after_eviction(states: list[Obj], now: str) -> list[Obj]:
    """Every check is pending again. One that asked for a retry has the retry counted."""
    return [
        each
        if each["state"] == "Pending"
        else _pending(each["name"], f"Reset to Pending after eviction. Previously: {each['state']}", now)
        | ({"retryCount": each.get("retryCount", 0) + 1} if each["state"] == "Retry" else {})
        for each in states
    ]


def _pending(name: str, message: str, now: str) -> Obj:
    return {"name": name, "state": "Pending", "message": message, "lastTransitionTime": now}
