"""What the volcano engine reads: a Queue's spec, a PodGroup's phase, and the annotations that tie pods to them."""

from typing import Annotated

from msgspec import Meta, Struct, convert, field

from apiserver.model.apis.gangs import Count, Quantities
from apiserver.model.objects import Obj

DEFAULT_QUEUE = "default"
QUEUE_ANNOTATION = "scheduling.volcano.sh/queue-name"
MIN_MEMBER_ANNOTATION = "scheduling.volcano.sh/group-min-member"
TASK_ANNOTATION = "volcano.sh/task-spec"
PREEMPTABLE = "volcano.sh/preemptable"


class _Guarantee(Struct):
    resource: Quantities = {}


class QueueSpec(Struct):
    """The spec of a Volcano Queue."""

    weight: Annotated[int, Meta(ge=1, le=65535)] = 1
    capability: Quantities = {}
    guarantee: _Guarantee = field(default_factory=_Guarantee)
    reclaimable: bool = True
    priority: Count = 0


def queue_spec(queue: Obj) -> QueueSpec:
    return convert(queue["spec"], QueueSpec)


def phase_of(group: Obj) -> str:
    """Return a PodGroup's phase. Any client may write the status, so it may have any shape."""
    status = group.get("status")
    return str(status.get("phase") or "Pending") if isinstance(status, dict) else "Pending"
