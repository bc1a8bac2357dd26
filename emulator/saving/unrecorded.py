"""Infers the record of a folder that an earlier release saved without one, from what its files look like."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from apiserver.model.input.yaml_text import format_document
from emulator.saving.pages import is_own_page
from emulator.saving.record import (
    FINGERPRINT,
    FORMAT_VERSION,
    RECORD,
    REPORT,
    RESULT,
    SWEEP,
    Record,
    digest_of,
    is_plain_file,
)

_SCENARIO = "scenario.yaml"
_OF_A_RUN = {
    _SCENARIO: rb"apiVersion: schedlab/v1\nkind: Scenario\nseed: ",
    "objects.json": rb'\{"apiVersion":"v1","kind":"List","items":\[',
    "events.jsonl": rb'\Z|\{"[^\n]*"kind":"Event"',
    "pods.csv": rb"namespace,name,workload,job,scheduler,node,created,bound,started,finished,phase,reason[,\n]",
    "jobs.csv": rb"namespace,name,workload,scheduler,measured,pods,submitted,",
    "waits.csv": rb"job,pod,uid,pods,cause,start,end,seconds[,\n]",
    "attempts.csv": rb"start,end,count,scheduler,job,pod,outcome,",
    "notices.csv": rb"time,kind,name,reason,by,other,message[,\n]",
    "conflicts.csv": rb"time,kind,node,pod,scheduler,winner,view_age[,\n]",
    "containers.csv": rb"namespace,pod,container,restarts,usage_usec,",
    "series.csv": rb"time,pending,running,",
    "starts.csv": rb"workload,seconds,share[,\n]",
    "heat.csv": rb"time[,\n]",
    "autoscaling.csv": rb"time(?:\n|,(?:load|metric|replicas|nodes)\.)",
    "clash.json": rb'null\Z|\{"kind":"at',
    FINGERPRINT: rb"[0-9a-f]{32}\Z",
}
_OF_A_SWEEP = {
    "sweep.csv": rb"(?:[^\n]*,)?seed,error[,\n]",
    "summary.csv": rb"(?:[^\n]*,)?figure,runs,mean,low95,high95[,\n]",
    "differences.csv": rb"(?:[^\n]*,)?figure,runs,mean,low95,high95,",
}
_OPENING_BYTES = 2**16
# The files of one save, or of one copy of a save, are written within this time of each other.
_SAVING_SECONDS, _SAVING_BYTES_PER_SECOND = 0.1, 50e6


def tables_in(folder: Path) -> list[str]:
    """Return the names of the files in the folder that begin as a run's files do, whether edited or not."""
    return [name for name in _like(folder, _OF_A_RUN) if name != FINGERPRINT]


def inferred_record(folder: Path) -> Record:
    names, variants, runs = [], [], []
    if _saved_json(folder / RESULT, 2, ("clock", "simulatedSeconds", "digest", "pods", "invariants")):
        names += _unedited(folder, RESULT, _like(folder, _OF_A_RUN))
    if _saved_json(folder / SWEEP, 1, ("title", "charts", "runs")):
        names += _unedited(folder, SWEEP, _like(folder, _OF_A_SWEEP))
        runs = [str(mark.parent.relative_to(folder)) for mark in sorted(folder.glob(f"*/seed-*/{FINGERPRINT}"))]
    if is_own_page(folder / REPORT):
        variants = [path.parent for path in sorted(folder.glob(f"*/{RESULT}")) if _is_variant(path.parent)]
    return Record(
        FORMAT_VERSION,
        {name: digest for name in names if (digest := digest_of(folder / name))},
        {each.name: digest for each in variants if (digest := digest_of(each / RESULT))},
        runs,
    )


def _like(folder: Path, openings: dict[str, bytes]) -> list[str]:
    """Return the names of the files that begin with the pattern that `openings` gives for them."""

    def begins_so(path: Path, opening: bytes) -> bool:
        with path.open("rb") as file:
            return bool(re.match(opening, file.read(_OPENING_BYTES)))

    return [name for name, each in openings.items() if (folder / name).is_file() and begins_so(folder / name, each)]


def _unedited(folder: Path, main: str, others: list[str]) -> list[str]:
    """Return the files that have not been edited.

    A file counts as edited if it is much newer than `main`, or if it is a scenario in a layout that schedlab does not
    write.
    """
    stats = {name: (folder / name).stat() for name in (main, *others, REPORT) if (folder / name).is_file()}
    saving_seconds = _SAVING_SECONDS + sum(each.st_size for each in stats.values()) / _SAVING_BYTES_PER_SECOND
    names = [name for name in (main, *others) if stats[name].st_mtime <= stats[main].st_mtime + saving_seconds]
    return [name for name in names if name != _SCENARIO or _saved_scenario(folder)]


def _saved_json(path: Path, indent: int, required: tuple[str, ...]) -> Any:
    """Return the file's JSON, or None unless it is laid out as schedlab writes it."""
    if not is_plain_file(path):
        return None
    try:
        saved = json.loads(text := path.read_text(encoding="utf-8"))
    except (ValueError, RecursionError):
        return None
    has_keys = isinstance(saved, dict) and saved.get("format") == 1 and all(key in saved for key in required)
    return saved if has_keys and json.dumps(saved, indent=indent) + "\n" == text else None


def _saved_scenario(folder: Path) -> Any:
    """Return the folder's scenario, or None unless it is laid out as schedlab writes it."""
    try:
        text = (folder / _SCENARIO).read_text(encoding="utf-8")
        document = yaml.load(text, yaml.CSafeLoader)
    except (OSError, ValueError, yaml.YAMLError):
        return None
    return document if isinstance(document, dict) and format_document(document) == text else None


def _is_variant(folder: Path) -> bool:
    """Return whether the folder holds one run of a comparison: named after a model or engine, with no report."""
    if (folder / REPORT).exists() or (folder / RECORD).exists():
        return False
    if not (result := _saved_json(folder / RESULT, 2, ("model", "digest"))):
        return False
    schedulers = (_saved_scenario(folder) or {}).get("schedulers") or ()
    engines = [str(each.get("engine")).replace("/", "_") for each in schedulers if isinstance(each, dict)]
    # The saved scenario names an engine's file by its absolute path.
    return folder.name == result["model"] or any(f"_{each}".endswith(f"_{folder.name}") for each in engines)
