"""What defaults, admission and validation cost pod creation over HTTP, against the same server without them."""

import multiprocessing
import os
import shutil
import socket
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from multiprocessing.synchronize import Event
from pathlib import Path

import uvloop

from apiserver.model import fast_paths
from apiserver.model.kinds import PODS, Kind
from apiserver.model.objects import key_of
from apiserver.model.requests import Reply, Request
from apiserver.model.wire.endpoint import Endpoint
from apiserver.registry.write.verbs import Verbs
from emulator.runtime.etcd.server import Etcd, local_etcd
from emulator.runtime.server.process import ServerSettings, serve
from loadtest.harness import light_client
from loadtest.harness.figure import Figure


def measure(pods: int = 10_000, rounds: int = 3) -> Iterator[Figure]:
    with ExitStack() as stack:
        etcd = None
        if program := shutil.which("etcd"):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (folder / "logs").mkdir()
            etcd = stack.enter_context(local_etcd(program, folder))
        for what, shapes, bound in (("pods of 20 shapes", 20, 20), ("pods that all differ", pods, None)):
            bodies = [light_client.pod(f"pod-{index}", 100 + index % shapes) for index in range(pods)]
            pairs = [[_rate(etcd, checked, bodies) for checked in (False, True)] for _ in range(rounds)]
            bare, whole = map(statistics.median, zip(*pairs, strict=True))
            yield Figure(f"{what}, created in {'etcd' if etcd else 'memory'}", whole, "a second")
            yield Figure("  slowed by the checks", 100 * (bare / whole - 1), "%", at_most=bound)


def _rate(etcd: Etcd | None, checked: bool, bodies: list[bytes]) -> float:
    context = multiprocessing.get_context("fork")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ready = context.Event()
        server = context.Process(target=_serve, args=(etcd, checked, listener, ready))
        server.start()
        try:
            if not ready.wait(60):
                raise TimeoutError("the API server did not start")
            endpoint, began = Endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}"), time.perf_counter()
            uvloop.run(light_client.create_all(endpoint, light_client.PODS, bodies))
            return len(bodies) / (time.perf_counter() - began)
        finally:
            server.terminate()
            server.join()


def _serve(etcd: Etcd | None, checked: bool, listener: socket.socket, ready: Event) -> None:
    with_checks = Verbs.write

    def without_checks(verbs: Verbs, kind: Kind, request: Request) -> Reply:
        """Do only what any server must: set the pod's namespace, give it a UID and a phase, and store it."""
        if kind.resource != PODS:
            return with_checks(verbs, kind, request)
        metadata = {**request.body["metadata"], "namespace": request.namespace}
        verbs.identify(kind, metadata)
        pod = {**request.body, "metadata": metadata, "status": {"phase": "Pending"}}
        return Reply(201, verbs.head.put(PODS, key_of(pod), pod))

    if not checked:
        os.environ[fast_paths.VARIABLE] = "1"  # the validation cache would otherwise take pods before `Verbs.write`
        Verbs.write = without_checks  # type: ignore[method-assign,assignment]
    settings = ServerSettings()
    if etcd:
        settings = ServerSettings(etcd.url, scratch=True, max_operations=etcd.max_operations, compact=True)
    uvloop.run(serve(settings, listener, ready.set))
