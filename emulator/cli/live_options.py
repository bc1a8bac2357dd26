"""The options of a live cluster, which several commands take."""

from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Command = Callable[..., None]


class StoreName(StrEnum):
    ETCD = "etcd"
    MEMORY = "memory"


def _option(type_: Any, default: object, flag: str, help: str, metavar: str | None = None) -> Parameter:
    annotation = Annotated[type_, Option(flag, metavar=metavar, help=help)]
    return Parameter(flag[2:].replace("-", "_"), Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


API_SERVER = (
    _option(int, 0, "--port", "Live: the API server's port on 127.0.0.1; 0 is any free one."),
    _option(
        Path | None, None, "--state-dir", "Live: for etcd's data, logs and kubeconfig. Default: a temporary one.", "DIR"
    ),
    _option(StoreName | None, None, "--store", "Live: default is etcd if it is on PATH, else memory."),
    _option(str | None, None, "--etcd", "Live: use this etcd, and start none.", "URL"),
    _option(bool, False, "--etcd-compact", "Live: compact that etcd, other applications' history included."),
    _option(Path | None, None, "--etcd-cafile", "Live: the authority of that etcd's certificate.", "FILE"),
    _option(Path | None, None, "--etcd-certfile", "Live: a client certificate for that etcd.", "FILE"),
    _option(Path | None, None, "--etcd-keyfile", "Live: the client certificate's key.", "FILE"),
    _option(float, 1.0, "--speed", "Live: emulated seconds per second."),
)
RAY = (_option(str | None, None, "--ray-address", "Live: use this Ray cluster, and start none.", "HOST:PORT"),)
NETWORK = (
    _option(str, "127.0.0.1", "--listen", "The API server's address. Any but loopback brings TLS and a token.", "IP"),
    _option(
        str | None,
        None,
        "--advertise",
        "Its name on other machines, for the certificate and kubeconfig-remote.",
        "HOST",
    ),
    _option(bool, False, "--tls", "TLS and a token on loopback too."),
)
FOREIGN_SERVER = (
    _option(Path | None, None, "--server", "Use this `schedlab apiserver`, and start none.", "KUBECONFIG"),
)


def with_live_options(*options: Parameter) -> Callable[[Command], Command]:
    """Adds these options to a command, which gets them as one `LiveOptions` in its parameter `live`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**arguments: Any) -> None:
            from emulator.runtime.options import LiveOptions

            live = LiveOptions(**{option.name: arguments.pop(option.name) for option in options})
            command(live=live, **arguments)

        own = [parameter for parameter in signature(command).parameters.values() if parameter.name != "live"]
        vars(with_options)["__signature__"] = signature(command).replace(parameters=[*own, *options])
        with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *options)}
        return with_options

    return decorate
