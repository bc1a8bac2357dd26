"""Which objects Kueue queues, for its webhooks and its controllers alike."""

import hashlib
from collections.abc import Callable, Sequence

from apiserver.model.kinds import JOBS, NAMESPACES, PODS, STATEFUL_SETS
from apiserver.model.objects import EMPTY, Labels, Obj, controller_of, object_key
from apiserver.model.values.selectors import matches
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.configuration import JOB_FRAMEWORK, Configuration
from emulator.controllers.base.job_kind import JobKind

Find = Callable[[str, str], Obj | None]  # returns an object by its resource and key

_GO_BETWEENS = {("apps/v1", "StatefulSet"): STATEFUL_SETS, ("v1", "Pod"): PODS}  # may stand between a job and its pods
_MOST_ANCESTORS = 8  # owner references may form a circle


def framework_of(job_kind: JobKind) -> str:
    """Return the kind's name in `integrations.frameworks`."""
    kind = job_kind.kind
    return JOB_FRAMEWORK if kind.resource == JOBS else f"{kind.group}/{kind.name.lower()}"


def group_workload_name(job_kind: JobKind, owner: Obj, group: int) -> str:
    """Return the name that upstream gives the Workload of one group, so that a dump's Workloads are recognized."""
    kind, name = job_kind.kind, f"{owner['metadata']['name']}-{group}"
    digest = hashlib.sha1("\n".join((kind.name, kind.group, name, owner["metadata"]["uid"])).encode()).hexdigest()
    return f"{f'{kind.name.lower()}-{name}'[:247]}-{digest[:5]}"


class Integrations:
    """The add-ons' kinds of job."""

    def __init__(self, job_kinds: Sequence[JobKind]) -> None:
        self.job_kinds = job_kinds
        self.grouped = [(each, each.groups) for each in job_kinds if each.groups]
        self._by_owner = {(each.kind.api_version, each.kind.name): each for each in job_kinds}

    def manages(self, framework: str, obj: Obj, labels: Labels, configuration: Configuration, find: Find) -> bool:
        """Return whether Kueue queues the object itself, and not as a part of a job that it queues."""
        if not configuration.covers(framework, names_a_queue=bool(labels.get(names.QUEUE_NAME))):
            return False
        namespace = find(NAMESPACES, obj["metadata"]["namespace"])
        if not matches(configuration.namespaces, namespace["metadata"]["labels"] if namespace else {}):
            return False
        return not self._has_queued_ancestor(obj, configuration, find)

    def is_part_of_a_job(self, obj: Obj) -> bool:
        """Return whether an object of an add-on's kind controls it, be that queued or not."""
        owner = controller_of(obj) or EMPTY
        return (owner.get("apiVersion", ""), owner.get("kind", "")) in self._by_owner

    def _has_queued_ancestor(self, obj: Obj, configuration: Configuration, find: Find) -> bool:
        for _ in range(_MOST_ANCESTORS):
            if (owner := controller_of(obj)) is None:
                break
            job_kind = self._by_owner.get(type_ := (owner.get("apiVersion", ""), owner.get("kind", "")))
            if not (resource := job_kind.kind.resource if job_kind else _GO_BETWEENS.get(type_)):
                break
            if (found := find(resource, object_key(obj["metadata"]["namespace"], owner.get("name", "")))) is None:
                return job_kind is not None  # the job is gone, and the object is about to follow it
            obj, names_a_queue = found, bool(found["metadata"].get("labels", EMPTY).get(names.QUEUE_NAME))
            if job_kind and configuration.covers(framework_of(job_kind), names_a_queue):
                return True
        return False
