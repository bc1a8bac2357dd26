"""How many processes a live cluster spreads its work over, unless its options say."""

from collections import Counter

_CORES_FOR_RELAYS = 4  # with fewer, a relay takes from the API server the core time that it saves it
_ACTORS_FOR_RELAYS = 12  # fewer cost the API server little
_ACTORS_FOR_A_RELAY = 3


def relayed_nodes(setting: str, placements: list[str], cores: int) -> list[str]:
    """Return the Ray nodes that get a relay. `placements` has each actor's node, and `cores` counts all nodes'."""
    if setting == "never" or (
        setting == "auto" and (cores < _CORES_FOR_RELAYS or len(placements) < _ACTORS_FOR_RELAYS)
    ):
        return []
    least = 1 if setting == "always" else _ACTORS_FOR_A_RELAY
    return [node for node, actors in Counter(placements).items() if actors >= least]
