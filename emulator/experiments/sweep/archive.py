"""Keeps a sweep's finished runs on disk, each with a fingerprint of its inputs, so that the sweep can resume."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import blake2b
from pathlib import Path
from uuid import uuid4

from apiserver.model.input.fields import InputError
from apiserver.model.objects import Obj
from emulator.experiments.sweep.inputs import PACKAGES, code_files
from emulator.runtime.loading import add_ons_of
from emulator.saving.folder import save_files
from emulator.saving.record import FINGERPRINT, RESULT
from emulator.saving.transaction import finish_interrupted
from emulator.scenario.resolved import named_paths
from emulator.spec.result import Result
from emulator.spec.scenario import Scenario
from schedulers.given_code import local_names

POINT = "point.json"


class Archive:
    """A sweep's saved runs. If a run cannot be saved, `failure` keeps the first cause, and the sweep goes on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.failure: OSError | InputError | None = None

    def find(self, name: str, digest: str) -> Result | None:
        """Return the figures of the run saved under `name`, if its fingerprint is `digest`."""
        try:
            finish_interrupted(self.folder / name)
            if (self.folder / name / FINGERPRINT).read_text(encoding="utf-8") != digest:
                return None
            figures = json.loads((self.folder / name / RESULT).read_bytes())
        except (OSError, ValueError, InputError):
            return None
        return Result(figures, {}) if isinstance(figures, dict) and "invariants" in figures else None

    def point_of(self, name: str) -> tuple[Obj, int] | None:
        """Return the axes' values and the seed of a saved run."""
        try:
            point = json.loads((self.folder / name / POINT).read_bytes())
            return dict(point["set"]), int(point["seed"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def keep(self, name: str, digest: str, point: Obj, result: Result) -> Result:
        """Save the run, and return its figures as they were saved."""
        shown, files = result.to_share()
        try:
            save_files(
                self.folder / name, {**files, POINT: [json.dumps(point).encode()], FINGERPRINT: [digest.encode()]}
            )
        except (OSError, InputError) as error:
            self.failure = self.failure or error
        return shown


def fingerprint(scenario: Scenario, conditions: str, opened: Iterable[Path] = ()) -> str:
    """Return a digest of the scenario, the files that it names, others that were `opened` for it, and the code."""
    named = list(_named_files(scenario))
    others = sorted({*opened, *code_files(scenario)} - {path.resolve() for path in named})
    files = [_digest(path) for path in (*named, *others)]
    text = json.dumps([conditions, scenario.document, files, _code_digest()])
    if local_names(scenario.document):  # code that is in no file may have changed, so its runs are never reused
        text += uuid4().hex
    return blake2b(text.encode(), digest_size=16).hexdigest()


def _named_files(scenario: Scenario) -> Iterator[Path]:
    for path in named_paths(scenario.document, add_ons_of(scenario)):
        yield from filter(Path.is_file, [path, *sorted(path.rglob("*"))])


def _digest(path: Path) -> str:
    return blake2b(path.read_bytes()).hexdigest()


@cache
def _code_digest() -> list[str]:
    return [_digest(path) for package in PACKAGES for path in sorted(package.rglob("*.py"))]
