"""The variants that `compare` runs when it is given several scenarios."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from apiserver.model.input.fields import InputError
from emulator.runtime.loading import load_scenario
from emulator.scenario.loading import ScenarioLike
from emulator.spec.scenario import Scenario


def each_scenario(scenarios: Sequence[ScenarioLike], overrides: Sequence[str]) -> dict[str, Scenario]:
    """Load each scenario with the same overrides, and key it by a name that can also be its folder's."""
    variants = {}
    for name, scenario in zip(_names(scenarios), scenarios, strict=True):
        try:
            variants[name] = load_scenario(scenario, overrides)
        except InputError as error:
            names_its_file = not isinstance(scenario, Mapping) and str(error).startswith(str(scenario))
            raise InputError(str(error) if names_its_file else f"{name}: {error}") from None
    return variants


def _names(scenarios: Sequence[ScenarioLike]) -> list[str]:
    """Name a file by its stem, with its folder's name if another has that stem. Number what is still ambiguous."""
    paths = [Path("scenario" if isinstance(each, Mapping) else each) for each in scenarios]
    stems = Counter(path.stem for path in paths)
    names = [path.stem if stems[path.stem] == 1 else f"{path.parent.name}-{path.stem}" for path in paths]
    names = [re.sub(r"[^\w.+-]", "_", name).lstrip(".-") or "scenario" for name in names]
    while len(uses := Counter(name.casefold() for name in names)) < len(names):  # some file systems ignore case
        names = [name if uses[name.casefold()] == 1 else f"{name}-{place}" for place, name in enumerate(names, 1)]
    return names
