"""How schedulers' placements are checked and bound: plain Bindings, and transactions of many pods."""
