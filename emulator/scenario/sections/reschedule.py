"""Reads `reschedule:`, and takes a dump's pods off their nodes, so that the scenario's schedulers place them afresh."""

from msgspec.structs import replace

from apiserver.model.core.node import HOSTNAME_LABEL
from apiserver.model.core.pod import Pod, is_daemon, parse_pod
from apiserver.model.input.fields import Field
from apiserver.model.kinds import PODS, VOLUME_CLAIMS
from apiserver.model.objects import EMPTY, Obj, object_key
from apiserver.model.values.listing import first_few
from emulator.scenario.source import Source
from emulator.spec.timeline import Manifest


def rescheduled(key: Field, manifests: list[Manifest], source: Source) -> list[Manifest]:
    """Return the manifests, in which each dumped pod that a scheduler could place elsewhere is pending again."""
    if key.choice(("all", "none"), "none") == "none":
        return manifests
    ties, found, moved, tied = _Ties(manifests), [], 0, []
    for manifest in manifests:
        request = manifest.request
        if request.resource == PODS and request.restore and _was_scheduled(pod := _parsed(request.body)):
            if ties.hold(pod):
                tied.append(pod.key)
            else:
                manifest, moved = manifest._replace(request=replace(request, body=_unbound(pod.raw))), moved + 1
        found.append(manifest)
    if tied:
        why = "a local volume, a claim that the dump lacks, a device, or a `nodeName` in the owner's template"
        source.warn(key, f"leaves {first_few(tied, 1)} in place, tied to the node by {why}")
    elif not moved:
        source.warn(key, "has no effect, as `manifests` has no dumped pod that could move")
    return found


def _parsed(pod: Obj) -> Pod:
    """Parse a pod's metadata and status. Its spec has not been checked yet, so only the node is taken from it."""
    outline: Obj = {"containers": [], "nodeName": (pod.get("spec") or EMPTY).get("nodeName")}
    return replace(parse_pod(pod | {"metadata": {"name": ""} | pod["metadata"], "spec": outline}), raw=pod)


def _was_scheduled(pod: Pod) -> bool:
    """A daemon or static pod belongs to its node, and a pod that has ended or is ending needs no other."""
    return bool(pod.node) and not (is_daemon(pod) or pod.finished or pod.terminating)


def _unbound(pod: Obj) -> Obj:
    """Return the pod as its controller would create it now, under its old name and UID."""
    metadata = {key: value for key, value in pod["metadata"].items() if key != "creationTimestamp"}
    spec = {key: value for key, value in pod["spec"].items() if key not in ("nodeName", "ephemeralContainers")}
    return pod | {"metadata": metadata, "spec": spec, "status": {"phase": "Pending"}}


class _Ties:
    """Finds the pods that can run only where they are. If they were unbound, others could take their room."""

    def __init__(self, manifests: list[Manifest]) -> None:
        self._claims: dict[str, str] = {}  # each claim's volume
        self._local_volumes: set[str] = set()
        self._pinning_owners: set[str] = set()
        for request in (manifest.request for manifest in manifests):
            metadata, spec = request.body["metadata"], request.body.get("spec")
            if not isinstance(spec, dict):
                continue
            if request.resource == VOLUME_CLAIMS:
                self._claims[object_key(request.namespace, metadata.get("name", ""))] = spec.get("volumeName", "")
            elif request.resource == "persistentvolumes" and _is_local(spec):
                self._local_volumes.add(metadata.get("name", ""))
            elif isinstance(template := spec.get("template"), dict) and (template.get("spec") or EMPTY).get("nodeName"):
                self._pinning_owners.add(metadata.get("uid", ""))

    def hold(self, pod: Pod) -> bool:
        spec = pod.raw["spec"]
        if spec.get("resourceClaims") or (pod.owner and pod.owner.get("uid") in self._pinning_owners):
            return True
        for volume in spec.get("volumes") or ():
            name = f"{pod.name}-{volume.get('name')}" if "ephemeral" in volume else None
            if name := name or (volume.get("persistentVolumeClaim") or EMPTY).get("claimName"):
                bound_to = self._claims.get(object_key(pod.namespace, name))
                if bound_to is None or bound_to in self._local_volumes:
                    return True
        return False


def _is_local(volume: Obj) -> bool:
    """Local provisioners tie a volume to its node by the host's name, or by a label of their own for the node."""
    terms = ((volume.get("nodeAffinity") or EMPTY).get("required") or EMPTY).get("nodeSelectorTerms") or ()
    keys = (each.get("key", "") for term in terms for each in term.get("matchExpressions") or ())
    names_a_node = any(key == HOSTNAME_LABEL or key.endswith(("/node", "/nodename")) for key in keys)
    return "local" in volume or "hostPath" in volume or names_a_node
