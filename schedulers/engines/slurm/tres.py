"""Trackable resources (TRES): the names and units in which Slurm limits, weighs and bills what jobs hold."""

import re
from collections.abc import Mapping

from apiserver.model.values.quantity import GPU, Resources
from schedulers.engines.batch.keys import Keys

CPU, MEM, NODE, BILLING, GRES_GPU = "cpu", "mem", "node", "billing", "gres/gpu"
MEGABYTE = 2**20

Tres = dict[str, int]  # CPUs and GPUs in thousandths, and memory in bytes, as in a pod's requests

_NAME = r"cpu|mem|node|billing|energy|pages|vmem|(?:gres|license|bb|fs|ic)/[\w.:@-]+"
_AMOUNT = re.compile(rf"({_NAME})=(-1|[0-9]{{1,15}}(?:\.[0-9]{{1,9}})?)([KMGTP]?)", re.IGNORECASE)
_OF_RESOURCE = {"cpu": CPU, "memory": MEM, GPU: GRES_GPU}


def unit(name: str) -> int:
    """Return how much of a Tres amount Slurm counts as 1."""
    return 1000 if name.partition(":")[0] in (CPU, GRES_GPU) else MEGABYTE if name == MEM else 1


def tres_of(resources: Resources) -> Tres:
    """Name pods' resources as Slurm does. An extended resource such as example.com/fpga is gres/fpga."""
    return {
        _OF_RESOURCE.get(name) or f"gres/{name.rpartition('/')[2]}": amount
        for name, amount in resources.items()
        if name in _OF_RESOURCE or "/" in name
    }


def read_amounts(keys: Keys, key: str, only: str = "") -> Tres:
    """Read a list such as cpu=64,mem=100G, or with `only` the bare amount of that TRES. An amount of -1 is unset."""
    found = _read(keys, key, f"{only}=" if only else "")
    return {name: int(number * scale * unit(name)) for name, number, scale in found if number >= 0}


def read_weights(keys: Keys, key: str) -> dict[str, float]:
    """Read a list such as CPU=1,Mem=0.25G as the weight of 1 of each TRES. Memory counts in megabytes."""
    return {name: number / scale for name, number, scale in _read(keys, key, "") if number > 0}


def billing(tres: Mapping[str, int], weights: Mapping[str, float], largest_only: bool) -> float:
    """Return what a job is billed for each second. `largest_only` is PriorityFlags=MAX_TRES."""
    if not weights:
        return tres.get(CPU, 0) / 1000
    bills = {name: weight * tres.get(name, 0) / unit(name) for name, weight in weights.items()}
    on_nodes = [bill for name, bill in bills.items() if not name.startswith("license/")]
    return sum(bills.values()) - (sum(on_nodes) - max(on_nodes, default=0.0) if largest_only else 0.0)


def _read(keys: Keys, key: str, prefix: str) -> list[tuple[str, float, float]]:
    field, found = keys[key], []
    inline = isinstance(field.value, dict)
    for word in [f"{name}={each.text()}" for name, each in field.items()] if inline else keys.words(key):
        if not (match := _AMOUNT.fullmatch(prefix + word)):
            field.fail(f"{word!r} is not an amount" + ("" if prefix else " of a TRES, such as cpu=64 or gres/gpu=8"))
        name, suffix = match[1].lower(), match[3].upper()
        power = "KMGTP".index(suffix) + (-1 if name == MEM else 1) if suffix else 0
        found.append((name, float(match[2]), 1024.0**power))
    return found
