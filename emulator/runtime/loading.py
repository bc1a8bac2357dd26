"""Loads a scenario with the add-ons that come with schedlab."""

from collections.abc import Sequence

from emulator.addons.built_in import BUILT_IN
from emulator.scenario.installed import AddOns
from emulator.scenario.loading import ScenarioLike, read_scenario
from emulator.spec.scenario import Scenario


def load_scenario(given: ScenarioLike, overrides: Sequence[str] = (), open_to_clients: bool = False) -> Scenario:
    """Load a scenario from a file, a built-in's name or a mapping. Raises InputError.

    With `open_to_clients`, its `expect` lines may name objects that other clients will create.
    """
    return read_scenario(given, overrides, open_to_clients, BUILT_IN)


def add_ons_of(scenario: Scenario) -> AddOns:
    return BUILT_IN.with_own(scenario.add_ons)
