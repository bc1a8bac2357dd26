"""The interface through which chaos acts on a runtime's processes."""

from typing import Protocol

from apiserver.client.transports.link import Condition
from apiserver.model.emulation.fault import Fault


class Stage(Protocol):
    """A runtime's control of its processes. A victim is API_SERVER, ETCD, or the name of one of the run's processes."""

    def refusal(self, verb: str, victim: str) -> str | None:
        """Return why this runtime cannot apply `verb` to the victim, or None if it can."""

    async def flush_samples(self) -> None:
        """Deliver to the recorder at once what the injector has reported."""

    async def put(self, victim: str, condition: Condition) -> None:
        """Put the victim in this condition. Return once a fault is in effect, without waiting for a restart."""

    async def working(self, victim: str) -> None:
        """Return once the victim is running and ready."""

    async def drop_watches(self, compact: bool) -> None: ...


def condition_under(faults: list[Fault]) -> Condition:
    """Return the condition of a process that all these faults strike at once."""
    verbs = {fault.verb for fault in faults}
    return Condition(
        dead="kill" in verbs,
        paused="pause" in verbs,
        cut_off="partition" in verbs,
        request_delay=sum(fault.delay for fault in faults if fault.only != "watches"),
        watch_delay=sum(fault.delay for fault in faults if fault.only != "requests"),
        loses_replies="loseReplies" in verbs,
    )


def seen_through(own: Condition, server: Condition) -> Condition:
    """Return the condition of a process's link to the API server, which faults at either end affect."""
    return Condition(
        cut_off=own.cut_off or server.cut_off or server.paused,
        request_delay=own.request_delay + server.request_delay,
        watch_delay=own.watch_delay + server.watch_delay,
        loses_replies=own.loses_replies or server.loses_replies,
    )
