"""A JobKind describes an add-on's kind to the add-ons that queue jobs, which then need not know the kind."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from apiserver.model.kinds import Kind
from apiserver.model.objects import EMPTY, Obj

Path = tuple[str | int, ...]  # the keys and indexes that lead to a field of an object


class PodSet(NamedTuple):
    """The pods of a job that are made from one template."""

    name: str
    size: int  # how many run at one time
    template: Obj  # with any container that the controller adds to each pod
    path: Path  # where the object has the template, or would have it
    index_label: str = ""  # the label that numbers the pods, from 0
    subgroup_label: str = ""  # the label that numbers equal subgroups, within each of which the pods are numbered
    subgroups: int = 1


class JobState(NamedTuple):
    """How far a job has come."""

    is_active: bool  # it has pods, so a suspension is not complete yet
    is_ready: bool  # all its pods are ready or have succeeded
    succeeded: bool | None = None  # None until the job has ended
    message: str = ""  # says why it has ended
    finished_pods: Mapping[str, int] = EMPTY  # by pod set: the pods that will not be needed again


class Member(NamedTuple):
    """The place of a pod in an object that has several groups of pods."""

    owner: str  # the object's name
    group: int
    is_first: bool  # the pod is of its group's first pod set, and otherwise of the last


class Groups(NamedTuple):
    """The groups of an object that cannot be suspended. Each has all the object's pod sets, and is queued alone."""

    number: Callable[[Obj], int]
    member: Callable[[Obj], Member | None]  # takes any pod


class JobKind(NamedTuple):
    """A namespaced kind whose objects make pods."""

    kind: Kind
    pod_sets: Callable[[Obj], list[PodSet]]  # an object without any is not queued
    state: Callable[[Obj], JobState]
    suspend: Path = ("spec", "suspend")  # the field that makes the controller remove the pods
    priority_class: Path = ()  # a field that names a PriorityClass, ahead of those that the templates name
    groups: Groups | None = None  # for a kind that cannot be suspended

    def is_suspended(self, obj: Obj) -> bool:
        return value_at(obj, self.suspend) is True


def value_at(value: object, path: Path) -> object:
    """Return the field at a path, or None."""
    for step in path:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def with_value(obj: Obj, path: Path, value: object) -> Obj:
    """Return a copy of the object that has the value at the path. Missing mappings on the way are made."""
    copy = _with_value(obj, path, value)
    assert isinstance(copy, dict)
    return copy


def _with_value(holder: object, path: Path, value: object) -> object:
    if not path:
        return value
    step, inner = path[0], _with_value(value_at(holder, path[:1]), path[1:], value)
    if isinstance(step, int) and isinstance(holder, list):
        return [*holder[:step], inner, *holder[step + 1 :]]
    return {**(holder if isinstance(holder, dict) else EMPTY), step: inner}
