"""Pods and Jobs come in thousands that differ in little. What one has passed is not checked again for the next.

Each `…_like` gives None for an object that is new in some other way, or unsound: it then goes the whole way.
"""

from collections.abc import Hashable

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
_READ_LABELS = {"affinity", "topologySpreadConstraints"}  # their label keys are filled in from the pod's labels
_JOB_LABELS = set(job_labels({"uid": ""}))

_encode = msgpack.Encoder().encode


class Moulds:
    def __init__(self, head: Head) -> None:
        self._head = head

    def pod_key(self, request: Request) -> Hashable | None:
        """All but the name and the node."""
        try:
            body = request.body.copy()
            body["metadata"] = metadata = body["metadata"].copy()
            name, node = metadata.pop("name", None), None
            if "nodeName" in body["spec"]:
                body["spec"] = body["spec"].copy()
                node = body["spec"].pop("nodeName")
        except (KeyError, TypeError, AttributeError):
            return None
        if not (_is_sound(name) and (node is None or _is_sound(node))):
            return None
        return request.namespace, _encode(body), name is None, node is None

    def pod_like(self, request: Request, key: Hashable) -> Draft | None:
        """Finished, but for its UID and creation time."""
        if (mould := self._kept.get(key)) is None:
            return None
        metadata = mould.new["metadata"].copy()
        metadata["name"] = request.body["metadata"].get("name")
        del metadata["uid"], metadata["creationTimestamp"]
        return _cast(mould, request, metadata)

    def spec_key(self, request: Request) -> Hashable | None:
        """Of a pod that has a `pod_key`: its spec and annotations, unless a check reads them beside its labels."""
        body = request.body
        try:
            metadata, spec = body["metadata"], {**body["spec"]}
            node, annotations = spec.pop("nodeName", None), _without_duration(metadata)
            namespace = request.namespace or metadata.get("namespace") or "default"
            if namespace not in self._head.tables[NAMESPACES] or metadata.get("namespace", namespace) != namespace:
                return None
        except (KeyError, TypeError, ValueError):
            return None
        policy = policy_in(self._head, namespace)
        if policy.limits or not (metadata.get("name") and _READ_LABELS.isdisjoint(spec) and _is_a_jobs(metadata)):
            return None
        return _encode((body.get("apiVersion"), body.get("kind"), spec, node is None, annotations)), policy

    def pod_with_spec_like(self, kind: Kind, request: Request, key: Hashable) -> Draft | None:
        """As `pod_like`, with its own metadata checked."""
        if (mould := self._kept.get(key)) is None or not (metadata := self._sound_metadata(kind, request)):
            return None
        return _cast(mould, request, metadata)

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
                or not _JOB_LABELS.isdisjoint(tags.get("labels", EMPTY))
            )
            sent = {**body, "metadata": metadata, "spec": spec}, {**template, "metadata": tags}
        except (KeyError, TypeError, ValueError):
            return None
        return (request.namespace, _encode(sent)) if is_plain else None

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


def _cast(mould: Draft, request: Request, metadata: Obj) -> Draft:
    pod = mould.new.copy()
    pod["metadata"] = metadata
    if node := request.body["spec"].get("nodeName"):
        pod["spec"] = {**pod["spec"], "nodeName": node}
    return Draft(mould.kind, None, request, None, pod, mould.warnings, mould.shape)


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
