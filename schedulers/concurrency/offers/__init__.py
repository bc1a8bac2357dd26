"""Two-level scheduling's offers: the allocators that make them, and the replicas' side that answers them."""
