"""The five concurrency models, a file each: what a replica may see, and how it commits."""

MODELS = ("monolithic", "partitioned", "two-level", "shared-state", "unchecked-binding")
ALLOCATORS = ("mesos", "paper")  # of the two-level model
