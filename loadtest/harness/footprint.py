"""The CPU time and the memory of a cluster's processes, by the part that each plays."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import psutil

_ROLES = {  # by a word of the command line; the first that is found counts
    "kube-apiserver": "API server",
    "kube-scheduler": "scheduler",
    "--data-dir": "etcd",
    "runtime.server.process": "API server",
    "runtime.server.fronts": "fronts",
    "runtime.server.recorder_process": "recorder",
    "ray::Relay": "relays",
    "-m emulator": "the command",
}
_OTHERS = "Ray's own"
_LOOK_SECONDS = 0.5
_IDLE_CORES = 0.2
_MOST_LOOKS = 120


class Footprint:
    """Measures the processes that this one has started. `roles` names, by pid, any that its command line does not."""

    def __init__(self, roles: dict[int, str]) -> None:
        children = psutil.Process().children(recursive=True)
        self._roles = {child: roles.get(child.pid) or _role_of(child) for child in children}

    def cpu_seconds(self) -> dict[str, float]:
        return self._by_role(lambda process: sum(process.cpu_times()[:2]))

    def megabytes(self) -> dict[str, float]:
        """Return each role's PSS, in which a page that several processes share is divided among them."""
        return self._by_role(lambda process: process.memory_full_info().pss / 2**20)

    def await_rest(self) -> None:
        """Wait until the processes have worked off what was queued, for a minute at most."""
        before = sum(self.cpu_seconds().values())
        for _ in range(_MOST_LOOKS):
            time.sleep(_LOOK_SECONDS)
            now = sum(self.cpu_seconds().values())
            if now - before < _IDLE_CORES * _LOOK_SECONDS:
                return
            before = now

    def _by_role(self, read: Callable[[psutil.Process], float]) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for process, role in self._roles.items():
            with suppress(psutil.NoSuchProcess):
                totals[role] += read(process)
        return dict(totals)


def _role_of(process: psutil.Process) -> str:
    command = "" if process.status() == psutil.STATUS_ZOMBIE else " ".join(process.cmdline())
    return next((role for word, role in _ROLES.items() if word in command), _OTHERS)
