"""All that a component is given."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Protocol

from apiserver.client.client import Client
from apiserver.client.clock import Clock
from apiserver.model import requests
from apiserver.model.objects import Obj
from apiserver.model.randomness import stream


@dataclass(frozen=True)
class Context:
    client: Client
    clock: Clock
    seed: int
    start_over: Callable[[], None] = lambda: None  # ends the process, and the runtime starts another

    def random(self, owner: str) -> Random:
        return stream(self.seed, owner)

    def emit_event(self, about: Obj, type_: str, reason: str, message: str, source: str) -> None:
        event = requests.event(about, type_, reason, message, source, self.clock.timestamp())
        event.quiet = True
        self.client.submit(event, lambda _: None)  # events are best effort, as upstream's are


class Component(Protocol):
    async def start(self) -> None:
        """Return once ready. The work goes on in timers, watches and spawned tasks."""
