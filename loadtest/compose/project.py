"""The services of compose.yaml, as `docker-compose config` resolves them, each in containers on one bridge."""

import json
import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from emulator.runtime.system.ports import free_urls
from loadtest.compose.bridge import GATEWAY, Bridge
from loadtest.compose.container import Container
from loadtest.compose.image import ROOT, Mount, build_image, users_folder

START_SECONDS = 240

Services = dict[str, dict[str, Any]]


def resolved(**variables: str) -> Services:
    """Return the services as compose reads them with these variables. A warning counts as an error."""
    command = ["docker-compose", "--file", str(ROOT / "compose.yaml"), "config", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": os.environ["PATH"], **variables})
    if done.returncode or done.stderr:
        raise ValueError(done.stderr)
    services: Services = json.loads(done.stdout)["services"]
    return services


class Project:
    """The containers of one `docker compose up`, by name. A scaled service's are NAME-1, NAME-2 and so on."""

    def __init__(self, services: Services, scale: dict[str, int], folder: Path, stack: ExitStack) -> None:
        self.services, self._folder = services, folder
        self._names = {
            service: [f"{service}-{index + 1}" for index in range(scale[service])] if service in scale else [service]
            for service in services
        }
        members = [(service, name) for service, names in self._names.items() for name in names]
        ips = {name: GATEWAY + 1 + index for index, (_, name) in enumerate(members)}
        self.bridge = Bridge(
            {
                (port["host_ip"], int(port["published"])): (ips[name], port["target"])
                for service, name in members
                for port in services[service].get("ports", ())
            }
        )
        stack.callback(self.bridge.close)
        image = build_image(folder / "image", "".join(f"{ips[name]} {name} {service}\n" for service, name in members))
        self.containers: dict[str, Container] = {}
        for service, name in members:
            mounts = [*image, *map(self._mount, services[service].get("volumes", ()))]
            self.containers[name] = Container(name, services[service], folder / name, mounts, self.bridge, ips[name])
            stack.callback(self.containers[name].kill)

    def up(self) -> None:
        """Start each service once those that it depends on are healthy, and wait for the last."""
        for containers in self._stages():
            for container in containers:
                container.start()
            for container in containers:
                container.wait(START_SECONDS)

    def stop(self) -> None:
        with ThreadPoolExecutor() as pool:
            for containers in reversed(self._stages()):
                list(pool.map(Container.stop, containers))

    def volume(self, name: str) -> Path:
        return users_folder(self._folder / "volumes" / name)

    def port_of(self, service: str) -> int:
        """Return the port on the host's loopback at which the service is published."""
        return int(self.services[service]["ports"][0]["published"])

    def _mount(self, volume: dict[str, Any]) -> Mount:
        source = self.volume(volume["source"]) if volume["type"] == "volume" else Path(volume["source"])
        return Mount(source, volume["target"], volume.get("read_only", False))

    def _stages(self) -> list[list[Container]]:
        order = TopologicalSorter({name: each.get("depends_on", ()) for name, each in self.services.items()})
        order.prepare()
        stages = []
        while services := order.get_ready():
            stages.append([self.containers[name] for service in services for name in self._names[service]])
            order.done(*services)
        return stages


@contextmanager
def compose_up(folder: Path, workers: int, **variables: str) -> Iterator[Project]:
    """Do what `docker compose up --wait --scale ray-worker=N` does, on free ports. May raise NoNamespacesError."""
    api, page = (url.rpartition(":")[2] for url in free_urls(2))
    services = resolved(SCHEDLAB_PORT=api, SCHEDLAB_LOCUST_PORT=page, **variables)
    with ExitStack() as stack:
        project = Project(services, {"ray-worker": workers}, folder, stack)
        project.up()
        yield project
