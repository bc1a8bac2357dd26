"""Creates a scenario's first objects in a live cluster, which may hold data from an earlier start."""

import asyncio
from functools import reduce

from msgspec.structs import replace

from apiserver.client.client import Client
from apiserver.model.kinds import CHECKPOINTS, CLUSTER_SETTINGS
from apiserver.model.objects import merge_patch
from apiserver.model.requests import Request
from apiserver.model.run_errors import RunError


async def create_first_objects(client: Client, setup: list[Request]) -> None:
    """Create the scenario's first objects.

    An object from an earlier start on the same data stays as it is, except for the run's ClusterSettings. Settings
    that are right already are not written, so that a restart works on a store that is full.
    """
    settings = [request.body["spec"] for request in setup if request.resource == CLUSTER_SETTINGS]
    stored = (await client.call(Request("list", CLUSTER_SETTINGS)))["items"]
    if [each.get("spec") for each in stored] == [reduce(merge_patch, settings, {})]:
        setup = [request for request in setup if request.resource != CLUSTER_SETTINGS]
    for request, reply in zip(setup, await asyncio.gather(*map(client.send, setup)), strict=True):
        if reply.code == 409 and request.resource == CLUSTER_SETTINGS:
            reply = await client.send(replace(request, verb="update", name=request.body["metadata"]["name"]))
        if not reply.ok and reply.code != 409 and request.resource != CHECKPOINTS:
            raise RunError(reply.body["message"])
