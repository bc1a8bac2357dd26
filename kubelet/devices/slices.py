"""The nodes' emulated device drivers, which publish the ResourceSlices that a Node's annotation describes."""

import asyncio

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.emulation.node_devices import DEVICES, owner_reference, slices_for
from apiserver.model.kinds import RESOURCE_SLICES
from apiserver.model.objects import Obj, controller_of, key_of
from apiserver.model.requests import Request


class SlicePublisher:
    """Creates a new node's slices, or adopts those that it has. The garbage collector removes them with the node."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._new_nodes: list[Obj] = []

    def register(self, node: Obj) -> None:
        if not self._new_nodes:
            self._context.clock.spawn(self._publish_all())
        self._new_nodes.append(node)

    async def _publish_all(self) -> None:
        """Publish for the nodes that have come together. One listing serves them all."""
        nodes, self._new_nodes = self._new_nodes, []
        options = {"fieldSelector": f"spec.nodeName={key_of(nodes[0])}"} if len(nodes) == 1 else {}
        listing = await self._context.client.call(Request("list", RESOURCE_SLICES, options=options))
        by_node: dict[str, list[Obj]] = {}
        for each in listing["items"]:
            by_node.setdefault(each["spec"].get("nodeName", ""), []).append(each)
        await asyncio.gather(*(self._publish(node, by_node.get(key_of(node), [])) for node in nodes))

    async def _publish(self, node: Obj, present: list[Obj]) -> None:
        try:
            writes = _writes(node, present)
        except ValueError as error:
            self._warn(node, str(error))
            return
        for request in writes:
            if not (reply := await self._context.client.send(request)).ok and reply.code not in (404, 409):
                self._warn(node, reply.body["message"])

    def _warn(self, node: Obj, cause: str) -> None:
        self._context.emit_event(node, "Warning", "InvalidResourceSlices", f"{DEVICES}: {cause}", "kubelet")


def _writes(node: Obj, present: list[Obj]) -> list[Request]:
    """Return the requests that give the node its slices. A driver whose slices others have made gets no more."""
    wanted, owner = {key_of(each): each for each in slices_for(node)}, owner_reference(node)
    current = [each for each in present if (controller_of(each) or owner)["uid"] == owner["uid"]]
    drivers = {each["spec"]["driver"] for each in wanted.values()}
    adoptions = [
        requests.patch(RESOURCE_SLICES, each, {"metadata": {"ownerReferences": [owner]}})
        for each in current
        if each["spec"]["driver"] in drivers and not each["metadata"].get("ownerReferences")
    ]
    served = {each["spec"]["driver"] for each in current if key_of(each) not in wanted}
    names = set(map(key_of, current))
    missing = (each for name, each in wanted.items() if name not in names and each["spec"]["driver"] not in served)
    return adoptions + [requests.create(RESOURCE_SLICES, each) for each in missing]
