"""One container of a service: a network, host name, process IDs and root folder of its own, and no privileges."""

import shlex
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

import psutil

from loadtest.compose.bridge import Bridge
from loadtest.compose.image import ENVIRONMENT, HOME, USER, WORKDIR, Mount, users_folder
from loadtest.compose.namespaces import IS_ROOT, Holder, configure_network, entering, tool

_NAMESPACES = ("net", "uts", "ipc", "pid", "mount")
_DEFAULT_SHM_BYTES = 64 * 2**20
_CHECK_SECONDS = 0.4
_STOP_SECONDS = 60
# An engine doubles the delay before each restart, unless the container has run for a while.
_FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS, _STEADY_SECONDS = 0.1, 60.0, 10.0
_AS_THE_USER = (
    ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", "--bounding-set=-all", "--no-new-privs"]
    if IS_ROOT
    else ["unshare", f"--map-user={USER}", f"--map-group={USER}", "setpriv", "--no-new-privs"]
)


class Container:
    """Runs a service's command, and restarts it as the service's `restart` says. Its /tmp outlasts a restart."""

    def __init__(
        self, name: str, service: dict[str, Any], folder: Path, mounts: list[Mount], bridge: Bridge, ip: IPv4Address
    ) -> None:
        self.name, self.ip, self.log, self.restarts = name, ip, folder / "output", 0
        self._service, self._bridge, self._root = service, bridge, users_folder(folder / "root")
        own = [Mount(users_folder(folder / Path(target).name), target, False) for target in ("/tmp", HOME)]
        self._mounts = sorted([*mounts, *own], key=lambda mount: mount.target)
        self._holder: Holder | None = None
        self._stopped, self._changing = Event(), Lock()

    def start(self) -> None:
        self._stopped = Event()
        self._run()
        Thread(target=self._restart_on_failure, args=[self._stopped], daemon=True).start()

    def stop(self) -> None:
        """Send the command SIGTERM, and wait for it. The namespaces stay until the next start."""
        with self._changing:
            self._stopped.set()
        if self._holder:
            with suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired):
                for command in psutil.Process(self._entered.pid).children() if self.is_running else ():
                    command.terminate()
                self._entered.wait(_STOP_SECONDS)

    def kill(self) -> None:
        """End every process in the container at once, and remove its namespaces."""
        with self._changing:
            self._stopped.set()
            self._remove()

    @property
    def is_running(self) -> bool:
        return self._entered.poll() is None

    def processes(self) -> list[psutil.Process]:
        """Return the command's process and its descendants, as the host sees them."""
        with suppress(psutil.NoSuchProcess):
            return list(psutil.Process(self._entered.pid).children(recursive=True))
        return []

    def execute(self, *command: str) -> "subprocess.CompletedProcess[str]":
        """Run another command in the container, as `docker compose exec` does."""
        return subprocess.run(self._inside(command), capture_output=True, text=True)

    def is_healthy(self) -> bool:
        return self.execute(*self._service["healthcheck"]["test"][1:]).returncode == 0

    def wait(self, seconds: float) -> None:
        """Return once the container is healthy or, if it has no health check, once its command has succeeded."""
        deadline, is_checked = time.monotonic() + seconds, "healthcheck" in self._service
        while not (self.is_running and self.is_healthy() if is_checked else self._entered.wait(seconds) == 0):
            if self._stopped.is_set() or time.monotonic() > deadline:
                raise RuntimeError(f"{self.name} has not come up:\n{self.log.read_text()}")
            self._stopped.wait(_CHECK_SECONDS)

    def _run(self) -> None:
        self._remove()
        unshare = [tool("unshare"), *(f"--{kind}" for kind in _NAMESPACES), "--fork"]
        self._holder = Holder([*entering(self._bridge.pid, "net"), *unshare, tool("bash"), "-ec", self._init_script()])
        (self._init,) = psutil.Process(self._holder.process.pid).children()
        configure_network(self._init.pid, "link set dev lo up")
        if self._service.get("network_mode") != "none":
            self._bridge.connect(self._init.pid, self.ip)
        with self.log.open("a") as output:
            command = self._inside(self._service["command"])
            self._entered = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )

    def _remove(self) -> None:
        if self._holder:
            with Path(f"/proc/{self._init.pid}/ns/net").open():  # keeps the link until the last packets have left
                self._holder.close()  # the other processes of a PID namespace are killed when its first one ends
                self._bridge.disconnect(self.ip)
            self._holder = None

    def _restart_on_failure(self, stopped: Event) -> None:
        policy, _, most = self._service.get("restart", "no").partition(":")
        delay = 0.0
        while True:
            began, code = time.monotonic(), self._entered.wait()
            if code == 0 or policy != "on-failure" or (most and self.restarts >= int(most)):
                return stopped.set()
            was_steady = time.monotonic() - began > _STEADY_SECONDS
            delay = _FIRST_DELAY_SECONDS if was_steady or not delay else min(2 * delay, _LONGEST_DELAY_SECONDS)
            with self._changing:
                if stopped.is_set():
                    return None
                self._remove()
            stopped.wait(delay)
            with self._changing:
                if stopped.is_set():
                    return None
                self.restarts += 1
                self._run()

    def _init_script(self) -> str:
        """Return the script of the container's first process, which makes the root folder and then reaps orphans."""
        shared_memory = self._service.get("shm_size", _DEFAULT_SHM_BYTES)
        steps = [
            ["mount", "-n", "-t", "tmpfs", "-o", "mode=755", "root", str(self._root)],
            ["cd", str(self._root)],
            ["mkdir", "dev", "proc", "sys", "host"],
            *(["mount", "-n", "--rbind", f"/{name}", name] for name in ("dev", "sys")),
            ["mount", "-n", "-t", "proc", "proc", "proc"],
            ["mount", "-n", "-t", "tmpfs", "-o", f"size={shared_memory}", "shm", "dev/shm"],
            *(
                ["mount", "-n", "-o", f"bind,X-mount.mkdir{',ro' * read_only}", str(source), f".{target}"]
                for source, target, read_only in self._mounts
            ),
            ["pivot_root", ".", "host"],
            ["umount", "-n", "--lazy", "/host"],
        ]
        last = [f"echo {shlex.quote(self.name)} > /proc/sys/kernel/hostname", "echo ready", "read"]
        return "\n".join(["umask 022", *map(shlex.join, steps), *last])

    def _inside(self, command: Sequence[str]) -> list[str]:
        variables = [f"{name}={value}" for name, value in (ENVIRONMENT | self._service.get("environment", {})).items()]
        surroundings = ["env", "-i", f"--chdir={self._service.get('working_dir', WORKDIR)}", *variables]
        return [*entering(self._init.pid, *_NAMESPACES), *_AS_THE_USER, *surroundings, *command]
