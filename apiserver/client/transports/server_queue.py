"""The queue in front of a control plane that has a limited number of cores."""

from heapq import heapreplace

from apiserver.model.emulation.control_plane import Capacity
from apiserver.model.requests import Request


class ServerQueue:
    """The queue that all clients of a run share. Each write takes the core that is free first."""

    def __init__(self, capacity: Capacity) -> None:
        self._cpu_per_write, self._free_at = capacity.cpu_per_write, [0.0] * capacity.cores

    def turn(self, request: Request, now: float) -> float:
        """Return when a request that is sent now gets its core. The request's own latency begins then."""
        start = max(now, self._free_at[0])
        if request.verb not in ("get", "list") and not request.housekeeping:
            self.add_writes(sum(map(len, request.transaction.groups)) if request.transaction else 1, now)
        return start

    def add_writes(self, count: int, now: float) -> None:
        for _ in range(count):
            heapreplace(self._free_at, max(now, self._free_at[0]) + self._cpu_per_write)
