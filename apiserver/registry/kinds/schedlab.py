"""schedlab's own kinds: Offer, Fault, ClusterSettings and Checkpoint."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from apiserver.model import kinds
from apiserver.model.emulation.fault import check_fault
from apiserver.model.errors import Problem
from apiserver.model.kinds import KINDS
from apiserver.model.objects import Obj
from apiserver.model.values.names import (
    path_segment_fault,
)
from apiserver.registry.printers.columns import (
    AGE,
    NAME,
    text,
)
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.custom import WithConditions
from apiserver.registry.validation.problems import (
    Problems,
)

_Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Seconds = Annotated[float, Meta(ge=-1e12, le=1e12)]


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


def _check_fault(fault: Obj, old: Obj | None) -> Problems:
    try:
        check_fault(fault, old)
    except ValueError as error:
        field, _, cause = str(error).partition(": ")
        yield Problem(field, f"Invalid value: {cause}")


STRATEGIES = (
    Strategy(
        KINDS[kinds.OFFERS],
        name_fault=path_segment_fault,
        read_fields=_Offer,
    ),
    Strategy(
        KINDS[kinds.FAULTS],
        validate=_check_fault,
        read_fields=WithConditions,
        counts_generations=True,
        columns=(
            *(NAME, text("Phase", "status.phase"), text("Strikes", "status.strikes")),
            *(AGE, text("Message", "status.message")),
        ),
    ),
    Strategy(
        KINDS[kinds.CLUSTER_SETTINGS],
        counts_generations=True,
    ),
    Strategy(
        KINDS[kinds.CHECKPOINTS],
        read_fields=_Checkpoint,
    ),
)
