"""One entry of a scenario's `workloads:`."""

from collections.abc import Sequence
from dataclasses import dataclass

from apiserver.model.emulation.distributions import Distribution
from apiserver.model.input.fields import Field
from apiserver.model.objects import Obj
from emulator.spec.arrival_rate import RateCurve
from emulator.spec.figures import TraceRows
from emulator.spec.trace import TraceJob


@dataclass(frozen=True)
class DeviceRequest:
    """The devices of one class that each pod of a workload claims."""

    device_class: str
    count: Distribution | None  # None means all that a node has
    selector: str = ""
    match: str = ""  # the attribute that the devices must have in common

    def template_name(self, workload: str, count: int | None) -> str:
        return f"{workload}-{self.device_class}-{count or 'all'}"


@dataclass(frozen=True)
class Workload:
    """A stream of jobs. Where a distribution is None, the trace's value or the default holds."""

    field: Field
    name: str
    scheduler: str
    kind: str
    start: float
    arrivals: Distribution | None
    jobs: int | None  # None means that jobs arrive until the run ends
    tasks: Distribution | None
    parallelism: Distribution | None
    duration: Distribution | None
    requests: dict[str, Distribution]
    limits: dict[str, Distribution]
    gang: bool
    template: Obj
    backoff_limit: int
    prefill: bool
    trace: list[TraceJob] | None
    devices: Sequence[DeviceRequest] = ()
    gpu_demand: float | None = None  # the share of the cluster's GPUs up to which the trace is drawn from
    drops_unschedulable: bool = False
    gang_resource: str | None = None  # the kind that declares each job's gang to its scheduler
    trace_rows: TraceRows | None = None  # if the trace is a file
    rate: RateCurve | None = None  # with it, `arrivals` are counted in the jobs that the curve expects, not in seconds
