"""The ResourceQuota plugin. A quota's status changes in the same write as what it counts, so it is never stale."""

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction

from apiserver.model.errors import ApiError
from apiserver.model.kinds import PODS, RESOURCE_QUOTAS
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.requests import Request, patch
from apiserver.model.values.quantity import format_quantity, parse_quantity
from apiserver.registry.admission.quota_usage import Usage, in_scope, usage_of
from apiserver.registry.admission.refusal import ForbiddenError
from apiserver.registry.state.head import Head

_MUST_BE_STATED = tuple(f"{prefix}{name}" for prefix in ("", "limits.", "requests.") for name in ("cpu", "memory"))


def check_quotas(head: Head, resource: str, new: Obj, old: Obj | None) -> None:
    for quota in head.in_namespace(RESOURCE_QUOTAS, new["metadata"].get("namespace", "")):
        if resource == PODS and old is None and in_scope(quota, resource, new):
            check_stated(quota, new["spec"])
        hard, used = quota["status"].get("hard", EMPTY), quota["status"].get("used", EMPTY)
        asked = _difference(quota, resource, new, old)
        over = {
            name: more
            for name, more in asked.items()
            if more > 0 and parse_quantity(used[name]) + more > parse_quantity(hard[name])
        }
        if over:
            raise ForbiddenError(exceeded(quota, over, {name: parse_quantity(used[name]) for name in over}))


def exceeded(quota: Obj, requested: Usage, used: Usage) -> str:
    """Return upstream's message for a request that would take these resources past the quota."""
    names, hard = sorted(requested), quota["spec"]["hard"]
    amounts = [",".join(f"{name}={_text(name, each[name])}" for name in names) for each in (requested, used)]
    limited = ",".join(f"{name}={hard[name]}" for name in names)
    return "exceeded quota: {}, requested: {}, used: {}, limited: {}".format(
        quota["metadata"]["name"], *amounts, limited
    )


def with_recounted_usage(head: Head, quota: Obj) -> Obj:
    """Return the quota with a status that is counted from its namespace's objects."""
    hard, prefix = quota["spec"].get("hard", {}), f"{quota['metadata']['namespace']}/"
    usages = (
        _difference(quota, resource, obj, None)
        for resource, table in head.tables.items()
        for key, obj in table.items()
        if key.startswith(prefix)
    )
    return {**quota, "status": {"hard": hard, "used": _added(dict.fromkeys(hard, "0"), usages)} if hard else {}}


def charge_quotas(head: Head) -> None:
    """Bring the quotas' statuses in line with the changes that the current request has made."""
    charges: dict[str, list[Usage]] = {}
    for change in head.accepted:
        new = None if change.type == "DELETED" else change.object
        for quota in head.in_namespace(RESOURCE_QUOTAS, change.object["metadata"].get("namespace", "")):
            if difference := _difference(quota, change.resource, new, change.previous):
                charges.setdefault(key_of(quota), []).append(difference)
    for key, differences in charges.items():
        quota = head.tables[RESOURCE_QUOTAS][key]
        status = {**quota["status"], "used": _added(quota["status"]["used"], differences)}
        with suppress(ApiError):  # a quota at the size limit cannot grow, and the request has been accepted already
            head.put(RESOURCE_QUOTAS, key, {**quota, "status": status})


def recounts(head: Head) -> list[Request]:
    """Return an empty patch, which causes a recount, for each stale quota. Deletes from a full store leave some."""
    quotas = head.tables[RESOURCE_QUOTAS].values()
    stale = [quota for quota in quotas if with_recounted_usage(head, quota)["status"] != quota.get("status")]
    return [patch(RESOURCE_QUOTAS, quota, {}) for quota in stale]


def _difference(quota: Obj, resource: str, new: Obj | None, old: Obj | None) -> Usage:
    """Return how a write changes the use of each resource that the quota limits, leaving out zeros."""
    after, before = (usage_of(resource, obj) if obj and in_scope(quota, resource, obj) else EMPTY for obj in (new, old))
    return {name: more for name in quota["spec"].get("hard", ()) if (more := after.get(name, 0) - before.get(name, 0))}


def _added(used: dict[str, str], usages: Iterable[Usage]) -> dict[str, str]:
    totals = {name: parse_quantity(value) for name, value in used.items()}
    for usage in usages:
        for name, amount in usage.items():
            totals[name] += amount
    return {name: _text(name, total) for name, total in totals.items()}


def _text(name: str, amount: Fraction | int) -> str:
    in_bytes = name.endswith(("memory", "storage")) or "hugepages-" in name
    return min((format_quantity(Fraction(amount), binary) for binary in (in_bytes, False)), key=len)


def check_stated(quota: Obj, spec: Obj) -> None:
    """Refuse a container that states no CPU or memory where a quota limits them, as it cannot be counted."""
    containers, gaps = (*spec["containers"], *spec.get("initContainers", ())), []
    for limited in sorted(quota["spec"].get("hard", EMPTY).keys() & _MUST_BE_STATED):
        which, _, name = limited.rpartition(".")
        unstated = [each["name"] for each in containers if name not in each["resources"].get(which or "requests", ())]
        if unstated and not spec.get("resources"):
            gaps.append(f"{limited} for: {','.join(sorted(unstated))}")
    if gaps:
        raise ForbiddenError(f"failed quota: {quota['metadata']['name']}: must specify {'; '.join(gaps)}")
