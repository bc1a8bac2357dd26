"""Pods and Jobs come in thousands that differ in little. What one has passed is not checked again for the next.

Each `…_like` gives None for an object that is new in some other way, or unsound: it then goes the whole way.
"""

from collections.abc import Hashable

from msgspec import msgpack

from apiserver.model.core.pod import JOB_SIZE, TIME_LIMIT, USER
from apiserver.model.emulation.behaviour import DURATION
from apiserver.model.kinds import NAMESPACES, Kind
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.names import are_label_values, dns_label_fault, subdomain_fault
from apiserver.registry.admission.pods import policy_in
from apiserver.registry.state.head import Head
from apiserver.registry.write.drafts import Draft
from apiserver.registry.write.preparation import job_labels

_MAX_MOULDS = 4096
_READ_LABELS = {"affinity", "topologySpreadConstraints"}  # their label keys are filled in from the pod's labels
_A_JOB = {"apiVersion": "batch/v1", "kind": "Job", "controller": True}
_JOB_COUNTS = ("parallelism", "completions")
_JOB_LABELS = set(job_labels({"uid": ""}))
_OWN_VALUES = (DURATION, TIME_LIMIT, USER)  # annotations that differ from job to job
_LONGEST_OWN_VALUE = 32

_encode = msgpack.Encoder().encode


class ValidationCache:
    def __init__(self, head: Head) -> None:
        self._head = head

    def pod_key(self, request: Request) -> Hashable | None:
        """All but the name and the node. A Job's only pod has none, as no other will be like it."""
        try:
            if _is_only_pod(request.body["metadata"]):
                return None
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

    def member_key(self, request: Request) -> Hashable | None:
        """Of a Job's pod: all but what tells one Job from another, which is checked here."""
        body = request.body
        try:
            metadata, spec = body["metadata"].copy(), body["spec"].copy()
            (owner,) = metadata.pop("ownerReferences")
            labels, owner, node = metadata.pop("labels"), owner.copy(), spec.pop("nodeName", None)
            metadata["annotations"] = _without_own_values(metadata)
            is_plain = (
                (name := metadata.pop("name"))
                and _is_sound(name)
                and _is_sound(node)
                and _are_texts(owner.pop("name"), owner.pop("uid"))
                and _A_JOB.items() <= owner.items()  # other pods may be held back for Kueue, by their labels
                and are_label_values(labels.values())
                and JOB_SIZE not in labels
                and _READ_LABELS.isdisjoint(spec)
            )
            namespace = request.namespace or metadata.get("namespace") or "default"
            if not is_plain or namespace not in self._head.tables[NAMESPACES]:
                return None
        except (KeyError, TypeError, ValueError, AttributeError):
            return None
        if policy_in(self._head, namespace).limits:
            return None
        sent = body.get("apiVersion"), body.get("kind"), metadata, owner, list(labels), spec, node is None
        return namespace, _encode(sent)

    def member_like(self, request: Request, key: Hashable) -> Draft | None:
        """As `pod_like`."""
        if (mould := self._kept.get(key)) is None:
            return None
        sent, metadata = request.body["metadata"], mould.new["metadata"].copy()
        del metadata["uid"], metadata["creationTimestamp"]
        (owner,) = sent["ownerReferences"]
        metadata["ownerReferences"] = [metadata["ownerReferences"][0] | {"name": owner["name"], "uid": owner["uid"]}]
        metadata["name"] = sent["name"]
        if sent["labels"]:
            metadata["labels"] = sent["labels"].copy()
        if own := _own_values(sent):
            metadata["annotations"] = metadata["annotations"] | own
        return _cast(mould, request, metadata)

    def job_key(self, request: Request) -> Hashable | None:
        """All but the name, the size and its own values, unless the Job has checks that depend on its name."""
        body = request.body
        try:
            metadata, spec = {**body["metadata"]}, {**body["spec"]}
            template = spec.pop("template")
            for count in _JOB_COUNTS:
                if type(spec.get(count)) is int and 0 < spec[count] < 2**31:
                    spec[count] = 1
            tags = {**template["metadata"], "annotations": _without_own_values(template["metadata"])}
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
        sent, spec = request.body["spec"], mould.new["spec"].copy()
        for count in _JOB_COUNTS:
            if type(sent.get(count)) is int:
                spec[count] = sent[count]
        if own := _own_values(sent["template"]["metadata"]):
            tags = spec["template"]["metadata"].copy()
            tags["annotations"] = tags["annotations"] | own
            spec["template"] = spec["template"] | {"metadata": tags}
        job = mould.new | {"metadata": mould.new["metadata"] | {"name": request.body["metadata"]["name"]}, "spec": spec}
        return Draft(kind, None, request, None, job)

    def keep(self, key: Hashable | None, draft: Draft) -> None:
        if key is not None:
            if len(kept := self._kept) >= _MAX_MOULDS:
                kept.clear()
            kept[key] = draft

    @property
    def _kept(self) -> dict[Hashable, Draft]:
        """They last until a policy changes."""
        kept: dict[Hashable, Draft] = self._head.derived.setdefault(("moulds",), {})
        return kept


def _cast(mould: Draft, request: Request, metadata: Obj) -> Draft:
    pod = mould.new.copy()
    pod["metadata"] = metadata
    if node := request.body["spec"].get("nodeName"):
        pod["spec"] = {**pod["spec"], "nodeName": node}
    return Draft(mould.kind, None, request, None, pod, mould.warnings, mould.shape)


def _is_only_pod(metadata: Obj) -> bool:
    return "ownerReferences" in metadata and metadata.get("annotations", EMPTY).get(JOB_SIZE) == "1"


def _own_values(metadata: Obj) -> Obj:
    annotations = metadata.get("annotations") or EMPTY
    return {key: annotations[key] for key in _OWN_VALUES if key in annotations}


def _without_own_values(metadata: Obj) -> Obj:
    """The annotations, with True for each of those. Raises ValueError or TypeError if one is unsound."""
    annotations = {**metadata.get("annotations", EMPTY)}
    for key in _OWN_VALUES:
        if key in annotations:
            value, annotations[key] = annotations[key], True
            if type(value) is not str or len(value.encode()) > _LONGEST_OWN_VALUE:
                raise ValueError(value)
            if key == DURATION:
                parse_duration(value)
    return annotations


def _are_texts(name: object, uid: object) -> bool:
    return type(name) is str and type(uid) is str and "" not in (name, uid)


def _is_sound(name: object) -> bool:
    return name is None or (isinstance(name, str) and not subdomain_fault(name))
