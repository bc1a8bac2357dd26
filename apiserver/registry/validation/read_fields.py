"""Types for the fields that the recorder and the components read in kinds that have no schema. Others are free."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from apiserver.model.apis import autoscalers, volcano_kinds
from apiserver.model.apis.gang_kinds import COSCHEDULING_GROUPS
from apiserver.model.errors import Problem
from apiserver.model.kinds import CHECKPOINTS, FAULTS, OFFERS
from apiserver.model.objects import Obj
from apiserver.registry.validation.problems import Problems

_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Seconds = Annotated[float, Meta(ge=-1e12, le=1e12)]


class _Condition(Struct, rename="camel"):
    type: str
    status: str = ""
    reason: str | None = None
    message: str | None = None
    last_transition_time: str | None = None


class _Status(Struct, rename="camel"):
    conditions: list[_Condition] | None = None


class _WithStatus(Struct):
    status: _Status | None = None


class _Reference(Struct, rename="camel"):
    name: str
    kind: str = ""
    api_version: str = ""


class _ScalerSpec(Struct, rename="camel"):
    target_ref: _Reference | None = None
    scale_target_ref: _Reference | None = None


class _Scaler(_WithStatus):
    spec: _ScalerSpec | None = None


class _OfferSpec(Struct, rename="camel"):
    scheduler: str
    replica: str
    renewals: _Count = 0
    hoard: dict[str, str] = {}
    declined: str = ""
    refuse_seconds: Annotated[float, Meta(ge=0)] = 0.0


class _OfferStatus(Struct, rename="camel"):
    nodes: list[str] | None = None
    room: dict[str, list[int]] = {}
    pods_version: _Count = 0

    def __post_init__(self) -> None:
        if any(self.nodes is None or len(amounts) != len(self.nodes) for amounts in self.room.values()):
            raise ValueError("room must have one amount for each of nodes")


class _Offer(Struct):
    spec: _OfferSpec
    status: _OfferStatus | None = None


class _CheckpointSpec(Struct, rename="camel"):
    time: _Seconds = 0.0
    origin: _Seconds = 0.0
    last_due: _Seconds = 0.0
    end: _Seconds = 0.0
    objects: str = ""
    namespace: str = ""
    deployment: str = ""
    jobs: _Count = 0
    parts: _Count = 0
    sent: _Count = 0
    strikes: _Count = 0
    under_way: list[list[Any]] = []


class _Checkpoint(Struct):
    spec: _CheckpointSpec | None = None


_TYPES: dict[str, Any] = {
    OFFERS: _Offer,
    CHECKPOINTS: _Checkpoint,
    **dict.fromkeys((autoscalers.VPAS, autoscalers.SCALED_OBJECTS), _Scaler),
    **dict.fromkeys((autoscalers.NODE_POOLS, autoscalers.NODE_CLAIMS, FAULTS, COSCHEDULING_GROUPS), _WithStatus),
    **dict.fromkeys((volcano_kinds.VOLCANO_GROUPS, volcano_kinds.VOLCANO_QUEUES), _WithStatus),
}


def check_read_fields(resource: str, obj: Obj) -> Problems:
    try:
        if type_ := _TYPES.get(resource):
            msgspec.convert(obj, type_)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        yield Problem(place.removesuffix("`") or "spec", f"Invalid value: {cause}")
