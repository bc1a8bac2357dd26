"""Builds the Strategy of an operator's kind from the types of its fields and its own checks."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from apiserver.model.errors import Problem
from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj
from apiserver.model.schema.conformance import WrongTypeError, conform, spell
from apiserver.registry.defaults import with_defaults, with_spec_defaults
from apiserver.registry.strategy import Strategy
from apiserver.registry.validation.custom import parsed_spec
from apiserver.registry.validation.pods import check_template
from apiserver.registry.validation.problems import Problems, forbidden, required
from emulator.addons.base.fields import MAX_PODS
from emulator.addons.base.pod_groups import total_requests

POD_TEMPLATE = "core/v1.PodTemplateSpec"
CLAIM = "core/v1.PersistentVolumeClaim"


class Spec(Protocol):
    """The parsed spec of an operator's kind."""

    @property
    def pods(self) -> int:
        """The number of pods that the object asks for."""


S = TypeVar("S", bound=Spec)


@dataclass(frozen=True)
class Rules(Generic[S]):
    """The rules of a kind whose spec is an `S`. The defaults of `S` are written into each object."""

    spec: type[S]
    status: type
    # Takes the spec as it is stored. Yields each part that has one of upstream's types, with that type and its path.
    embedded: Callable[[Obj], Iterable[tuple[Any, str, str]]]
    check: Callable[[Obj, S], Problems]  # what a controller does not rely on, and so a dump need not pass
    check_always: Callable[[Obj, S, Obj | None], Problems] | None = None  # also takes the stored object
    defaults: Callable[[Obj], None] | None = None  # changes a spec whose fields have the right types

    def strategy(self, kind: Kind, idle_fields: tuple[str, ...] = ()) -> Strategy:
        whole = msgspec.defstruct("Object", [("status", self.status | None, None)])
        return Strategy(
            kind, defaults=self._with_defaults, validate=self._validate, read_fields=whole, idle_fields=idle_fields
        )

    def _with_defaults(self, obj: Obj) -> Obj:
        obj = with_spec_defaults(obj)  # a copy of the spec, without its nulls
        try:
            _fill(obj["spec"], msgspec.to_builtins(msgspec.convert(obj["spec"], self.spec)))
        except msgspec.ValidationError:  # validation will say what is wrong
            return obj
        if self.defaults:
            self.defaults(obj["spec"])
        return obj

    def _validate(self, obj: Obj, old: Obj | None) -> Problems:
        if (spec := (yield from parsed_spec(obj, self.spec))) is None:
            return
        problems = [problem for part in self.embedded(obj["spec"]) for problem in check_type(*part)]
        if spec.pods > MAX_PODS:
            problems.append(forbidden("spec", f"its pods are past the limit of {MAX_PODS:,}"))
        if not problems and self.check_always:
            problems += self.check_always(obj, spec, old)
        yield from problems
        # A real operator accepts much that it then fails to run. Such an object may come in a dump, and be edited.
        if not problems and (old or not obj.get("status")):
            known = {each.field for each in self.check(old, msgspec.convert(old["spec"], self.spec))} if old else ()
            yield from (each for each in self.check(obj, spec) if each.field not in known)


def typed(value: Obj, type_: str) -> Obj:
    """Return a copy of an embedded object whose types have been checked, without its unknown fields."""
    return deepcopy(dict(conform(value, type_).value))


def check_pod_template(template: Obj, path: str) -> Problems:
    return check_template(with_defaults({"metadata": {}} | typed(template, POD_TEMPLATE), POD_TEMPLATE), path)


def check_type(value: Any, type_: str, path: str) -> Problems:
    try:
        conform(value, type_)
    except WrongTypeError as error:
        yield Problem(f"{path}.{spell(error.path)}", f"Invalid value: {error.cause}")
        return
    if nulls := list(_null_entries(value, path)):
        yield from map(required, nulls)
    elif type_ == POD_TEMPLATE:
        yield from _check_containers(value, path)


def _null_entries(value: object, path: str) -> Iterator[str]:
    """Yield the path of each null in a list. Go reads one as an empty entry."""
    if value is None:
        yield path
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _null_entries(item, f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _null_entries(item, f"{path}.{key}")


def _check_containers(template: Obj, path: str) -> Problems:
    """Check what controllers read of any template: that it has containers, and their requests."""
    if not template.get("spec", {}).get("containers"):
        yield required(f"{path}.spec.containers")
        return
    try:
        total_requests([(template, 1)])
    except ValueError as error:
        yield Problem(f"{path}.spec", f"Invalid value: a request or a limit of {error}")


def _fill(given: Any, complete: Any) -> None:
    """Add to `given` what it lacks of `complete`, except for empty values, which Go leaves out."""
    if isinstance(given, list):
        for item, whole in zip(given, complete, strict=True):
            _fill(item, whole)
    elif isinstance(given, dict):
        for key, value in complete.items():
            if key in given:
                _fill(given[key], value)
            elif isinstance(value, dict):
                inner: Obj = {}
                _fill(inner, value)
                given.update({key: inner} if inner else {})
            elif value:
                given[key] = value
