"""Chooses an application's queue, by YuniKorn's placement rules or by YARN's queue mappings."""

import re
from dataclasses import replace
from math import inf

from apiserver.model.input.fields import Field
from schedulers.engines.batch.jobs import Job
from schedulers.engines.batch.keys import Keys
from schedulers.engines.yarn.queues import DEFAULT, ROOT, PlacementRule, Queue

PROVIDED, USER, FIXED, TAG = "provided", "user", "fixed", "tag"

_DEEPEST_PARENT = 32
_MAPPING = re.compile(r"([ug]):([^:]+):([^:]+)")


def queue_name(rule: PlacementRule, job: Job) -> str:
    """Return the name or the path of the job's queue, or an empty string if the rule does not hold."""
    if (job.user in rule.users or not rule.users) == rule.denies:
        return ""
    tags = {"namespace": job.sample.namespace}
    name = {PROVIDED: job.queue, USER: job.user, FIXED: rule.value, TAG: tags.get(rule.value, "")}[rule.name]
    if not name or (rule.name != USER and name.startswith(f"{ROOT}.")):
        return name
    name = name if rule.name == FIXED else name.replace(".", "_dot_")
    if not rule.parent:
        return name
    return f"{above}.{name}" if (above := queue_name(rule.parent, job)) else ""


def read_rule(field: Field, read: list[Keys], depth: int = 0) -> PlacementRule:
    """Read one of YuniKorn's `placementrules`. Its mappings are added to `read`."""
    if depth > _DEEPEST_PARENT:
        field.fail(f"rules have parents deeper than the limit of {_DEEPEST_PARENT} levels")
    keys = Keys(field.items(), field)
    read += [keys, filtered := Keys(keys["filter"].items(), keys["filter"])]
    name = keys["name"].choice((PROVIDED, USER, FIXED, TAG))
    users = tuple(filtered.words("users"))
    denies = filtered["type"].choice(("allow", "deny"), "allow") == "deny"
    names_groups = any(key == "groups" for key, _ in filtered.items())  # no user is in a group, and the key is reported
    return PlacementRule(
        name=name,
        value=keys["value"].text(None if name in (FIXED, TAG) else ""),
        creates=keys["create"].flag(),
        parent=read_rule(keys["parent"], read, depth + 1) if keys["parent"].given else None,
        users=users,
        denies=denies != (names_groups and not users) and keys["filter"].given,
    )


def read_mappings(keys: Keys, key: str) -> tuple[PlacementRule, ...]:
    """Read YARN's queue-mappings. No user is in a group, so the mappings of groups never hold."""
    rules = []
    for word in keys.words(key):
        match = _MAPPING.fullmatch(word) or keys[key].fail(f"{word!r} is not a mapping, such as u:ann:research")
        kind, user, queue = match.groups()
        above, _, leaf = queue.rpartition(".")
        if kind == "u" and "_group" not in queue:
            rule = PlacementRule(USER, parent=PlacementRule(FIXED, above) if above else None)
            rule = rule if leaf == "%user" else PlacementRule(FIXED, queue)
            rules.append(replace(rule, users=() if user == "%user" else (user,)))
    return tuple(rules)


def create(root: Queue, name: str) -> Queue | None:
    """Add the leaf queue, and any parent that it lacks. Return None if the name is that of a parent queue."""
    queue = root
    for part in name.removeprefix(f"{ROOT}.").split("."):
        inherited = replace(queue.rules, guaranteed={}, maximum={}, user_limits=(), applications=inf, priority=0)
        queue = queue.children.get(part) or queue.add(part, replace(inherited, fenced=False))
    return None if queue.children else queue


def is_unnamed(job: Job) -> bool:
    """Return whether the job leaves the choice of its queue to YARN's mappings."""
    return job.queue in ("", DEFAULT)
