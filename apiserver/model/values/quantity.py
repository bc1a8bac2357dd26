"""Kubernetes quantities as integers: thousandths for CPU and NVIDIA's GPUs, whole units for all else."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from sys import intern

from apiserver.model.objects import Obj

Resources = dict[str, int]

GPU = "nvidia.com/gpu"
IN_THOUSANDTHS = ("cpu", GPU)
MAX_QUANTITY = 2**63 - 1

_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SUFFIXES = {exponent: suffix for suffix, exponent in _DECIMAL.items()}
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


def canonical_quantity(value: object, precision: int = 10**9) -> str:
    """Return a quantity as upstream stores it: 0.5 is 500m, and 1.5Gi is 1536Mi.

    The value is rounded away from zero to 1/precision.
    """
    return _canonical(str(value).strip(), precision)


@lru_cache(maxsize=4096)
def _canonical(text: str, precision: int) -> str:
    exact = _exact(text)
    rounded = Fraction(math.ceil(abs(exact) * precision), precision)
    scientific = text[-1].isdigit() and "e" in text.lower()
    return format_quantity(-rounded if exact < 0 else rounded, text.endswith("i"), scientific)


def format_quantity(exact: Fraction, binary: bool = False, scientific: bool = False) -> str:
    """Format a quantity with the largest suffix that loses nothing. `exact` is a whole number of billionths."""
    if not exact:
        return "0"
    if binary and exact.denominator == 1 and abs(exact) >= 1024:
        suffix = next((suffix for suffix, size in reversed(_BINARY.items()) if exact.numerator % size == 0), "")
        return f"{exact.numerator // _BINARY.get(suffix, 1)}{suffix}"
    digits, exponent = exact.numerator * 10**9 // exact.denominator, -9
    while digits % 1000 == 0 and exponent < (99 if scientific else 18):
        digits, exponent = digits // 1000, exponent + 3
    return f"{digits}e{exponent}" if scientific and exponent else f"{digits}{_SUFFIXES[exponent]}"


def parse_amount(resource: str, value: object) -> int:
    """Return a quantity in the resource's unit, rounded up as upstream rounds it."""
    return _amount(resource in IN_THOUSANDTHS, str(value))


@lru_cache(maxsize=4096)
def _amount(in_thousandths: bool, value: str) -> int:
    exact = _exact(value)
    if exact < 0:
        raise ValueError(f"{value} must be greater than or equal to 0")
    amount = math.ceil(exact * 1000 if in_thousandths else exact)
    if amount > MAX_QUANTITY:
        raise ValueError(f"{value} is too large")
    return amount


def parse_resources(quantities: Obj | None) -> Resources:
    """Parse the amounts. Their names are interned, as they are looked up in a node's amounts for every pod."""
    return {intern(str(name)): parse_amount(name, value) for name, value in (quantities or {}).items()}


def counts_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


@lru_cache(maxsize=4096)
def format_amount(resource: str, amount: int) -> str:
    if resource in IN_THOUSANDTHS:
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
