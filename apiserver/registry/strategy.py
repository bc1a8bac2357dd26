"""A Strategy holds all that the API server does differently for one kind, as upstream's REST strategies do."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from apiserver.model.errors import Problem
from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.model.values.names import subdomain_fault
from apiserver.registry.printers.columns import AGE, CREATED_AT, NAME, SCALE_COLUMNS, Column
from apiserver.registry.printers.custom import defined_columns
from apiserver.registry.state.head import Head

Check = Callable[[Obj, Obj | None], Iterable[Problem]]  # takes the new object, and the stored one if there is one


class Subresource(Struct, frozen=True):
    """A subresource other than `status` and `scale` through which a part of an object is updated."""

    merge: Callable[[Obj, Obj], Obj]  # makes the new object from the sent one and the stored one
    validate: Check | None = None
    changes_resources: bool = False  # the result must pass the LimitRanges again


class Deletion(Struct, frozen=True, kw_only=True):
    """How a kind's objects are deleted."""

    check: Callable[[Head, str], None] | None = None  # takes the object's key, and raises ApiError if it must stay
    returns_object: bool = False  # the reply holds the deleted object, and not a Status
    allows_collection: bool = True  # `deletecollection` is served
    has_dependents: bool = True  # if False, propagation policies add no finalizer
    orphans_by_default: bool = False
    expires: bool = False  # objects are removed when they are old or too many, as Events are
    # Returns the seconds that an object gets to end, from its key and the period that the request asks for.
    grace_period: Callable[[Head, str, int | None], int] | None = None
    is_held: Callable[[Obj], bool] | None = None  # whether anything besides `metadata.finalizers` delays the removal
    terminating_status: Obj | None = None  # merged into the status of an object that waits, in place of a grace period
    # Returns the resource and key of each object that is removed together with the object of this key.
    contents: Callable[[Head, str], list[tuple[str, str]]] | None = None


class Strategy(Struct):
    """The rules of one kind. Only `kind` is needed. The hooks are listed in the order in which a write meets them.

    A hook returns a new object and changes none of its arguments. Hooks that run before `validate` may be given an
    invalid object, and should leave it for `validate` to refuse.
    """

    kind: Kind

    # Before the mutating webhooks, for any write but that of a status:
    defaults: Callable[[Obj], Obj] | None = None  # adds to the defaults of the kind's types, which `defaults.py` holds
    later_defaults: Callable[[Obj], Obj] | None = None  # those that later hooks fill in, but that the writer owns
    admit: Callable[[Head, Request, Obj, Obj | None], Obj] | None = None  # may read other objects, and raise ApiError

    # After the mutating webhooks. These take the new object and the stored one.
    prepare: Callable[[Obj, Obj | None], Obj] | None = None  # fills in the fields that the server owns
    prepare_status: Callable[[Obj, Obj], Obj] | None = None  # the same for a status, whose webhooks see the result
    counts_generations: bool = False  # always True for a custom resource
    has_new_spec: Callable[[Obj, Obj], bool] | None = None  # by default, any change outside metadata and status
    name_fault: Callable[[str], str | None] = subdomain_fault  # says what is wrong with a name, if anything
    validate: Check | None = None
    validate_status: Check | None = None
    read_fields: type | None = None  # for a kind without a schema: a Struct of the fields that components read
    check_limit_ranges: Callable[[Obj, Sequence[Obj]], None] | None = None  # takes the spec and the LimitRanges' items
    warnings: Callable[[Obj], Iterable[str]] | None = None
    idle_fields: tuple[str, ...] = ()  # paths under `spec` that have no effect here, and so draw a warning

    # After the validating webhooks, in the same step as the write:
    before_store: Callable[[Head, Obj], Obj] | None = None

    subresources: dict[str, Subresource] = {}
    keeps_status_on_create: bool = False
    allows_create_on_update: bool = False
    needs_resource_version: bool = False  # an update must state one. Always True for a custom resource
    trusts_components: bool = False  # a status patch from a component in the server's process is not checked
    deletion: Deletion = Deletion()
    check_stored: Callable[[Obj], object] | None = None  # raises if an object found in the store cannot be served
    columns: tuple[Column, ...] = ()  # of `kubectl get`. By default, those that the kind's definition asks for

    def __post_init__(self) -> None:
        if self.kind.definition:
            self.counts_generations = self.needs_resource_version = True

    def columns_for(self, version: str, subresource: str = "") -> tuple[Column, ...]:
        if subresource == "scale":
            return SCALE_COLUMNS
        if self.columns:
            return self.columns
        if self.kind.definition:
            return defined_columns(self.kind.definition, version)
        is_upstreams = not self.kind.group or self.kind.group.endswith(".k8s.io")
        return NAME, CREATED_AT if is_upstreams else AGE

    def idle_field_warnings(self, obj: Obj) -> tuple[str, ...]:
        paths = (f"spec.{path}" for path in self.idle_fields)
        return tuple(f"{path} has no effect here" for path in paths if _is_set(obj, path.split(".")))


def _is_set(value: object, steps: list[str]) -> bool:
    """Tell whether the field at a path is set. Where the path meets a list, any entry counts."""
    if steps and isinstance(value, list):
        return any(_is_set(entry, steps) for entry in value)
    return isinstance(value, dict) and _is_set(value.get(steps[0]), steps[1:]) if steps else bool(value)
