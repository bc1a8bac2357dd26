"""Validates an object with the parser that its controller uses."""

from collections.abc import Callable

from apiserver.model.errors import Problem
from apiserver.model.input.fields import InputError
from apiserver.model.objects import Obj
from apiserver.registry.validation.problems import Problems


def check_parses(parse: Callable[[Obj], object], obj: Obj, old: Obj | None) -> Problems:
    try:
        parse(obj)
    except InputError as error:
        field, _, cause = str(error).removeprefix(": ").partition(": ")
        yield Problem(field, f"Invalid value: {cause}")
