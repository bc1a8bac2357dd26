"""Gives references to the classes and add-ons that a Python caller passes as objects, so that a scenario stays data.

Code at the top level of a module gets a reference that any process can load. Other code, such as a class from a
notebook's cell or a function's body, is local: only this process and its forks have it.
"""

import json
import re
import sys
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

GIVEN: dict[str, Any] = {}  # by reference

_LOCAL = re.compile(r"<python(?:-\d+)?>:(\w+)")


def reference_to(code: object, name: str) -> str:
    """Return a reference under which `extensions.load` returns this very object. `name` is used for local code."""
    if module := defining_module(code):
        path = Path(str(module.__file__)).resolve()
        is_in_package = "." in module.__name__ and path.with_name("__init__.py").exists()
        attribute = next(key for key, value in vars(module).items() if value is code)
        reference = f"{module.__name__ if is_in_package or path.stem == '__init__' else path}:{attribute}"
    else:
        word = re.sub(r"\W", "_", name)
        free = (f"<python{f'-{number}' if number > 1 else ''}>:{word}" for number in count(1))
        reference = next(each for each in free if GIVEN.get(each, code) is code)
    GIVEN[reference] = code
    return reference


def defining_module(code: object) -> ModuleType | None:
    """Return the module whose file has the code at its top level. A script is not one: importing it would run it."""
    modules = [sys.modules.get(code.__module__)] if isinstance(code, type) else list(sys.modules.values())
    for module in modules:  # a module comes before those that import from it
        names = vars(module) if type(module) is ModuleType else {}
        file = str(names.get("__file__"))
        is_importable = file.endswith(".py") and names.get("__name__") != "__main__"
        if is_importable and any(value is code for value in names.values()) and Path(file).is_file():
            return module
    return None


def is_local(reference: str) -> bool:
    return bool(_LOCAL.fullmatch(reference))


def local_names(data: object) -> list[str]:
    """Return the names of the local code that plain data refers to."""
    text = json.dumps(data, default=str) if GIVEN else ""
    return list(dict.fromkeys(found[1] for found in _LOCAL.finditer(text) if found[0] in GIVEN))


def short_name(reference: str, among: Iterable[str] = ()) -> str:
    """Return the name of the code that was given, numbered if it has namesakes `among` some references.

    Any other text is returned as it is.
    """
    if reference not in GIVEN:
        return reference
    name = reference.rpartition(":")[2]
    namesakes = [each for each in dict.fromkeys(among) if each.rpartition(":")[2] == name]
    return f"{name}-{namesakes.index(reference) + 1}" if len(namesakes) > 1 else name
