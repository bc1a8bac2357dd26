"""The description of a run's scenario, as its saved scenario.yaml has it."""

from collections.abc import Mapping
from itertools import takewhile

import yaml

from emulator.spec.result import Result


def description_of(results: Mapping[str, Result]) -> str:
    """Return the runs' description. If they have several, each is given with the names of its runs."""
    runs: dict[str, list[str]] = {}
    for name, result in results.items():
        runs.setdefault(_saved_description(result), []).append(name)
    if len(runs) == 1:
        return next(iter(runs))
    return " ".join(f"{', '.join(names)}: {text}" for text, names in runs.items() if text)


def _saved_description(result: Result) -> str:
    """Parse the lines of that one key, as the rest of the file may be a whole cluster's dump."""
    if "scenario.yaml" not in result.files:
        return ""
    with result.open("scenario.yaml") as file:
        try:
            first = next((line for line in file if line.startswith("description:")), "description:")
            more = takewhile(lambda line: line[0].isspace(), file)
            return str(yaml.safe_load("".join([first, *more]))["description"] or "")
        except (yaml.YAMLError, TypeError, ValueError):  # the user may have edited the file to run it again
            return ""
