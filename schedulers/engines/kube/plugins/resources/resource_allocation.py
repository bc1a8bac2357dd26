"""What the two resource scores share: which resources they count, and their weights."""

from functools import lru_cache

import numpy as np

from apiserver.model.input.fields import Field
from apiserver.model.values.quantity import MAX_QUANTITY
from schedulers.engines.kube.api import MAX_NODE_SCORE, Column, Shape


@lru_cache(maxsize=4096)
def as_array(number: int) -> Column:
    """Return the number as a cached array, because NumPy takes nearly as long to convert a number as to add it."""
    return np.array(min(number, MAX_QUANTITY), np.int64)


ZERO, ONE, TWO, FULL_SCORE = map(as_array, (0, 1, 2, MAX_NODE_SCORE))

_ALWAYS_COUNTED = ("cpu", "memory", "ephemeral-storage")


def read_weights(resources: Field) -> dict[str, int]:
    """Return each resource's weight. One that is listed twice counts twice, as upstream."""
    weights: dict[str, int] = {}
    for entry in resources.entries():
        name = entry["name"].text("")
        weights[name] = weights.get(name, 0) + entry["weight"].integer(1, least=1, most=100)
    return weights or {"cpu": 1, "memory": 1}


def counts_for(shape: Shape, resource: str) -> bool:
    """Return whether the resource is scored for this pod. An extended resource counts only if the pod requests it."""
    return resource in _ALWAYS_COUNTED or (resource != "pods" and resource in shape.requests)
