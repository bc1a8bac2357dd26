"""Pods and Jobs come in thousands that differ in little. What one has passed is not checked again for the next.

Each `…_like` gives None for an object that is new in some other way, or unsound: it then goes the whole way.
"""

from collections.abc import Hashable
from typing import NamedTuple

from msgspec import msgpack

from apiserver.model.behaviour import DURATION, check_job_size
from apiserver.model.duration import parse_duration
from apiserver.model.kinds import NAMESPACES, Kind
from apiserver.model.names import dns_label_fault, subdomain_fault
from apiserver.model.objects import EMPTY, Obj, merge_patch
from apiserver.model.requests import Request
from apiserver.registry import rules
from apiserver.registry.admission.pods import policy_in
from apiserver.registry.drafts import Draft, new_metadata
from apiserver.registry.head import Head
from apiserver.registry.preparation import job_labels
from apiserver.registry.validation.metadata import check_metadata

_MAX_MOULDS = 4096
_READ_LABELS = ("affinity", "topologySpreadConstraints")  # their label keys are filled in from the pod's labels
_JOB_LABELS = tuple(job_labels({"uid": ""}))


class PodKeys(NamedTuple):
    whole: Hashable  # all but the name and the node
    spec: Hashable | None  # the spec, and the annotations but for the duration


class Moulds:
    def __init__(self, head: Head) -> None:
        self._head = head

    def pod_keys(self, request: Request) -> PodKeys | None:
        body = request.body
        try:
            metadata, spec = {**body["metadata"]}, {**body["spec"]}
            name, node = metadata.pop("name", None), spec.pop("nodeName", None)
            annotations = _without_duration(metadata)
        except (KeyError, TypeError, ValueError):
            return None
        if not (_is_sound(name) and _is_sound(node)):
            return None
        namespace = request.namespace or metadata.get("namespace") or "default"
        if namespace not in self._head.tables[NAMESPACES] or metadata.get("namespace", namespace) != namespace:
            return None
        policy = policy_in(self._head, namespace)
        sent = msgpack.encode((body.get("apiVersion"), body.get("kind"), spec, node is None, annotations)), policy
        reads_metadata = policy.limits or any(key in spec for key in _READ_LABELS) or not _is_a_jobs(metadata)
        return PodKeys(
            (sent, namespace, msgpack.encode(metadata), name is None), sent if name and not reads_metadata else None
        )

    def pod_like(self, kind: Kind, request: Request, keys: PodKeys) -> Draft | None:
        """Finished, but for its UID and creation time."""
        metadata: Obj | None
        if mould := self._kept.get(keys.whole):
            metadata = {**mould.new["metadata"], "name": request.body["metadata"].get("name")}
            del metadata["uid"], metadata["creationTimestamp"]
        elif not (mould := self._kept.get(keys.spec)) or not (metadata := self._sound_metadata(kind, request)):
            return None
        spec, node = mould.new["spec"], request.body["spec"].get("nodeName")
        pod = {**mould.new, "metadata": metadata, "spec": {**spec, "nodeName": node} if node else spec}
        return Draft(kind, None, request, None, pod, mould.warnings)

    def job_key(self, request: Request) -> Hashable | None:
        """All but the name and the duration, unless the Job has checks that depend on its name."""
        body = request.body
        try:
            metadata, spec = {**body["metadata"]}, {**body["spec"]}
            template = spec.pop("template")
            tags = {**template["metadata"], "annotations": _without_duration(template["metadata"])}
            is_plain = not (
                dns_label_fault(metadata.pop("name"))
                or "selector" in spec
                or "completionMode" in spec
                or any(label in tags.get("labels", EMPTY) for label in _JOB_LABELS)
            )
            sent = {**body, "metadata": metadata, "spec": spec}, {**template, "metadata": tags}
        except (KeyError, TypeError, ValueError):
            return None
        return (request.namespace, msgpack.encode(sent)) if is_plain else None

    def job_like(self, kind: Kind, request: Request, key: Hashable) -> Draft | None:
        """Drafted, and known to be valid."""
        if (mould := self._kept.get(key)) is None:
            return None
        job = {**mould.new, "metadata": {**mould.new["metadata"], "name": request.body["metadata"]["name"]}}
        if duration := (request.body["spec"]["template"]["metadata"].get("annotations") or EMPTY).get(DURATION):
            job = merge_patch(job, {"spec": {"template": {"metadata": {"annotations": {DURATION: duration}}}}})
        return Draft(kind, None, request, None, job)

    def keep(self, key: Hashable | None, draft: Draft) -> None:
        kept = self._kept
        if len(kept) >= _MAX_MOULDS:
            kept.clear()
        if key is not None:
            kept[key] = draft

    @property
    def _kept(self) -> dict[Hashable, Draft]:
        """They last until a policy changes."""
        kept: dict[Hashable, Draft] = self._head.derived.setdefault(("moulds",), {})
        return kept

    def _sound_metadata(self, kind: Kind, request: Request) -> Obj | None:
        sent = rules.decoded_metadata(kind, request.body["metadata"])
        metadata = new_metadata(self._head, kind, request, sent) | {"generation": 1}
        try:
            check_job_size(metadata)
        except ValueError:
            return None
        return None if "generateName" in metadata or next(iter(check_metadata(metadata, None)), None) else metadata


def _without_duration(metadata: Obj) -> Obj:
    """The annotations, with True for the duration. Raises ValueError or TypeError if that is unsound."""
    annotations = {**metadata.get("annotations", EMPTY)}
    if DURATION in annotations:
        if type(duration := annotations[DURATION]) is not str or len(duration) > 32:
            raise ValueError(duration)
        parse_duration(duration)
        annotations[DURATION] = True
    return annotations


def _is_a_jobs(metadata: Obj) -> bool:
    """Other pods may be held back for Kueue, by their labels or their namespace's."""
    match metadata.get("ownerReferences"):
        case [{"apiVersion": "batch/v1", "kind": "Job", "controller": True}]:
            return True
    return False


def _is_sound(name: object) -> bool:
    return name is None or (isinstance(name, str) and not subdomain_fault(name))
