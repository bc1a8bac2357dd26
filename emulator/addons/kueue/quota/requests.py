"""What a pod set takes of a ClusterQueue's quota."""

import math
from collections import defaultdict
from fractions import Fraction

from apiserver.model.core.gpus.values import SHARE_RESOURCES
from apiserver.model.core.shape import Shape, effective_requests
from apiserver.model.values.quantity import GPU, IN_THOUSANDTHS, Resources, parse_amount
from emulator.addons.kueue.api.configuration import Accounting, Transformation
from emulator.addons.kueue.quota.queues import ClusterQueue
from emulator.addons.kueue.quota.workload import PodSet

_MOST_REMEMBERED = 4096


def requests_of(pod_set: PodSet, queue: ClusterQueue, accounting: Accounting) -> Resources:
    """A request of zero counts only if the queue covers the resource, and then it takes a flavor."""
    each = pod_requests(pod_set.shape, queue, accounting)
    if pod_set.devices:
        each = each | {name: each.get(name, 0) + parse_amount(name, count) for name, count in pod_set.devices}
    return {
        name: amount * pod_set.size
        for name, amount in each.items()
        if name in queue.flavors or (amount and pod_set.size and not accounting.ignores_undeclared)
    }


def pod_requests(shape: Shape, queue: ClusterQueue, accounting: Accounting) -> Resources:
    if (requests := queue.pod_requests.get(shape)) is None:
        written = {name: n for name, n in _written(shape, queue).items() if not name.startswith(accounting.excluded)}
        requests = _transformed(written, accounting.transformations) | ({"pods": 1} if "pods" in queue.flavors else {})
        if len(queue.pod_requests) >= _MOST_REMEMBERED:
            queue.pod_requests.clear()
        queue.pod_requests[shape] = requests
    return requests


def _written(shape: Shape, queue: ClusterQueue) -> Resources:
    """Return a pod's requests. A share counts as a part of a GPU, unless the queue has quota in the pod's own terms."""
    written = effective_requests(shape.spec)
    if shape.gpu is None or any(written.get(name) for name in SHARE_RESOURCES if name in queue.flavors):
        return written
    return {name: amount for name, amount in shape.requests.items() if name != "pods"} | {GPU: shape.gpu.nominal}


def _transformed(requests: Resources, transformations: dict[str, Transformation]) -> Resources:
    kept, made = dict(requests), defaultdict[str, Fraction](Fraction)
    for name, amount in requests.items():
        if rule := transformations.get(name):
            units = Fraction(amount, _unit(name))
            if rule.multiply_by in requests:
                units *= Fraction(requests[rule.multiply_by], _unit(rule.multiply_by))
            for output, factor in rule.outputs.items():
                made[output] += units * factor
            if rule.replaces:
                del kept[name]
    return kept | {name: kept.get(name, 0) + max(0, math.ceil(units * _unit(name))) for name, units in made.items()}


def _unit(resource: str) -> int:
    return 1000 if resource in IN_THOUSANDTHS else 1
