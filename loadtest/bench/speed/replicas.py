"""The same pods on 5,000 nodes, placed by 32 `kube` replicas and by one, in virtual time."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from loadtest.bench.speed.scale import filled
from loadtest.harness.baselines import Command, side_by_side
from loadtest.harness.command import UNLIMITED
from loadtest.harness.figure import Figure

_VARYING = ("--set", "latency.watch={exponential: 5ms}")


def measure(nodes: int = 5000, pods: int = 50_000, replicas: int = 32) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{count}.json") for count in (1, replicas)]
        for file, count in zip(files, (1, replicas), strict=True):
            file.write_text(json.dumps(filled(nodes, pods, count)))
        for what, settings, most in (("", (), 1.5), (", each with a watch latency of its own", _VARYING, None)):
            one, many = side_by_side(*(Command(("run", file, *UNLIMITED, *settings)) for file in files))
            yield Figure(
                f"CPU with {replicas} replicas over 1{what}", many.cpu_seconds / one.cpu_seconds, "times", at_most=most
            )
