"""The pytest plugin. Every test run in an environment with schedlab imports it, so it imports nothing but pytest."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from emulator.api.cluster import Cluster


@pytest.fixture
def schedlab_cluster() -> Iterator[Callable[..., "Cluster"]]:
    """Make clusters on the virtual clock, to step and inspect. The arguments are those of `emulator.Cluster`."""
    from emulator.api.cluster import Cluster

    with ExitStack() as stack:

        def make(*scenario: Any, **settings: Any) -> Cluster:
            return stack.enter_context(Cluster(*scenario, **settings))

        yield make
