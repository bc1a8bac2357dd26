"""Serves logs, metrics and other readouts from a live server's recorder, which may be in another process."""

import asyncio
from functools import partial

from apiserver.http.responses import as_api_error
from apiserver.model.requests import Reply, Request
from apiserver.registry.refusals import refusal
from apiserver.registry.registry import Done, Registry
from emulator.readouts.readers import readers_with
from emulator.runtime.server.measurements import Measurements, Measuring
from emulator.scenario.installed import AddOns


class LiveRegistry(Registry):
    """A registry whose readers return futures. A batch is answered once they are done."""

    def read_out_from(self, measuring: Measuring, add_ons: AddOns) -> None:
        self.readers = dict.fromkeys(readers_with(add_ons.readers), partial(measuring.ask, Measurements.readout))

    def serve(self, batch: list[Request], done: Done) -> None:
        super().serve(batch, partial(self._complete, batch, done))

    def _complete(self, batch: list[Request], done: Done, replies: list[Reply]) -> None:
        for reply in replies:
            if isinstance(reply.body, asyncio.Future):
                self.clock.spawn(_await_readouts(batch, done, replies))
                return
        done(replies)


async def _await_readouts(batch: list[Request], done: Done, replies: list[Reply]) -> None:
    for index, reply in enumerate(replies):
        if isinstance(reply.body, asyncio.Future):
            try:
                reply.body = await reply.body
            except Exception as error:
                replies[index] = refusal(batch[index], as_api_error(error))
    done(replies)
