"""The Context that each component is given, and the Component protocol."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import Protocol

from apiserver.client.client import Client
from apiserver.client.clocks.clock import Clock
from apiserver.model import requests
from apiserver.model.objects import Obj
from apiserver.model.values.randomness import stream

LOG = logging.getLogger("schedlab")  # `--verbose` shows its INFO lines


@dataclass(frozen=True)
class Context:
    """All that a component may use from outside: its client, its clock, its random streams and its log."""

    client: Client
    clock: Clock
    seed: int
    start_over: Callable[[], None] = lambda: None  # ends the process, and the runtime starts another
    component: str = "schedlab"  # the name under which the component logs

    def named(self, component: str) -> "Context":
        """Return the same context under another name, for one of several components in a process."""
        return replace(self, component=component)

    def log(self, message: str, *args: object) -> None:
        """Say what the component has done, stamped with its name and the emulated time. `args` fill in `%s`."""
        if LOG.isEnabledFor(logging.INFO):
            LOG.info(f"%.6f %s: {message}", self.clock.now(), self.component, *args)

    def random(self, owner: str) -> Random:
        return stream(self.seed, owner)

    def emit_event(self, about: Obj, type_: str, reason: str, message: str, source: str) -> None:
        event = requests.event(about, type_, reason, message, source, self.clock.timestamp())
        event.quiet = True
        self.client.submit(event, lambda _: None)  # events are best effort, as upstream's are


class Component(Protocol):
    """What a runtime starts in each process, from a Context."""

    async def start(self) -> None:
        """Return once ready. The work goes on in timers, watches and spawned tasks."""
