"""All that the dashboard shows, as of one instant."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

from apiserver.model.core.pod import Pod
from apiserver.model.kinds import FAULTS, JOBS, NODES
from apiserver.model.objects import EMPTY, Obj, condition_of
from apiserver.registry.read.watch_cache import WatchCache
from emulator.measure.meters.availability.meter import WORKLOAD_KINDS
from emulator.measure.meters.availability.node_outages import NodeOutages, Outage
from emulator.measure.meters.pods import PodMeter
from emulator.measure.recorder import Recorder
from emulator.spec.figures import Fault
from emulator.spec.plan import Plan
from emulator.spec.result import Result


def holds(obj: Obj, condition: str) -> bool:
    return (condition_of(obj, condition) or EMPTY).get("status") == "True"


@dataclass(frozen=True)
class Snapshot:
    """A copy of a cluster's state, which a thread may read while the API server goes on."""

    result: Result
    plan: Plan
    pods: list[Pod]  # those that have not finished, the oldest first
    created: dict[str, float]  # by the pod's UID
    lost: set[str]  # the UIDs of the pods on a node that is off or gone
    objects: dict[str, dict[str, Obj]]  # by resource and key
    outages: list[Outage]
    nodes_ever: int
    refusal: str  # why the API server refuses requests, if it does

    @classmethod
    def of(cls, cache: WatchCache, recorder: Recorder, result: Result, refusal: str = "") -> "Snapshot":
        lives, nodes = recorder.meter(PodMeter).unfinished, recorder.meter(NodeOutages)
        return cls(
            result=result,
            plan=recorder.plan,
            pods=[life.pod for life in lives.values()],
            created={uid: life.created for uid, life in lives.items()},
            lost={uid for uid, life in lives.items() if life.on_dead_node},
            objects={each: dict(cache.objects(each)) for each in (NODES, FAULTS, JOBS, *WORKLOAD_KINDS)},
            outages=nodes.outages(),
            nodes_ever=len(nodes.places),
            refusal=refusal,
        )

    @property
    def now(self) -> float:
        return float(self.result["simulatedSeconds"])

    @cached_property
    def down_since(self) -> dict[str, float]:
        """The nodes that are down, each with the time at which it went down."""
        return {outage.node: outage.start for outage in self.outages if outage.end == inf}

    @cached_property
    def strikes(self) -> list[Fault]:
        """The strikes that have not been lifted."""
        return [each for each in self.result["faults"] if each["end"] is None and not each["refused"]]

    def is_stranded(self, pod: Pod) -> bool:
        """Return whether the pod is bound to a node that is off or does not exist, whatever its status says."""
        return pod.uid in self.lost or (bool(pod.node) and pod.node not in self.objects[NODES])

    def is_running(self, pod: Pod) -> bool:
        return pod.phase == "Running" and not self.is_stranded(pod)
