"""Karpenter's flags, under the names of its Helm chart's settings."""

from typing import NamedTuple

from apiserver.model.input.fields import Field

KEYS = ("batchIdleDuration", "batchMaxDuration", "preferencePolicy", "minValuesPolicy", "featureGates")


class Options(NamedTuple):
    """The flags, with the defaults of a standard install."""

    batch_idle: float = 1.0
    batch_most: float = 10.0
    respects_preferences: bool = True
    relaxes_min_values: bool = False
    spot_to_spot: bool = False
    static_capacity: bool = False


def read_options(section: Field) -> Options:
    gates, usual = section["featureGates"].only("spotToSpotConsolidation", "staticCapacity"), Options()
    return Options(
        section["batchIdleDuration"].duration(usual.batch_idle),
        section["batchMaxDuration"].duration(usual.batch_most),
        section["preferencePolicy"].choice(("Respect", "Ignore"), "Respect") == "Respect",
        section["minValuesPolicy"].choice(("Strict", "BestEffort"), "Strict") == "BestEffort",
        gates["spotToSpotConsolidation"].flag(),
        gates["staticCapacity"].flag(),
    )
