"""Shortcuts for the statuses, Events, Leases and deletions that components send from the server's own process."""

from collections.abc import Callable, Container

from apiserver.model import errors
from apiserver.model.kinds import EVENTS, LEASES, PODS
from apiserver.model.objects import merge_patch, reusing_last
from apiserver.model.requests import Reply, Request
from apiserver.registry.ownership.entries import MANAGED_FIELDS
from apiserver.registry.write.deletion import check_preconditions
from apiserver.registry.write.drafts import Draft, draft_of
from apiserver.registry.write.tracking import with_status_tracked
from apiserver.registry.write.verbs import Verbs

_NOT_STORED = Reply(201)
_merged_status = reusing_last(merge_patch)


class OwnRequests:
    """Serves an OwnRequest without the checks that a component cannot fail, or passes it to `full_path`."""

    def __init__(self, verbs: Verbs, full_path: Callable[[Request], Reply], unread_reasons: Container[str]) -> None:
        """Events with one of the `unread_reasons` are acknowledged and not stored."""
        self._verbs, self._head, self._full_path, self._unread_reasons = verbs, verbs.head, full_path, unread_reasons
        trusting = [resource for resource, strategy in verbs.strategies.items() if strategy.trusts_components]
        self._trusting = set(filter(verbs.allows_fast_paths, trusting))
        self._stored_as_sent = set(filter(verbs.allows_fast_paths, (EVENTS, LEASES)))

    def serve(self, request: Request) -> Reply:
        resource, verb = request.resource, request.verb
        if request.subresource:
            is_status_patch = request.subresource == "status" and verb == "patch" and request.patch_type == "merge"
            if is_status_patch and resource in self._trusting:
                return self._patch_status(request)
        elif verb == "create" and resource in self._stored_as_sent:
            is_unread = resource == EVENTS and request.body["reason"] in self._unread_reasons
            return _NOT_STORED if is_unread else self._create_as_sent(request)
        elif verb == "create" and resource in self._trusting:
            return self._create_trusted(request)
        elif verb == "delete" and resource == PODS and (reply := self._remove_finished_pod(request)):
            return reply
        return self._full_path(request)

    def _patch_status(self, request: Request) -> Reply:
        head, resource, wanted = self._head, request.resource, request.body["metadata"]
        key = f"{request.namespace}/{request.name}" if request.namespace else request.name
        if (old := head.tables[resource].get(key)) is None:
            raise errors.not_found(resource, request.name)
        if len(wanted) > 1 or wanted.get("uid") != old["metadata"]["uid"]:
            check_preconditions(head.kinds[resource], old, wanted)
        new = old.copy()
        new["status"] = status = _merged_status(old.get("status"), request.body["status"])
        if status == old.get("status"):
            return Reply(200, old)
        if MANAGED_FIELDS in old["metadata"]:
            new = with_status_tracked(head, request, new, old)
        return Reply(200, head.put(resource, key, new, "", True))

    def _create_as_sent(self, request: Request) -> Reply:
        strategy = self._verbs.strategies[request.resource]
        obj = {"apiVersion": strategy.kind.api_version, "kind": strategy.kind.name, **request.body}
        obj["metadata"] = metadata = obj["metadata"].copy()
        self._verbs.identify(strategy.kind, metadata)
        return self._verbs.store(Draft(strategy, strategy.kind, None, request, None, obj, is_small=True))

    def _create_trusted(self, request: Request) -> Reply:
        """Take the full path, but tell the admission plugins that the object's fields need no check."""
        verbs, strategy = self._verbs, self._verbs.strategies[request.resource]
        draft = draft_of(self._head, strategy, strategy.kind, verbs.rewritten(request))
        draft.is_trusted = True
        return verbs.store(verbs.finish(draft))

    def _remove_finished_pod(self, request: Request) -> Reply | None:
        """Remove a finished pod, which has no grace period. Return None for any other deletion."""
        pod, options = self._head.usage.pods.get(f"{request.namespace}/{request.name}"), request.body
        if pod is None or not pod.finished or "finalizers" in pod.raw["metadata"] or request.options:
            return None
        if options["propagationPolicy"] != "Background" or options["preconditions"] != {"uid": pod.uid}:
            return None
        return Reply(200, self._head.remove(PODS, pod.key))
