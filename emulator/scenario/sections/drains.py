"""Reads the timeline's `drain` and `replace` steps."""

import re

from apiserver.model.input.fields import Field
from apiserver.model.values.selectors import Selector, equalities, parse_selector
from emulator.scenario.sections.nodes import read_labels, read_resources
from emulator.spec.node_group import PROVISION_SECONDS
from emulator.spec.timeline import Drain, Replacement

_PERCENTAGE = re.compile(r"([0-9]{1,3})%")


def read_drain(entry: Field) -> Drain | None:
    """Read a step of the timeline, if it is a `drain` or a `replace`."""
    if entry["replace"].given:
        return _read_replacement(entry["replace"])
    if not (drain := entry["drain"]).given:
        return None
    if not isinstance(drain.value, dict):
        return Drain(_read_names(drain))
    drain.only("nodes", "selector", "pool", "atOnce", "timeout")
    if sum(drain[key].given for key in ("nodes", "selector", "pool")) != 1:
        drain.fail("takes exactly one of nodes, selector and pool")
    return Drain(
        _read_names(drain["nodes"]) if drain["nodes"].given else (),
        _read_selector(drain["selector"]) if drain["selector"].given else (),
        _read_pool(drain["pool"]) if drain["pool"].given else "",
        _read_count(drain["atOnce"], 1, least=1),
        _read_timeout(drain),
    )


def _read_replacement(step: Field) -> Drain:
    if not isinstance(step.value, dict):
        return Drain(pool=_read_pool(step), replacement=Replacement())
    step.only("pool", "surge", "unavailable", "provisionTime", "capacity", "labels", "timeout")
    surge, unavailable = _read_count(step["surge"], 1), _read_count(step["unavailable"], 0)
    if {surge, unavailable} <= {0, "0%"}:
        step["surge"].fail("may be 0 only if `unavailable` is not, or no node could be replaced")
    seconds = step["provisionTime"].duration(PROVISION_SECONDS)
    plan = Replacement(surge, unavailable, seconds, read_resources(step["capacity"]), read_labels(step["labels"]))
    return Drain(pool=_read_pool(step["pool"]), timeout=_read_timeout(step), replacement=plan)


def _read_pool(field: Field) -> str:
    return field.text() or field.fail("names no pool")


def _read_names(field: Field) -> tuple[str, ...]:
    """Read one node or a list of them. `node/NAME` is the form that faults and kubectl take."""
    entries = field.entries() if isinstance(field.value, list) else [field]
    names = (each.text().removeprefix("node/") or each.fail("names no node") for each in entries)
    return tuple(dict.fromkeys(names)) or field.fail("names no node")


def _read_selector(field: Field) -> Selector:
    if isinstance(field.value, dict):
        selector = equalities(read_labels(field))
    else:
        text = field.text()
        selector = field.read(lambda _: parse_selector(text))
    return selector or field.fail("is empty. For every node, write kubernetes.io/hostname")


def _read_count(field: Field, default: int, least: int = 0) -> int | str:
    """Read a number of nodes, or a percentage of those that the step takes."""
    if not (isinstance(field.value, str) and field.value.endswith("%")):
        return field.integer(default, least=least)
    if not ((share := _PERCENTAGE.fullmatch(field.value)) and least <= int(share[1]) <= 100):
        field.fail(f"must be a whole percentage from {least}% to 100%")
    return f"{int(share[1])}%"


def _read_timeout(step: Field) -> float | None:
    """Zero stands for no limit, as it does for kubectl."""
    return step["timeout"].duration(0.0) or None
