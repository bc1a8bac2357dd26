"""events.jsonl: every Event, those that the API server has since expired too."""

from msgspec import json

from apiserver.model.change import Change
from apiserver.model.kinds import EVENTS
from emulator.measure.meter import Meter
from emulator.measure.plan import Plan
from emulator.measure.spool import Spool


class EventLog(Meter):
    watches = (EVENTS,)

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._events = Spool(json.Encoder().encode_lines)

    def changed(self, change: Change) -> None:
        if change.type != "DELETED":
            self._events.add(change.object)

    def files(self, end: float) -> dict[str, bytes]:
        return {"events.jsonl": self._events.contents()}
