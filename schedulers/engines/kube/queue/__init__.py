"""The three queues: active, backing off, and unschedulable."""
