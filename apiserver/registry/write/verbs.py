"""The writing verbs, on the head state. A write is drafted, finished and stored; webhooks come in between."""

from collections import deque
from itertools import islice
from random import Random

from msgspec.structs import replace

from apiserver.model import errors, kinds
from apiserver.model.apis.autoscalers import VPAS
from apiserver.model.core.shape import shape_of
from apiserver.model.kinds import EVENTS, PODS, RESOURCE_QUOTAS, Kind
from apiserver.model.kueue.names import GROUP as KUEUE
from apiserver.model.objects import EMPTY, Obj, key_of, merge_patch, reusing_last
from apiserver.model.requests import Reply, Request
from apiserver.model.values.randomness import generated_name, new_uid, stream
from apiserver.registry.admission import kueue, limit_ranges, priority, quota
from apiserver.registry.admission.namespaces import check_open
from apiserver.registry.admission.pods import policy_in
from apiserver.registry.admission.vertical_scaling import with_recommendation
from apiserver.registry.fast.validation_cache import ValidationCache
from apiserver.registry.read.filters import Filter
from apiserver.registry.read.views import stored_kind, view_for
from apiserver.registry.state.head import Head
from apiserver.registry.validation.pods import check_pod_status
from apiserver.registry.validation.problems import MAX_PROBLEMS
from apiserver.registry.write import deletion, rules, schemas
from apiserver.registry.write.deletion import DeleteOptions
from apiserver.registry.write.drafts import Draft, draft_of
from apiserver.registry.write.preparation import PREPARATIONS
from apiserver.registry.write.warnings import warnings_about

EVENT_TTL_SECONDS = 3600
MAX_EVENTS = 10_000
SUCCESS = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}

_REPORTED = {PODS, kinds.JOBS, *(r for r, kind in kinds.KINDS.items() if kind.group == KUEUE and kind.has_status)}
_RETURNED_WHEN_DELETED = (
    *(PODS, kinds.NAMESPACES, RESOURCE_QUOTAS, kinds.SERVICES, kinds.SERVICE_ACCOUNTS),
    *(kinds.VOLUME_CLAIMS, "persistentvolumes", "podtemplates", kinds.DEFINITIONS),
)
_BOUNDS = {PODS: limit_ranges.check_pod_bounds, kinds.VOLUME_CLAIMS: limit_ranges.check_claim_bounds}
_merged_status = reusing_last(merge_patch)


class Verbs:
    def __init__(self, head: Head, seed: int) -> None:
        self._head = head
        self._seed, self._first_version = seed, head.version
        self._streams: dict[str, Random] = {}
        self._events = deque((head.clock.now(), key) for key in head.tables[EVENTS])
        self._moulds = ValidationCache(head)

    def report(self, request: Request) -> Reply | None:
        """A component's own status, event, Lease or clean-up takes a short cut. None if it must go the whole way."""
        resource = request.resource
        if request.subresource == "status" and request.verb == "patch" and request.patch_type == "merge":
            return self._report_status(request) if resource in _REPORTED else None
        if resource in (EVENTS, kinds.LEASES) and request.verb == "create" and not request.subresource:
            return self._create_as_sent(self._head.kinds[resource], request)
        if resource == PODS and request.verb == "delete" and not request.subresource:
            return self._remove_finished(request)
        return None

    def write(self, kind: Kind, request: Request) -> Reply:
        """Create, update or patch."""
        if kind.resource in (PODS, kinds.JOBS) and request.verb == "create" and not request.restore:
            if self._head.tables[VPAS] and kind.resource == PODS:
                request = with_recommendation(self._head, request)
            return (self._create_pod if kind.resource == PODS else self._create_job)(kind, request)
        if kind.resource == PODS and request.subresource == "status" and (reply := self._patch_pod_status(request)):
            return reply
        return self.store(self.finish(draft_of(self._head, kind, request)))

    def finish(self, draft: Draft, is_valid: bool = False) -> Draft:
        """Fill in what is the server's to fill in, and validate."""
        kind, old, subresource = draft.kind, draft.old, draft.request.subresource
        if not old:
            self._identify(kind, draft.new["metadata"])
        kueue.admit(self._head, draft)
        if (prepare := PREPARATIONS.get(kind.resource)) and not subresource:
            draft.new = prepare(draft.new, old)
        if schema := schemas.schema_of(kind, draft.request.version):
            self._apply_schema(draft, schema)
        new = draft.new
        if rules.counts_generations(kind) and subresource != "status":
            generation = old["metadata"].get("generation", 1) + _has_new_spec(kind, new, old) if old else 1
            new["metadata"] = {**new["metadata"], "generation": max(generation, new["metadata"].get("generation", 1))}
        if not is_valid:
            rules.validate(kind, new, old, subresource)
        if not draft.was_admitted and (not old or subresource == "resize"):
            self._check_bounds(kind, new)
        if not subresource:
            draft.warnings += warnings_about(kind, new)
        return draft

    def store(self, draft: Draft, routine: bool = False) -> Reply:
        head, resource, old, new = self._head, draft.kind.resource, draft.old, draft.new
        key = key_of(new)
        if not old:
            if draft.kind.namespaced:
                check_open(head, resource, new["metadata"])
            if key in head.tables[resource]:
                raise errors.already_exists(draft.request.resource, new["metadata"]["name"])
        if head.tables[RESOURCE_QUOTAS] and not draft.was_admitted and draft.request.subresource != "status":
            quota.check_quotas(head, resource, new, old)
        if resource == RESOURCE_QUOTAS:
            new = quota.counted_afresh(head, new)
        elif resource == kinds.PRIORITY_CLASSES:
            priority.check_one_default(new, head.tables[resource])
        if old and deletion.is_released(resource, new):
            stored = deletion.remove(head, resource, key, new)
        else:
            stored = old if old and new == old else head.put(resource, key, new, "", routine, draft.shape)
        if resource == EVENTS and not old and not head.dry_run:
            self._expire_events(key)
        return Reply(200 if old else 201, draft.view.outward(stored) if draft.view else stored, draft.warnings)

    def delete(self, asked: Kind, request: Request) -> Reply:
        kind, options = stored_kind(asked), DeleteOptions.parse(request.body, request.options)
        last, gone = deletion.delete(
            self._head, kind, self._head.get(kind.resource, request.namespace, request.name), options
        )
        if gone and kind.resource not in _RETURNED_WHEN_DELETED:
            details = errors.about(asked.resource, request.name) | {"uid": last["metadata"]["uid"]}
            return Reply(200, SUCCESS | {"details": details})
        view = view_for(asked, request.version)
        return Reply(200, view.outward(last) if view else last)

    def delete_collection(self, asked: Kind, request: Request) -> Reply:
        kind, options = stored_kind(asked), DeleteOptions.parse(request.body, request.options)
        items = [deletion.delete(self._head, kind, obj, options)[0] for obj in self.selected(asked, request)]
        if view := view_for(asked, request.version):
            items, asked = list(map(view.outward, items)), view.shown
        return Reply(
            200, {"apiVersion": asked.api_version, "kind": f"{asked.name}List", "metadata": {}, "items": items}
        )

    def selected(self, asked: Kind, request: Request) -> list[Obj]:
        """What a `deletecollection` reaches."""
        if asked.resource == kinds.NAMESPACES or (asked.namespaced and not request.namespace):
            raise errors.not_allowed()
        wanted, table = Filter.parse(asked, request.options, request.namespace), self._head.tables
        return [obj for obj in table[stored_kind(asked).resource].values() if not wanted or wanted.matches(obj)]

    def _create_pod(self, kind: Kind, request: Request) -> Reply:
        moulds = self._moulds
        whole = moulds.pod_key(request)
        if whole and (draft := moulds.pod_like(request, whole)):
            self._identify(kind, draft.new["metadata"])
            return self.store(draft, routine=True)
        member = moulds.member_key(request)
        if draft := moulds.member_like(request, member):
            self._identify(kind, draft.new["metadata"])
            reply = self.store(draft, routine=True)
        else:
            reply = self.store(draft := self.finish(draft_of(self._head, kind, request)))
            draft.shape = shape_of(draft.new["spec"])
            moulds.keep(member, draft)
        moulds.keep(whole, draft)
        return reply

    def _create_job(self, kind: Kind, request: Request) -> Reply:
        key = self._moulds.job_key(request)
        if key and (draft := self._moulds.job_like(kind, request, key)):
            return self.store(self.finish(draft, is_valid=True), routine=True)
        draft = draft_of(self._head, kind, request)
        reply = self.store(self.finish(replace(draft, new={**draft.new, "metadata": {**draft.new["metadata"]}})))
        self._moulds.keep(key, draft)
        return reply

    def _report_status(self, request: Request) -> Reply:
        head, resource, wanted = self._head, request.resource, request.body["metadata"]
        key = f"{request.namespace}/{request.name}" if request.namespace else request.name
        if (old := head.tables[resource].get(key)) is None:
            raise errors.not_found(resource, request.name)
        if len(wanted) > 1 or wanted.get("uid") != old["metadata"]["uid"]:
            deletion.check_preconditions(head.kinds[resource], old, wanted)
        new = old.copy()
        new["status"] = status = _merged_status(old.get("status"), request.body["status"])
        return Reply(200, old if status == old.get("status") else head.put(resource, key, new, "", True))

    def _patch_pod_status(self, request: Request) -> Reply | None:
        """A kubelet's patch from the wire gets the same checks in fewer steps. None if it is another, or wrong."""
        body, old = request.body, self._head.tables[PODS].get(f"{request.namespace}/{request.name}")
        if not (old and request.verb == "patch" and request.patch_type == "merge" and type(body) is dict):
            return None
        if len(body) != 2 or body.get("metadata") != {"uid": old["metadata"]["uid"]} or "status" not in body:
            return None
        if (status := _checked_pod_status(old["status"], body["status"])) is None:
            return None
        new = old | {"status": status}
        return Reply(200, old if status == old["status"] else self._head.put(PODS, key_of(old), new))

    def _create_as_sent(self, kind: Kind, request: Request) -> Reply:
        obj = {"apiVersion": kind.api_version, "kind": kind.name, **request.body}
        obj["metadata"] = metadata = obj["metadata"].copy()
        self._identify(kind, metadata)
        return self.store(Draft(kind, None, request, None, obj), routine=True)

    def _remove_finished(self, request: Request) -> Reply | None:
        """Such a pod has no grace period."""
        pod, options = self._head.ledger.pods.get(f"{request.namespace}/{request.name}"), request.body
        if pod is None or not pod.finished or "finalizers" in pod.raw["metadata"] or request.options:
            return None
        if options["propagationPolicy"] != "Background" or options["preconditions"] != {"uid": pod.uid}:
            return None
        return Reply(200, self._head.remove(PODS, pod.key))

    def _identify(self, kind: Kind, metadata: Obj) -> None:
        random = self._streams.get(kind.resource) or self._new_stream(kind.resource)
        if not metadata.get("name") and (prefix := metadata.get("generateName")):
            table = self._head.tables[kind.resource]
            while not metadata.get("name") or key_of({"metadata": metadata}) in table:
                metadata["name"] = generated_name(prefix, random.getrandbits(32))
        if "uid" not in metadata:
            metadata["uid"] = new_uid(random)
        if "creationTimestamp" not in metadata:
            metadata["creationTimestamp"] = self._head.clock.timestamp()

    def _apply_schema(self, draft: Draft, schema: Obj) -> None:
        draft.new = new = schemas.pruned_and_defaulted(draft.new, schema)
        problems = () if draft.was_admitted else schemas.check_schema(new, draft.old, schema)
        if found := list(islice(problems, MAX_PROBLEMS)):
            raise errors.invalid_for(draft.kind.name, draft.kind.group, new["metadata"].get("name", ""), found)

    def _check_bounds(self, kind: Kind, new: Obj) -> None:
        if check := _BOUNDS.get(kind.resource):
            check(new["spec"], policy_in(self._head, new["metadata"]["namespace"]).limits)

    def _new_stream(self, resource: str) -> Random:
        """The version keeps a restarted server from dealing the same UIDs again."""
        self._streams[resource] = stream(self._seed, f"uids/{resource}/{self._first_version}")
        return self._streams[resource]

    def _expire_events(self, newest: str) -> None:
        now, events = self._head.clock.now(), self._events
        events.append((now, newest))
        while len(events) > MAX_EVENTS or events[0][0] < now - EVENT_TTL_SECONDS:
            _, key = events.popleft()
            if key in self._head.tables[EVENTS]:
                self._head.remove(EVENTS, key)


@reusing_last
def _checked_pod_status(old: Obj, patch: object) -> Obj | None:
    try:
        status: Obj = rules.decoded_status(kinds.KINDS[PODS], merge_patch(old, patch) or {})
    except errors.ApiError:
        return None
    problems = check_pod_status({"metadata": EMPTY, "status": status}, {"metadata": EMPTY, "status": old})
    return None if any(problems) else status


def _has_new_spec(kind: Kind, new: Obj, old: Obj) -> bool:
    """Upstream counts a Deployment's annotations too, as its ReplicaSets copy them."""
    if kind.resource == kinds.DEPLOYMENTS and new["metadata"].get("annotations") != old["metadata"].get("annotations"):
        return True
    if kind.resource == kinds.PRIORITY_CLASSES:
        return False
    others: Obj = dict.fromkeys(("apiVersion", "metadata", *(("status",) if kind.has_status else EMPTY)))
    return new | others != old | others


def is_dry_run(request: Request) -> bool:
    """A deletion and an eviction may also say so in their bodies."""
    asked = [request.options["dryRun"]] if "dryRun" in request.options else None
    if request.body and request.verb in ("delete", "deletecollection"):
        asked = request.body.get("dryRun") or asked
    elif request.body and request.subresource == "eviction":
        asked = (request.body.get("deleteOptions") or EMPTY).get("dryRun") or asked
    if asked and set(asked) != {"All"}:
        problem = errors.Problem("dryRun", f'Unsupported value: {asked}: supported values: "All"')
        raise errors.invalid_for(f"{request.verb.capitalize()}Options", "meta.k8s.io", "", [problem])
    return bool(asked)
