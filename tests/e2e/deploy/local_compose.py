"""compose.yaml without an engine: each service's command, environment and health check, as processes on loopback.

Only what an engine would provide is replaced: addresses become loopback, ports free ones, and paths local folders.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from emulator.runtime.system.ports import free_urls
from tests.support.commands import eventually
from tests.support.needs import ROOT, program

PORTS = ("6379", "6443", "8089")
CHECK_SECONDS = 0.4


def resolved(**variables):
    """The file as `docker-compose config` reads it."""
    command = [program("docker-compose"), "--file", ROOT / "compose.yaml", "config", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": os.environ["PATH"], **variables})
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


class Container(NamedTuple):
    service: str
    process: subprocess.Popen
    log: Path
    health_check: list[str]
    environment: dict[str, str]
    cwd: str

    def is_healthy(self):
        return (
            subprocess.run(self.health_check, env=self.environment, cwd=self.cwd, capture_output=True).returncode == 0
        )


class LocalCompose:
    def __init__(self, services, folder, ray_folder):
        self.services, self.folder, self.containers = services, folder, []
        self.ports = dict(zip(PORTS, (url.rpartition(":")[2] for url in free_urls(len(PORTS))), strict=True))
        self._ray_folder = ray_folder
        (folder / "bin").mkdir()
        for name, module in (("schedlab", "-m emulator"), ("locust", "-m locust"), ("python", "")):
            (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {module} "$@"\n')
            (folder / "bin" / name).chmod(0o755)

    def up(self):
        order = TopologicalSorter({name: each.get("depends_on", ()) for name, each in self.services.items()})
        order.prepare()
        while order.is_active():
            names = order.get_ready()
            for container in [self.start(name) for name in names]:
                self.wait_for(container)
            order.done(*names)

    def start(self, name):
        service, private = self.services[name], self.folder / f"{name}-{len(self.containers)}"
        private.mkdir()
        paths = {"/tmp": private, "/app": ROOT} | {m["target"]: self._source(m) for m in service.get("volumes", ())}
        command, check = (
            [self._localized(word, paths) for word in words]
            for words in (service["command"], service.get("healthcheck", {}).get("test", ())[1:])
        )
        environment = {
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(private),
            "RAY_TMPDIR": self._ray_folder,
            "PYTHONPATH": str(ROOT),
            **{key: value for key, value in os.environ.items() if key == "PYTHONPYCACHEPREFIX"},
            **{key: self._localized(value, paths) for key, value in service.get("environment", {}).items()},
        }
        if name == "emulator":
            command = self._apart_from_other_nodes(command)
        cwd, log = self._localized(service.get("working_dir", "/tmp"), paths), private / "output"
        with log.open("w") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, env=environment, cwd=cwd)
        self.containers.append(Container(name, process, log, check, environment, cwd))
        return self.containers[-1]

    def wait_for(self, container):
        if not container.health_check:
            assert container.process.wait(60) == 0, container.log.read_text()
            return

        def has_ended_or_is_healthy():
            with suppress(subprocess.TimeoutExpired):
                container.process.wait(CHECK_SECONDS)
            return container.process.returncode is not None or container.is_healthy()

        eventually(has_ended_or_is_healthy, 180)
        assert container.process.poll() is None, container.log.read_text()

    def named(self, service):
        return [container for container in self.containers if container.service == service]

    def volume(self, name):
        folder = Path(self._ray_folder, name) if name == "etcd" else self.folder / name  # a socket's path must be short
        folder.mkdir(exist_ok=True)
        return folder

    def down(self):
        for container in reversed(self.containers):
            container.process.terminate()
            try:
                container.process.wait(60)
            except subprocess.TimeoutExpired:
                container.process.kill()

    def _source(self, mount):
        return self.volume(mount["source"]) if mount["type"] == "volume" else mount["source"]

    def _localized(self, text, paths):
        hosts = "|".join(self.services)
        text = re.sub(rf"0\.0\.0\.0|(?<![\w-])({hosts})(?=:\d)|(?<==)({hosts})$", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: self.ports[port[0]], text)
        text = re.sub(rf"(?:(?<![\w/])|(?<=unix://))({'|'.join(paths)})(?=/|$)", lambda path: str(paths[path[0]]), text)
        assert not re.search(r"(?<![\w/])/state/", text), f"{text} is on no volume of its service"
        return text

    def _apart_from_other_nodes(self, command):
        """In its container it sees no other Ray node's socket. That takes a mount namespace, if one can be had."""
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', self._ray_folder]
        try:
            subprocess.run([*hide, "true"], capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            return command
        return hide + command
