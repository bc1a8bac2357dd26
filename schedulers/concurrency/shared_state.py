"""Shared state, as in Omega: every replica sees every node, and the API server checks each commit."""

from schedulers.concurrency import remedies
from schedulers.concurrency.optimistic import Optimistic
from schedulers.model import Traits


class SharedState(Optimistic):
    """Of two replicas that want the same room, the later loses at the commit and tries again."""

    traits = Traits(checks_bindings=True, allows_external=True, remedies=remedies.KEYS)
    advice = {"conflicts": "run fewer replicas, partition the nodes, or set concurrency.fallbacks or bestOf"}
