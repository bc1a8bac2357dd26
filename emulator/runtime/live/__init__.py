"""Runs on the real clock: an API server on etcd, and components as Ray actors."""
