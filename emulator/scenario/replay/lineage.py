"""Who owns whom in a recording, and so which objects the replay's own controllers make anew."""

from apiserver.model.kinds import Kinds
from apiserver.model.objects import EMPTY, Obj, controller_of
from emulator.spec.node_group import KARPENTER_LABELS
from emulator.spec.replay import Identity, identity_of, owner_of

_MAKE_NOTHING = ("Node", "Pod")  # mirror pods and Spark's executors have such owners


class Lineage:
    """The controlling owner of each object that it is shown."""

    def __init__(self) -> None:
        self._owners: dict[Identity, Identity | None] = {}

    def add(self, obj: Obj) -> None:
        if (owner := owner_of(obj)) or identity_of(obj) not in self._owners:  # an orphan keeps its last owner
            self._owners[identity_of(obj)] = owner

    def workload_of(self, identity: Identity) -> Identity:
        """Return the topmost owner, or the object itself if it has none."""
        seen = {identity}
        while (owner := self._owners.get(identity)) and owner not in seen:
            seen.add(identity := owner)
        return identity

    def is_made_anew(self, obj: Obj, kinds: Kinds) -> bool:
        """Return whether an emulated controller makes this object, for an owner that the recording holds."""
        if obj["kind"] in ("Node", "NodeClaim"):  # Karpenter marks no controller, and registers a Node with no owner
            node_pool = (obj["metadata"].get("labels") or EMPTY).get(KARPENTER_LABELS[0], "")
            return Identity("NodePool", "", node_pool) in self._owners
        if obj["kind"] == "Workload" and obj["metadata"].get("ownerReferences"):  # Kueue makes one for pods too
            return True
        reference, owner = controller_of(obj), owner_of(obj)
        if not (reference and owner and _is_emulated(reference, kinds)):
            return False
        if owner.kind == "Pod" and obj["kind"] != "Pod":  # a LeaderWorkerSet's workers belong to their leader's pod
            return self._owners.get(owner) is not None
        return makes_pods(owner) and (owner in self._owners or owner._replace(namespace="") in self._owners)


def makes_pods(owner: Identity) -> bool:
    return owner.kind not in _MAKE_NOTHING


def _is_emulated(reference: Obj, kinds: Kinds) -> bool:
    group = reference["apiVersion"].rpartition("/")[0]
    return any(kind.emulated and (kind.name, kind.group) == (reference["kind"], group) for kind in kinds.values())
