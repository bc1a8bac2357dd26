"""What chaos needs of a runtime."""

from typing import Protocol

from apiserver.client.transports.link import Condition
from apiserver.model.emulation.fault import Fault


class Stage(Protocol):
    """A victim is API_SERVER, ETCD, or the name of one of the run's processes."""

    def refusal(self, verb: str, victim: str) -> str | None:
        """Why this cannot be done here, if it cannot."""

    async def flush_samples(self) -> None:
        """Let the recorder hear at once what the director has told it."""

    async def put(self, victim: str, condition: Condition) -> None:
        """Returns once a fault is in effect, but does not wait for a restart."""

    async def working(self, victim: str) -> None:
        """Returns once the victim is running and ready."""

    async def drop_watches(self, compact: bool) -> None: ...


def condition_under(faults: list[Fault]) -> Condition:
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
    """A process's link, which suffers from faults at either end."""
    return Condition(
        cut_off=own.cut_off or server.cut_off or server.paused,
        request_delay=own.request_delay + server.request_delay,
        watch_delay=own.watch_delay + server.watch_delay,
        loses_replies=own.loses_replies or server.loses_replies,
    )
