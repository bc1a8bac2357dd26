"""The variants of a scenario that `compare --engines` runs."""

from collections.abc import Sequence

from apiserver.model.input.fields import InputError
from emulator.runtime.loading import load_scenario
from emulator.scenario.loading import ScenarioLike
from emulator.spec.scenario import Scenario


def under_each_engine(
    scenario: ScenarioLike, engines: Sequence[str], overrides: Sequence[str]
) -> tuple[dict[str, Scenario], list[str]]:
    """Return the scenario with all its schedulers set to each engine in turn, and the warnings about these variants.

    A scheduler keeps its `config` only under the engine that the config was written for.
    """
    names = list(dict.fromkeys(name.strip() for name in engines))
    if not names or not all(names):
        raise InputError("--engines: expected names with commas between them, as in kube,slurm")
    base = load_scenario(scenario, overrides)
    entries = [(index, each) for index, each in enumerate(base.document["schedulers"]) if each["engine"] != "external"]
    if not entries:
        raise InputError("--engines: the scenario has no scheduler whose engine could be changed")

    def under(engine: str) -> Scenario:
        others = [index for index, entry in entries if entry["engine"] != engine]
        changes = [f"schedulers.{index}.{change}" for index in others for change in (f"engine={engine}", "config=")]
        return load_scenario(scenario, [*overrides, *changes]) if changes else base

    variants = {engine: under(engine) for engine in names}
    warnings = [
        f"the config of {entry['name']} is for {entry['engine']}, so the other engines run with their defaults"
        for _, entry in entries
        if entry.get("config") and names != [entry["engine"]]
    ]
    common = set.intersection(*(set(variant.warnings) for variant in variants.values()))
    own = [f"{name}: {text}" for name, variant in variants.items() for text in variant.warnings if text not in common]
    return variants, [*warnings, *own]
