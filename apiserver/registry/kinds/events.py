"""Events, in the core group and in events.k8s.io. Both are stored in the core group's shape."""

from apiserver.model import kinds
from apiserver.model.kinds import KINDS
from apiserver.model.objects import Obj
from apiserver.model.values.names import (
    path_segment_fault,
)
from apiserver.registry.printers.columns import (
    NAME,
    Column,
    Row,
    text,
    wide,
)
from apiserver.registry.strategy import Deletion, Strategy
from apiserver.registry.validation.problems import (
    Problems,
    invalid,
    required,
)


def _check_event(event: Obj, old: Obj | None) -> Problems:
    namespace = event["involvedObject"].get("namespace", "")
    if "eventTime" in event:
        yield from (required(key) for key in ("reportingComponent", "action", "reason") if not event.get(key))
    elif (namespace or "default") != event["metadata"]["namespace"]:
        yield invalid("involvedObject.namespace", namespace, "does not match event.namespace")


def _event_columns(
    about: str, message: str, component: str, host: str, first: str, last: str, times: str
) -> tuple[Column, ...]:
    """Make the columns from the fields' paths, as the two Event kinds hold the same facts under different names."""

    def first_seen(event: Row) -> str:
        return event.since(event.at(first) or event.at("eventTime"))

    def last_seen(event: Row) -> str:
        seen = event.at("series.lastObservedTime") or event.at(last)
        return event.since(seen) if seen else first_seen(event)

    def subject(event: Row) -> str:
        return "/".join(filter(None, (event.at(f"{about}.kind", "").lower(), event.at(f"{about}.name"))))

    def source(event: Row) -> str:
        who = event.at(component) or event.at("reportingComponent") or event.at("reportingController", "")
        where = event.at(host) or event.at("reportingInstance")
        return f"{who}, {where}" if where else str(who)

    return (
        Column("Last Seen", last_seen),
        text("Type", "type"),
        text("Reason", "reason"),
        Column("Object", subject),
        *wide(text("Subobject", f"{about}.fieldPath"), Column("Source", source)),
        Column("Message", lambda event: event.at(message, "").strip()),
        *wide(
            Column("First Seen", first_seen),
            Column("Count", lambda event: event.at("series.count") or event.at(times) or 1),
            NAME,
        ),
    )


STRATEGIES = (
    Strategy(
        KINDS[kinds.EVENTS],
        validate=_check_event,
        name_fault=path_segment_fault,
        allows_create_on_update=True,
        deletion=Deletion(has_dependents=False, expires=True),
        columns=_event_columns(
            "involvedObject", "message", "source.component", "source.host", "firstTimestamp", "lastTimestamp", "count"
        ),
    ),
    Strategy(
        KINDS[kinds.EVENTS_V1],
        columns=_event_columns(
            *("regarding", "note", "deprecatedSource.component", "deprecatedSource.host"),
            *("deprecatedFirstTimestamp", "deprecatedLastTimestamp", "deprecatedCount"),
        ),
    ),
)
