"""The defaults and checks of Volcano's Queue and of its tree, and the checks of the queue that work is submitted to."""

from collections.abc import Iterator

from apiserver.model.apis.gangs import amounts_of
from apiserver.model.apis.volcano import DEFAULT_QUEUE, ROOT_QUEUE, QueueSpec, queue_spec, state_of
from apiserver.model.apis.volcano_kinds import VOLCANO_QUEUES
from apiserver.model.errors import WEBHOOK_DENIED, ApiError
from apiserver.model.objects import EMPTY, Obj
from apiserver.model.requests import Request
from apiserver.model.values.quantity import Resources, add_resources
from apiserver.registry.defaults import with_spec_defaults
from apiserver.registry.state.head import Head
from apiserver.registry.validation.custom import check_quantities, parsed_spec
from apiserver.registry.validation.problems import Problems

_MAX_DEPTH = 5  # of a queue below the root
_BUILT_IN = (ROOT_QUEUE, DEFAULT_QUEUE)  # the scheduler creates these, so they count as existing before it starts

_Tree = dict[str, QueueSpec]


def prepare_queue(queue: Obj, old: Obj | None) -> Obj:
    queue = with_spec_defaults(queue, weight=1)
    if isinstance(spec := queue["spec"], dict):
        spec.setdefault("reclaimable", True)
        if queue["metadata"].get("name") != ROOT_QUEUE:
            spec["parent"] = spec.get("parent") or ROOT_QUEUE
    return {**queue, "status": queue.get("status") or {"state": "Open"}}


def check_queue(queue: Obj, old: Obj | None) -> Problems:
    if not (spec := (yield from parsed_spec(queue, QueueSpec))):
        return
    lists = {"capability": spec.capability, "deserved": spec.deserved, "guarantee.resource": spec.guarantee.resource}
    for key, amounts in lists.items():
        yield from check_quantities(amounts, f"spec.{key}")


def queue_warnings(queue: Obj) -> Iterator[str]:
    spec = queue_spec(queue)
    if names := [name for name in spec.guarantee.resource if name not in spec.deserved]:
        yield f"spec.deserved lacks {', '.join(names)}: Volcano's webhook refuses a guarantee that is not also deserved"


def admit_queue(head: Head, request: Request, queue: Obj, old: Obj | None) -> Obj:
    """Check the queue's amounts and its place in the tree. A dump's queues come in any order, and are not checked."""
    prepared, name = prepare_queue(queue, old), queue["metadata"].get("name", "")
    if request.restore or any(check_queue(prepared, old)):  # validation will say what is wrong
        return queue
    spec, before = queue_spec(prepared), old and queue_spec(prepare_queue(old, None))
    is_moved = not before or before.parent != spec.parent
    is_resized = not before or _limits(before) != _limits(spec)
    fault = None
    if name == ROOT_QUEUE:
        fault = "the root queue's capability, deserved and guarantee cannot be changed" if old and is_resized else None
    elif is_moved or is_resized:
        tree = {key: queue_spec(each) for key, each in head.tables[VOLCANO_QUEUES].items()} | {name: spec}
        tree.setdefault(DEFAULT_QUEUE, QueueSpec())
        fault = _own_fault(spec) or _place_fault(tree, name) or (_parent_fault(head, tree, name) if is_moved else None)
        fault = fault or _sum_fault(tree, name) or _capability_fault(tree, name)
    if fault:
        raise _denied("validatequeue", fault)
    return queue


def check_deletable(head: Head, name: str) -> None:
    if name in _BUILT_IN:
        raise _denied("validatequeue", f"`{name}` queue can not be deleted")
    if children := _stored_children(head, name):
        raise _denied("validatequeue", f"queue {name} can not be deleted, as it has children: {', '.join(children)}")


def admit_group(head: Head, request: Request, group: Obj, old: Obj | None) -> Obj:
    if (name := _submitted_to(request, group, old)) and (fault := _state_fault(head, name, "PodGroup")):
        raise _denied("validatepodgroup", fault)
    return group


def admit_job(head: Head, request: Request, job: Obj, old: Obj | None) -> Obj:
    if name := _submitted_to(request, job, old):
        if fault := _state_fault(head, name, "job"):
            raise _denied("validatejob", fault)
        if name == ROOT_QUEUE or _stored_children(head, name):
            raise _denied("validatejob", f"can only submit job to leaf queue, and queue `{name}` is a parent")
    return job


def _submitted_to(request: Request, obj: Obj, old: Obj | None) -> str | None:
    """Return the queue of a new Job or PodGroup that is not from a dump."""
    name = spec.get("queue") if isinstance(spec := obj.get("spec"), dict) else None
    return name if isinstance(name, str) and not (old or request.restore) else None


def _state_fault(head: Head, name: str, what: str) -> str | None:
    if (queue := head.tables[VOLCANO_QUEUES].get(name)) is None:
        return None if name in _BUILT_IN else f'unable to find {what} queue: Queue "{name}" not found'
    if (state := state_of(queue)) != "Open":
        return f"can only submit {what} to queue with state `Open`, queue `{name}` status is `{state}`"
    return None


def _own_fault(spec: QueueSpec) -> str | None:
    capability, deserved, guarantee = _limits(spec)
    for name, amount in deserved.items():
        if amount < guarantee.get(name, 0):
            return f"spec.deserved[{name}] must be at least the guarantee"
        if amount > capability.get(name, amount):
            return f"spec.deserved[{name}] must be at most the capability"
    return None


def _place_fault(tree: _Tree, name: str) -> str | None:
    lineage = [name]
    while (parent := tree[lineage[-1]].parent) not in ("", ROOT_QUEUE):
        if parent in lineage:
            return f"queue {parent} cannot be its own ancestor"
        if parent not in tree:
            return f"the parent queue {parent} of queue {lineage[-1]} is not found; a parent must be created first"
        lineage.append(parent)
    return f"queue {name} exceeds the maximum allowed depth of {_MAX_DEPTH}" if len(lineage) > _MAX_DEPTH else None


def _parent_fault(head: Head, tree: _Tree, name: str) -> str | None:
    parent = tree[name].parent
    status = head.tables[VOLCANO_QUEUES].get(parent, EMPTY).get("status")
    allocated = status.get("allocated") if isinstance(status, dict) else None
    has_pods = isinstance(allocated, dict) and allocated.get("pods") not in (None, "0", 0)
    if has_pods and parent != ROOT_QUEUE and not _stored_children(head, parent):
        return f"queue {parent} cannot be the parent queue of queue {name} because it has allocated Pods"
    return None


def _sum_fault(tree: _Tree, name: str) -> str | None:
    """Compare the queue and its siblings with their parent, and its children with it. The root sets no limit."""
    for parent in (each for each in (tree[name].parent, name) if each != ROOT_QUEUE):
        children = [_limits(each) for each in tree.values() if each.parent == parent]
        for index, what in ((1, "deserved"), (2, "guarantee")):
            total, most = Resources(), _limits(tree[parent])[index]
            for child in children:
                add_resources(total, child[index])
            if over := [resource for resource, amount in total.items() if amount > most.get(resource, 0)]:
                return f"the sum of the children's {what} exceeds that of queue {parent} for {', '.join(over)}"
    return None


def _capability_fault(tree: _Tree, name: str) -> str | None:
    for child in tree:
        for resource, amount in amounts_of(tree[child].capability).items():
            ancestor, most = _nearest_capability(tree, child, resource)
            if name in (child, ancestor) and 0 < most < amount:
                return f"the capability of queue {child} exceeds that of its ancestor {ancestor} for {resource}"
    return None


def _nearest_capability(tree: _Tree, name: str, resource: str) -> tuple[str, int]:
    """Return the nearest ancestor below the root that limits the resource, and its limit, which is 0 for none."""
    for _ in tree:  # the bound ends a cycle from a dump
        if (name := tree[name].parent) == ROOT_QUEUE or name not in tree:
            break
        if most := amounts_of(tree[name].capability).get(resource):
            return name, most
    return "", 0


def _stored_children(head: Head, name: str) -> list[str]:
    return [key for key, each in head.tables[VOLCANO_QUEUES].items() if each["spec"].get("parent") == name]


def _limits(spec: QueueSpec) -> tuple[Resources, Resources, Resources]:
    return amounts_of(spec.capability), amounts_of(spec.deserved), amounts_of(spec.guarantee.resource)


def _denied(webhook: str, why: str) -> ApiError:
    return ApiError(400, "BadRequest", f"{WEBHOOK_DENIED.format(f'{webhook}.volcano.sh')}: {why}")
