"""What controllers are built from: shared caches, work queues, retries and client limits."""
