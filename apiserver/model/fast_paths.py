"""The one switch for the caches and shortcuts that make a run faster and must not change its result."""

import os

VARIABLE = "SCHEDLAB_NO_FAST_PATHS"  # in the environment, so that a live run's processes obey it too


def are_on() -> bool:
    """Ask when a component is built, and not on import, so that one process can run both ways."""
    return not os.environ.get(VARIABLE)
