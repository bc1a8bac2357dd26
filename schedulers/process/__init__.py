"""A scheduler's process: its deployment, leader election, scheduling loop, request limit and configuration swaps."""
