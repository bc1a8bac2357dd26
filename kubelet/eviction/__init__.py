"""Node-pressure eviction, and the node conditions that report the pressure."""
