"""What a run replays: the acts of people and outside systems, and how the recorded pods ran."""

from typing import NamedTuple

from msgspec import Struct

from apiserver.model.emulation.behaviour import DURATION, EXIT_CODE
from apiserver.model.objects import Labels, Obj, controller_of
from apiserver.model.requests import Request

RECORDED_AS = "schedlab/recorded-as"  # on a pod: the name of the recorded pod whose run it repeats
SHUTDOWN = "schedlab/shutdown"


class Identity(NamedTuple):
    """Names an object in a way that holds in both the recording and the replay, where UIDs differ."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(filter(None, (self.kind.lower(), self.namespace, self.name)))


def identity_of(obj: Obj) -> Identity:
    return Identity(obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


def owner_of(obj: Obj) -> Identity | None:
    reference = controller_of(obj)
    return Identity(reference["kind"], obj["metadata"].get("namespace", ""), reference["name"]) if reference else None


class Act(Struct, kw_only=True):
    """Something that a person or an outside system did."""

    at: float
    place: str  # in the file
    pool: str = ""  # if this pool is autoscaled, the act was the Cluster Autoscaler's, or befell a node that it added


class Write(Act, kw_only=True):
    """A creation, a patch or a deletion of an object that has the same name in the replay."""

    request: Request


class CleanUp(Act, kw_only=True):
    """The deletion of a pod that had finished. In the replay it waits until the pod has finished too."""

    namespace: str
    name: str


class Retaint(Act, kw_only=True):
    """A change to a node's taints. It leaves alone those that the replay's own controllers have put there."""

    node: str
    added: list[Obj]
    removed: list[Obj]


class Drain(Act, kw_only=True):
    """The removal of whichever pods the replay has on a cordoned node."""

    node: str
    until: float | None  # when the node was uncordoned or deleted
    evicts: bool  # otherwise the pods are deleted, whatever their budgets say
    spared: frozenset[Identity]  # the workloads that the recorded drain left alone


class Removal(Act, kw_only=True):
    """The eviction or deletion of one pod of a workload, whose pods have other names in the replay."""

    workload: Identity
    pod: str
    node: str
    evicts: bool
    grace: int | None


class Run(NamedTuple):
    """How one recorded pod ran."""

    pod: str
    seconds: float | None = None  # None leaves the length to the pod's own annotations and command
    exit_code: int = 0
    shutdown: float | None = None

    def annotations(self, spec: Obj) -> Labels:
        """Return the annotations that make a pod with this spec run so."""
        endings = ["", *(f".{container['name']}" for container in spec["containers"][1:])]
        found = {RECORDED_AS: self.pod}
        if self.seconds is not None and spec.get("restartPolicy", "Always") != "Always":
            found |= {DURATION + each: f"{self.seconds:.6f}s" for each in endings} | {EXIT_CODE: str(self.exit_code)}
        if self.shutdown is not None:
            found |= {SHUTDOWN + each: f"{self.shutdown:.6f}s" for each in endings}
        return found


class Runs(NamedTuple):
    """The runs that are dealt to one owner's new pods."""

    in_order: list[Run]
    further: list[Run]  # these are dealt in turn to the pods beyond the recorded number

    def of_pod(self, index: int) -> Run | None:
        if index < len(self.in_order):
            return self.in_order[index]
        return self.further[(index - len(self.in_order)) % len(self.further)] if self.further else None


# An owner of pods, with an empty text. Or a workload, with the kind of the pods' owners under it: such an entry serves
# the owners that the recording does not know by name.
RunsKey = tuple[Identity, str]


class Replay(NamedTuple):
    """All that is left to do once the first listing has been loaded."""

    acts: list[Act]  # in the order of their times
    runs: dict[RunsKey, Runs]

    def without_scaling_of(self, pools: set[str]) -> "Replay":
        """Return the replay that leaves the sizes of these pools to the scenario's own Cluster Autoscaler."""
        return self._replace(acts=[act for act in self.acts if act.pool not in pools])
