"""A cache of validated pods and Jobs, which come in thousands that differ in little.

A cache key leaves out the fields in which such objects differ, and those fields are checked as the key is made. An
object that has no key, or whose key is not in the cache, takes the full path.
"""

from collections.abc import Hashable

from msgspec import msgpack
from msgspec.structs import replace

from apiserver.model.core.pod import JOB_SIZE, TIME_LIMIT, USER
from apiserver.model.core.shape import shape_of
from apiserver.model.emulation.behaviour import DURATION
from apiserver.model.errors import ApiError
from apiserver.model.kinds import EVENTS, JOBS, KINDS, NAMESPACES, PODS, Kind
from apiserver.model.objects import EMPTY, Obj, key_of, merge_patch
from apiserver.model.requests import FIELD_MANAGER, Reply, Request
from apiserver.model.values.duration import parse_duration
from apiserver.model.values.names import are_label_values, dns_label_fault, subdomain_fault
from apiserver.registry.admission.pods import policy_in
from apiserver.registry.fast.event_cache import EventCache
from apiserver.registry.kinds.batch import job_labels
from apiserver.registry.ownership.entries import MANAGED_FIELDS
from apiserver.registry.state.head import MAX_OBJECT_BYTES
from apiserver.registry.validation.pods import check_pod_status
from apiserver.registry.write.decoding import decoded_status
from apiserver.registry.write.drafts import Draft, draft_of
from apiserver.registry.write.tracking import check_options, with_status_tracked
from apiserver.registry.write.verbs import Verbs

_MAX_DRAFTS = 4096
_MAX_STATUSES = 2048
_LARGEST_STATUS_KEY = 2**13
# An object built from a cached draft of this size stays below the size limit, even if each label's value is longer.
_SMALL_BYTES = MAX_OBJECT_BYTES // 32
_LONGEST_OWNER_TEXT = 253
_READ_LABELS = {"affinity", "topologySpreadConstraints"}  # `matchLabelKeys` in these reads the pod's labels
_A_JOB = {"apiVersion": "batch/v1", "kind": "Job", "controller": True}
_JOB_COUNTS = ("parallelism", "completions")
_JOB_LABELS = set(job_labels({"uid": ""}))
_PER_JOB_ANNOTATIONS = (DURATION, TIME_LIMIT, USER)
_LONGEST_PER_JOB_VALUE = 32

_encode = msgpack.Encoder().encode


class ValidationCache:
    """Stands in front of `Verbs.write`, and builds a new pod or Job from the validated draft of a similar one."""

    def __init__(self, verbs: Verbs) -> None:
        self._verbs, self._head = verbs, verbs.head
        self._resources = set(filter(verbs.allows_fast_paths, (PODS, JOBS)))
        self._events = EventCache(verbs) if not verbs.plugins[EVENTS] else None
        self._statuses: dict[bytes, Obj] = {}

    def write(self, kind: Kind, request: Request) -> Reply:
        """Create, update or patch an object, with the result that `Verbs.write` would give."""
        if kind.resource in self._resources:
            if request.options:
                check_options(request)
            if request.verb == "create" and not request.restore and not (request.options and _has_entries(request)):
                return (self._create_pod if kind.resource == PODS else self._create_job)(kind, request)
            if kind.resource == PODS and request.subresource == "status" and (reply := self._patch_pod_status(request)):
                return reply
        elif kind.resource == EVENTS and request.verb == "create" and self._events:
            return self._events.create(kind, request)
        return self._verbs.write(kind, request)

    def _create_pod(self, kind: Kind, request: Request) -> Reply:
        """Look for a pod that differs only in name and node, and then for a similar pod of another Job."""
        verbs, key = self._verbs, self._pod_key(request)
        if key and (draft := self._pod_like(request, key)):
            verbs.identify(kind, draft.new["metadata"])
            return verbs.store(draft)
        # A client's entry names the pod's owner by its UID, so the entry does not fit another Job's pod.
        member_key = None if FIELD_MANAGER in request.options else self._member_key(request)
        if draft := self._member_like(request, member_key):
            verbs.identify(kind, draft.new["metadata"])
            reply = verbs.store(draft)
        else:
            reply = verbs.store(draft := verbs.finish(draft_of(self._head, verbs.strategies[PODS], kind, request)))
            draft.shape, draft.is_small = shape_of(draft.new["spec"]), len(_encode(draft.new)) <= _SMALL_BYTES
            self._keep(member_key, draft)
        self._keep(key, draft)
        return reply

    def _create_job(self, kind: Kind, request: Request) -> Reply:
        verbs, key = self._verbs, self._job_key(request)
        if key and (draft := self._job_like(request, key)):
            return verbs.store(verbs.finish(draft, is_valid=True))
        draft = draft_of(self._head, verbs.strategies[JOBS], kind, request)
        reply = verbs.store(verbs.finish(replace(draft, new={**draft.new, "metadata": {**draft.new["metadata"]}})))
        draft.is_small = len(_encode(reply.body)) <= _SMALL_BYTES
        self._keep(key, draft)
        return reply

    def _patch_pod_status(self, request: Request) -> Reply | None:
        """Check and store a kubelet's status patch in fewer steps. Return None for any other patch, or a bad one."""
        body, old = request.body, self._head.tables[PODS].get(f"{request.namespace}/{request.name}")
        if not (old and request.verb == "patch" and request.patch_type == "merge" and type(body) is dict):
            return None
        if len(body) != 2 or body.get("metadata") != {"uid": old["metadata"]["uid"]} or "status" not in body:
            return None
        if (status := self._checked_status(old["status"], body["status"])) is None:
            return None
        if status == old["status"]:
            return Reply(200, old)
        new = old | {"status": status}
        if MANAGED_FIELDS in old["metadata"]:
            new = with_status_tracked(self._head, request, new, old)
        return Reply(200, self._head.put(PODS, key_of(old), new))

    def _checked_status(self, old: Obj, patch: object) -> Obj | None:
        """Pods of one template that start in the same second have equal statuses, and share one result."""
        key = _encode((old, patch))
        if (status := self._statuses.get(key)) is None:
            status = _checked_pod_status(old, patch)
            if status and len(key) <= _LARGEST_STATUS_KEY:
                if len(self._statuses) >= _MAX_STATUSES:
                    self._statuses.clear()
                self._statuses[key] = status
        return status

    def _pod_key(self, request: Request) -> Hashable | None:
        """Return a key of all but the pod's name and node. A Job's only pod gets None, as no other will match it."""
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
        if not (_is_valid_or_absent(name) and (node is None or _is_valid_or_absent(node))):
            return None
        return request.namespace, _encode(body), name is None, node is None, request.options.get(FIELD_MANAGER)

    def _pod_like(self, request: Request, key: Hashable) -> Draft | None:
        """Return a validated draft without UID or creation time, or None on a cache miss."""
        if (cached := self._drafts.get(key)) is None:
            return None
        metadata = cached.new["metadata"].copy()
        metadata["name"] = request.body["metadata"].get("name")
        del metadata["uid"], metadata["creationTimestamp"]
        if cached.tracking:
            self._restamp(metadata)
        return _pod_from(cached, request, metadata)

    def _member_key(self, request: Request) -> Hashable | None:
        """Return a key for a Job's pod that leaves out what differs between Jobs, or None if that is invalid."""
        body = request.body
        try:
            metadata, spec = body["metadata"].copy(), body["spec"].copy()
            (owner,) = metadata.pop("ownerReferences")
            labels, owner, node = metadata.pop("labels"), owner.copy(), spec.pop("nodeName", None)
            metadata["annotations"] = _masked_annotations(metadata)
            is_plain = (
                (name := metadata.pop("name"))
                and _is_valid_or_absent(name)
                and _is_valid_or_absent(node)
                and _are_short_texts(owner.pop("name"), owner.pop("uid"))
                and _A_JOB.items() <= owner.items()  # admission plugins may read the labels of other pods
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

    def _member_like(self, request: Request, key: Hashable) -> Draft | None:
        """Return a validated draft of a Job's pod without UID or creation time, or None on a cache miss."""
        if (cached := self._drafts.get(key)) is None:
            return None
        sent, metadata = request.body["metadata"], cached.new["metadata"].copy()
        del metadata["uid"], metadata["creationTimestamp"]
        (owner,) = sent["ownerReferences"]
        metadata["ownerReferences"] = [metadata["ownerReferences"][0] | {"name": owner["name"], "uid": owner["uid"]}]
        metadata["name"] = sent["name"]
        if sent["labels"]:
            metadata["labels"] = sent["labels"].copy()
        if own := _per_job_annotations(sent):
            metadata["annotations"] = metadata["annotations"] | own
        return _pod_from(cached, request, metadata)

    def _job_key(self, request: Request) -> Hashable | None:
        """Return a key of all but the Job's name, size and per-job annotations, or None if a check depends on those."""
        body = request.body
        try:
            metadata, spec = {**body["metadata"]}, {**body["spec"]}
            template = spec.pop("template")
            for count in _JOB_COUNTS:
                if type(spec.get(count)) is int and 0 < spec[count] < 2**31:
                    spec[count] = 1
            tags = {**template["metadata"], "annotations": _masked_annotations(template["metadata"])}
            is_plain = not (
                dns_label_fault(metadata.pop("name"))
                or "selector" in spec
                or "completionMode" in spec
                or not _JOB_LABELS.isdisjoint(tags.get("labels", EMPTY))
            )
            sent = {**body, "metadata": metadata, "spec": spec}, {**template, "metadata": tags}
        except (KeyError, TypeError, ValueError):
            return None
        return (request.namespace, _encode(sent), request.options.get(FIELD_MANAGER)) if is_plain else None

    def _job_like(self, request: Request, key: Hashable) -> Draft | None:
        """Return an unfinished draft of the Job that is known to be valid, or None on a cache miss."""
        if (cached := self._drafts.get(key)) is None:
            return None
        sent, spec = request.body["spec"], cached.new["spec"].copy()
        for count in _JOB_COUNTS:
            if type(sent.get(count)) is int:
                spec[count] = sent[count]
        if own := _per_job_annotations(sent["template"]["metadata"]):
            tags = spec["template"]["metadata"].copy()
            tags["annotations"] = tags["annotations"] | own
            spec["template"] = spec["template"] | {"metadata": tags}
        job = cached.new | {
            "metadata": cached.new["metadata"] | {"name": request.body["metadata"]["name"]},
            "spec": spec,
        }
        if cached.tracking:
            self._restamp(job["metadata"])
        return Draft(cached.strategy, cached.kind, None, request, None, job, is_small=cached.is_small)

    def _restamp(self, metadata: Obj) -> None:
        now = self._head.clock.timestamp()
        metadata[MANAGED_FIELDS] = [entry | {"time": now} for entry in metadata[MANAGED_FIELDS]]

    def _keep(self, key: Hashable | None, draft: Draft) -> None:
        if key is not None:
            if len(drafts := self._drafts) >= _MAX_DRAFTS:
                drafts.clear()
            drafts[key] = draft

    @property
    def _drafts(self) -> dict[Hashable, Draft]:
        """The validated drafts, by key. They are dropped when an object that admission reads changes."""
        drafts: dict[Hashable, Draft] = self._head.derived.setdefault(("validation cache",), {})
        return drafts


def _pod_from(cached: Draft, request: Request, metadata: Obj) -> Draft:
    pod = cached.new.copy()
    pod["metadata"] = metadata
    if node := request.body["spec"].get("nodeName"):
        pod["spec"] = {**pod["spec"], "nodeName": node}
    return Draft(cached.strategy, cached.kind, None, request, None, pod, cached.warnings, cached.shape, cached.is_small)


def _checked_pod_status(old: Obj, patch: object) -> Obj | None:
    """Return the patched status with its defaults, or None if it is invalid or needs the whole pod to be checked."""
    try:
        status: Obj = decoded_status(KINDS[PODS], merge_patch(old, patch) or {})
    except ApiError:
        return None
    if status.get("resourceClaimStatuses") != old.get("resourceClaimStatuses"):
        return None  # these are checked against the pod's spec
    problems = check_pod_status({"metadata": EMPTY, "status": status}, {"metadata": EMPTY, "status": old})
    return None if any(problems) else status


def _has_entries(request: Request) -> bool:
    """Tell whether a new object brings `managedFields` of its own, as a copy of another object does."""
    metadata = request.body.get("metadata") if type(request.body) is dict else None
    return type(metadata) is dict and MANAGED_FIELDS in metadata


def _is_only_pod(metadata: Obj) -> bool:
    return "ownerReferences" in metadata and metadata.get("annotations", EMPTY).get(JOB_SIZE) == "1"


def _per_job_annotations(metadata: Obj) -> Obj:
    annotations = metadata.get("annotations") or EMPTY
    return {key: annotations[key] for key in _PER_JOB_ANNOTATIONS if key in annotations}


def _masked_annotations(metadata: Obj) -> Obj:
    """Return the annotations with True for each per-job value. Raise ValueError or TypeError if one is invalid."""
    annotations = {**metadata.get("annotations", EMPTY)}
    for key in _PER_JOB_ANNOTATIONS:
        if key in annotations:
            value, annotations[key] = annotations[key], True
            if type(value) is not str or len(value.encode()) > _LONGEST_PER_JOB_VALUE:
                raise ValueError(value)
            if key == DURATION:
                parse_duration(value)
    return annotations


def _are_short_texts(name: object, uid: object) -> bool:
    return (
        type(name) is str and type(uid) is str and "" not in (name, uid) and len(name + uid) <= 2 * _LONGEST_OWNER_TEXT
    )


def _is_valid_or_absent(name: object) -> bool:
    return name is None or (isinstance(name, str) and not subdomain_fault(name))
