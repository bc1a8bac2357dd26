"""Arguments that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class ClockName(StrEnum):
    VIRTUAL = "virtual"
    REAL = "real"


class BackendName(StrEnum):
    EMULATOR = "emulator"
    UPSTREAM = "upstream"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


ScenarioName = Annotated[str, Argument(metavar="SCENARIO", help="A scenario file, or the name of a built-in one.")]
Clock = Annotated[ClockName, Option("--clock", help="Virtual time, or live on Ray, HTTP and etcd.")]
Backend = Annotated[
    BackendName, Option("--backend", help="With upstream: the real control plane from PATH, on the real clock.")
]
Seed = Annotated[int | None, Option("--seed", help="In place of the scenario's seed.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="PATH=VALUE", help="Change the scenario, as in schedulers.batch.replicas=4."),
]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="Save the result and its tables here.")]
Output = Annotated[Format, Option("--output", "-o", help="With json, nothing else goes to standard output.")]
Kubeconfig = Annotated[
    Path | None, Option("--kubeconfig", metavar="FILE", help="The cluster's kubeconfig. Default: $KUBECONFIG.")
]
RayAddress = Annotated[
    str | None, Option("--ray-address", metavar="HOST:PORT", help="Use this Ray cluster, and start none.")
]
