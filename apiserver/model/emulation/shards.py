"""How nodes are dealt to several fleets of kubelets, and what each fleet watches."""

from typing import NamedTuple

from apiserver.model.apis.gangs import RENDEZVOUS
from apiserver.model.core.heartbeats import shard_of
from apiserver.model.emulation.behaviour import MEASURED_USE, SHARED_CPU
from apiserver.model.errors import bad_request
from apiserver.model.objects import Labels, Obj

SHARD = "shard"  # the option of a list or a watch of nodes or pods, such as 2/8


class Shard(NamedTuple):
    """One of `total` parts of the nodes, by a hash of their names."""

    number: int = 0
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        parts = [
            int(part) if part.isascii() and part.isdecimal() and len(part) < 10 else -1 for part in text.split("/")
        ]
        if len(parts) != 2 or not 0 <= parts[0] < parts[1]:
            raise bad_request(f"{SHARD} must be a number from 0 and a greater total, such as 2/8, and not {text!r}")
        return cls(*parts)

    @property
    def options(self) -> dict[str, str]:
        return {SHARD: f"{self.number}/{self.total}"} if self.total > 1 else {}

    def has(self, node: str) -> bool:
        return self.total == 1 or shard_of(node, self.total) == self.number

    def matches(self, obj: Obj) -> bool:
        """Whether the shard's fleet watches this node or pod: its own, and the pods that its own may depend on."""
        if obj["kind"] != "Pod":
            return self.has(obj["metadata"]["name"])
        if not (node := obj["spec"].get("nodeName")):
            return False
        return self.has(node) or ("annotations" in obj["metadata"] and _spans_nodes(obj["metadata"]["annotations"]))


def _spans_nodes(annotations: Labels | None) -> bool:
    if not annotations:
        return False
    if RENDEZVOUS in annotations or '"shared-cpu"' in annotations.get(MEASURED_USE, ""):
        return True
    return any(key.startswith(SHARED_CPU) for key in annotations)
