"""The time and the memory that `schedlab run` takes to load a large snapshot, and to run it for a minute."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from loadtest.harness.command import Timed, timed_scenario
from loadtest.harness.figure import Figure
from loadtest.harness.snapshots import PODS_PER_NODE, write_snapshot

LONG = True

_PODS = int(os.environ.get("SNAPSHOT_PODS", "150000"))
_MOST = 12
_MOST_MEGABYTES = 4e9 / 2**20


def _run(pods: int) -> Timed:
    with tempfile.TemporaryDirectory() as folder:
        write_snapshot(path := Path(folder, "snapshot.yaml"), pods)
        ran = timed_scenario({"duration": "1m", "manifests": [str(path)]})
    if any(ran.output["pods"].values()) or ran.output["dumpedPods"]["running"] != pods:
        sys.exit(f"the cluster did not stay at rest: {ran.output['pods']}, {ran.output['dumpedPods']}")
    return ran


def measure() -> Iterator[Figure]:
    tenth, whole = _run(_PODS // 10), _run(_PODS)
    yield Figure(f"{_PODS // PODS_PER_NODE:,} nodes and {_PODS:,} pods: time", whole.seconds, "s")
    yield Figure("  memory", whole.megabytes, "MiB", at_most=_MOST_MEGABYTES)
    yield Figure("  time, against a tenth of the size", whole.seconds / tenth.seconds, "times", at_most=_MOST)
    yield Figure("  memory, against a tenth of the size", whole.megabytes / tenth.megabytes, "times", at_most=_MOST)
