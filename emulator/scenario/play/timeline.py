"""Plays the writes of the scenario's timeline. Its faults are played by `emulator.chaos.timeline`."""

from collections.abc import Sequence

from msgspec.structs import replace

from apiserver.client.context import Context
from apiserver.model.input.fields import InputError
from apiserver.model.kinds import Kinds
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Reply, Request
from emulator.checkpoints import Checkpoints
from emulator.scenario.objects.reapplying import patch_for
from emulator.spec.timeline import Step


class TimelinePlayer:
    """Sends each step's requests at its time.

    A step's checkpoint counts the requests that were sent, and is `done` once all have been answered.
    """

    def __init__(self, context: Context, steps: Sequence[Step], kinds: Kinds, checkpoints: Checkpoints) -> None:
        self._context, self._steps, self._kinds, self._checkpoints = context, steps, kinds, checkpoints

    async def start(self) -> None:
        clock, checkpoints = self._context.clock, self._checkpoints
        in_force: dict[str, Request] = {}  # each scheduler's last `configure` step before a restart
        for index, step in enumerate(self._steps):
            name = checkpoints.name_of_step(index)
            if step.requests and not checkpoints.get(name).get("done"):
                clock.call_at(max(0.0, checkpoints.due(name, step.at)), self._begin, step, name)
            elif step.swaps:
                in_force[step.requests[0].body["metadata"]["name"]] = step.requests[0]
        for choice in in_force.values():  # an edit may have removed the step that was played after it
            await self._apply_over(choice, Reply(409))

    def _begin(self, step: Step, name: str) -> None:
        self._context.clock.spawn(self._play(step, name))

    async def _play(self, step: Step, name: str) -> None:
        client, checkpoints = self._context.client, self._checkpoints
        sent_before = checkpoints.get(name).get("sent", 0)
        for index, request in enumerate(step.requests[:sent_before]):
            if (
                request.verb == "create" or index in step.earlier
            ):  # the patch of an existing object may not have been sent
                await self._apply_over(request, Reply(409), step.earlier.get(index, EMPTY))
        answers = []
        for sent, request in enumerate(step.requests[sent_before:], sent_before + 1):
            answers.append((request, client.send(request)))
            checkpoints.save(name, sent=sent)
        for index, (request, answer) in enumerate(answers, sent_before):
            reply = await answer
            # An upsert has merged already, and has removed nothing.
            if not reply.ok if request.verb == "create" else index in step.earlier:
                reply = await self._apply_over(request, reply, step.earlier.get(index, EMPTY))
            is_gone_already = request.verb == "delete" and reply.code == 404 and checkpoints.is_restart
            if not (reply.ok or is_gone_already):
                raise InputError(f"{step.place}: {reply.body['message']}")
            target = request.name or request.body.get("metadata", EMPTY).get("name", "")
            self._context.log("%s: %s %s/%s", step.name or "configure", request.verb, request.resource, target)
        checkpoints.save(name, done=True)

    async def _apply_over(self, create: Request, refusal: Reply, earlier: Obj = EMPTY) -> Reply:
        """Apply a refused creation over the existing object, whose last manifest was `earlier`.

        Return `refusal` if there is none. Any refusal is tried, because a partial object is refused as invalid before
        it is found to exist.
        """
        name = (create.body.get("metadata") or EMPTY).get("name")
        if not name:
            return refusal
        client, kind = self._context.client, self._kinds[create.resource]
        reply = await client.send(patch := patch_for(kind, create, earlier))
        if reply.ok and (status := create.body.get("status")) and kind.has_status:
            return await client.send(replace(patch, body={"status": status}, subresource="status", patch_type="merge"))
        return refusal if reply.code == 404 else reply
