"""A run's result: the figures, which `-o json` prints, and the files."""

import csv
import gzip
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, Self, cast, overload

from msgspec import DecodeError
from yaml import YAMLError

from apiserver.model.input.fields import InputError, suggestion
from apiserver.model.input.text_files import read_text
from apiserver.model.objects import Obj
from emulator.saving.folder import save_files
from emulator.saving.record import RESULT, read_record
from emulator.saving.sharing import Shareable
from emulator.saving.transaction import finish_interrupted
from emulator.saving.unrecorded import tables_in

if TYPE_CHECKING:
    from pandas import DataFrame

    from emulator.spec import attributes, figures

FORMAT_VERSION = 1

TABLES = {
    "pods": (
        *("namespace", "name", "workload", "job", "scheduler", "node"),
        *("created", "bound", "started", "finished", "phase", "reason", "uid", "owner", "deleted", "wanted"),
        *("controller", "quota", "schedulerQueue", "noRoom", "bindLimit", "conflicts", "kubelet", "uncounted"),
        "replaces",
    ),
    "jobs": (
        *("namespace", "name", "workload", "scheduler", "measured", "pods"),
        *("submitted", "attempted", "started", "finished", "outcome"),
    ),
    "waits": ("job", "pod", "uid", "pods", "cause", "start", "end", "seconds"),
    "attempts": ("start", "end", "count", "scheduler", "job", "pod", "outcome", "node", "message"),
    "notices": ("time", "kind", "name", "reason", "by", "other", "message"),
    "conflicts": ("time", "kind", "node", "pod", "scheduler", "winner", "view_age", "device", "rival"),
    "containers": (
        *("namespace", "pod", "container", "restarts", "usage_usec", "nr_periods", "nr_throttled", "throttled_usec"),
        *("memory_peak", "burst_ms", "burst_p99_ms"),
    ),
}
FILES = (  # the files that a run may save, besides those of the add-ons' meters
    *(RESULT, "scenario.yaml", "objects.json", "events.jsonl", "clash.json"),
    *(f"{name}.csv" for name in (*TABLES, "series", "starts", "heat", "devices", "gpus")),
)

_ALWAYS_THERE = ("clock", "simulatedSeconds", "pods", "conflicts", "utilization", "schedulers", "workloads")
_SUFFIXES = (".csv", ".json", ".jsonl", ".yaml")


class Figures(dict[str, Any]):
    """A dict whose keys also read as attributes: `result.conflicts.atKubelet`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return Figures(self[name]) if type(self[name]) is dict else self[name]


class Result(Figures):
    """The figures of a run, with its tables, objects and events. The fields of an add-on's meter are of type Any."""

    if TYPE_CHECKING:
        format: int
        seed: int | None
        clock: str
        model: str | None
        endedBy: str | None
        simulatedSeconds: float
        cooldownSeconds: float
        wallSeconds: float | None
        meanPodWaitSeconds: float | None
        throughput: float | None
        incomplete: bool
        digest: str
        lowerBounds: list[str]
        notes: list[str]
        lag: attributes.Lag
        bottleneck: attributes.ByName
        utilization: attributes.ByName
        usage: attributes.ByName
        pods: attributes.PodCounts
        dumpedPods: attributes.DumpedPods
        conflicts: attributes.Conflicts
        schedulers: attributes.Named[figures.Scheduler, attributes.Scheduler]
        workloads: attributes.Named[figures.Workload, attributes.Workload]
        traces: attributes.Named[figures.TraceRows, attributes.TraceRows]
        placement: attributes.PlacementQuality
        fairness: attributes.Fairness
        lostWork: attributes.Named[figures.LostWork, attributes.LostWork]
        podSeconds: attributes.PodSeconds
        deadlocks: attributes.Deadlocks
        gangs: attributes.Gangs
        gpus: attributes.Gpus
        faults: list[figures.Fault]
        availability: attributes.Availability
        drains: list[figures.DrainOutcome]
        invariants: attributes.Invariants
        expect: list[figures.JudgedLine]

        @overload
        def __getitem__(self, key: Literal["format"]) -> int: ...
        @overload
        def __getitem__(self, key: Literal["seed"]) -> int | None: ...
        @overload
        def __getitem__(self, key: Literal["clock"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["model", "endedBy"]) -> str | None: ...
        @overload
        def __getitem__(self, key: Literal["simulatedSeconds", "cooldownSeconds"]) -> float: ...
        @overload
        def __getitem__(self, key: Literal["wallSeconds", "meanPodWaitSeconds", "throughput"]) -> float | None: ...
        @overload
        def __getitem__(self, key: Literal["incomplete"]) -> bool: ...
        @overload
        def __getitem__(self, key: Literal["digest"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["lowerBounds", "notes"]) -> list[str]: ...
        @overload
        def __getitem__(self, key: Literal["lag"]) -> figures.Lag: ...
        @overload
        def __getitem__(self, key: Literal["bottleneck", "utilization", "usage"]) -> figures.ByName: ...
        @overload
        def __getitem__(self, key: Literal["pods"]) -> figures.PodCounts: ...
        @overload
        def __getitem__(self, key: Literal["dumpedPods"]) -> figures.DumpedPods: ...
        @overload
        def __getitem__(self, key: Literal["conflicts"]) -> figures.Conflicts: ...
        @overload
        def __getitem__(self, key: Literal["schedulers"]) -> dict[str, figures.Scheduler]: ...
        @overload
        def __getitem__(self, key: Literal["workloads"]) -> dict[str, figures.Workload]: ...
        @overload
        def __getitem__(self, key: Literal["traces"]) -> dict[str, figures.TraceRows]: ...
        @overload
        def __getitem__(self, key: Literal["placement"]) -> figures.PlacementQuality: ...
        @overload
        def __getitem__(self, key: Literal["fairness"]) -> figures.Fairness: ...
        @overload
        def __getitem__(self, key: Literal["lostWork"]) -> dict[str, figures.LostWork]: ...
        @overload
        def __getitem__(self, key: Literal["podSeconds"]) -> figures.PodSeconds: ...
        @overload
        def __getitem__(self, key: Literal["deadlocks"]) -> figures.Deadlocks: ...
        @overload
        def __getitem__(self, key: Literal["gangs"]) -> figures.Gangs: ...
        @overload
        def __getitem__(self, key: Literal["gpus"]) -> figures.Gpus: ...
        @overload
        def __getitem__(self, key: Literal["faults"]) -> list[figures.Fault]: ...
        @overload
        def __getitem__(self, key: Literal["availability"]) -> figures.Availability: ...
        @overload
        def __getitem__(self, key: Literal["drains"]) -> list[figures.DrainOutcome]: ...
        @overload
        def __getitem__(self, key: Literal["invariants"]) -> figures.Invariants: ...
        @overload
        def __getitem__(self, key: Literal["expect"]) -> list[figures.JudgedLine]: ...
        @overload
        def __getitem__(self, key: str) -> Any: ...
        def __getitem__(self, key: str) -> Any: ...

    def __init__(self, fields: Mapping[str, Any], files: Mapping[str, bytes | Path]) -> None:
        super().__init__(fields)
        self.files = dict(files)  # by name: the gzipped contents, or the path of the saved file

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Read a folder that `save` wrote. Raise InputError if it holds no valid result."""
        finish_interrupted(folder := Path(folder))
        fields = read_saved(folder / RESULT, FORMAT_VERSION, _ALWAYS_THERE)
        record = read_record(folder)
        paths = (folder / name for name in (record.files if record else tables_in(folder)) if name != RESULT)
        return cls(fields, {path.name: path for path in paths if path.suffix in _SUFFIXES and path.is_file()})

    @property
    def broken(self) -> list[str]:
        """The invariants and `expect` lines that did not hold."""
        missed = [f"{line['line']} (found {line['found']})" for line in self.get("expect", ()) if not line["held"]]
        return [f"invariant: {text}" for text in self["invariants"]["violations"]] + [f"expect: {t}" for t in missed]

    def to_json(self) -> str:
        return json.dumps(self, indent=2)

    def table(self, name: str) -> Iterator[dict[str, str]]:
        """Yield the rows of one of the CSV files, such as `pods`."""
        with self.open(f"{name}.csv") as file:
            yield from csv.DictReader(file)

    def frame(self, name: str) -> "DataFrame":
        """Return one of the CSV files, such as `pods`, as a pandas DataFrame with typed columns."""
        from emulator.spec.frames import read_frame

        tables = [each.removesuffix(".csv") for each in self.files if each.endswith(".csv")]
        if (name := str(name).removesuffix(".csv")) not in tables:
            raise InputError(f"this result has no table {name!r}. {suggestion(name, tables)}")
        source = self.files[f"{name}.csv"]
        with self.open(f"{name}.csv") as file:
            return read_frame(file, str(source) if isinstance(source, Path) else f"{name}.csv", TABLES.get(name, ()))

    def objects(self) -> list[Obj]:
        """Return every object that the API server held at the end."""
        with self.open("objects.json") as file:
            items: list[Obj] = json.load(file)["items"]
        return items

    def events(self) -> Iterator[Obj]:
        with self.open("events.jsonl") as file:
            yield from map(json.loads, file)

    def save(self, folder: str | PathLike[str]) -> None:
        """Replace any earlier save in the folder, atomically. Raise InputError if another file has a needed name."""
        try:
            save_files(Path(folder), self.to_share()[1])
        except (DecodeError, YAMLError) as error:
            raise InputError(f"the files of this result are not as schedlab saved them: {error}") from None

    def to_share(self) -> tuple["Result", dict[str, Iterable[bytes]]]:
        """Return the result for a report to show, and the files to save, both without confidential values."""
        shareable = Shareable(self.files, self._open_bytes)
        shown = Result(shareable.figures(self), self.files | shareable.filtered_tables)
        return shown, {**shareable.files(), RESULT: [f"{shown.to_json()}\n".encode()]}

    def open(self, name: str) -> io.TextIOWrapper:
        return io.TextIOWrapper(self._open_bytes(name), encoding="utf-8-sig", newline="")

    def _open_bytes(self, name: str) -> IO[bytes]:
        source = self.files[name]
        return source.open("rb") if isinstance(source, Path) else cast(IO[bytes], gzip.open(io.BytesIO(source)))


def read_saved(path: Path, newest_format: int, required: Sequence[str]) -> Obj:
    """Read a JSON file that schedlab wrote, and check its `format` and its required keys."""
    try:
        saved = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    if not isinstance(saved, dict) or type(saved.get("format")) is not int:
        raise InputError(f"{path}: was not written by schedlab: it has no `format`")
    if saved["format"] > newest_format:
        raise InputError(
            f"{path}: has format {saved['format']}, and this release reads {newest_format}. Upgrade schedlab"
        )
    if absent := [name for name in required if name not in saved]:
        raise InputError(f"{path}: lacks `{absent[0]}`")
    return saved
