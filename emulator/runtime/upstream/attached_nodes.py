"""`schedlab nodes`: a scenario's nodes, with their kubelets, on a control plane that schedlab did not start."""

import asyncio
import signal
from collections.abc import Callable

from apiserver.client.clocks.real import RealClock
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.heartbeats import LEASE_DURATION_SECONDS, NODE_LEASE_NAMESPACE, wall_time_heartbeat
from apiserver.model.emulation.node_devices import DEVICES
from apiserver.model.errors import ApiError
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import DEVICE_CLASSES, LEASES, NODES, PODS, RESOURCE_SLICES
from apiserver.model.objects import EMPTY, Obj, key_of, merge_patch
from apiserver.model.requests import Request
from apiserver.model.run_errors import RunError
from emulator.runtime.processes import processes_of
from emulator.runtime.system.collector import collect_briefly_from_now_on
from emulator.runtime.upstream.api.access import ClusterAccess
from emulator.runtime.upstream.api.client import StandardClient
from emulator.runtime.upstream.api.kubelet_client import KubeletClient
from emulator.runtime.upstream.node_owners import OWNER_LABEL, abandoned, owner_of, this_owner
from emulator.runtime.upstream.setup import setup_of
from emulator.spec.scenario import Scenario

EMULATED = "schedlab/emulated"  # the key of the nodes' label, and of their taint
TAINT = {"key": EMULATED, "value": "true", "effect": "NoSchedule"}

_MOST_WARNINGS = 20


class AttachedNodes:
    """Registers emulated nodes in any cluster, and runs their kubelets.

    It writes only to nodes that carry its own label, to their Leases and ResourceSlices, and to the pods that are bound
    to them. It also creates the scenario's DeviceClasses that the cluster lacks.
    """

    def __init__(self, scenario: Scenario, access: ClusterAccess, say: Callable[[str], None]) -> None:
        self._scenario, self._access, self._say, self._owner = scenario, access, say, this_owner()
        self._nodes: dict[str, Obj] = {key_of(each.body): each.body for each in setup_of(scenario).nodes}
        self._classes = [each.body for each in scenario.setup if each.resource == DEVICE_CLASSES]
        self._ended, self._warnings = asyncio.Event(), set[str]()
        self._failure: BaseException | None = None
        self._client = StandardClient(access, RealClock(self._fail))

    async def serve(self) -> None:
        """Register the nodes, run their kubelets until SIGINT, SIGTERM or SIGHUP, and then remove the nodes."""
        collect_briefly_from_now_on()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._ended.set)
        try:
            is_alone = await self._remove_abandoned()
            try:
                await self._register(is_alone)
                await self._run_kubelets(is_alone)
            finally:
                await self._remove_own()
        except ApiError as error:
            raise RunError(f"{self._access.url} refuses: {error}") from None
        except ConnectionError as error:
            raise RunError(f"cannot reach {self._access.url}: {error}") from None
        finally:
            await self._client.close()

    async def _remove_abandoned(self) -> bool:
        """Remove the nodes that killed processes have left behind, and return whether the cluster then has no node."""
        nodes = (await self._client.try_once(Request("list", NODES))).result()["items"]
        left = abandoned(nodes, await self._list(Request("list", LEASES, NODE_LEASE_NAMESPACE)))
        gone = set(map(key_of, left))
        others = [node for node in nodes if key_of(node) not in gone]
        if taken := next((node for node in others if key_of(node) in self._nodes), None):
            whose = (
                f"of another `schedlab nodes`. End that, or wait {LEASE_DURATION_SECONDS} s if it has been killed"
                if owner_of(taken)
                else "that is not schedlab's. Rename the scenario's pool"
            )
            raise InputError(f"the cluster has a node named {key_of(taken)} {whose}")
        if left:
            await self._remove(left)
            self._say(f"Removed {len(left):,} nodes that an earlier `schedlab nodes` had left behind.")
        return not others

    async def _register(self, is_alone: bool) -> None:
        """Create the nodes. Unless they are alone in the cluster, a taint keeps real workloads off them."""
        creations = []
        for node in self._nodes.values():
            taints = [*((node.get("spec") or EMPTY).get("taints") or ()), *(() if is_alone else (TAINT,))]
            marks = {"metadata": {"labels": {EMULATED: "true", OWNER_LABEL: self._owner}}, "spec": {"taints": taints}}
            creations.append(requests.create(NODES, merge_patch(node, marks)))
        await self._write_all(creations, tolerated=())
        marked = (
            merge_patch(each, {"metadata": {"labels": {EMULATED: "true"}, "uid": None}}) for each in self._classes
        )
        await self._write_all([requests.create(DEVICE_CLASSES, each) for each in marked], tolerated=(409,))

    async def _run_kubelets(self, is_alone: bool) -> None:
        clock = RealClock(self._fail)
        clock.start(clock.unix_time())
        client = StandardClient(self._access, clock)
        narrowed = KubeletClient(client, clock, self._selector, self._nodes.__contains__, self._warn)

        async def start() -> None:
            context = Context(narrowed, clock, self._scenario.seed, component="kubelets")
            await processes_of(self._scenario, wall_time_heartbeat(clock.speed))["kubelets"](context).start()
            taint = "" if is_alone else f" and the taint {EMULATED}=true:NoSchedule"
            what = f"{len(self._nodes):,} nodes at {self._access.url}, with the label {EMULATED}=true{taint}"
            self._say(f"Up: {what}. Ctrl-C removes them.")

        clock.spawn(start())
        await self._ended.wait()
        await client.close()
        if self._failure:
            raise self._failure

    @property
    def _selector(self) -> str:
        return f"{OWNER_LABEL}={self._owner}"

    async def _remove_own(self) -> None:
        try:
            await self._remove(await self._list(Request("list", NODES, options={"labelSelector": self._selector})))
        except (ApiError, ConnectionError) as error:
            raise RunError(f"the nodes could not be removed, which the next start will do: {error}") from None

    async def _remove(self, nodes: list[Obj]) -> None:
        """Delete the nodes, their Leases, and their pods, which the cluster's pod collector would remove a minute
        later.
        """
        if not (names := set(map(key_of, nodes))):
            return
        await self._write_all([requests.delete(NODES, node) for node in nodes])
        pods = await self._list(Request("list", PODS, options={"fieldSelector": "spec.nodeName!="}))
        await self._write_all(
            [requests.delete(PODS, pod, grace=0) for pod in pods if pod["spec"]["nodeName"] in names]
            + [Request("delete", LEASES, NODE_LEASE_NAMESPACE, name) for name in names]
        )
        if any(DEVICES in (node["metadata"].get("annotations") or EMPTY) for node in nodes):
            await self._remove_devices(names)

    async def _remove_devices(self, nodes: set[str]) -> None:
        """Delete the nodes' slices and, once the cluster has no emulated node, the classes that came with one."""
        slices = await self._list(Request("list", RESOURCE_SLICES))
        await self._write_all(
            [requests.delete(RESOURCE_SLICES, s) for s in slices if s["spec"].get("nodeName") in nodes]
        )
        emulated = {"labelSelector": f"{EMULATED}=true"}
        if not await self._list(Request("list", NODES, options=emulated)):
            classes = await self._list(Request("list", DEVICE_CLASSES, options=emulated))
            await self._write_all([requests.delete(DEVICE_CLASSES, each) for each in classes])

    async def _list(self, request: Request) -> list[Obj]:
        items: list[Obj] = (await self._client.try_a_few_times(request)).result()["items"]
        return items

    async def _write_all(self, writes: list[Request], tolerated: tuple[int, ...] = (404, 409)) -> None:
        """Send all the writes, wait for every answer, and then raise the first failure."""
        replies = await asyncio.gather(*map(self._client.try_a_few_times, writes), return_exceptions=True)
        for request, reply in zip(writes, replies, strict=True):
            if isinstance(reply, BaseException):
                raise reply
            if reply.code not in tolerated and not (reply.code == 409 and request.resent):
                reply.result()

    def _warn(self, message: str) -> None:
        if message not in self._warnings and len(self._warnings) < _MOST_WARNINGS:
            self._warnings.add(message)
            self._say(f"warning: a kubelet's write was refused: {message}")

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self._ended.set()
