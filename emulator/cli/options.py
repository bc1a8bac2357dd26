"""Arguments and options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class ClockName(StrEnum):
    """The values of `--clock`."""

    VIRTUAL = "virtual"
    REAL = "real"


class BackendName(StrEnum):
    """The values of `--backend`."""

    EMULATOR = "emulator"
    UPSTREAM = "upstream"


class Format(StrEnum):
    """The values of `--output`."""

    TABLE = "table"
    JSON = "json"


ScenarioName = Annotated[str, Argument(metavar="SCENARIO", help="A scenario file, or the name of a built-in scenario.")]
Clock = Annotated[ClockName, Option("--clock", help="Run in virtual time, or in real time on Ray, HTTP and etcd.")]
Backend = Annotated[
    BackendName, Option("--backend", help="`upstream` runs Kubernetes' own control plane from PATH, on the real clock.")
]
Seed = Annotated[int | None, Option("--seed", help="Use this seed instead of the scenario's.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="PATH=VALUE", help="Change the scenario, as in schedulers.batch.replicas=4."),
]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="Save the result and its tables in this folder.")]
Output = Annotated[
    Format, Option("--output", "-o", help="The output format. With json, standard output holds only JSON.")
]
Kubeconfig = Annotated[
    Path | None, Option("--kubeconfig", metavar="FILE", help="The cluster's kubeconfig. Default: $KUBECONFIG.")
]
KubeContext = Annotated[
    str | None, Option("--context", metavar="NAME", help="Use this context instead of the current one.")
]
RayAddress = Annotated[
    str | None, Option("--ray-address", metavar="HOST:PORT", help="Use this Ray cluster instead of starting one.")
]
