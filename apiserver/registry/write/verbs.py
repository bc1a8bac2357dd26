"""The writing verbs, on the head state. A write is drafted, finished and stored; webhooks come in between."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import chain, islice
from random import Random

from apiserver.client.clocks.clock import Clock
from apiserver.model import errors
from apiserver.model.errors import Problem
from apiserver.model.kinds import RESOURCE_QUOTAS, Kind
from apiserver.model.objects import EMPTY, Obj, key_of
from apiserver.model.requests import Reply, Request
from apiserver.model.values.randomness import generated_name, new_uid, stream
from apiserver.registry.admission.namespaces import check_open
from apiserver.registry.admission.pods import policy_in
from apiserver.registry.admission.quota import check_quotas
from apiserver.registry.extension import AdmissionPlugin, Extension
from apiserver.registry.kinds import strategies_with
from apiserver.registry.ownership.entries import differs_only_in_times
from apiserver.registry.read.filters import Filter
from apiserver.registry.read.views import view_for
from apiserver.registry.state.head import Head
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.custom import check_read_fields
from apiserver.registry.validation.metadata import check_metadata, check_name
from apiserver.registry.validation.problems import MAX_PROBLEMS
from apiserver.registry.write import deletion, schemas
from apiserver.registry.write.deletion import DeleteOptions
from apiserver.registry.write.drafts import Draft, draft_of, with_parts_reused

EVENT_TTL_SECONDS = 3600
MAX_EVENTS = 10_000
SUCCESS = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}


class Verbs:
    """Creates, updates, patches and deletes objects of any kind, as the kind's strategy says."""

    def __init__(
        self, clock: Clock, seed: int, extension: Extension, version: int = 0, objects: Iterable[tuple[str, Obj]] = ()
    ) -> None:
        """`objects` are those in the store at `version`, each with its resource."""
        self.strategies = strategies_with(extension)
        kinds = {resource: strategy.kind for resource, strategy in self.strategies.items()}
        self.head = head = Head(clock, version, objects, kinds)
        self.plugins: dict[str, list[AdmissionPlugin]] = defaultdict(list)  # by resource
        for plugin in extension.admission:
            head.policies.update(plugin.reads)
            for resource in plugin.resources:
                self.plugins[resource].append(plugin)
        self._seed, self._first_version = seed, head.version
        self._streams: dict[str, Random] = {}
        self._restored_uids: set[str] = set()  # a dump of a run with this seed has the UIDs that the streams give
        self._expiring = {  # by resource: when each object was created, and its key
            resource: deque((head.clock.now(), key) for key in head.tables[resource])
            for resource, strategy in self.strategies.items()
            if strategy.deletion.expires
        }

    def strategy_for(self, asked: Kind) -> Strategy:
        """Return the strategy of the kind in which `asked` is stored. A user's custom resource has a plain one."""
        return self.strategies.get(asked.view_of or asked.resource) or Strategy(asked)

    def allows_fast_paths(self, resource: str) -> bool:
        return all((each.allows_fast_paths or not each.admit) and not each.validate for each in self.plugins[resource])

    def rewritten(self, request: Request) -> Request:
        """Return a create request as the plugins that run first leave it."""
        for plugin in () if request.restore else self.plugins[request.resource]:
            if plugin.rewrite:
                request = plugin.rewrite(self.head, request)
        return request

    def write(self, kind: Kind, request: Request) -> Reply:
        """Create, update or patch an object."""
        return self.store(self.finish(draft_of(self.head, self.strategy_for(kind), kind, request)))

    def finish(self, draft: Draft, is_valid: bool = False) -> Draft:
        """Run the admission plugins, fill in the fields that the server owns, and validate unless `is_valid`."""
        strategy, kind, old, subresource = draft.strategy, draft.kind, draft.old, draft.request.subresource
        if not old:
            self.identify(kind, draft.new["metadata"])
            if draft.request.restore:
                self._restored_uids.add(draft.new["metadata"]["uid"])
        for plugin in self.plugins[kind.resource]:
            if plugin.admit:
                plugin.admit(self.head, draft)
        if strategy.prepare and not subresource:
            draft.new = strategy.prepare(draft.new, old)
        if schema := schemas.schema_of(kind, draft.request.version):
            _apply_schema(draft, schema)
        new = draft.new
        if strategy.counts_generations and subresource != "status":
            generation = old["metadata"].get("generation", 1) + _has_new_spec(strategy, new, old) if old else 1
            new["metadata"] = {**new["metadata"], "generation": max(generation, new["metadata"].get("generation", 1))}
        if not is_valid:
            _validate(strategy, new, old, subresource)
            for plugin in self.plugins[kind.resource]:
                if plugin.validate and (found := list(islice(plugin.validate(self.head, draft), MAX_PROBLEMS))):
                    raise errors.invalid_for(kind.name, kind.group, new["metadata"].get("name", ""), found)
        if strategy.check_limit_ranges and _sets_resources(draft):
            strategy.check_limit_ranges(new["spec"], policy_in(self.head, new["metadata"]["namespace"]).limits)
        if strategy.warnings and not subresource:
            draft.warnings += tuple(strategy.warnings(new))
        if strategy.idle_fields and not subresource:
            draft.warnings += strategy.idle_field_warnings(new)
        if draft.request.restore and not old:
            draft.new = with_parts_reused(draft.new, draft.request.body)
        return draft

    def store(self, draft: Draft) -> Reply:
        """Make the checks that depend on other objects, and accept a finished draft."""
        head, strategy, resource, old, new = self.head, draft.strategy, draft.kind.resource, draft.old, draft.new
        key = key_of(new)
        if not old:
            if draft.kind.namespaced:
                check_open(head, resource, new["metadata"])
            if key in head.tables[resource]:
                raise errors.already_exists(draft.request.resource, new["metadata"]["name"])
        if head.tables[RESOURCE_QUOTAS] and not draft.was_admitted and draft.request.subresource != "status":
            check_quotas(head, resource, new, old)
        if strategy.before_store:
            new = strategy.before_store(head, new)
        if old and deletion.is_released(strategy.deletion, new):
            stored = deletion.remove(head, strategy, key, new)
        else:
            is_same = old and (differs_only_in_times(new, old) if draft.tracking else new == old)
            stored = old if old and is_same else head.put(resource, key, new, "", draft.is_small, draft.shape)
        if strategy.deletion.expires and not old and not head.dry_run:
            self._expire(resource, key)
        return Reply(200 if old else 201, draft.view.outward(stored) if draft.view else stored, draft.warnings)

    def delete(self, asked: Kind, request: Request) -> Reply:
        strategy, options = self.strategy_for(asked), DeleteOptions.parse(request.body, request.options)
        old = self.head.get(strategy.kind.resource, request.namespace, request.name)
        last, gone = deletion.delete(self.head, strategy, old, options)
        if gone and not strategy.deletion.returns_object:
            details = errors.about(asked.resource, request.name) | {"uid": last["metadata"]["uid"]}
            return Reply(200, SUCCESS | {"details": details})
        view = view_for(asked, request.version)
        return Reply(200, view.outward(last) if view else last)

    def delete_collection(self, asked: Kind, request: Request) -> Reply:
        strategy, options = self.strategy_for(asked), DeleteOptions.parse(request.body, request.options)
        items = [deletion.delete(self.head, strategy, obj, options)[0] for obj in self.selected(asked, request)]
        if view := view_for(asked, request.version):
            items, asked = list(map(view.outward, items)), view.shown
        return Reply(
            200, {"apiVersion": asked.api_version, "kind": f"{asked.name}List", "metadata": {}, "items": items}
        )

    def selected(self, asked: Kind, request: Request) -> list[Obj]:
        """Return the objects that a `deletecollection` reaches."""
        strategy = self.strategy_for(asked)
        if not strategy.deletion.allows_collection or (asked.namespaced and not request.namespace):
            raise errors.not_allowed()
        wanted, table = (
            Filter.parse(asked, request.options, request.namespace),
            self.head.tables[strategy.kind.resource],
        )
        return [obj for obj in table.values() if not wanted or wanted.matches(obj)]

    def identify(self, kind: Kind, metadata: Obj) -> None:
        """Give a new object's metadata a name, a UID and a creation time, where it lacks them."""
        random = self._streams.get(kind.resource) or self._new_stream(kind.resource)
        if not metadata.get("name") and (prefix := metadata.get("generateName")):
            table = self.head.tables[kind.resource]
            while not metadata.get("name") or key_of({"metadata": metadata}) in table:
                metadata["name"] = generated_name(prefix, random.getrandbits(32))
        while "uid" not in metadata:
            if (uid := new_uid(random)) not in self._restored_uids:
                metadata["uid"] = uid
        if "creationTimestamp" not in metadata:
            metadata["creationTimestamp"] = self.head.clock.timestamp()

    def _new_stream(self, resource: str) -> Random:
        """Start a resource's random stream. The version in its name keeps a restarted server from repeating UIDs."""
        self._streams[resource] = stream(self._seed, f"uids/{resource}/{self._first_version}")
        return self._streams[resource]

    def _expire(self, resource: str, newest: str) -> None:
        now, created = self.head.clock.now(), self._expiring[resource]
        created.append((now, newest))
        while len(created) > MAX_EVENTS or created[0][0] < now - EVENT_TTL_SECONDS:
            _, key = created.popleft()
            if key in self.head.tables[resource]:
                self.head.remove(resource, key)


def _apply_schema(draft: Draft, schema: Obj) -> None:
    draft.new = new = schemas.pruned_and_defaulted(draft.new, schema)
    problems = () if draft.was_admitted else schemas.check_schema(new, draft.old, schema)
    if found := list(islice(problems, MAX_PROBLEMS)):
        raise errors.invalid_for(draft.kind.name, draft.kind.group, new["metadata"].get("name", ""), found)


def _has_new_spec(strategy: Strategy, new: Obj, old: Obj) -> bool:
    if strategy.has_new_spec:
        return strategy.has_new_spec(new, old)
    others: Obj = dict.fromkeys(("apiVersion", "metadata", *(("status",) if strategy.kind.has_status else EMPTY)))
    return new | others != old | others


def _validate(strategy: Strategy, new: Obj, old: Obj | None, subresource: str) -> None:
    metadata = new["metadata"]
    problems: list[Iterable[Problem]] = [] if old else [check_name(metadata, strategy.name_fault)]
    if not old or metadata is not old["metadata"]:
        problems.append(check_metadata(metadata, old and old["metadata"]))
    check = strategy.validate_status if subresource == "status" else strategy.validate
    if subresource in strategy.subresources:
        check = strategy.subresources[subresource].validate or check
    if check:
        problems.append(check(new, old))
    found = list(islice(chain(*problems), MAX_PROBLEMS))
    if strategy.read_fields and not found:
        found = list(check_read_fields(new, strategy.read_fields))
    if found:
        raise errors.invalid_for(strategy.kind.name, strategy.kind.group, metadata.get("name", ""), found)


def _sets_resources(draft: Draft) -> bool:
    if not draft.old:
        return not draft.was_admitted
    subresource = draft.strategy.subresources.get(draft.request.subresource)
    return subresource is not None and subresource.changes_resources


def is_dry_run(request: Request) -> bool:
    """Tell whether a request is a dry run. A deletion or an eviction may say so in its body as well as its query."""
    asked = [request.options["dryRun"]] if "dryRun" in request.options else None
    if request.body and request.verb in ("delete", "deletecollection"):
        asked = request.body.get("dryRun") or asked
    elif request.body and request.subresource == "eviction":
        asked = (request.body.get("deleteOptions") or EMPTY).get("dryRun") or asked
    if asked and set(asked) != {"All"}:
        problem = errors.Problem("dryRun", f'Unsupported value: {asked}: supported values: "All"')
        raise errors.invalid_for(f"{request.verb.capitalize()}Options", "meta.k8s.io", "", [problem])
    return bool(asked)
