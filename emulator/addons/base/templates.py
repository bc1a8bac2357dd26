"""What operators add to the templates of their pods."""

from collections.abc import Iterable

from apiserver.model import requests
from apiserver.model.core.pod import JOB, JOB_SIZE, Pod, container_statuses
from apiserver.model.emulation.behaviour import WAITS_FOR
from apiserver.model.kinds import PODS
from apiserver.model.objects import EMPTY, Labels, Obj, merge_patch
from apiserver.model.requests import Request
from emulator.addons.base.fields import annotations_of, labels_of

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def tagged(template: Obj, labels: Obj = EMPTY, annotations: Obj = EMPTY, **spec: object) -> Obj:
    """Return a template or a pod with more labels and annotations, and with `spec` merged into its spec."""
    metadata = {key: dict(tags) for key, tags in (("labels", labels), ("annotations", annotations)) if tags}
    return dict(merge_patch(template, {"metadata": metadata, "spec": spec}))


def in_job(template: Obj, job: str, size: int) -> Obj:
    """Tag a template's pods as one job's. Some schedulers wait for `size` pods, so it counts those made together."""
    has_own_size = JOB_SIZE in labels_of(template) or JOB_SIZE in annotations_of(template)
    return tagged(template, annotations={JOB: job} | ({} if has_own_size else {JOB_SIZE: str(max(size, 1))}))


def appended(template: Obj, field: str, *items: Obj) -> Obj:
    """Return the template with more entries in one list of its spec."""
    return tagged(template, EMPTY, EMPTY, **{field: [*template["spec"].get(field, ()), *items]}) if items else template


def with_waiting_container(template: Obj, container: Obj, awaited: str | None) -> Obj:
    """Add an init container that ends once another pod is ready. `awaited` names that pod, unless it is ready."""
    template = appended(template, "initContainers", container)
    return tagged(template, annotations={f"{WAITS_FOR}.{container['name']}": awaited}) if awaited else template


def releases(pods: Iterable[Pod], container: str) -> list[Request]:
    """Return the requests that let the pods' waiting init container end."""
    key = f"{WAITS_FOR}.{container}"
    changes = {"metadata": {"annotations": {key: None}}}
    return [requests.patch(PODS, pod.raw, changes) for pod in pods if key in pod.annotations and not pod.terminating]


def restarts_of(pod: Pod) -> int:
    return sum(each.get("restartCount", 0) for each in container_statuses(pod).values())


def exclusive(pod: Obj, topology_key: str, label: str, same: Labels = EMPTY, **term: object) -> Obj:
    """Keep a pod in one domain with the pods that share its `label`, and out of the domains of other values.

    Only pods that also have the labels `same` are avoided. `term` has further fields for both affinity terms.
    """
    value = pod["metadata"]["labels"][label]
    own = [{"key": label, "operator": "In", "values": [value]}]
    others = [{"key": label, "operator": "Exists"}, {"key": label, "operator": "NotIn", "values": [value]}]
    others += [{"key": key, "operator": "In", "values": [each]} for key, each in same.items()]
    given, affinity = pod["spec"].get("affinity") or EMPTY, {}
    for kind, expressions in (("podAffinity", own), ("podAntiAffinity", others)):
        added = {"labelSelector": {"matchExpressions": expressions}, "topologyKey": topology_key, **term}
        affinity[kind] = {_REQUIRED: [*(given.get(kind) or EMPTY).get(_REQUIRED, ()), added]}
    return tagged(pod, affinity=affinity)
