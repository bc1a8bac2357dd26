"""How many processes a live cluster spreads its work over, unless its options say."""

import os
from collections import Counter

from emulator.spec.scenario import Scenario

_CORES_FOR_RELAYS = 4  # with fewer, a relay takes from the API server the core time that it saves it
_ACTORS_FOR_RELAYS = 12  # fewer cost the API server little
_ACTORS_FOR_A_RELAY = 3
_CORES_FOR_FRONTS = 8  # the writer, etcd, the components and the load need theirs first
_CORES_FOR_A_FRONT = 4
_MOST_FRONTS = 4  # one writer could not keep more of them busy
_NODES_FOR_A_FLEET = 500
_CORES_FOR_A_FLEET = 4
_MOST_FLEETS = 8  # the API server filters each change for each fleet, and could not keep more of them busy


def relayed_nodes(setting: str, placements: list[str], cores: int) -> list[str]:
    """Return the Ray nodes that get a relay. `placements` has each actor's node, and `cores` counts all nodes'."""
    if setting == "never" or (
        setting == "auto" and (cores < _CORES_FOR_RELAYS or len(placements) < _ACTORS_FOR_RELAYS)
    ):
        return []
    least = 1 if setting == "always" else _ACTORS_FOR_A_RELAY
    return [node for node, actors in Counter(placements).items() if actors >= least]


def kubelet_actors(setting: int | None, scenario: Scenario, cores: int) -> int:
    """Return how many actors share the kubelets. A pool that an autoscaler may resize counts at its largest."""
    nodes = len(scenario.nodes) + sum(group.most - group.least for group in scenario.node_groups)
    return setting or max(1, min(nodes // _NODES_FOR_A_FLEET, cores // _CORES_FOR_A_FLEET, _MOST_FLEETS))


def own_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fronts(setting: int | None, cores: int) -> int:
    """Return how many front processes an API server gets on a machine with so many cores."""
    if setting is not None:
        return setting
    return min(cores // _CORES_FOR_A_FRONT, _MOST_FRONTS) if cores >= _CORES_FOR_FRONTS else 0
