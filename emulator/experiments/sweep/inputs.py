"""Finds all the files that a scenario is made from, including those that an engine's configuration includes."""

import io
import os
import pickle
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from emulator.spec.scenario import Scenario
from schedulers.given_code import GIVEN, defining_module

PACKAGES = [Path(__file__).resolve().parents[3] / name for name in ("apiserver", "emulator", "kubelet", "schedulers")]

_INSTALLED = [*PACKAGES, *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib"))]
_CODE = re.compile(r"(/[^\0\n]+\.py):\w+")  # FILE.py:Class, as `extensions.locate` spells it

_opened: ContextVar[list[Path] | None] = ContextVar("opened", default=None)


@contextmanager
def files_opened() -> Iterator[list[Path]]:
    """Yield a list that, after the block, holds the user's files that were read within the block.

    Python modules are left out, because only their first import opens them.
    """
    _listen()
    found: list[Path] = []
    token = _opened.set(found)
    try:
        yield found
    finally:
        _opened.reset(token)
    paths = (path.resolve() for path in found if path.suffix not in (".py", ".pyc") and path.is_file())
    found[:] = [path for path in paths if not any(map(path.is_relative_to, _INSTALLED))]


def code_files(scenario: Scenario) -> list[Path]:
    """Return the files of the user's own engines, plugins and add-ons, wherever a configuration names them."""
    finder = _CodeFinder()
    finder.dump((scenario.schedulers, scenario.add_ons, [step.swaps for step in scenario.timeline]))
    return sorted(filter(Path.is_file, finder.found))


@cache
def _listen() -> None:
    """Install the audit hook. That is not done on import, as a hook stays for good and runs at every audited event."""
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (found := _opened.get()) is not None:
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
            found.append(Path(os.fsdecode(path)))


class _CodeFinder(pickle.Pickler):
    """Finds paths of code in engines' configurations by pickling them, as nothing else is known of their structure."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.found: set[Path] = set()

    def persistent_id(self, obj: Any) -> int | None:
        if isinstance(obj, str) and (code := _CODE.fullmatch(obj)):
            self.found.add(Path(code[1]))
        elif isinstance(obj, str) and obj in GIVEN and (module := defining_module(GIVEN[obj])):
            self.found.add(Path(str(module.__file__)))
        # Classes and functions are skipped: Ray can send a lambda, but pickle cannot.
        return 0 if isinstance(obj, type | FunctionType) else None
