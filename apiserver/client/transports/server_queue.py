"""The queue in front of a control plane that has only so many cores."""

from heapq import heapreplace

from apiserver.model.emulation.control_plane import Capacity


class ServerQueue:
    """All clients of a run share it. Each request takes the core that is free first."""

    def __init__(self, capacity: Capacity) -> None:
        self._cpu_per_request, self._free_at = capacity.cpu_per_request, [0.0] * capacity.cores

    def turn(self, now: float) -> float:
        """When a request that is sent now gets its core. Its own latency begins then."""
        start = max(now, self._free_at[0])
        heapreplace(self._free_at, start + self._cpu_per_request)
        return start
