"""Score plugins that choose a node, and a GPU on it, as in Weng et al., "Beware of Fragmentation" (ATC 2023)."""
