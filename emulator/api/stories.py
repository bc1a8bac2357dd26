"""`why`: the story of a pod, a job or a node. The command shares its steps."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec import to_builtins

from apiserver.client.clocks.running_loop import outside_running_loop
from apiserver.model.input.fields import InputError
from apiserver.model.objects import format_timestamp, parse_timestamp
from emulator.api.arguments import Folder, warn
from emulator.api.results import Answer
from emulator.display.blocks import Block, printable
from emulator.display.tables import plain_table
from emulator.report.saved import runs_in
from emulator.saving.record import RESULT, SWEEP
from emulator.saving.transaction import finish_interrupted
from emulator.spec.result import Result
from emulator.stories.names import UnknownNameError, find, slowest
from emulator.stories.story import Story
from emulator.stories.teller import completed, tell


def why(
    source: Result | Mapping[str, Result] | Folder | None = None,
    name: str | None = None,
    *,
    namespace: str | None = None,
    kubeconfig: Folder | None = None,
    context: str | None = None,
) -> Answer:
    """Tell what befell a pod, `job/NAME` or `node/NAME`. The default is the pod that waited longest.

    `source` is a result, a comparison or a saved folder, and defaults to a live cluster. The answer for a comparison
    has a story under each run's name.
    """
    if source is not None and (kubeconfig or context):
        raise InputError(f"give a source or `{'kubeconfig' if kubeconfig else 'context'}`, not both")
    results: Mapping[str, Result]
    if source is None:
        with outside_running_loop():
            results = {"": live_result(None if kubeconfig is None else Path(kubeconfig), context, warn)}
    elif isinstance(source, str | os.PathLike):
        results = saved_results(Path(source))
    else:
        results = {"": source} if isinstance(source, Result) else source
    if not (isinstance(results, Mapping) and results and all(isinstance(each, Result) for each in results.values())):
        raise InputError(f"source: expected a result, a comparison or a folder, not {type(source).__name__}")
    if source is not None and any("pods.csv" not in each.files for each in results.values()):
        raise InputError("source: this result has only its figures. A sweep keeps the rest if it is given `out`")
    stories, unknown = stories_in(results, None if name is None else str(name), namespace)
    warn(*(f"{run}: {text}" for run, text in unknown.items()))
    rows = [
        ({"run": run} if run else {}) | {key: getattr(step, key) for key in ("time", "end", "kind", "cause", "text")}
        for run, story in stories.items()
        for step in story.steps
    ]
    return Answer(to_builtins(stories.get("", stories)), _blocks(stories), rows)


def stories_in(
    results: Mapping[str, Result], name: str | None, namespace: str | None, place: str = ""
) -> tuple[dict[str, Story], dict[str, str]]:
    """Return the story in each run, and why the other runs have none. Raise InputError if no run has one."""
    stories, unknown = {}, {}
    for run, saved in results.items():
        try:
            result = completed(saved)
            subject = slowest(result) if name is None else find(result, name, namespace)
            stories[run] = tell(result, [subject])[subject]
        except UnknownNameError as error:
            unknown[run] = printable(str(error))
    if not stories:
        raise InputError(f"{place}: " * bool(place) + next(iter(unknown.values())))
    return stories, unknown


def saved_results(folder: Path) -> dict[str, Result]:
    """Return a folder's one result under the name "", or each result of a comparison under its own."""

    folder = folder.parent if folder.is_file() else folder
    finish_interrupted(folder)
    if not (folder / RESULT).exists():
        if (folder / SWEEP).is_file() and (run := min(folder.glob(f"*/seed-*/{RESULT}"), default=None)):
            raise InputError(f"{folder}: holds a sweep. Name one of its runs, such as {run.parent}")
        if (folder / "kubeconfig").is_file():
            raise InputError(f"{folder}: holds no result. To ask its cluster, give --kubeconfig {folder}/kubeconfig")
    results = {"" if run == folder else run.name: Result.load(run) for run in runs_in(folder)}
    if any("pods.csv" not in result.files for result in results.values()):
        raise InputError(f"{folder}: has no pods.csv to tell a story from. Run its scenario again with --out")
    return results


def live_result(
    kubeconfig: Path | None, context: str | None, warn: Callable[[str], None], word: str | None = None
) -> Result:
    """Return a live cluster's tables. `word` is an argument that the user may have meant as a folder."""
    from emulator.experiments.live_tables import live_tables
    from emulator.runtime.upstream.api.kubeconfig import access_in

    try:
        access = access_in(kubeconfig, context)
    except InputError as error:
        if kubeconfig or context or not word:
            raise
        raise InputError(f"{word} is no folder, so it must be a name in a live cluster: {error}") from None
    return live_tables(access, warn)


def _blocks(stories: Mapping[str, Story]) -> Iterator[Block]:
    for run, story in stories.items():
        yield f"{run}: {story.summary}" if run else story.summary
        origin = None if story.origin is None else parse_timestamp(story.origin)
        times = (f"{s.time:,.3f} s" if origin is None else format_timestamp(int(origin + s.time)) for s in story.steps)
        yield plain_table(("time", ""), zip(times, (step.text for step in story.steps), strict=True), names=2)
    yield from dict.fromkeys(f"note: {note}" for story in stories.values() for note in story.lacks)
