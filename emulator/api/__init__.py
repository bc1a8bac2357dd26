"""The Python API, a file for each subject, with the parts of it that the commands share."""

from apiserver.model.input.fields import InputError
from apiserver.model.run_errors import RunError
from emulator.api.arguments import InputWarning
from emulator.api.results import Comparison, Result
from emulator.api.runs import common_warnings, compare, run, runner, variants_of, with_seed
from emulator.runtime.options import LiveOptions

__all__ = [
    "Comparison", "InputError", "InputWarning", "LiveOptions", "Result", "RunError", "common_warnings", "compare",
    "run", "runner", "variants_of", "with_seed",
]  # fmt: skip
