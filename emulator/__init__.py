"""The emulator wires the components into a run. Its entry point is `emulator.run(scenario)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from emulator.api import InputError, InputWarning, LiveOptions, Result, RunError, compare, run

__all__ = ["InputError", "InputWarning", "LiveOptions", "Result", "RunError", "compare", "run"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `schedlab --help` does not pay for them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("emulator.api"), name)
