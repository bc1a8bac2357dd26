"""What can be added to the API server from outside: the strategies of more kinds, and admission plugins."""

from collections.abc import Callable, Iterable
from typing import Protocol

from msgspec import Struct

from apiserver.model.errors import Problem
from apiserver.model.kinds import Kind
from apiserver.model.objects import Obj
from apiserver.model.requests import Request
from apiserver.registry.state.head import Head
from apiserver.registry.strategy import Strategy


class Attributes(Protocol):
    """A write, as an admission plugin sees it. The plugin may replace `new` and add to `warnings`."""

    kind: Kind
    request: Request
    old: Obj | None
    new: Obj
    warnings: tuple[str, ...]
    is_trusted: bool  # a component in the server's process has built the object, so its fields need no check

    @property
    def was_admitted(self) -> bool:
        """Whether the object comes from the dump of a cluster that has admitted it."""


class AdmissionPlugin(Struct, frozen=True):
    """A step of admission for some resources. Its hooks say at which points of the chain it runs."""

    resources: tuple[str, ...]
    # Runs first, on a create request as it was sent, whose body may be malformed. Objects from dumps skip it.
    rewrite: Callable[[Head, Request], Request] | None = None
    # Runs on each create, update and patch, after the mutating webhooks and before `Strategy.prepare`.
    # It raises ApiError or ForbiddenError to refuse the write.
    admit: Callable[[Head, Attributes], None] | None = None
    # Runs on each object that has passed `Strategy.validate`, and yields further problems. It turns off the fast paths.
    validate: Callable[[Head, Attributes], Iterable[Problem]] | None = None
    # Unless this is set, a plugin with `admit` turns off the fast paths for its resources. Setting it promises that
    # `admit` need not see the statuses of pods or those that components report, nor the pods of Jobs; that it ignores
    # the names of pods and Jobs, the size of a Job and the name of a pod's node; and that the only other objects it
    # reads are those that reset `Head.derived`.
    allows_fast_paths: bool = False
    reads: tuple[str, ...] = ()  # further resources whose changes reset `Head.derived`


class Extension(Struct, frozen=True, eq=False):
    """The server's side of one add-on, or of several. Plugins run in the order given."""

    strategies: tuple[Strategy, ...] = ()
    admission: tuple[AdmissionPlugin, ...] = ()


NO_EXTENSION = Extension()


def combined(*extensions: Extension) -> Extension:
    return Extension(
        tuple(strategy for each in extensions for strategy in each.strategies),
        tuple(plugin for each in extensions for plugin in each.admission),
    )
