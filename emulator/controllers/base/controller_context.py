"""What a controller is built from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from apiserver.client.context import Context
from apiserver.model.emulation.control_plane import RateLimit
from apiserver.model.objects import EMPTY, Obj
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.catalog import Catalog
from emulator.controllers.base.job_kind import JobKind
from emulator.controllers.base.limits import Costs, Limits


@dataclass(frozen=True)
class ControllerContext:
    """The client, clock and caches that all controllers share, with one add-on's own settings."""

    context: Context  # its client has no rate limit
    caches: Caches
    catalog: Catalog
    limits: Limits
    limit: RateLimit | None = None  # the add-on's, after the scenario's `controlPlane`
    settings: Any = None
    job_kinds: Sequence[JobKind] = ()  # those of all add-ons, for an add-on with `job_admission`

    def limited(self, costs: Costs = EMPTY) -> Context:
        """Return a context whose client has a token bucket of its own, with the add-on's limit."""
        return self.limits.context_for(self.context, self.caches, self.limit, costs)

    def on_first(self, resource: str, build: Callable[[], object]) -> None:
        """Build a controller when the first object of a kind appears, so that other clusters pay nothing for it."""
        built: list[object] = []

        def changed(old: Obj | None, new: Obj | None) -> None:
            # The new controller's handler is appended to the handlers being called, so it gets this object too.
            if not built:
                built.append(build())

        self.caches.watch(resource, changed)


Start = Callable[[ControllerContext], object]
