"""The command `schedlab calibrate`."""

import json
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from emulator.cli import options as opt

if TYPE_CHECKING:
    from emulator.experiments.forecasts.calibration import Finding

_PLACES = {"thinkTime": "  # goes in each entry of `schedulers`"}


def calibrate(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Scrapes of /metrics: one of each program, or two to use their difference."),
    ],
    busy: Annotated[
        Path | None,
        Option(
            "--busy",
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Two scrapes of each program from a busy spell, for the capacity and the request limits.",
        ),
    ] = None,
    interval: Annotated[
        str | None,
        Option("--interval", metavar="DURATION", help="The time between two scrapes. Default: from the files' times."),
    ] = None,
    busy_interval: Annotated[
        str | None, Option("--busy-interval", metavar="DURATION", help="The same for the scrapes of --busy.")
    ] = None,
    output: opt.Output = opt.Format.TABLE,
) -> None:
    """Print the thinkTime, latency and controlPlane keys that describe a cluster, from its Prometheus metrics."""
    from apiserver.model.input.fields import Field, InputError
    from emulator.cli.output import console
    from emulator.experiments.forecasts import calibration

    seconds, busy_seconds = (
        (given.duration() or given.fail("must be more than 0")) if given.given else None
        for given in (Field(interval, "--interval"), Field(busy_interval, "--busy-interval"))
    )
    under_load = sorted(path for path in busy.glob("[!.]*") if path.is_file()) if busy else []
    if busy and not under_load:
        raise InputError(f"--busy: {busy} holds no file")
    found = calibration.calibrate(files, seconds, under_load, busy_seconds)
    missed = [f"missed: {text}" for text in found.missed]
    if not found.findings:
        raise InputError("\n".join(["the files give no key", *missed]))
    print(json.dumps(found.keys(), indent=2) if output == opt.Format.JSON else _as_yaml(found.findings))
    for line in missed:
        console.say(line)


def _as_yaml(findings: list["Finding"]) -> str:
    lines = []
    for section, members in groupby(findings, lambda finding: finding.key.partition(".")[0]):
        lines.append(f"{section}:{_PLACES.get(section, '')}")
        for key, value, basis in members:
            flow_style = json.dumps(value).replace('"', "")
            lines += [f"  # {basis}", f"  {key.partition('.')[2]}: {flow_style}"]
    return "\n".join(lines)
