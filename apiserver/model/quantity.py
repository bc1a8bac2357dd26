"""Kubernetes quantities as integers: millicores for CPU, whole units for all else."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from apiserver.model.objects import Obj

Resources = dict[str, int]

MAX_QUANTITY = 2**63 - 1

_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40}))"
    r"(?:[eE]([+-]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]?))"
)


@lru_cache(maxsize=4096)
def _exact(text: str) -> Fraction:
    match = _QUANTITY.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a quantity, such as 2, 500m or 4Gi")
    number, exponent, suffix = match.groups()
    if suffix in _BINARY:
        return Fraction(number) * _BINARY[suffix]
    return Fraction(number) * Fraction(10) ** (int(exponent) if exponent else _DECIMAL[suffix])


def parse_quantity(value: object) -> Fraction:
    return _exact(str(value))


def parse_amount(resource: str, value: object) -> int:
    """A quantity in the resource's unit, rounded up as upstream rounds it."""
    exact = parse_quantity(value)
    if exact < 0:
        raise ValueError(f"{value!r} must be greater than or equal to 0")
    amount = math.ceil(exact * 1000 if resource == "cpu" else exact)
    if amount > MAX_QUANTITY:
        raise ValueError(f"{value!r} is too large")
    return amount


def parse_resources(quantities: Obj | None) -> Resources:
    return {name: parse_amount(name, value) for name, value in (quantities or {}).items()}


def counts_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def format_amount(resource: str, amount: int) -> str:
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and counts_bytes(resource):
        for suffix, size in reversed(_BINARY.items()):
            if amount % size == 0:
                return f"{amount // size}{suffix}"
    return str(amount)


def format_resources(resources: Resources) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in resources.items()}


def add_resources(total: Resources, more: Resources, times: int = 1) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount * times
