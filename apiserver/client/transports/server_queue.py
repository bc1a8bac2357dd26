"""The queue in front of a control plane that has a limited number of cores."""

from heapq import heapreplace

from apiserver.model.emulation.control_plane import Capacity


class ServerQueue:
    """The queue that all clients of a run share. Each request takes the core that is free first."""

    def __init__(self, capacity: Capacity) -> None:
        self._cpu_per_request, self._free_at = capacity.cpu_per_request, [0.0] * capacity.cores

    def turn(self, now: float) -> float:
        """Return when a request that is sent now gets its core. The request's own latency begins then."""
        start = max(now, self._free_at[0])
        heapreplace(self._free_at, start + self._cpu_per_request)
        return start
