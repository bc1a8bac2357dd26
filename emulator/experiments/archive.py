"""A sweep's finished runs on disk, each marked with what it was a run of, so that a sweep resumes."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from emulator.experiments.inputs import PACKAGES, code_files
from emulator.measure.result import Result
from emulator.runtime.errors import RunError
from emulator.scenario.scenario import Scenario

_MARK = "fingerprint"
_KEYS_THAT_NAME_FILES = ("trace", "manifests", "apply", "config")


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self, name: str, mark: str) -> Result | None:
        try:
            if (self.folder / name / _MARK).read_text(encoding="utf-8") != mark:
                return None
            figures = json.loads((self.folder / name / "result.json").read_bytes())
        except (OSError, ValueError):
            return None
        return Result(figures, {}) if isinstance(figures, dict) and "invariants" in figures else None

    def keep(self, name: str, mark: str, result: Result) -> None:
        """The mark goes first and comes last, so a run that is half saved has none."""
        folder = self.folder / name
        try:
            (folder / _MARK).unlink(missing_ok=True)
            result.save(folder)
            (folder / _MARK).write_text(mark, encoding="utf-8")
        except OSError as error:
            raise RunError(f"--out: cannot write {error.filename or folder}: {error.strerror}") from None


def fingerprint(scenario: Scenario, conditions: str, opened: Iterable[Path] = ()) -> str:
    """Of the scenario, the files that it names, the others that were `opened` for it, and the code that runs it."""
    named = list(_named_files(scenario.document, False))
    others = sorted({*opened, *code_files(scenario)} - {path.resolve() for path in named})
    files = [_digest(path) for path in (*named, *others)]
    text = json.dumps([conditions, scenario.document, files, _code_digest()])
    return blake2b(text.encode(), digest_size=16).hexdigest()


def _named_files(value: Any, names_files: bool) -> Iterator[Path]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _named_files(item, key in _KEYS_THAT_NAME_FILES)
    elif isinstance(value, list):
        for item in value:
            yield from _named_files(item, names_files)
    elif names_files and isinstance(value, str) and (path := Path(value)).is_absolute():
        yield from filter(Path.is_file, [path, *sorted(path.rglob("*"))])


def _digest(path: Path) -> str:
    return blake2b(path.read_bytes()).hexdigest()


@cache
def _code_digest() -> list[str]:
    return [_digest(path) for package in PACKAGES for path in sorted(package.rglob("*.py"))]
