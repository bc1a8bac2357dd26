"""Plays the scenario's timeline."""

from apiserver.client.context import Context
from apiserver.model.fields import InputError
from apiserver.model.requests import Request
from emulator.scenario.timeline import Step


class TimelinePlayer:
    def __init__(self, context: Context, steps: list[Step]) -> None:
        self._context, self._steps = context, steps

    async def start(self) -> None:
        for step in self._steps:
            self._context.clock.call_at(step.at, self._begin, step)

    def _begin(self, step: Step) -> None:
        self._context.clock.spawn(self._play(step))

    async def _play(self, step: Step) -> None:
        client = self._context.client
        sent = [(request, client.send(request)) for request in step.requests]
        for request, answer in sent:
            reply = await answer
            if request.verb == "create" and reply.code == 409:  # to apply is to create or to merge
                name = request.body["metadata"]["name"]
                reply = await client.send(Request("patch", request.resource, request.namespace, name, request.body))
            if not reply.ok:
                raise InputError(f"{step.place}: {reply.body['message']}")
