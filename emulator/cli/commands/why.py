"""The command `schedlab why`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from emulator.cli import options as opt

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
    from emulator.api.stories import live_result, saved_results, stories_in
    from emulator.cli.output import console, story_text

    words, is_live = words or [], bool(kubeconfig or context)
    if len(words) > 2:
        raise InputError(f"give one folder and one name, not {len(words)} arguments")
    if is_live and len(words) == 2:
        raise InputError(f"give a folder or {'--kubeconfig' if kubeconfig else '--context'}, not both")
    has_folder = len(words) == 2 or (bool(words) and not is_live and _is_a_path(words[0]))
    name = next(iter(words[has_folder:]), None)
    results = (
        saved_results(Path(words[0])) if has_folder else {"": live_result(kubeconfig, context, console.warn, name)}
    )
    stories, unknown = stories_in(results, name, namespace, words[0] if has_folder else "")
    story_text.show(stories, output, every_step)
    for run, text in unknown.items():
        console.say(f"note: {run}: {text}")


def _is_a_path(word: str) -> bool:
    return word.startswith((".", "/")) or Path(word).exists()
