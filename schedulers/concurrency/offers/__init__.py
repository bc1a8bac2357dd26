"""Two-level scheduling's offers: the allocators that make them, and the replicas' side that answers them.

An ask is an Offer object that a replica has created and the allocator has not yet filled. A reservation is an Offer
that keeps room from earlier offers for a gang that is not yet complete.
"""
