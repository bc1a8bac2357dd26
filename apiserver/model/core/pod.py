"""A Pod, parsed, and what it holds on its node."""

from msgspec import Struct
from msgspec.structs import replace

from apiserver.model.core.gpus.values import GPU_DEVICES, Shares, parse_shares
from apiserver.model.core.resizing import is_resizing, spec_as_allocated, spec_as_held
from apiserver.model.core.shape import Shape, shape_of
from apiserver.model.objects import EMPTY, Labels, Obj, controller_of
from apiserver.model.values.quantity import GPU, Resources

DUE = "schedlab/due"  # when a workload's job would reach the API server, in seconds, if nothing held it up
JOB = "schedlab/job"
JOB_SIZE = "schedlab/job-size"
WORKLOAD = "schedlab/workload"
PREFILL = "schedlab/prefill"
STUCK = "schedlab/stuck"  # the containers of a dumped pod that stay as they were: waiting, or running but unready
MIRROR = "kubernetes.io/config.mirror"
MANIFEST_REMOVED = "schedlab/manifest-removed"  # on a mirror pod: its kubelet does not make it again
REVOKED = "schedlab/revoked"  # on a pod that is evicted to take back what this quota had borrowed
SUSPENDED = "schedlab/suspended"
OVERSUBSCRIBED = "schedlab/oversubscribed"  # lists the requests that the pod shares with other pods, and does not hold
TIME_LIMIT = "schedlab/time-limit"
USER = "schedlab/user"

FINISHED_PHASES = ("Succeeded", "Failed")


class Pod(Struct, gc=False):
    """The fields of a Pod that components read, with the whole object in `raw`."""

    uid: str
    namespace: str
    name: str
    key: str  # namespace/name
    labels: Labels
    annotations: Labels
    owner: Obj | None  # the controlling owner reference
    job: str  # namespace/name
    job_size: int
    node: str  # empty until bound
    phase: str
    finished: bool
    terminating: bool
    shape: Shape  # during a resize, with the larger of the old and the new requests
    raw: Obj
    resizing: bool = False
    gpus: Shares = ()  # the devices that the pod holds on its node, if they are known

    @property
    def reason(self) -> str:
        return str((self.raw.get("status") or EMPTY).get("reason", ""))

    def tag(self, key: str) -> str:
        """Return the value of a `schedlab/…` key, which may be an annotation or a label."""
        return self.annotations.get(key) or self.labels.get(key, "")


def parse_pod(raw: Obj, shape: Shape | None = None) -> Pod:
    """Parse a Pod. A caller that already knows the Shape of its spec may pass it."""
    metadata, spec = raw["metadata"], raw["spec"]
    namespace, name = metadata.get("namespace", "default"), metadata["name"]
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    key, owner = f"{namespace}/{name}", controller_of(raw)
    job = annotations.get(JOB) or labels.get(JOB) or (owner["name"] if owner else name)
    status = raw.get("status") or EMPTY
    phase = status.get("phase", "Pending")
    finished = phase in FINISHED_PHASES
    resizing = metadata.get("generation") != 1 and not finished and is_resizing(spec, status)
    pod = Pod(
        metadata.get("uid") or key,
        namespace,
        name,
        key,
        labels,
        annotations,
        owner,
        f"{namespace}/{job}",
        int(annotations.get(JOB_SIZE) or labels.get(JOB_SIZE) or 1),
        spec.get("nodeName") or "",
        phase,
        finished,
        "deletionTimestamp" in metadata,
        shape_of(spec_as_held(raw)) if resizing else shape or shape_of(spec),
        raw,
        resizing,
    )
    if pod.shape.gpu and pod.node and GPU_DEVICES in annotations:
        pod.gpus = parse_shares(annotations[GPU_DEVICES], pod.shape.gpu)
    return pod


def parse_again(old: Pod, raw: Obj, is_binding: bool) -> Pod:
    """Parse a later state of a pod whose metadata is unchanged.

    If the spec has changed by a binding at most, the parsed fields are copied from `old`.
    """
    if raw["metadata"].get("generation") != 1 or not (is_binding or raw["spec"] is old.raw["spec"]):
        return parse_pod(raw)
    pod = replace(old)
    pod.raw, pod.node, pod.phase = raw, raw["spec"].get("nodeName") or "", raw["status"].get("phase", "Pending")
    pod.finished = pod.phase in FINISHED_PHASES
    return pod


def held(pod: Pod) -> Resources:
    """Return what a pod holds on its node.

    A terminating pod holds all its requests, and a suspended pod all but CPU.
    """
    if pod.finished:
        return EMPTY
    requests = pod.shape.requests
    if pod.gpus and (milli := sum(share for _, share in pod.gpus)) > requests[GPU]:  # it asks for GPU memory
        requests = requests | {GPU: milli}
    if OVERSUBSCRIBED in pod.annotations:
        requests = _without_shared(pod, requests)
    if SUSPENDED in pod.annotations:
        return {name: amount for name, amount in requests.items() if name != "cpu"}
    return requests


def needed(pod: Pod) -> Resources:
    """Return what a node must have free to admit the pod."""
    return _without_shared(pod, pod.shape.requests) if OVERSUBSCRIBED in pod.annotations else pod.shape.requests


def oversubscribed(pod: Pod) -> list[str]:
    """Return the resources that the pod uses without holding them. Only CPU and memory can be shared so."""
    return [name for name in pod.annotations.get(OVERSUBSCRIBED, "").split(",") if name in ("cpu", "memory")]


def _without_shared(pod: Pod, requests: Resources) -> Resources:
    shared = oversubscribed(pod)
    return {name: amount for name, amount in requests.items() if name not in shared}


def is_mirror(pod: Pod) -> bool:
    """Return whether the pod is the API's copy of a static pod, which a kubelet runs from a file."""
    return MIRROR in pod.annotations


def is_daemon(pod: Pod) -> bool:
    """Return whether the pod belongs to its node, as a DaemonSet's pod and a static pod do."""
    return bool(pod.owner and pod.owner["kind"] == "DaemonSet") or is_mirror(pod)


def container_statuses(pod: Pod) -> dict[str, Obj]:
    """Return the statuses of the pod's containers and init containers, by name."""
    status = pod.raw.get("status") or EMPTY
    listed = (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ()))
    return {each.get("name"): each for each in listed}


def as_allocated(pod: Pod) -> Pod:
    """Return the pod at the size that its kubelet has admitted, whatever size its spec asks for."""
    return replace(pod, shape=shape_of(spec_as_allocated(pod.raw)), resizing=False) if pod.resizing else pod
