"""Values and pure functions that every layer shares: quantities, pods, nodes, requests."""
