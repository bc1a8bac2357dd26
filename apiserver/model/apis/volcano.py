"""What the volcano engine reads: a Queue's spec, a PodGroup's phase, and the annotations that tie pods to them."""

from typing import Annotated

from msgspec import Meta, Struct, ValidationError, convert, field

from apiserver.model.apis.gangs import Count, Quantities, amounts_of
from apiserver.model.objects import Obj

DEFAULT_QUEUE = "default"
ROOT_QUEUE = "root"
QUEUE_ANNOTATION = "scheduling.volcano.sh/queue-name"
MIN_MEMBER_ANNOTATION = "scheduling.volcano.sh/group-min-member"
TASK_ANNOTATION = "volcano.sh/task-spec"
TASK_PRIORITY = "volcano.sh/task-priority"
COOLDOWN = "volcano.sh/cooldown-time"
PREEMPTABLE = "volcano.sh/preemptable"


class _Guarantee(Struct):
    resource: Quantities = {}


class QueueSpec(Struct):
    """The spec of a Volcano Queue."""

    weight: Annotated[int, Meta(ge=1, le=65535)] = 1
    capability: Quantities = {}
    deserved: Quantities = {}
    guarantee: _Guarantee = field(default_factory=_Guarantee)
    reclaimable: bool = True
    priority: Count = 0
    parent: str = ""


def queue_spec(queue: Obj) -> QueueSpec:
    """Return a stored Queue's spec. Older stores hold `deserved` and `parent` unchecked; faulty ones are ignored."""
    try:
        amounts_of((spec := convert(queue["spec"], QueueSpec)).deserved)
    except (ValidationError, ValueError):
        return convert({**queue["spec"], "deserved": {}, "parent": ""}, QueueSpec)
    return spec


def state_of(queue: Obj) -> str:
    """Return a Queue's state. Any client may write the status, so it may have any shape."""
    status = queue.get("status")
    return str(status.get("state") or "Open") if isinstance(status, dict) else "Open"


def phase_of(group: Obj) -> str:
    """Return a PodGroup's phase. Any client may write the status, so it may have any shape."""
    status = group.get("status")
    return str(status.get("phase") or "Pending") if isinstance(status, dict) else "Pending"
