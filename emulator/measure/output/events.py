"""events.jsonl: every Event, including those that the API server has since expired."""

from msgspec import json

from apiserver.model.change import Change
from apiserver.model.core.shape import Shape
from apiserver.model.kinds import EVENTS, SECRETS
from emulator.measure.meter import Meter, PodLife, Shared
from emulator.measure.output.spool import Spool, packed
from emulator.saving.redaction import Redactor, may_be_confidential
from emulator.saving.sharing import PAST_VALUES
from emulator.spec.plan import Plan


class EventLog(Meter):
    """Writes events.jsonl.

    An Event may quote a pod or a Secret that is later deleted, so their values are noted for a save to withhold.
    """

    only_writes_files = True
    watches = (EVENTS, SECRETS)

    def __init__(self, plan: Plan, shared: Shared) -> None:
        super().__init__(plan, shared)
        self._events = Spool(json.Encoder().encode_lines)
        self._redactor = Redactor()
        self._last_shape: Shape | None = None

    def ended(self, life: PodLife, now: float) -> None:
        if life.pod.shape is not self._last_shape:
            self._last_shape = life.pod.shape
            if may_be_confidential(json.encode(spec := life.pod.raw["spec"])):
                self._redactor.redacted(spec)

    def changed(self, change: Change) -> None:
        if change.resource == SECRETS:
            self._redactor.redacted(change.object)
        elif change.type != "DELETED":
            self._events.add(change.object)

    def files(self, end: float) -> dict[str, bytes]:
        files = {"events.jsonl": self._events.contents()}
        if self._redactor.values:
            files[PAST_VALUES] = packed(json.encode(sorted(self._redactor.values)))
        return files
