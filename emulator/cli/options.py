"""Arguments that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class ClockName(StrEnum):
    VIRTUAL = "virtual"
    REAL = "real"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class StoreName(StrEnum):
    ETCD = "etcd"
    MEMORY = "memory"


ScenarioName = Annotated[str, Argument(metavar="SCENARIO", help="A scenario file, or the name of a built-in one.")]
Clock = Annotated[ClockName, Option("--clock", help="Virtual time, or live on Ray, HTTP and etcd.")]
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

Port = Annotated[int, Option("--port", help="Live: the API server's port on 127.0.0.1; 0 is any free one.")]
StateDir = Annotated[
    Path | None,
    Option("--state-dir", metavar="DIR", help="Live: for etcd's data, logs and kubeconfig. Default: a temporary one."),
]
Store = Annotated[StoreName | None, Option("--store", help="Live: default is etcd if it is on PATH, else memory.")]
EtcdUrl = Annotated[str | None, Option("--etcd", metavar="URL", help="Live: use this etcd, and start none.")]
RayAddress = Annotated[
    str | None, Option("--ray-address", metavar="HOST:PORT", help="Live: use this Ray cluster, and start none.")
]
Speed = Annotated[float, Option("--speed", help="Live: emulated seconds per second.")]
