"""The commands `schedlab snapshot` and `schedlab record`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from emulator.cli import options as opt

if TYPE_CHECKING:
    from emulator.experiments.recording.out_file import OutFile
    from emulator.experiments.recording.source import SourceCluster

Out = Annotated[Path, Option("--out", metavar="FILE", help="The file to write. It is gzipped if it ends in .gz.")]
Anonymize = Annotated[bool, Option("--anonymize", help="Also replace names, labels, images and addresses.")]
AddOnNames = Annotated[
    list[str] | None, Option("--add-on", metavar="FILE.py:NAME", help="Also read the kinds of an add-on of your own.")
]


def snapshot(
    out: Out,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.KubeContext = None,
    anonymize: Anonymize = False,
    add_ons: AddOnNames = None,
) -> None:
    """Save all that scheduling depends on in a real cluster, for a scenario's `manifests`. It only reads."""
    from emulator.cli.output import console
    from emulator.experiments.recording.snapshot import take_snapshot

    async def work(source: "SourceCluster", file: "OutFile") -> None:
        await take_snapshot(source, file)
        console.say(f"Saved {_contents(source)} to {out}")

    _read_cluster(work, out, kubeconfig, context, anonymize, add_ons)


def record(
    out: Out,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.KubeContext = None,
    duration: Annotated[
        str | None, Option("--for", metavar="DURATION", help="How long to record, such as 1h. Default: until Ctrl-C.")
    ] = None,
    anonymize: Anonymize = False,
    add_ons: AddOnNames = None,
) -> None:
    """Save a real cluster and every later change to it, for a scenario's `replay`. It only reads."""
    from apiserver.model.input.fields import Field
    from apiserver.model.values.duration import format_duration
    from emulator.cli.output import console
    from emulator.experiments.recording.record import Recording

    seconds = None if duration is None else Field(duration, "--for").duration()

    async def work(source: "SourceCluster", file: "OutFile") -> None:
        recording = Recording(source, file, console.warn)
        journal = await recording.prepare()
        length = f"for {duration}" if duration else "until Ctrl-C"
        news = f"Listed {_contents(source)}. Recording to {file.path} {length}"
        await recording.follow(journal, seconds, lambda: console.say(news))
        if journal.gaps:
            console.warn(f"some changes are missing or late: see the {journal.gaps:,} GAP lines of the recording")
        console.say(f"Saved {journal.changes:,} changes in {format_duration(round(journal.now()))} to {out}")

    _read_cluster(work, out, kubeconfig, context, anonymize, add_ons)


def _read_cluster(
    work: Callable[["SourceCluster", "OutFile"], Awaitable[None]],
    out: Path,
    kubeconfig: Path | None,
    context: str | None,
    anonymize: bool,
    add_ons: list[str] | None,
) -> None:
    import uvloop

    from apiserver.model.input.fields import Field, InputError
    from emulator.addons.built_in import BUILT_IN
    from emulator.experiments.recording.out_file import OutFile
    from emulator.experiments.recording.source import source_cluster
    from emulator.runtime.upstream.api.kubeconfig import access_in

    installed = BUILT_IN.with_named((Field(name, "--add-on") for name in add_ons or ()), Path())
    access = access_in(kubeconfig, context)

    async def run(file: OutFile) -> None:
        async with source_cluster(access, installed.kinds, anonymize) as source:
            await work(source, file)

    with OutFile(out) as file:
        if kubeconfig and out.exists() and out.samefile(kubeconfig.expanduser()):
            raise InputError(f"--out: {out} is the kubeconfig")
        uvloop.run(run(file))


def _contents(source: "SourceCluster") -> str:
    """Warn of what could not be read, and return a count of the rest."""
    from apiserver.model.kinds import NODES, PODS
    from emulator.cli.output import console

    for why, resources in source.unread_by_reason().items():
        console.warn(f"not read ({why}): {resources}")
    counts = {kind.resource: source.inventory.count(kind.resource) for kind in source.listed}
    nodes, pods = counts.pop(NODES), counts.pop(PODS)
    return f"{nodes:,} nodes, {pods:,} pods and {sum(counts.values()):,} other objects"
