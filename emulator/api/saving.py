"""Saves results in the folder that `--out` names."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from apiserver.model.input.fields import InputError
from apiserver.model.input.yaml_text import format_document
from apiserver.model.objects import EMPTY
from apiserver.model.run_errors import RunError
from emulator.runtime.loading import add_ons_of
from emulator.saving.folder import Files, check_folder, holds_a_save, save_files
from emulator.saving.pages import signed
from emulator.saving.record import REPORT
from emulator.scenario.examples import find_scenario
from emulator.scenario.resolved import named_paths
from emulator.spec.result import FILES, Result
from emulator.spec.scenario import Scenario


class Destination:
    """The folder in which a run, or each run of a comparison, is saved. It is checked before anything runs."""

    def __init__(
        self,
        folder: Path | None,
        scenarios: Sequence[str],
        variants: Mapping[str, Scenario],
        compares: bool,
        title: str = "live cluster",
        more: Iterable[str] = (),
        quiet: bool = False,
    ):
        """`title` is for a run without a scenario's file, and `more` names the files that are not a result's."""
        self.folder, self._title = folder, ", ".join(Path(each).stem for each in scenarios) or title
        self._quiet = quiet
        self._places = {name: f"{name.replace('/', '_')}/" if compares else "" for name in variants}
        add_ons = [add_ons_of(each) for each in variants.values()]
        self._meters = list(dict.fromkeys(meter for each in add_ons for meter in each.meters))
        self._sections = list(dict.fromkeys(section for each in add_ons for section in each.sections))
        if folder is None:
            return
        names = [*FILES, *more, *(name for meter in self._meters for name in meter.file_names)]
        inputs = inputs_of(scenarios, variants.values())
        if not compares and _is_saved_as_it_is(folder / "scenario.yaml", *variants.values()):
            inputs.discard((folder / "scenario.yaml").resolve())
        with checking(folder):
            check_folder(folder, [REPORT, *(place + name for place in self._places.values() for name in names)], inputs)

    @property
    def holds_a_save(self) -> bool:
        return self.folder is not None and holds_a_save(self.folder)

    @contextmanager
    def saving_afterwards(self, results: Mapping[str, Result], more: Files = EMPTY) -> Iterator[None]:
        """Save the results after the block, which prints the figures. A failed save then cannot lose the figures."""
        try:
            yield
        finally:
            flush_figures()
            self.save(results, more)

    def save(self, results: Mapping[str, Result], more: Files = EMPTY) -> None:
        if self.folder is None:
            return
        from emulator.report.page import render_page
        from emulator.report.runs import sections_of

        shown, files = {}, dict(more)
        for variant, result in results.items():
            shown[variant], own = result.to_share()
            files |= {self._places[variant] + name: chunks for name, chunks in own.items()}
        files[REPORT] = [signed(render_page(self._title, sections_of(shown, self._meters, self._sections)))]
        with writing(self.folder):
            save_files(self.folder, files)
        if not self._quiet:
            print(f"Report: {self.folder / REPORT}", file=sys.stderr)


def flush_figures() -> None:
    """Flush standard output, so that a kill during the save loses no figures. A closed pipe does not stop the save."""
    with suppress(OSError):
        sys.stdout.flush()


def inputs_of(scenarios: Sequence[str], variants: Iterable[Scenario]) -> set[Path]:
    """Return the scenarios' files, the files and folders that they name, and the files in those folders."""
    named = {path for each in variants for path in named_paths(each.document, add_ons_of(each))}
    in_folders = {path for folder in named if folder.is_dir() for path in folder.iterdir()}
    return {path.resolve() for path in (*named, *in_folders, *map(find_scenario, scenarios))}


@contextmanager
def checking(folder: Path) -> Iterator[None]:
    """Turn an OSError into an InputError. This is used before the run, so that an unwritable folder costs no run."""
    try:
        yield
    except OSError as error:
        raise InputError(f"--out: cannot write in {folder}: {error.strerror}") from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an error while saving into a RunError."""
    try:
        yield
    except (OSError, InputError) as error:
        raise RunError(f"--out: cannot save to {path}: {getattr(error, 'strerror', None) or error}") from None


def _is_saved_as_it_is(path: Path, scenario: Scenario) -> bool:
    """Return whether saving would leave this file's bytes as they are, as when a saved scenario runs again."""
    with checking(path.parent):
        return path.is_file() and path.read_bytes() == format_document(scenario.document).encode()
