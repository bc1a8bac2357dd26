"""Finds a user's class: in a Python file, in a module, or behind an entry point."""

import sys
import traceback
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from inspect import isabstract
from pathlib import Path
from types import ModuleType
from typing import Any

from apiserver.model.input.fields import Field, suggestion
from apiserver.model.run_errors import remember_class
from apiserver.model.values.randomness import stable_hash
from schedulers.given_code import GIVEN, is_local

FAILURES = (Exception, SystemExit)  # what users' code may raise, a call of sys.exit included


def locate(name: Field, folder: Path, built_in: Mapping[str, object], group: str, base: type) -> str:
    """Check `file.py:Class`, `module:Class` or an entry point's name. Return a reference that any process can load."""
    reference, found = _find(name, folder, built_in, group, "Class")
    if not (isinstance(found, type) and issubclass(found, base)):
        name.fail(f"{reference} is not a subclass of {base.__module__}.{base.__name__}")
    if isabstract(found):
        name.fail(f"{reference} does not define {', '.join(sorted(vars(found)['__abstractmethods__']))}")
    return reference


def locate_object(name: Field, folder: Path, group: str, type_: type, or_subclass_of: type) -> str:
    """Do as `locate` does, for an instance of one class or a subclass of another."""
    reference, found = _find(name, folder, {}, group, "NAME")
    if isinstance(found, type) and issubclass(found, or_subclass_of):
        return locate(name, folder, {}, group, or_subclass_of)
    if not isinstance(found, type_):
        name.fail(f"{reference} is not an instance of {type_.__module__}.{type_.__name__}")
    return reference


def _find(name: Field, folder: Path, built_in: Mapping[str, object], group: str, what: str) -> tuple[str, Any]:
    reference = name.text()
    if ":" not in reference:
        installed = {point.name: point.value for point in entry_points(group=group)}
        if reference not in installed:
            hint = f"{suggestion(reference, known)} " if (known := [*built_in, *installed]) else ""
            name.fail(f"{reference!r} is unknown. {hint}One of your own is named as file.py:{what} or module:{what}.")
        reference = installed[reference]
    elif is_local(reference) and reference not in GIVEN:
        name.fail(f"{reference} was defined in a Python session, and no file holds it. Name it as file.py:{what}")
    elif reference not in GIVEN:
        reference = _with_absolute_path(reference, folder, name)
    try:
        return reference, load(reference)
    except FAILURES as error:
        name.fail(f"cannot load {reference}: {describe(error)}")


def load(reference: str) -> Any:
    """Import and return what a reference names."""
    found = GIVEN.get(reference) or getattr(module_of(reference), reference.rpartition(":")[2])
    if isinstance(found, type):
        remember_class(found)
    return found


def module_of(reference: str) -> ModuleType:
    source = reference.rpartition(":")[0]
    return _import_file(source) if source.endswith(".py") else import_module(source)


def describe(error: BaseException) -> str:
    """Return one line that says what was raised, and where in the user's code."""
    text = f"{type(error).__name__}: {error}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame.filename)]
    return f"{text} ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else text


def _is_users(filename: str) -> bool:
    return not filename.startswith((str(Path(__file__).parent), sys.base_prefix + "/lib/", "<"))


def _with_absolute_path(reference: str, folder: Path, name: Field) -> str:
    """Return the reference with an absolute path, if it names a file.

    A module in `folder` or in the working folder counts as a file, so it need not be installed.
    """
    source, _, attribute = reference.rpartition(":")
    if source.endswith(".py"):
        if not (folder / source).is_file():
            name.fail(f"cannot read {folder / source}: no such file")
        return f"{(folder / source).resolve()}:{attribute}"
    for place in (folder, Path.cwd()):
        path = place / f"{source.replace('.', '/')}.py"
        if path.is_file() and not (place / source.partition(".")[0] / "__init__.py").exists():
            return f"{path.resolve()}:{attribute}"
    return reference


@cache
def _import_file(path: str) -> ModuleType:
    spec = spec_from_file_location(f"{Path(path).stem}_{stable_hash(path):x}", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    if (folder := str(Path(path).parent)) not in sys.path:
        sys.path.append(folder)  # so that the file can import its neighbours
    spec.loader.exec_module(module)
    return module
