"""The kernel's side of a node: cgroups, CPU shares, throttling, memory and OOM kills."""
