"""`--allow-host`, which every command that runs a cluster takes."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

_HELP = "Call webhooks and extenders only on these hosts. Default: loopback, which may be named among them."
_Hosts = Annotated[list[str] | None, Option("--allow-host", metavar="HOST[:PORT]", help=_HELP)]


def with_allowed_hosts(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def wrapped(allow_host: list[str] | None, **arguments: Any) -> None:
        if allow_host:  # through the environment, it reaches every child and actor
            from apiserver.client.outbound import ALLOWED_HOSTS_VARIABLE

            os.environ[ALLOWED_HOSTS_VARIABLE] = ",".join(allow_host)
        command(**arguments)

    signature = inspect.signature(command)
    option = inspect.Parameter("allow_host", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_Hosts)
    wrapped.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    wrapped.__annotations__ = {**command.__annotations__, option.name: _Hosts}
    return wrapped
