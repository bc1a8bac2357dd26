"""The emulator wires the components into a run. Its Python API is `run`, `sweep` and the other names below."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emulator.api import Comparison, InputError, InputWarning, LiveOptions, Result, RunError, compare, run
    from emulator.api.advice import Advice, advise
    from emulator.api.cluster import Cluster
    from emulator.api.questions import capacity, explain
    from emulator.api.results import Answer
    from emulator.api.stories import why
    from emulator.api.sweeps import Sweep, sweep
    from emulator.api.verification import verify

__all__ = [
    "Advice", "Answer", "Cluster", "Comparison", "InputError", "InputWarning", "LiveOptions", "Result", "RunError",
    "Sweep", "advise", "capacity", "compare", "explain", "run", "sweep", "verify", "why",
]  # fmt: skip

_MODULES = {  # the other names are in `emulator.api` itself
    "Advice": ".advice",
    "advise": ".advice",
    "Answer": ".results",
    "Cluster": ".cluster",
    "capacity": ".questions",
    "explain": ".questions",
    "Sweep": ".sweeps",
    "sweep": ".sweeps",
    "verify": ".verification",
    "why": ".stories",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that neither `schedlab --help` nor the pytest plugin pays for them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"emulator.api{_MODULES.get(name, '')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
