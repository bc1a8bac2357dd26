"""GPUs as devices: what a pod asks of them, and what a node has."""
