"""What a page holds of a sweep's runs: a line on each, and the pods of as many as can be read in a bounded time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from apiserver.model.input.fields import InputError
from apiserver.model.objects import Obj
from emulator.measure.headlines import largest_cause
from emulator.measure.meter import Meters
from emulator.measure.statistics.estimates import estimate
from emulator.report.explorer.contents import Limits, SweepContents, contents_of, packed
from emulator.report.sweep.curves import name_of, reading_at
from emulator.report.sweep.grid import GridPoint, PlayedSweep, label, run_folder
from emulator.report.sweep.leads import Lead, pods_behind
from emulator.report.sweep.units import style_of, with_interval
from emulator.spec.result import Result
from emulator.stories.sentences import WAITED_FOR

_MEAN_WAIT = "meanPodWaitSeconds"
_TABLES_READ = ("pods.csv", "jobs.csv", "waits.csv", "attempts.csv", "notices.csv", "conflicts.csv")
_MOST_OF_A_RUN = 2500  # pods
_MOST_LISTED = 20_000  # runs
_MARKUP = 100  # bytes of the element that holds a run
_SHARE_FOR_LIST = 0.25  # of the page's room


class _Budget(NamedTuple):
    """The most work that one sweep's page may take, however many runs the sweep has."""

    runs: int
    table_bytes: int
    pods: int  # each with its story


# The sweep's driver writes the page alone, after the workers have finished.
_QUICK, _THOROUGH = _Budget(100, 30_000_000, 5000), _Budget(400, 300_000_000, 20_000)


class SavedRuns(NamedTuple):
    """A sweep whose runs a page leads to."""

    sweep: PlayedSweep
    folder: Path
    figures: Sequence[str]  # the paths that the charts draw
    leads: Sequence[Lead]  # of the findings
    meters: Meters

    def contents(self, name: str, size: int, is_thorough: bool) -> SweepContents:
        """Return what the page holds, in `size` characters. `name` tells this sweep from others on the page."""
        budget, runs = _THOROUGH if is_thorough else _QUICK, self._ranked()
        listed = _MOST_LISTED
        while len(index := packed(self._index(runs[:listed]))) > _SHARE_FOR_LIST * size and listed:
            listed = min(listed, len(runs)) // 2
        chosen, held = dict(self._loaded(runs[:listed], budget)), []
        selections = list(map(pods_behind, self.figures))
        for folder, result in chosen.items():
            pods = min(_MOST_OF_A_RUN, budget.pods // len(chosen))
            limits = Limits(pods, pods, pods, (size - len(index)) // len(chosen) - len(name + folder) - _MARKUP)
            with suppress(InputError):  # the page then offers `schedlab why`, which names the damage
                held.append(contents_of(f"{name}{folder}", result, selections, limits))
        return SweepContents(name, index, held, len(self.sweep.results), len(runs[listed:]), is_thorough)

    def _ranked(self) -> list[Obj]:
        """Return all runs: those that findings lead to, then each point's slowest, then its next slowest, and so on."""
        points = {point.folder: sorted(point.runs, key=_mean_wait, reverse=True) for point in self.sweep.points}
        led_to = (next(run for run in points[lead.point] if lead.seed in (None, run["seed"])) for lead in self.leads)
        in_turn = chain.from_iterable(zip_longest(*sorted(points.values(), key=lambda runs: -_mean_wait(runs[0]))))
        return list({id(run): run for run in chain(led_to, in_turn) if run}.values())

    def _loaded(self, runs: list[Obj], budget: _Budget) -> Iterator[tuple[str, Result]]:
        """Yield the saved runs that fit the budget. The first does so whatever its size."""
        spent = 0
        for run in islice((run for run in runs if run.get("result")), budget.runs):
            folder = run_folder(run["point"], run["seed"])
            with suppress(OSError, InputError):
                size = sum(path.stat().st_size for n in _TABLES_READ if (path := self.folder / folder / n).exists())
                if spent and spent + size > budget.table_bytes:
                    continue
                saved = Result.load(self.folder / folder)
                # A later sweep that was interrupted may have left another run in the folder.
                if "pods.csv" in saved.files and saved.get("digest") == run["result"].get("digest"):
                    spent += size
                    yield folder, Result(run["result"], saved.files)

    def _index(self, runs: list[Obj]) -> Obj:
        styles = {path: style_of(path, self.sweep.results, self.meters) for path in (_MEAN_WAIT, *self.figures)}
        lines: dict[str, list[Obj]] = {}
        for run in runs:
            line: Obj = {"seed": run["seed"]}
            if result := run.get("result"):
                values = [with_interval(estimate([reading_at(result, path)]), style) for path, style in styles.items()]
                line |= {"values": values, "cause": WAITED_FOR.get(largest_cause(result) or "")}
            else:
                line["error"] = run.get("error", "")
            lines.setdefault(run["point"], []).append(line)
        points = [_entry(point, lines[point.folder]) for point in self.sweep.points if point.folder in lines]
        return {"figures": [[path, pods_behind(path)] for path in styles], "points": points}


def _entry(point: GridPoint, lines: list[Obj]) -> Obj:
    name = name_of(tuple((axis, label(value)) for axis, value in point.set.items())) if point.set else "all seeds"
    return {"folder": point.folder, "name": name, "total": len(point.runs), "runs": lines}


def _mean_wait(run: Obj) -> float:
    """Return a run's mean wait, or -1 for a run that failed."""
    return (reading_at(run["result"], _MEAN_WAIT).value or 0.0) if run.get("result") else -1.0
