"""Plays the writes of the scenario's timeline. Its faults are the chaos director's."""

from collections.abc import Sequence
from typing import Protocol

from apiserver.client.context import Context
from apiserver.model.fields import InputError
from apiserver.model.kinds import KINDS
from apiserver.model.objects import EMPTY
from apiserver.model.requests import Reply, Request


class Step(Protocol):
    @property
    def at(self) -> float: ...

    @property
    def place(self) -> str: ...

    @property
    def requests(self) -> list[Request]: ...


class TimelinePlayer:
    def __init__(self, context: Context, steps: Sequence[Step]) -> None:
        self._context, self._steps = context, steps

    async def start(self) -> None:
        for step in self._steps:
            if step.requests:
                self._context.clock.call_at(step.at, self._begin, step)

    def _begin(self, step: Step) -> None:
        self._context.clock.spawn(self._play(step))

    async def _play(self, step: Step) -> None:
        sent = [(request, self._context.client.send(request)) for request in step.requests]
        for request, answer in sent:
            reply = await answer
            if request.verb == "create" and not reply.ok:
                reply = await _apply_over(self._context, request, reply)
            if not reply.ok:
                raise InputError(f"{step.place}: {reply.body['message']}")


async def _apply_over(context: Context, create: Request, refusal: Reply) -> Reply:
    """To apply is to create or to merge. A part of an object is refused as invalid before it is found to exist."""
    name = (create.body.get("metadata") or EMPTY).get("name")
    if not name:
        return refusal
    namespace = (create.namespace or "default") if KINDS[create.resource].namespaced else ""
    reply = await context.client.send(Request("patch", create.resource, namespace, name, create.body))
    if reply.ok and create.body.get("status") and KINDS[create.resource].has_status:
        return await context.client.send(Request("patch", create.resource, namespace, name, create.body, "status"))
    return refusal if reply.code == 404 else reply
