"""Schedulers: the cell state, the one loop, the concurrency models and the engines."""
