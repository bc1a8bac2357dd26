"""The command `schedlab why`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emulator.cli import options as opt

if TYPE_CHECKING:
    from emulator.spec.result import Result

Words = Annotated[
    list[str] | None,
    Argument(
        metavar="[DIR] [NAME]",
        help="A folder that --out saved (default: a live cluster), and a pod, job/NAME or node/NAME "
        "(default: the pod that waited longest).",
    ),
]


def why(
    words: Words = None,
    namespace: Annotated[str | None, Option("--namespace", "-n", help="The pod's or job's namespace.")] = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.KubeContext = None,
    every_step: Annotated[bool, Option("--all", help="Print every step of a long story.")] = False,
    output: opt.Output = opt.Format.TABLE,
) -> None:
    """Tell what befell a pod, a job or a node, in order: what it waited for, and why."""
    from apiserver.model.input.fields import InputError
    from emulator.cli.output import console, story_text
    from emulator.stories.names import UnknownNameError, find, slowest
    from emulator.stories.teller import completed, tell

    words, is_live = words or [], bool(kubeconfig or context)
    if len(words) > 2:
        raise InputError(f"give one folder and one name, not {len(words)} arguments")
    if is_live and len(words) == 2:
        raise InputError(f"give a folder or {'--kubeconfig' if kubeconfig else '--context'}, not both")
    has_folder = len(words) == 2 or (bool(words) and not is_live and _is_a_path(words[0]))
    name = next(iter(words[has_folder:]), None)
    results = _saved(Path(words[0])) if has_folder else {"": _live(kubeconfig, context, name)}
    stories, unknown = {}, {}
    for run, saved in results.items():
        try:
            result = completed(saved)
            subject = slowest(result) if name is None else find(result, name, namespace)
            stories[run] = tell(result, [subject])[subject]
        except UnknownNameError as error:
            unknown[run] = story_text.printable(str(error))
    if not stories:
        raise InputError(f"{words[0]}: " * has_folder + next(iter(unknown.values())))
    story_text.show(stories, output, every_step)
    for run, text in unknown.items():
        console.say(f"note: {run}: {text}")


def _is_a_path(word: str) -> bool:
    return word.startswith((".", "/")) or Path(word).exists()


def _saved(folder: Path) -> "dict[str, Result]":
    """Return a folder's one result under the name "", or each result of a comparison under its own."""
    from apiserver.model.input.fields import InputError
    from emulator.report.saved import runs_in
    from emulator.saving.record import RESULT, SWEEP
    from emulator.saving.transaction import finish_interrupted
    from emulator.spec.result import Result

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


def _live(kubeconfig: Path | None, context: str | None, name: str | None) -> "Result":
    from apiserver.model.input.fields import InputError
    from emulator.cli.output import console
    from emulator.experiments.live_tables import live_tables
    from emulator.runtime.upstream.api.kubeconfig import access_in

    try:
        access = access_in(kubeconfig, context)
    except InputError as error:
        if kubeconfig or context or not name:
            raise
        raise InputError(f"{name} is no folder, so it must be a name in a live cluster: {error}") from None
    return live_tables(access, console.warn)
