"""How many processes a live cluster spreads its work over, unless its options say."""

from collections import Counter

from emulator.spec.scenario import Scenario

_CORES_FOR_RELAYS = 4  # with fewer, a relay takes from the API server the core time that it saves it
_ACTORS_FOR_RELAYS = 12  # fewer cost the API server little
_ACTORS_FOR_A_RELAY = 3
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
