"""Schedulers' commits: plain Bindings and checked transactions."""
