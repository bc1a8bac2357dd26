"""A kubelet's line to the API server, which a fault may cut."""

from enum import IntEnum

from apiserver.client.context import Context
from apiserver.model.objects import Obj
from apiserver.model.requests import Request


class Outage(IntEnum):
    NONE = 0
    SILENT = 1  # the kubelet works on, unheard
    STOPPED = 2  # the containers run on without it
    POWERED_OFF = 3


class Link:
    """Samples for the recorder do not go through here: they are what happened, heard or not."""

    __slots__ = ("context", "outage", "stopped")

    def __init__(self, context: Context) -> None:
        self.context, self.outage, self.stopped = context, Outage.NONE, False

    def cut(self, outage: Outage) -> None:
        self.outage = max(self.outage, outage)
        self.stopped = self.outage >= Outage.STOPPED

    def restore(self) -> Outage:
        """The worst that happened."""
        outage, self.outage, self.stopped = self.outage, Outage.NONE, False
        return outage

    def send(self, request: Request) -> None:
        if not self.outage:
            self.context.client.submit(request)

    def event(self, about: Obj, type_: str, reason: str, message: str, source: str = "kubelet") -> None:
        if not self.outage:
            self.context.emit_event(about, type_, reason, message, source)
