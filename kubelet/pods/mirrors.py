"""Makes a deleted mirror pod again, as the static pod's file is still on the node."""

from apiserver.model import requests
from apiserver.model.core.pod import MANIFEST_REMOVED, Pod, is_mirror
from apiserver.model.kinds import PODS
from kubelet.link import Link

_KEPT = ("name", "namespace", "labels", "annotations", "ownerReferences")
_STAYS = {"operator": "Exists", "effect": "NoExecute"}  # upstream's kubelet gives this toleration to each static pod


def restore_mirror(gone: Pod, link: Link) -> None:
    if is_mirror(gone) and MANIFEST_REMOVED not in gone.annotations:
        metadata = {key: value for key, value in gone.raw["metadata"].items() if key in _KEPT}
        spec = {key: value for key, value in gone.raw["spec"].items() if key != "ephemeralContainers"}
        spec["tolerations"] = [*(each for each in spec.get("tolerations") or () if each != _STAYS), _STAYS]
        link.send(requests.create(PODS, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
