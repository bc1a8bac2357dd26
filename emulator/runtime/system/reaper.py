"""A process that cleans up after a crash: it ends the processes and removes the folders that it was told of.

Most children die with their parent by themselves. Ray's agents do not, and nothing removes a temporary folder. This
file runs as a script, with the standard library alone, so that the reaper costs only a few megabytes.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_DYING_SECONDS = 0.5  # for this long, a killed process may still write into its folder


class Reaper:
    """The handle through which a running reaper is told what to clean up."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def adopt(self, pids: Iterable[int] = (), folders: Iterable[str | Path] = ()) -> None:
        """Have the reaper end these processes and remove these folders.

        Give only processes that this process started, directly or not, and folders that it made.
        """
        order = {"processes": [(pid, _start_time(pid)) for pid in pids], "folders": list(map(str, folders))}
        print(json.dumps(order), file=self._process.stdin, flush=True)


@contextmanager
def reaper() -> Iterator[Reaper]:
    """Start a reaper. It cleans up when its pipe closes: at the end of this block, or when this process dies."""
    command = [sys.executable, "-I", "-S", __file__]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, start_new_session=True
    ) as process:
        yield Reaper(process)


def descendants(pid: int) -> list[int]:
    """Return the IDs of the process's descendants. The list is empty on a system without /proc."""
    parents = {int(entry.name): _stat(int(entry.name))[1:2] for entry in Path("/proc").glob("[0-9]*")}
    found = [pid]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == [str(ancestor)]]
    return found[1:]


def _stat(pid: int) -> list[str]:
    """Return the fields of /proc/PID/stat that follow the name: state, parent, and so on."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def _start_time(pid: int) -> str:
    """Return when the process started, which tells it from a later process that is given the same ID."""
    return "".join(_stat(pid)[19:20])


def _reap() -> None:
    orders = [json.loads(line) for line in sys.stdin]
    for pid, started in (each for order in orders for each in order["processes"]):
        if started and _start_time(pid) == started:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
    if folders := [folder for order in orders for folder in order["folders"] if Path(folder).exists()]:
        time.sleep(_DYING_SECONDS)
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _reap()
